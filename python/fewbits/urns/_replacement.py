"""The mathematics of an urn with a replacement matrix: its law, its moments and its tenability."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fewbits._core import urns as laws
from fewbits._typing import Floats, Integers
from fewbits._validation import MAX_COUNT

MAX_TWO_COLOUR_STEPS = 20_000
MAX_LISTED_COUNTS = 3 * 10**7
"""The largest colours^2 * C(steps + colours, colours) for which more colours are enumerated."""
MAX_MOMENT_STEPS = 200_000
"""The most steps of the moment recurrence. Above 32 colours it falls as their cube."""


class Urn:
    """Drawing colour i adds `replacement[i]` to the counts, `steps` times."""

    def __init__(self, start: Integers, replacement: Integers, steps: int) -> None:
        self.start, self.steps, self.colours = start, steps, len(start)
        (
            is_live,
            self._total,
            self._least_growth,
            self._most_growth,
            self._is_plainly_tenable,
            self.reinforcement,
        ) = laws.survey(start, replacement, steps)
        # The row of a colour that never appears has no effect.
        self.replacement = replacement * is_live[:, None]

    def require_tenable(self) -> None:
        """Raises if some run goes negative or draws from an empty urn, where that can be told."""
        if not self.steps:
            return
        if self._total + (self.steps - 1) * min(self._most_growth, 0) <= 0:
            raise ValueError(f"the urn would be empty before the last of {self.steps} steps")
        most = self._total + self.steps * max(self._most_growth, 0)
        if most > MAX_COUNT:
            raise ValueError(f"the urn must hold at most {MAX_COUNT} balls, and may reach {most}")
        if self._is_plainly_tenable:
            return
        for colour in np.flatnonzero(self.start):
            self._draw_only(int(colour))
        if self._size_of_law[0] <= self._size_of_law[1]:
            _ = self.law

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
        if not self.steps or self.reinforcement == 0:
            return self.start[None], np.ones(1)
        size, limit, name = self._size_of_law
        if size > limit:
            laws.refuse("distribution", f"when {name} is above {limit:,}")
        steps, counts, masses = laws.final_counts(self.start, self.replacement, self.steps)
        if counts.item(least := counts.argmin()) < 0:
            _refuse_negative(counts[least // self.colours], steps)
        if steps < self.steps:
            raise ValueError(f"the urn could be empty at step {steps + 1}, with no ball to draw")
        return counts, masses

    @property
    def _is_balanced(self) -> bool:
        """Whether the total is the same in every run, so that the moments follow a recurrence."""
        return self._least_growth == self._most_growth and self._is_plainly_tenable

    def mean(self) -> Floats:
        if self.colours > 2 and self._is_balanced:
            mean = self.start.astype(float)
            for _ in self._advance(mean):
                pass
            return mean
        return self.moments[0]

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the covariance."""
        if not self.steps:
            return self.start.astype(float), np.zeros((self.colours, self.colours))
        if self._is_balanced:
            return self._balanced_moments()
        size, limit, name = self._size_of_law
        if size > limit:
            has_one_sum = self._least_growth == self._most_growth
            kind = "may go negative" if has_one_sum else "has unequal row sums"
            laws.refuse("moments", f"of an urn that {kind} when {name} is above {limit:,}")
        counts, masses = self.law
        mode = counts[np.argmax(masses)]
        shift = masses @ (counts - mode)
        deviations = counts - mode - shift
        return mode + shift, (deviations.T * masses) @ deviations

    def _require_few_steps(self) -> None:
        limit = int(MAX_MOMENT_STEPS / max(self.colours / 32, 1) ** 3)
        laws.require_at_most(self.steps, limit, "moments", f"steps, for {self.colours} colours,")

    def _advance(self, mean: Floats) -> Iterator[tuple[float, Floats, Floats]]:
        """Takes `mean` through the steps. Each gives its total, its chances and its mean gain."""
        self._require_few_steps()
        rows, growth = self.replacement.astype(float), self._most_growth
        for step in range(self.steps):
            total = float(self._total + step * growth)
            shares = mean / total
            gain = shares.dot(rows)
            mean += gain
            yield total, shares, gain

    def _balanced_moments(self) -> tuple[Floats, Floats]:
        if self.colours == 2:
            self._require_few_steps()
            *means, variance = laws.balanced_pair_moments(self.start, self.replacement, self.steps)
            return np.array(means), np.array([[variance, -variance], [-variance, variance]])
        rows = self.replacement.astype(float)
        mean, covariance = self.start.astype(float), np.zeros(rows.shape)
        for total, shares, gain in self._advance(mean):
            drift, deviations = covariance.dot(rows) / total, rows - gain
            covariance += drift + drift.T + (deviations.T * shares).dot(deviations)
        # Rounding may leave a variance of zero just below it.
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0))
        return mean, covariance


def _refuse_negative(counts: NDArray[Any], step: int) -> NoReturn:
    raise ValueError(
        f"replacement would make the urn go negative: it could hold {counts.tolist()} "
        f"after step {step}"
    )
