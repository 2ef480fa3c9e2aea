"""Zolotarev's rational approximation of 1 / sqrt(x) on an interval."""

import math
from typing import NamedTuple

import numpy as np

from fewbits._typing import Floats

_SERIES_ERROR = 1e-12
_THETA_TERMS = np.arange(-6, 7)[:, None]


class Root(NamedTuple):
    """sqrt(x) is about constant + slope x - sum(weights / (x + shifts))."""

    constant: float
    slope: float
    shifts: Floats
    weights: Floats


class Interval(NamedTuple):
    """The upper end must be at least four times the lower."""

    low: float
    high: float

    @property
    def decay(self) -> float:
        """With K nodes the relative error is at most about 4 exp(-K decay)."""
        return 2 * math.pi**2 / math.log(16 * self.high / self.low)

    def error(self, count: int) -> float:
        """A bound on the relative error: the series 4 q / (1 - q)^2 covers the later terms."""
        nome = math.exp(-count * self.decay)
        return 4 * nome / (1 - nome) ** 2

    def count_for(self, error: float) -> int:
        return max(math.ceil(math.log(4 / error) / self.decay), 1)

    def nodes(self, count: int) -> tuple[Floats, Floats]:
        """Shifts and weights: 1 / sqrt(x) is about sum(weights / (x + shifts))."""
        return self._nodes_at(np.arange(0.5, count), count)

    def poles_and_zeros(self, count: int) -> Floats:
        """The shifts of `nodes`, with those at which their sum vanishes in between."""
        return self._nodes_at(np.arange(0.5, count, 0.5), count)[0]

    def midpoint_root(self, count: int) -> Root:
        """It vanishes at 0, and so errs little below the interval."""
        shifts, weights = self.nodes(count)
        return Root(weights.sum(), 0, shifts, weights * shifts)

    def trapezoid_root(self, count: int) -> Root:
        """As accurate within the interval, with one shift fewer."""
        shifts, weights = self._nodes_at(np.arange(count, dtype=np.float64), count)
        # The two ends, at the shifts 0 and infinity, count half.
        slope = weights[0] / 2 / math.sqrt(self.low * self.high)
        return Root(weights.sum() - weights[0] / 2, slope, shifts[1:], (weights * shifts)[1:])

    def _nodes_at(self, places: Floats, count: int) -> tuple[Floats, Floats]:
        ratio = self.low / self.high
        quarter, other_quarter = _quarter_period(ratio), _quarter_period(1 - ratio)
        # The parameter 1 - ratio rounds to 1, so sc comes from theta series in the other nome.
        log_nome = -math.pi * quarter / other_quarter
        twice_angle = -log_nome * places / count
        whole, half, signs = _THETA_TERMS, _THETA_TERMS + 0.5, (-1.0) ** _THETA_TERMS
        odd = np.sum(signs * np.exp(log_nome * half**2 + half * twice_angle), axis=0)
        even = np.sum(signs * np.exp(log_nome * whole**2 + whole * twice_angle), axis=0)
        constant = np.exp(log_nome * whole**2).sum() / np.exp(log_nome * half**2).sum()
        shifts = self.low * (constant * odd / even) ** 2
        density = np.sqrt((self.low + shifts) * (1 + shifts / self.high))
        return shifts, 2 * quarter / (math.pi * count) * density


def series_nodes(terms: int) -> tuple[Interval, int]:
    """The interval and the count that give so many terms of 1 / sqrt(1 - x) to about 12 digits."""
    # The terms depend on complex x, where nodes converge half as fast.
    spectrum = Interval(1 / terms, 4)
    return spectrum, 2 * spectrum.count_for(_SERIES_ERROR)


def _quarter_period(complement: float) -> float:
    """The complete elliptic integral K(1 - complement), by the arithmetic-geometric mean."""
    upper, lower = 1.0, math.sqrt(complement)
    while upper - lower > 1e-15 * upper:
        upper, lower = (upper + lower) / 2, math.sqrt(upper * lower)
    return math.pi / (upper + lower)
