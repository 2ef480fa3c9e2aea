"""Urn models, twice: exactly, as Markov chains over fractions, and simulated a draw at a time.

`types` is a count of equally likely types, or their weights. A distribution is a dictionary from
outcomes to probabilities. The simulators take a `random.Random`.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from itertools import accumulate, combinations, product
from random import Random
from typing import Any, NamedTuple

Types = int | Sequence[Any]
Counts = tuple[int, ...]
Distribution = dict[Any, Fraction]
Step = Callable[[Any], Distribution]

FINISHED = "finished"


class UntenableError(ValueError):
    """The urn would go negative, or be drawn from when empty."""


class WaitingTime(NamedTuple):
    """The steps that a chain takes to reach FINISHED. It never returns to a state that it left."""

    start: Hashable
    step: Step

    def cdf(self, last: int) -> list[Fraction]:
        """P(T <= t) for t = 0, ..., last."""
        law, finished = {self.start: Fraction(1)}, []
        for _ in range(last + 1):
            finished.append(law.get(FINISHED, Fraction(0)))
            law = advance(law, self.step)
        return finished

    def moments(self) -> tuple[Fraction, Fraction]:
        """The mean and the variance, by conditioning on the first step."""

        @cache
        def raw_moments(state: Hashable) -> tuple[Fraction, Fraction]:
            if state == FINISHED:
                return Fraction(0), Fraction(0)
            moves = [(p, *raw_moments(to)) for to, p in self.step(state).items() if to != state]
            leave = sum(p for p, _, _ in moves)
            first = (1 + sum(p * mean for p, mean, _ in moves)) / leave
            return first, (2 * first - 1 + sum(p * square for p, _, square in moves)) / leave

        mean, square = raw_moments(self.start)
        return mean, square - mean**2


def collector(
    types: Types,
    copies: int | Sequence[int] = 1,
    distinct: int | None = None,
    group: int = 1,
    urns: int = 1,
) -> WaitingTime:
    """Rounds until every urn has given `copies` of `distinct` types (default: of all).

    In a round each urn gives one type, or `group` different, equally likely ones.
    """
    weights = _weights(types)
    needs = _needs(copies, len(weights))
    spare = 0 if distinct is None else len(weights) - distinct
    hands = _normalised(
        (hand, weights[hand[0]]) for hand in combinations(range(len(weights)), group)
    )

    def settled(missing: Iterable[int]) -> Hashable:
        # Equally likely types are interchangeable, which keeps the chain small.
        state = tuple(sorted(missing) if isinstance(types, int) else missing)
        return FINISHED if sum(need > 0 for need in state) <= spare else state

    @cache
    def step(missing: Any) -> Distribution:
        if missing == FINISHED:
            return {FINISHED: Fraction(1)}
        return _normalised(
            (settled(max(need - (i in hand), 0) for i, need in enumerate(missing)), p)
            for hand, p in hands.items()
        )

    return slowest([WaitingTime(settled(needs), step)] * urns)


def slowest(times: Sequence[WaitingTime]) -> WaitingTime:
    """The greatest of independent waiting times."""

    def settled(states: Iterable[Hashable]) -> Hashable:
        states = tuple(states)
        return FINISHED if all(state == FINISHED for state in states) else states

    @cache
    def step(states: Any) -> Distribution:
        if states == FINISHED:
            return {FINISHED: Fraction(1)}
        laws = [time.step(state).items() for time, state in zip(times, states, strict=True)]
        return _normalised(
            (settled(to for to, _ in moves), math.prod(p for _, p in moves))
            for moves in product(*laws)
        )

    return WaitingTime(settled(time.start for time in times), step)


def birthday(types: Types) -> WaitingTime:
    """Draws up to and including the first that repeats a type."""
    chances = _normalised(enumerate(_weights(types)))

    def step(seen: Any) -> Distribution:
        if seen == FINISHED:
            return {FINISHED: Fraction(1)}
        if isinstance(types, int):
            return _normalised([(FINISHED, seen), (seen + 1, types - seen)])
        return _normalised((FINISHED if i in seen else seen | {i}, p) for i, p in chances.items())

    return WaitingTime(0 if isinstance(types, int) else frozenset(), step)


def occupancy(types: Types, draws: int) -> Distribution:
    """The number of different types among `draws` draws."""
    if isinstance(types, int):
        return _after(draws, 0, lambda seen: _normalised([(seen, seen), (seen + 1, types - seen)]))
    weights = list(enumerate(types))
    sets = _after(draws, frozenset(), lambda seen: _normalised((seen | {i}, w) for i, w in weights))
    return _normalised((len(seen), p) for seen, p in sets.items())


def polya(start: Sequence[int], replacement: Sequence[Sequence[int]], steps: int) -> Distribution:
    """The final counts, when drawing colour i adds `replacement[i]` to the urn."""

    def step(counts: Counts) -> Distribution:
        _require_a_ball(counts)
        return _normalised(
            (_replaced(counts, row), count)
            for count, row in zip(counts, replacement, strict=True)
            if count
        )

    return _after(steps, tuple(start), step)


def advance(law: Distribution, step: Step) -> Distribution:
    return _normalised((to, p * q) for state, p in law.items() for to, q in step(state).items())


def moments(law: Mapping[int, Fraction]) -> tuple[Fraction, Fraction]:
    """The mean and the variance."""
    (mean,), ((variance,),) = vector_moments({(x,): p for x, p in law.items()})
    return mean, variance


def vector_moments(law: Mapping[Counts, Fraction]) -> tuple[list[Any], list[list[Any]]]:
    """The mean and the covariance matrix."""
    axes = range(len(next(iter(law))))
    mean = [sum(p * x[i] for x, p in law.items()) for i in axes]
    return mean, [
        [sum(p * (x[i] - mean[i]) * (x[j] - mean[j]) for x, p in law.items()) for j in axes]
        for i in axes
    ]


def simulate_collector(
    rng: Random,
    types: Types,
    copies: int | Sequence[int] = 1,
    distinct: int | None = None,
    group: int = 1,
    urns: int = 1,
) -> int:
    count, draw = _drawer(rng, types)
    longest = 0
    for _ in range(urns):
        missing = _needs(copies, count)
        complete, rounds = missing.count(0), 0
        goal = count if distinct is None else distinct
        while complete < goal:
            rounds += 1
            for drawn in (draw(),) if group == 1 else rng.sample(range(count), group):
                missing[drawn] -= 1
                complete += missing[drawn] == 0
        longest = max(longest, rounds)
    return longest


def simulate_occupancy(rng: Random, types: Types, draws: int) -> int:
    _, draw = _drawer(rng, types)
    return len({draw() for _ in range(draws)})


def simulate_birthday(rng: Random, types: Types) -> int:
    _, draw = _drawer(rng, types)
    seen = set()
    while (drawn := draw()) not in seen:
        seen.add(drawn)
    return len(seen) + 1


def simulate_polya(
    rng: Random, start: Sequence[int], replacement: Sequence[Sequence[int]], steps: int
) -> Counts:
    counts = tuple(start)
    for _ in range(steps):
        _require_a_ball(counts)
        (row,) = rng.choices(replacement, counts)
        counts = _replaced(counts, row)
    return counts


def _weights(types: Types) -> list[Any]:
    return [1] * types if isinstance(types, int) else list(types)


def _needs(copies: int | Sequence[int], count: int) -> list[int]:
    return [copies] * count if isinstance(copies, int) else list(copies)


def _drawer(rng: Random, types: Types) -> tuple[int, Callable[[], int]]:
    """The number of types, and a function that draws one."""
    if isinstance(types, int):
        return types, lambda: rng.randrange(types)
    population, cumulative = range(len(types)), list(accumulate(map(float, types)))
    return len(types), lambda: rng.choices(population, cum_weights=cumulative)[0]


def _normalised(weighted: Iterable[tuple[Hashable, Any]]) -> Distribution:
    law: Distribution = defaultdict(Fraction)
    for outcome, weight in weighted:
        law[outcome] += Fraction(weight)
    total = sum(law.values())
    return {outcome: weight / total for outcome, weight in law.items() if weight}


def _after(steps: int, start: Hashable, step: Step) -> Distribution:
    law = {start: Fraction(1)}
    for _ in range(steps):
        law = advance(law, step)
    return law


def _require_a_ball(counts: Counts) -> None:
    if not any(counts):
        raise UntenableError("the urn is empty")


def _replaced(counts: Counts, row: Sequence[int]) -> Counts:
    after = tuple(count + change for count, change in zip(counts, row, strict=True))
    if min(after) < 0:
        raise UntenableError(f"{counts} would become {after}")
    return after
