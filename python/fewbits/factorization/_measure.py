"""Exact measurement: a strategy as integers, and its products with counts under integer noise."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fewbits._core import factorization as _native
from fewbits._secure import byte_source
from fewbits._seeding import Rng
from fewbits._typing import Floats, Integers
from fewbits.factorization._sensitivity import column_distance, float_error
from fewbits.privacy._grid import allowed_sensitivity, draw, root_above, scale_for

ENTRY_BITS = 52
_MOST_PADDING = 1.001


class FixedPoint(NamedTuple):
    """The measurements are the products with these entries, over 2^shift and rounded down."""

    entries: Integers
    shift: int


def fixed_point_scale(
    sensitivity: float, largest_entry: float, measurements: int, multiplier: float
) -> float:
    """The grid steps per unit that leave room for rounding the entries and the measurements."""
    rounding = root_above(measurements)
    # Two entries, each within one of its last bit, meet in a difference of columns.
    padded = sensitivity + 4 * rounding * math.ldexp(largest_entry, -ENTRY_BITS)
    scale = scale_for(padded * float_error(measurements) ** 3, multiplier, rounding)
    if _shift(largest_entry, scale) < 0 or padded > _MOST_PADDING * sensitivity:
        raise ValueError(
            f"the strategy's entries, up to {largest_entry:.3g}, are too large beside its "
            f"sensitivity, {sensitivity:.3g}, to be measured exactly at noise multiplier "
            f"{multiplier:.3g}"
        )
    return scale


def fixed_point(entries: Floats, scale: float, multiplier: float, replace: bool) -> FixedPoint:
    """Rounds a strategy's `entries`, and checks the budget on the integers that result."""
    shift = _shift(max(entries.max(), -entries.min()), scale)
    whole = np.rint(entries * math.ldexp(scale, shift))
    reach = Fraction(column_distance(whole, replace) * float_error(len(whole))) / (1 << shift)
    if reach + root_above(len(whole)) > allowed_sensitivity(multiplier):
        raise ValueError("rounded to integers, the strategy would exceed the budget")
    return FixedPoint(whole.astype(np.int64), shift)


def noisy_products(matrix: Integers, vector: Integers, shift: int, rng: Rng) -> Floats:
    """floor(matrix @ vector / 2^shift) + noise: whole numbers, exact until the noise is in."""
    return _native.noisy_products(matrix, vector, shift, draw((len(matrix),), byte_source(rng)))


def _shift(largest_entry: float, scale: float) -> int:
    return ENTRY_BITS - math.frexp(largest_entry * scale)[1]
