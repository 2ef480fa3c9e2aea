"""Zero-concentrated differential privacy (zCDP), and the composition of Gaussian releases."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from fewbits._core import privacy as _native
from fewbits._labels import is_pandas
from fewbits._typing import Floats
from fewbits._validation import PLAIN_REALS, as_positive, as_reals
from fewbits.privacy._input import as_delta, as_epsilon
from fewbits.privacy._rounding import float_above, float_below, least_float, ratio_above

_ROUNDING = 2.0**-49

_PLAIN_NUMBERS = PLAIN_REALS - {bool, np.bool_}


def rho_of(multiplier: float) -> float:
    """The zCDP parameter of Gaussian noise, 1 / (2 multiplier^2), rounded up."""
    top, bottom = as_positive(multiplier, "multiplier").as_integer_ratio()
    return ratio_above(bottom * bottom, 2 * top * top)


@_native.compose_shortcut
def compose(multipliers: Iterable[float]) -> float:
    """The multiplier of one Gaussian release that is as private as all of these, rounded down.

    >>> compose([2, 2, 2, 2])
    1.0
    """
    values = _as_multipliers(multipliers)
    composed = _native.compose(values)
    if math.isnan(composed):
        for value in values:
            as_positive(value, "multipliers")
        raise ValueError("multipliers must not be empty")
    return composed


def _as_multipliers(multipliers: Any) -> Floats:
    """As floats. The core checks their range."""
    values = multipliers.to_numpy() if is_pandas(multipliers, "Series") else multipliers
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "iuf":
        return as_reals(values, "multipliers")
    if not np.iterable(values):
        raise TypeError(f"multipliers must be a sequence of numbers, got {values!r}")
    listed = list(values)
    if not _PLAIN_NUMBERS.issuperset(map(type, listed)):
        listed = [as_positive(value, "multipliers") for value in listed]
    return as_reals(listed, "multipliers")


def zcdp_epsilon(rho: float, delta: float) -> float:
    """An epsilon that every `rho`-zCDP mechanism meets (Canonne, Kamath and Steinke, 2020).

    For Gaussian noise alone, `epsilon_of` is smaller.
    """
    rho, surprise = as_positive(rho, "rho"), -math.log(as_delta(delta))
    order = least_float(lambda order: _best_rho(order, surprise) - rho)
    return max(0.0, float_above(Fraction(rho) * (1 + Fraction(order)) + _cost(order, surprise)))


def zcdp_rho(epsilon: float, delta: float) -> float:
    """The largest rho that `zcdp_epsilon` turns into at most `epsilon`, rounded down."""
    epsilon, surprise = as_epsilon(epsilon), -math.log(as_delta(delta))

    def excess(order: float) -> float:
        rho = _best_rho(order, surprise)
        return rho if rho == math.inf else rho * (1 + order) + _cost(order, surprise) - epsilon

    order = min(least_float(excess), 1e300)
    rho = (Fraction(epsilon) - _cost(order, surprise)) / (1 + Fraction(order))
    return max(0.0, float_below(rho))


def _best_rho(order: float, surprise: float) -> float:
    """The rho for which the Renyi divergence of order 1 + `order` gives the least epsilon."""
    return (surprise - math.log1p(order)) / order / order


def _cost(order: float, surprise: float) -> Fraction:
    """What epsilon exceeds the Renyi divergence of order 1 + `order` by, rounded up."""
    gain = (surprise * (1 + _ROUNDING) - math.log1p(order) * (1 - _ROUNDING)) / order
    return Fraction(gain) - Fraction(math.log1p(1 / order) * (1 - _ROUNDING))
