"""Laws of single draws from equally likely types: collector, occupancy and birthday."""

import math
from abc import abstractmethod
from functools import cached_property, lru_cache

import numpy as np

from fewbits import _saddle
from fewbits._typing import Flags, Floats
from fewbits.urns import _distinct
from fewbits.urns._law import Law, Table, Tails, chunks, from_smaller, require_at_most

MAX_SEEN = 10**12
"""The most types that the distribution functions count."""
MAX_SPREAD = 5_000
"""The largest standard deviation of the number seen, when its masses must be summed."""

_SUMMED_WAITS = 1 << 14
_BLOCK = 128


class _Counted(Law):
    """A law that counts sequences in integers while they are short, so that ties are exact."""

    slack = 0.0

    @abstractmethod
    def _counted(self, value: int) -> tuple[float, float]:
        """The cdf and sf of a short sequence."""

    @abstractmethod
    def _computed(self, values: Floats) -> Tails:
        """Those of longer ones."""

    def _is_short(self, values: Floats) -> Flags:
        return values <= _distinct.COUNTED_DRAWS

    def _tails(self, values: Floats) -> Tails:
        short, both = self._is_short(values), np.empty((len(values), 2))
        if short.any():
            both[short] = [self._counted(int(value)) for value in values[short]]
        if not short.all():
            both[~short] = np.transpose(from_smaller(*self._computed(values[~short])))
        return both[:, 0], both[:, 1]


class EqualCollector(_Counted):
    """Draws until `distinct` >= 2 types are seen: a sum of geometric waits."""

    def __init__(self, types: int, distinct: int) -> None:
        self._types, self._distinct = types, distinct

    @cached_property
    def moments(self) -> tuple[float, float]:
        # With j types seen the wait has mean 1 + y and variance y (1 + y), for y = j / (d - j).
        d, first = self._types, max(self._distinct - _SUMMED_WAITS, 0)
        later = np.arange(self._distinct - first, dtype=np.float64)
        odds = (first + later) / (float(d - first) - later)
        # The earlier waits vary slowly, and Euler-Maclaurin sums them.
        y = first / (d - first)
        slope = (1 + y) ** 2
        mean = d * math.log1p(y) - y / 2 + (slope - 1) / 12 / d
        variance = d * float(_saddle.deviance(1.0, 1 + y, -y)) - y * (1 + y) / 2
        variance += ((1 + 2 * y) * slope - 1) / 12 / d
        return mean + math.fsum((1 + odds).tolist()), variance + math.fsum(
            (odds * (1 + odds)).tolist()
        )

    @cached_property
    def support(self) -> tuple[float, float]:
        require_at_most(self._distinct, MAX_SEEN, "distribution", "the number of types to collect")
        return self._distinct, math.inf

    def _mass(self, values: Floats) -> Floats:
        return _last_draws(self._types, self._distinct, values)

    def _counted(self, value: int) -> tuple[float, float]:
        return _distinct.counted_tails(self._types, value, self._distinct - 1)[::-1]

    def _computed(self, values: Floats) -> Tails:
        if self._distinct < self._types:
            return self._partial_tails(values)
        d, covered = float(self._types), _distinct.is_covered(float(self._types), values)
        below, above = np.empty((2, len(values)))
        below[~covered] = _distinct.mass(self._types, values[~covered], d)
        above[~covered] = 1 - below[~covered]
        places = np.flatnonzero(covered)
        for chunk in chunks(len(places), 32):
            above[places[chunk]] = _distinct.any_missing(d, values[places[chunk]])
        below[covered] = 1 - above[covered]
        return below, above

    def _partial_tails(self, values: Floats) -> Tails:
        _require_narrow(self._types, int(self.moments[0]))
        # Even the last, longest wait is over by then, but for a chance that underflows.
        horizon = 800 * self.moments[0]
        blocks, offsets = np.divmod(np.minimum(values, horizon) - self._distinct, _BLOCK)
        both = [
            _block_tails(self._types, self._distinct, int(block))[int(offset)]
            for block, offset in zip(blocks, offsets, strict=True)
        ]
        below, above = np.transpose(both)
        return below, above


