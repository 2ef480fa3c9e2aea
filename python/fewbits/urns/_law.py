"""The law of an integer: what each exact method supplies, and what follows from that."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fewbits._typing import Flags, Floats

type Tails = tuple[Floats, Floats]

_CHUNK_CELLS = 1 << 16


class NoExactMethodError(ValueError):
    """The quantity has no exact method for these parameters, and must be simulated."""


def no_method(what: str, reason: str) -> NoExactMethodError:
    return NoExactMethodError(f"no exact {what} {reason}; simulate with rvs(size) instead")


def require_at_most(size: float, limit: float, what: str, name: str) -> None:
    if size > limit:
        shown = f"{size:,.0f}" if size < 1e18 else f"{size:.3g}"
        raise no_method(what, f"when {name} is above {limit:,}, got {shown}")


class Law(ABC):
    """A law on the integers."""

    slack = 2.0**-45
    """A probability this close, relatively, to a step of the cdf is taken to be on it."""
    is_cheap = False
    """Whether evaluating a value again takes less time than finding that it repeats."""

    @property
    @abstractmethod
    def moments(self) -> tuple[float, float]:
        """The mean and the variance."""

    @property
    @abstractmethod
    def support(self) -> tuple[float, float]:
        """The least and the greatest value. It raises if there is no exact distribution."""

    @abstractmethod
    def _mass(self, values: Floats) -> Floats:
        """P(X = value), for a vector of integers in the support."""

    @abstractmethod
    def _tails(self, values: Floats) -> Tails:
        """P(X <= value) and P(X > value), for integers in the support but for the greatest."""

    def _quantiles(self, levels: Floats, upper: bool) -> Floats:
        """The least integers that reach `levels`, which lie strictly between 0 and 1."""

        def reached(values: Floats) -> Flags:
            below, above = self.tails(values)
            return above <= levels if upper else below >= levels

        start = self.quantile_floor(np.log1p(-levels) if upper else np.log(levels))
        return _least_integer(reached, start)

    def quantile_floor(self, log_levels: Floats) -> Floats:
        """Integers below which the logarithm of the cdf falls short of `log_levels`."""
        return np.full(log_levels.shape, float(self.support[0]))

    def mass(self, x: Floats) -> Floats:
        low, high = self.support
        result = np.where(np.isnan(x), np.nan, 0.0)
        inside = (low <= x) & (x <= high) & (x == np.floor(x)) & np.isfinite(x)
        if inside.any():
            values, places = self._different(x[inside])
            with np.errstate(divide="ignore", under="ignore", over="ignore"):
                result[inside] = self._mass(values).clip(0, 1)[places]
        return result

    def tails(self, x: Floats) -> Tails:
        low, high = self.support
        below = np.where(np.isnan(x), np.nan, x >= high)
        above = np.asarray(1 - below)
        inside = (low <= x) & (x < high)
        if inside.any():
            values, places = self._different(np.floor(x[inside]))
            with np.errstate(divide="ignore", under="ignore", over="ignore"):
                for whole, part in zip((below, above), self._tails(values), strict=True):
                    whole[inside] = part.clip(0, 1)[places]
        return below, above

    def quantile(self, q: Floats, *, upper: bool = False) -> Floats:
        """The least integer with cdf >= q, or if `upper` with sf <= q. The ends are as in SciPy."""
        low, high = self.support
        result = np.where(np.isnan(q), np.nan, np.where(q == upper, low - 1, high))
        inside = (q > 0) & (q < 1)
        levels = q[inside]
        slack = self.slack * np.minimum(levels, 1 - levels)
        result[inside] = self._quantiles(levels + slack if upper else levels - slack, upper)
        return result

    def _different(self, values: Floats) -> tuple[Floats, slice | NDArray[np.intp]]:
        """The values to evaluate, and where each of `values` stands among them."""
        if self.is_cheap or len(values) == 1:
            return values, slice(None)
        return np.unique(values, return_inverse=True)


class Table(Law):
    """A law listed value by value, in ascending order. Its `support` may reach past the list."""

    is_cheap = True

    def __init__(
        self, values: Floats, masses: Floats, support: tuple[int, int] | None = None
    ) -> None:
        if support is not None:
            left, right = int(float(support[0]) < values[0]), int(values[-1] < float(support[1]))
            values = np.concatenate([support[:1] * left, values, support[1:] * right])
            masses = np.concatenate([[0.0] * left, masses, [0.0] * right])
        self._values, self._masses = values, masses

    @cached_property
    def support(self) -> tuple[float, float]:
        return float(self._values[0]), float(self._values[-1])

    @cached_property
    def _listed_tails(self) -> Tails:
        above = np.append(np.cumsum(self._masses[:0:-1])[::-1], 0.0)
        return from_smaller(np.cumsum(self._masses), above)

    @cached_property
    def moments(self) -> tuple[float, float]:
        return weighted_moments(self._values, self._masses)

    def _mass(self, values: Floats) -> Floats:
        rows = np.searchsorted(self._values, values)
        return np.where(self._values[rows] == values, self._masses[rows], 0.0)

    def _tails(self, values: Floats) -> Tails:
        rows = np.searchsorted(self._values, values, side="right") - 1
        below, above = self._listed_tails
        return below[rows], above[rows]

    def _quantiles(self, levels: Floats, upper: bool) -> Floats:
        below, above = self._listed_tails
        if upper:
            return self._values[-1 - np.searchsorted(above[:-1][::-1], levels, side="right")]
        return self._values[np.searchsorted(below[:-1], levels)]


def constant(value: float) -> Law:
    return Table(np.array([float(value)]), np.ones(1))


def weighted_moments(values: Floats, masses: Floats) -> tuple[float, float]:
    # Measured from the mode, the rounding of the masses costs the variance no digits.
    mode = values[np.argmax(masses)]
    shift = math.fsum(masses * (values - mode))
    return float(mode + shift), math.fsum(masses * (values - mode - shift) ** 2)


def from_smaller(below: Floats, above: Floats) -> Tails:
    """Both tails, the larger replaced by the complement of the smaller.

    The cdf is rounded down until it is indistinguishable from 1. Then comparing it with q is the
    same as comparing the far more precise sf with 1 - q, and the quantiles near 1 are exact.
    """
    rest = 1 - above
    rest = np.where((1 - rest < above) & (rest < 1), np.nextafter(rest, 0), rest)
    lower = below <= above
    return np.where(lower, below, rest), np.where(lower, 1 - below, above)


def chunks(count: int, cells_each: int) -> Iterator[slice]:
    """Slices of range(count) whose temporary arrays fit in the cache."""
    step = max(_CHUNK_CELLS // cells_each, 1)
    return (slice(start, start + step) for start in range(0, count, step))


def _least_integer(reached: Callable[[Floats], Flags], least: Floats) -> Floats:
    """Bisects monotone conditions, each false below `least`. Above 2^53 it steps by floats."""
    short, enough, stride = least - 1, least, 1.0
    while not (done := reached(enough)).all():
        short, enough = np.where(done, short, enough), np.where(done, enough, enough + stride)
        stride *= 8
    while True:
        middle = np.floor(short / 2 + enough / 2)
        unsettled = (short < middle) & (middle < enough)
        if not unsettled.any():
            return enough
        done = reached(np.where(unsettled, middle, np.inf))
        enough = np.where(unsettled & done, middle, enough)
        short = np.where(unsettled & ~done, middle, short)
