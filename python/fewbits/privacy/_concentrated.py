"""Zero-concentrated differential privacy (zCDP), and the composition of Gaussian releases."""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from fewbits._validation import as_positive
from fewbits.privacy._calibration import multiplier_of_precision
from fewbits.privacy._input import as_delta, as_epsilon
from fewbits.privacy._rounding import float_above, float_below, least_float

_ROUNDING = 2.0**-49


def rho_of(multiplier: float) -> float:
    """The zCDP parameter of Gaussian noise, 1 / (2 multiplier^2), rounded up."""
    return float_above(1 / (2 * Fraction(as_positive(multiplier, "multiplier")) ** 2))


def compose(multipliers: Iterable[float]) -> float:
    """The multiplier of one Gaussian release that is as private as all of these, rounded down.

    >>> compose([2, 2, 2, 2])
    1.0
    """
    if not np.iterable(multipliers):
        raise TypeError(f"multipliers must be a sequence of numbers, got {multipliers!r}")
    values = np.array([as_positive(multiplier, "multipliers") for multiplier in multipliers])
    if not len(values):
        raise ValueError("multipliers must not be empty")
    # Terms are relative to the largest, which is exact. Each operation on the others rounds up.
    least = float(values.min())
    with np.errstate(under="ignore"):
        ratios = np.nextafter(least / values[values > least], math.inf)
        others = math.fsum(np.nextafter(ratios * ratios, math.inf).tolist())
    total = len(values) - len(ratios) + Fraction(others and math.nextafter(others, math.inf))
    precision = total / Fraction(least) ** 2
    above = multiplier_of_precision(precision)
    return above if Fraction(above) ** 2 * precision == 1 else math.nextafter(above, 0)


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
