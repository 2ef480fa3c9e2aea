"""The negative log-likelihood of a table's observed cells, and its proximal map."""

import dataclasses
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fewbits._typing import Floats
from fewbits.onebit._links import Link

_MOST_NEWTON_STEPS = 100


@dataclasses.dataclass(frozen=True, eq=False)
class Loss:
    """One term for each distinct observed cell.

    Each cell's logit is multiplied by the sign of its commoner label. Most tables have no cell with
    both labels, and then one evaluation of the link serves.
    """

    link: Link
    signs: Floats
    agreeing: Floats
    dissenting: Floats

    @classmethod
    def of_counts(cls, link: Link, positives: Floats, negatives: Floats) -> Self:
        signs = np.where(positives >= negatives, 1.0, -1.0)
        return cls(link, signs, np.maximum(positives, negatives), np.minimum(positives, negatives))

    @property
    def observations(self) -> float:
        return float(self.agreeing.sum() + self.dissenting.sum())

    @property
    def infimum(self) -> float:
        """The loss of predicting each cell's own share of positive labels."""
        split = self.dissenting > 0
        counts = np.array([self.agreeing[split], self.dissenting[split]])
        return float((counts * np.log(counts.sum(axis=0) / counts)).sum())

    def value(self, logits: Floats) -> float:
        margins = self.signs * logits
        likelihood = self.agreeing @ self.link.log_cdf(margins)
        if self.dissenting.any():
            likelihood += self.dissenting @ self.link.log_cdf(-margins)
        return 0.0 - float(likelihood)

    def gradient(self, logits: Floats) -> Floats:
        margins = self.signs * logits
        slope = -self.agreeing * self.link.score(margins)
        if self.dissenting.any():
            slope += self.dissenting * self.link.score(-margins)
        return self.signs * slope

    def curvature(self, logits: Floats) -> Floats:
        margins = self.signs * logits
        curvature = self.agreeing * self.link.curvature(margins)
        if self.dissenting.any():
            curvature += self.dissenting * self.link.curvature(-margins)
        return curvature

    def proximal(self, centres: Floats, weight: float, start: Floats, error: float) -> Floats:
        """For each cell, the x that minimises its loss plus weight (x - centre)^2 / 2."""
        # Newton's method leaves an error of the order of its last step squared.
        last_step = max(error**0.5, 1e-8)
        solution = np.empty_like(start)
        loss, pending, x = self, np.arange(len(start)), start
        low, high = np.full_like(x, -np.inf), np.full_like(x, np.inf)
        for _ in range(_MOST_NEWTON_STEPS):
            slope = loss.gradient(x) + weight * (x - centres)
            step = slope / (loss.curvature(x) + weight)
            newton = x - step
            solution[pending] = newton
            moving = np.flatnonzero(np.abs(step) > last_step + 1e-12 * np.abs(x))
            if not moving.size:
                break
            if 2 * moving.size < x.size:
                loss, pending = loss._restricted(moving), pending[moving]
                x, centres, low, high, slope, newton = (
                    each[moving] for each in (x, centres, low, high, slope, newton)
                )
            # The root lies within slope / weight of x. Bisection stops Newton's method cycling.
            far = x - slope / weight
            low, high = np.maximum(low, np.minimum(x, far)), np.minimum(high, np.maximum(x, far))
            x = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        return solution

    def _restricted(self, cells: NDArray[np.intp]) -> Loss:
        return Loss(self.link, self.signs[cells], self.agreeing[cells], self.dissenting[cells])
