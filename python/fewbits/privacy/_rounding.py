"""Floats on the safe side of an exact answer."""

import math
import struct
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

_FLOATS_PER_OCTAVE = 1 << 52
_GUESS_ERROR = 1 << 23


def float_above(value: Fraction | Decimal) -> float:
    """The least float that is at least `value`."""
    return ratio_above(*value.as_integer_ratio())


def float_below(value: Fraction) -> float:
    """The greatest float that is at most `value`."""
    return -ratio_above(-value.numerator, value.denominator)


def ratio_above(numerator: int, denominator: int) -> float:
    """`float_above` of a ratio whose denominator is positive."""
    try:
        nearest = numerator / denominator
    except OverflowError:
        return math.inf if numerator > 0 else -sys.float_info.max
    top, bottom = nearest.as_integer_ratio()
    return nearest if top * denominator >= numerator * bottom else math.nextafter(nearest, math.inf)


def least_float(excess: Callable[[float], float], guess: float | None = None) -> float:
    """The least positive float at which a decreasing function is at most 0, or infinity.

    A `guess` only saves time, if it is right to nine digits.
    """
    low, high = 0, _rank(math.inf)
    at_low, at_high = math.inf, -math.inf
    probes = [] if guess is None else [_rank(guess) - _GUESS_ERROR, _rank(guess) + _GUESS_ERROR]
    moved_low = None
    while high - low > 1:
        middle = (low + high) // 2
        interpolates = high - low < _FLOATS_PER_OCTAVE and 0 < at_low - at_high < math.inf
        if probes:
            middle = probes.pop()
        elif interpolates:
            middle = low + round((high - low) * (at_low / (at_low - at_high)))
        middle = min(max(middle, low + 1), high - 1)
        value = excess(_unrank(middle))
        # The Illinois rule: an end that stays twice has its value halved.
        damping = 0.5 if interpolates and moved_low == (value > 0) else 1.0
        moved_low = value > 0
        if moved_low:
            low, at_low, at_high = middle, value, at_high * damping
        else:
            high, at_high, at_low = middle, value, at_low * damping
    return _unrank(high)


def _rank(value: float) -> int:
    return int.from_bytes(struct.pack("<d", value), "little")


def _unrank(rank: int) -> float:
    return float(struct.unpack("<d", rank.to_bytes(8, "little"))[0])
