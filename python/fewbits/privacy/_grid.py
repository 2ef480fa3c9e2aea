"""What every release is made of: integers, plus discrete Gaussian noise of one fixed width.

The noise never changes; a budget decides how far apart the integers of neighbours may lie.
"""

import functools
import math
from fractions import Fraction

import numpy as np

from fewbits._core import privacy as _native
from fewbits._secure import ByteSource
from fewbits._typing import Integers
from fewbits._validation import check_size
from fewbits.privacy._input import as_exact_reals
from fewbits.privacy._rounding import float_above, ratio_above

SIGMA = 1 << 32
"""The deviation of the integer noise."""

# The noise is continuous noise of variance SIGMA^2 - 64, rounded at random: see docs/privacy.md.
_CONTINUOUS_VARIANCE = SIGMA**2 - 64
# It covers that rounding's departure from the discrete Gaussian, and a budget's own last digit.
_MARGIN = 1 - Fraction(1, 1 << 40)
_LEAST_MULTIPLIER = 2.0**-20
_MOST_VARIANCE_ADDED = 0.1
_SCALES = (2.0**-900, 2.0**900)


def allowed_sensitivity(multiplier: float, summands: int = 1) -> int:
    """How far apart, in L2 norm, the integers of neighbours may lie: about SIGMA / multiplier.

    Each released integer must carry the sum of at least `summands` draws.
    """
    if multiplier < _LEAST_MULTIPLIER:
        raise ValueError(
            f"the budget is too large to protect anything: its noise multiplier is {multiplier:.3g}"
        )
    top, bottom = multiplier.as_integer_ratio()
    variance = summands * _CONTINUOUS_VARIANCE * _MARGIN.numerator
    return math.isqrt(variance * bottom * bottom // (_MARGIN.denominator * top * top))


@functools.lru_cache(maxsize=1024)
def scale_for(
    sensitivity: float | Fraction, multiplier: float, rounding: int, summands: int = 1
) -> float:
    """The largest scale for which scale * sensitivity + rounding is an allowed sensitivity.

    `rounding` bounds what rounding adds to the distance between neighbours' integers: for n values
    rounded to nearest, `root_above(n)`. In the data's units one draw has deviation SIGMA / scale.
    """
    allowed = allowed_sensitivity(multiplier, summands)
    require_fine_grid(allowed - rounding, multiplier, summands)
    top, bottom = sensitivity.as_integer_ratio()
    scale = -ratio_above((rounding - allowed) * bottom, top)
    if not _SCALES[0] < scale < _SCALES[1]:
        shown = float_above(Fraction(sensitivity))
        raise ValueError(
            f"the sensitivity must lie between about 1e-250 and 1e250, got {shown:.3g}"
        )
    return scale


def require_fine_grid(signal: float, multiplier: float, summands: int = 1) -> None:
    """Refuses if what rounding leaves of the sensitivity, `signal`, costs over 10% in variance."""
    ideal = SIGMA * math.sqrt(summands) / multiplier
    if signal * math.sqrt(1 + _MOST_VARIANCE_ADDED) < ideal:
        raise ValueError(
            "the budget is too small for so many values: at noise multiplier "
            f"{multiplier:.6g}, rounding them to integers would add over "
            f"{_MOST_VARIANCE_ADDED:.0%} to the variance"
        )


def root_above(square: int) -> int:
    """The least integer whose square is at least `square`."""
    return math.isqrt(square - 1) + 1 if square else 0


def quantize(values: object, scale: float, name: str) -> Integers:
    """The exact products values * scale, rounded to nearest. One past 2^62 is refused."""
    return _native.quantize(as_exact_reals(values, name, 2.0**62 / scale), scale)


def draw(shape: tuple[int, ...], source: ByteSource) -> Integers:
    """Independent discrete Gaussians of deviation SIGMA."""
    check_size(shape, np.dtype(np.int64).itemsize, "the noise")
    return _native.gaussian(math.prod(shape), source).reshape(shape)