class Occupied(_Counted):
    """The number of types seen in `draws` >= 2 draws from `types` >= 2."""

    def __init__(self, types: int, draws: int) -> None:
        self._types, self._draws = types, draws

    @cached_property
    def moments(self) -> tuple[float, float]:
        return _distinct.moments(self._types, self._draws)

    @cached_property
    def support(self) -> tuple[float, float]:
        most = min(self._types, self._draws)
        require_at_most(most, MAX_SEEN, "distribution", "the smaller of types and draws")
        return 1, most

    def _mass(self, values: Floats) -> Floats:
        return _distinct.mass(self._types, float(self._draws), values)

    def _is_short(self, values: Floats) -> Flags:
        return np.full(values.shape, self._draws <= _distinct.COUNTED_DRAWS)

    def _counted(self, value: int) -> tuple[float, float]:
        return _distinct.counted_tails(self._types, self._draws, value)

    def _computed(self, values: Floats) -> Tails:
        return self._table.tails(values)

    @cached_property
    def _table(self) -> Table:
        """Every mass that does not underflow."""
        reach = 40 * _require_narrow(self._types, self._draws) + 400
        first, last = np.clip(self.moments[0] + np.array([-reach, reach]), *self.support).round()
        values = np.arange(first, last + 1)
        return Table(values, self._mass(values))


class FirstRepeat(_Counted):
    """Draws up to and including the first that repeats a type."""

    def __init__(self, types: int) -> None:
        self._types = types

    @cached_property
    def support(self) -> tuple[float, float]:
        return 2, float(self._types + 1)

    @cached_property
    def moments(self) -> tuple[float, float]:
        from scipy.special import gammaincc

        # Ramanujan's Q(d) is the sum of sf(t) over t >= 1, and the sum of t sf(t) is d.
        d = float(self._types)
        q = float(gammaincc(d, d) * np.exp(-_saddle.log_poisson_peak(d)))
        return 1 + q, 2 * d - q - q * q

    def _mass(self, values: Floats) -> Floats:
        d = float(self._types)
        return np.exp(_saddle.log_no_repeat(d, values - 1)) * ((values - 1) / d)

    def _counted(self, value: int) -> tuple[float, float]:
        return _distinct.counted_tails(self._types, value, value - 1)

    def _computed(self, values: Floats) -> Tails:
        logarithm = _saddle.log_no_repeat(float(self._types), values)
        return -np.expm1(logarithm), np.exp(logarithm)


def _require_narrow(types: int, draws: int) -> float:
    spread = math.sqrt(_distinct.moments(types, draws)[1])
    require_at_most(spread, MAX_SPREAD, "cdf", "the standard deviation of the number of types seen")
    return spread


def _last_draws(types: int, distinct: int, draws: Floats) -> Floats:
    """The collector's pmf: one type short a draw earlier, and then a new one."""
    return _distinct.mass(types, draws - 1, distinct - 1.0) * ((types - distinct + 1) / types)


@lru_cache(maxsize=1024)
def _block_tails(types: int, distinct: int, block: int) -> Floats:
    """Rows of a partial collector's (cdf, sf): summed over types at the ends, over draws between.

    The blocks are fixed, so that a value does not depend on the others asked for with it.
    """
    first = distinct + block * _BLOCK
    masses = _last_draws(types, distinct, first + np.arange(1.0, _BLOCK))
    above, below = _distinct.tails(types, first, distinct - 1)
    if above - masses.sum() < 0.5:
        above = _distinct.tails(types, first + _BLOCK - 1, distinct - 1)[0]
    else:
        above -= masses.sum()
    rising, falling = np.cumsum(np.append(below, masses)), np.cumsum(np.append(above, masses[::-1]))
    return np.stack([rising, falling[::-1]], axis=1)
