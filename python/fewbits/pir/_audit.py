"""The law of the query for each wanted index, enumerated in exact arithmetic.

Sets of indices are bit masks. A scheme is followed in two steps: to its helpers, or to None for the
MDS query, and from the helpers to a partition.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, cached_property
from itertools import accumulate, combinations
from typing import Any

import numpy as np

from fewbits._validation import as_choice, as_count
from fewbits.pir._input import DEMANDS, SCHEMES, as_popularity
from fewbits.pir._plan import Plan
from fewbits.pir._schemes import partition_rows

MAX_AUDITED = 10

type Parts = tuple[int, ...]
type HelperLaw = dict[int | None, Fraction]
type QueryLaw = dict[Parts | None, Fraction]


def audit(popularity: Any, held: int, demand: str = "unknown", scheme: str = "auto") -> float:
    """The largest total variation between the query's laws for two wanted indices.

    The arguments are those of `Plan`, for at most 10 messages, and the scheme need not be private.
    Under unknown demand, each wanted index may come with any held set. The result is 0 only if the
    laws are equal as fractions.

    >>> audit([2, 1, 1, 1, 1, 1], held=1, demand="conditional", scheme="mix")
    0.0
    >>> round(audit([2, 1, 1, 1, 1, 1], held=1, demand="conditional", scheme="partition"), 4)
    0.0385
    """
    demand = as_choice(demand, "demand", DEMANDS)
    scheme = as_choice(scheme, "scheme", ("auto", *SCHEMES))
    weights, size = as_popularity(popularity, held)
    as_count(len(weights), "the number of messages to audit", maximum=MAX_AUDITED)
    if scheme == "auto":
        scheme = Plan(weights, size, demand).scheme
    return _largest_variation(list(query_laws(weights.tolist(), size, demand, scheme)))


def query_laws(weights: Sequence[float], size: int, demand: str, scheme: str) -> Iterator[QueryLaw]:
    """One for each wanted index; under unknown demand, one for each with each held set."""
    model = _Model(weights, size)
    for wanted in range(model.count):
        sets = model.sets_avoiding(wanted)
        if demand == "unknown":
            cases = [{held: 1} for held in sets]
        else:
            is_conditional = demand == "conditional"
            cases = [{held: model.reciprocal(held) if is_conditional else 1 for held in sets}]
        for odds in cases:
            yield _query_law(model.count, wanted, model.helper_law(scheme, wanted, odds))


class _Model:
    """Reciprocals are integers in a common unit, since sums of large fractions are slow."""

    def __init__(self, weights: Sequence[float], size: int) -> None:
        self.count, self._size = len(weights), size
        self._everything = (1 << self.count) - 1
        denominator = math.lcm(*(Fraction(weight).denominator for weight in weights))
        self._weights = [int(Fraction(weight) * denominator) for weight in weights]
        self._unit = math.lcm(*map(self._unheld, _subsets(self._everything, size)))

    def sets_avoiding(self, wanted: int) -> list[int]:
        return _subsets(self._everything ^ 1 << wanted, self._size)

    def reciprocal(self, held: int) -> int:
        return self._unit // self._unheld(held)

    def helper_law(self, scheme: str, wanted: int, odds: dict[int, int]) -> HelperLaw:
        """The law of the helpers, when each held set has a probability in proportion to `odds`."""
        total = sum(odds.values())
        law: HelperLaw = {}
        if scheme == "partition":
            law = {held: Fraction(odds[held], total) for held in odds}
        elif scheme == "mix":
            scale = Fraction(self._reciprocal_sums[wanted], self._mix_bound * total)
            law = {held: scale * (odds[held] * self._unheld(held)) for held in odds}
        elif scheme == "shrink":
            law = self._shrink_law(wanted, odds)
        return law | {None: Fraction(1) - sum(law.values())}

    def _unheld(self, held: int) -> int:
        return sum(self._weights[i] for i in _members(self._everything ^ held))

    @cached_property
    def _reciprocal_sums(self) -> list[int]:
        return [sum(map(self.reciprocal, self.sets_avoiding(w))) for w in range(self.count)]

    @cached_property
    def _mix_bound(self) -> int:
        return max(
            total * max(map(self._unheld, self.sets_avoiding(wanted)))
            for wanted, total in enumerate(self._reciprocal_sums)
        )

    @cached_property
    def _marks(self) -> dict[int, dict[int, int]]:
        """For each held set and marked set, P(marked | held) / unheld popularity, in one unit."""
        least = min(self._weights)
        rates = {
            allowed: self._unheld(allowed) - least * (self._size - size)
            for size in range(self._size + 1)
            for allowed in _subsets(self._everything, size)
        }
        unit = math.lcm(*rates.values())
        # Those are the chances that only allowed items are marked. Take out the smaller sets'.
        chances = {allowed: unit // rate for allowed, rate in rates.items()}
        for item in range(self.count):
            for marked in chances:
                if marked >> item & 1:
                    chances[marked] -= chances[marked ^ 1 << item]
        return {
            held: {marked: chance for marked, chance in chances.items() if not marked & ~held}
            for held in _subsets(self._everything, self._size)
        }

    @cached_property
    def _mark_cdfs(self) -> list[list[Fraction]]:
        """For each wanted index, 0 and then P(at most r marks) under conditional demand."""
        cdfs = []
        for wanted in range(self.count):
            masses = [0] * (self._size + 2)
            for held in self.sets_avoiding(wanted):
                for marked, chance in self._marks[held].items():
                    masses[marked.bit_count() + 1] += chance
            cdfs.append([Fraction(level, sum(masses)) for level in accumulate(masses)])
        return cdfs

    @cached_property
    def _couplings(self) -> list[dict[tuple[int, int], Fraction]]:
        """For each wanted index, P(so many helpers | so many marks), where a partition pays."""
        least = [min(levels) for levels in zip(*self._mark_cdfs, strict=True)]
        return [
            {
                (marks, self._size - dropped): overlap / (own[marks + 1] - own[marks])
                for dropped in range(self._size + 1)
                if partition_rows(self.count, self._size - dropped) < self.count - self._size
                for marks in range(dropped + 1)
                if (
                    overlap := min(own[marks + 1], least[dropped + 1])
                    - max(own[marks], least[dropped])
                )
                > 0
            }
            for own in self._mark_cdfs
        ]

    def _shrink_law(self, wanted: int, odds: dict[int, int]) -> HelperLaw:
        common = math.gcd(*(odds[held] * self._unheld(held) for held in odds))
        coupling = self._couplings[wanted]
        total = 0
        masses: dict[tuple[int, int], int] = defaultdict(int)
        for held in odds:
            factor = odds[held] * self._unheld(held) // common
            for marked, chance in self._marks[held].items():
                total += (mass := factor * chance)
                marks = marked.bit_count()
                for size in (size for given, size in coupling if given == marks):
                    for helpers in _subsets(held, size):
                        kept = (helpers & marked).bit_count()
                        masses[helpers, marks] += mass * self._helper_ways(marks, size, kept)
        law: HelperLaw = defaultdict(Fraction)
        for (helpers, marks), mass in masses.items():
            size = helpers.bit_count()
            ways = math.comb(self.count - 1, size) * math.factorial(self._size)
            law[helpers] += Fraction(mass, total * ways) * coupling[marks, size]
        return dict(law)

    def _helper_ways(self, marks: int, size: int, kept: int) -> int:
        """The draws that hit just `kept` marks, times held! times the chance of one refill."""
        refills = math.comb(self._size - marks, size - kept)
        return math.comb(self.count - 1 - marks, size - kept) * (
            math.factorial(self._size) // refills
        )


def _query_law(count: int, wanted: int, helper_law: HelperLaw) -> QueryLaw:
    own_parts: dict[tuple[int, int], Fraction] = defaultdict(Fraction)
    for helpers, chance in helper_law.items():
        if helpers is None or not chance:
            continue
        block = helpers.bit_count() + 1
        short = count % block
        for size, positions in [(block, count - short), *([(short, short)] if short else [])]:
            choices = _subsets(helpers, size - 1)
            share = chance * Fraction(positions, count * len(choices))
            for companions in choices:
                own_parts[block, companions | 1 << wanted] += share
    law: QueryLaw = {None: helper_law[None]} if helper_law[None] else {}
    for (block, own), chance in own_parts.items():
        rests = _partitions((1 << count) - 1 ^ own, block)
        law |= dict.fromkeys((tuple(sorted((own, *rest))) for rest in rests), chance / len(rests))
    return law


def _largest_variation(laws: list[QueryLaw]) -> float:
    if all(law == laws[0] for law in laws):
        return 0.0
    columns = {query: i for i, query in enumerate({query for law in laws for query in law})}
    table = np.zeros((len(columns), len(laws)))
    for i, law in enumerate(laws):
        table[[columns[query] for query in law], i] = [float(chance) for chance in law.values()]
    largest = math.ulp(0.0)
    for i in range(len(laws)):
        support = table[table[:, i] > 0]
        largest = max(largest, np.maximum(support[:, [i]] - support, 0).sum(axis=0).max())
    return min(1.0, float(largest))


def _members(mask: int) -> list[int]:
    return [i for i in range(mask.bit_length()) if mask >> i & 1]


@cache
def _subsets(mask: int, size: int) -> list[int]:
    return [sum(1 << i for i in chosen) for chosen in combinations(_members(mask), size)]


@cache
def _partitions(mask: int, block: int) -> list[Parts]:
    """Into parts of `block` members, and one of those that are left over."""
    if not mask:
        return [()]
    if short := mask.bit_count() % block:
        firsts = _subsets(mask, short)
    else:
        lowest = mask & -mask
        firsts = [lowest | others for others in _subsets(mask ^ lowest, block - 1)]
    return [(first, *rest) for first in firsts for rest in _partitions(mask ^ first, block)]
