"""The mathematics of an urn with a replacement matrix: its law, its moments and its tenability."""

import math
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fewbits._typing import Floats, Integers
from fewbits._validation import MAX_COUNT
from fewbits.urns._law import no_method, require_at_most

MAX_TWO_COLOUR_STEPS = 20_000
MAX_LISTED_COUNTS = 3 * 10**7
"""The largest colours^2 * C(steps + colours, colours) for which more colours are enumerated."""
MAX_MOMENT_STEPS = 200_000
"""The most steps of the moment recurrence. Above 32 colours it falls as their cube."""


class Urn:
    """Drawing colour i adds `replacement[i]` to the counts, `steps` times."""

    def __init__(self, start: Integers, replacement: Integers, steps: int) -> None:
        self.start, self.steps, self.colours = start, steps, len(start)
        # The row of a colour that never appears has no effect.
        live = start > 0
        while (grown := live | (replacement[live] > 0).any(axis=0)).sum() > live.sum():
            live = grown
        self._live, self.replacement = live, replacement * live[:, None]
        self._rows = replacement[live].astype(object)
        self._total, self._growths = sum(start.tolist()), self._rows.sum(axis=1).tolist()

    def require_tenable(self) -> None:
        """Raises if some run goes negative or draws from an empty urn, where that can be told."""
        if not self.steps:
            return
        if self._total + (self.steps - 1) * min(max(self._growths, default=0), 0) <= 0:
            raise ValueError(f"the urn would be empty before the last of {self.steps} steps")
        most = self._total + self.steps * max(*self._growths, 0)
        if most > MAX_COUNT:
            raise ValueError(f"the urn must hold at most {MAX_COUNT} balls, and may reach {most}")
        if self._is_plainly_tenable:
            return
        for colour in np.flatnonzero(self.start):
            self._draw_only(int(colour))
        if self._size_of_law[0] <= self._size_of_law[1]:
            _ = self.law

    @cached_property
    def _is_plainly_tenable(self) -> bool:
        if self._total + (self.steps - 1) * min([*self._growths, 0]) <= 0:
            return False
        for colour, (count, changes) in enumerate(
            zip(self.start.tolist(), self._rows.T, strict=True)
        ):
            # A colour is safe if it cannot run out, or if it leaves only when drawn, in whole lots.
            lot = -int(self.replacement[colour, colour])
            in_lots = lot > 0 and (changes < 0).sum() == 1 and math.gcd(count, *changes) == lot
            if count + self.steps * min(changes) < 0 and not in_lots:
                return False
        return True

    def _draw_only(self, colour: int) -> None:
        """Checks the run that draws one colour for as long as it can."""
        row, start = self.replacement[colour].astype(object), self.start.astype(object)
        draws = self.steps if row[colour] >= 0 else min(self.steps, -(start[colour] // row[colour]))
        falling = row < 0
        step = min([draws, *(start[falling] // -row[falling] + 1)])
        if (start + step * row < 0).any():
            _refuse_negative(start + step * row, step)

    @property
    def _size_of_law(self) -> tuple[int, int, str]:
        """The size of the enumeration, its limit, and its name."""
        if self.colours <= 2:
            return self.steps, MAX_TWO_COLOUR_STEPS, "steps"
        # Capping the steps keeps the number cheap, and still past the limit.
        paths = math.comb(min(self.steps, 10**4) + self.colours, self.colours)
        size = self.colours**2 * paths
        return size, MAX_LISTED_COUNTS, "colours^2 * C(steps + colours, colours)"

    @cached_property
    def law(self) -> tuple[Integers, Floats]:
        """The possible final counts, a row each, and their probabilities."""
        size, limit, name = self._size_of_law
        if size > limit:
            raise no_method("distribution", f"when {name} is above {limit:,}")
        with np.errstate(under="ignore"):
            return merged(*(self._two_colour_law() if self.colours == 2 else self._listed_law()))

    def _two_colour_law(self) -> tuple[Integers, Floats]:
        """A state is the number of draws of the first colour. Those possible form a range."""
        first, second = self.replacement
        offsets = (first - second)[:, None] * np.arange(self.steps + 1)
        counts, masses, least = self.start[:, None], np.ones(1), 0
        for step in range(1, self.steps + 1):
            flows = counts * (masses / _totals(counts[0] + counts[1], step))
            masses = np.append(flows[1], 0.0)
            masses[1:] += flows[0]
            begin, end = int(counts[1, 0] == 0), len(masses) - int(counts[0, -1] == 0)
            masses, least = masses[begin:end], least + begin
            masses[masses < np.finfo(float).tiny] = 0  # Subnormal numbers are slow.
            counts = (self.start + step * second)[:, None] + offsets[:, least : least + len(masses)]
            _require_no_negative(counts.T[[0, -1]], step)
        return counts.T, masses

    def _listed_law(self) -> tuple[Integers, Floats]:
        counts, masses = self.start[None], np.ones(1)
        for step in range(1, self.steps + 1):
            shares = masses / _totals(counts.sum(axis=1), step)
            state, colour = np.nonzero(counts)
            flows = shares[state] * counts[state, colour]
            counts, masses = merged(counts[state] + self.replacement[colour], flows)
            _require_no_negative(counts, step)
        return counts, masses

    @cached_property
    def reinforcement(self) -> int | None:
        """The c of a replacement matrix c I under which no run can fail, or None."""
        c = int(self.replacement[self._live, self._live][0]) if self._live.any() else 0
        is_multiple = np.array_equal(self.replacement, np.diag(c * self._live))
        return c if is_multiple and self._is_plainly_tenable else None

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the covariance matrix of the final counts."""
        if not self.steps:
            return self.start.astype(float), np.zeros((self.colours, self.colours))
        if self.reinforcement is not None:
            return self._reinforced_moments(self.reinforcement)
        if len(set(self._growths)) == 1 and self._is_plainly_tenable:
            return self._balanced_moments(self._growths[0])
        size, limit, name = self._size_of_law
        if size > limit:
            kind = "may go negative" if len(set(self._growths)) == 1 else "has unequal row sums"
            raise no_method("moments", f"of an urn that {kind} when {name} is above {limit:,}")
        counts, masses = self.law
        mode = counts[np.argmax(masses)]
        shift = masses @ (counts - mode)
        deviations = counts - mode - shift
        return mode + shift, (deviations.T * masses) @ deviations

    def _reinforced_moments(self, c: int) -> tuple[Floats, Floats]:
        """The draws are Dirichlet-multinomial, or hypergeometric if c is negative."""
        final = self._total + self.steps * c
        scale = self.steps * c * c * final / (self._total + c) if final else 0.0
        shares = self.start / self._total
        return shares * final, scale * _covariance_of_a_draw(self.start, self._total)

    def _balanced_moments(self, growth: int) -> tuple[Floats, Floats]:
        """The total is the same in every run, so the moments follow a linear recurrence."""
        limit = int(MAX_MOMENT_STEPS / max(self.colours / 32, 1) ** 3)
        require_at_most(self.steps, limit, "moments", f"steps, for {self.colours} colours,")
        rows = self.replacement.astype(float)
        mean, covariance = self.start.astype(float), np.zeros(rows.shape)
        for step in range(self.steps):
            total = self._total + step * growth
            shares = mean / total
            gain = shares @ rows
            drift, deviations = covariance @ rows / total, rows - gain
            covariance += drift + drift.T + (deviations.T * shares) @ deviations
            mean += gain
        # Rounding may leave a variance of zero just below it.
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0))
        return mean, covariance


def merged(rows: Integers, masses: Floats) -> tuple[Integers, Floats]:
    """The different rows in ascending order, and the total mass of each."""
    order = np.lexsort(rows.T[::-1])
    rows = rows[order]
    starts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
    return rows[starts], np.add.reduceat(masses[order], starts)


def _covariance_of_a_draw(counts: Integers, total: int) -> Floats:
    shares = counts / total
    covariance = -np.outer(shares, shares)
    np.fill_diagonal(covariance, shares * ((total - counts) / total))
    return covariance


def _totals(totals: Integers, step: int) -> Integers:
    if not totals.all():
        raise ValueError(f"the urn could be empty at step {step}, with no ball to draw")
    return totals


def _require_no_negative(counts: Integers, step: int) -> None:
    if counts.min() < 0:
        _refuse_negative(counts[counts.min(axis=1).argmin()], step)


def _refuse_negative(counts: NDArray[Any], step: int) -> NoReturn:
    raise ValueError(
        f"replacement would make the urn go negative: it could hold {counts.tolist()} "
        f"after step {step}"
    )
