"""Exact measurement: a strategy as integers, and its products with counts under integer noise."""

import math

import numpy as np

from fewbits._core import factorization as _native
from fewbits._core.privacy import gaussian
from fewbits._secure import byte_source
from fewbits._seeding import Rng
from fewbits._typing import Floats, Integers
from fewbits.factorization._sensitivity import column_distance, float_error
from fewbits.privacy._grid import root_above, scale_for

_ENTRY_BITS = 52
_FLOAT_BITS = 53
_MOST_ROUNDING = 0.001


class FixedPoint:
    """A strategy as integers over a power of two. Its sensitivity is that of the integers."""

    def __init__(self, matrix: Floats, replace: bool) -> None:
        self._largest = float(max(matrix.max(), -matrix.min()))
        self._bits = _ENTRY_BITS - math.frexp(self._largest)[1]
        whole = matrix * 2.0**self._bits
        self._entries = np.rint(whole, out=whole).astype(np.int64)
        self._distance = column_distance(whole, replace) * float_error(len(whole))
        self._sensitivity = math.ldexp(self._distance, -self._bits)
        self._rounding = root_above(len(whole))

    def grid_scale(self, multiplier: float) -> float:
        """The grid steps per unit that leave room for rounding the measurements."""
        # Two entries, each rounded, meet in a difference of columns.
        if 4 * self._rounding <= _MOST_ROUNDING * self._distance:
            scale = scale_for(self._sensitivity, multiplier, self._rounding)
            if self._largest * scale < 1 << _ENTRY_BITS:
                return scale
        raise ValueError(
            f"the strategy's entries, up to {self._largest:.3g}, are too large beside its "
            f"sensitivity, {self._sensitivity:.3g}, to be measured exactly at noise multiplier "
            f"{multiplier:.3g}"
        )

    def measure(self, counts: Integers, multiplier: float, rng: Rng) -> Floats:
        """The noisy products with `counts`."""
        scale = self.grid_scale(multiplier)
        digits, exponent = math.frexp(scale)
        factor, shift = int(math.ldexp(digits, _FLOAT_BITS)), self._bits + _FLOAT_BITS - exponent
        return noisy_products(self._entries, counts, factor, shift, rng, scale)


def noisy_products(
    matrix: Integers, vector: Integers, factor: int, shift: int, rng: Rng, divisor: float
) -> Floats:
    """(floor(factor matrix @ vector / 2^shift) + noise) / divisor, exact until the noise is in."""
    noise = gaussian(len(matrix), byte_source(rng))
    return _native.noisy_products(matrix, vector, factor, shift, noise, divisor)
