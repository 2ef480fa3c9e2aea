"""The exact (epsilon, delta) curve of Gaussian noise (Balle and Wang, 2018), in both directions.

The curve is a difference of nearly equal terms, so it is evaluated in decimal arithmetic with as
many digits as the difference needs.
"""

import decimal
import functools
import math
from decimal import Decimal
from fractions import Fraction

from fewbits._core import privacy as _native
from fewbits._validation import as_positive
from fewbits.privacy._input import as_delta, as_epsilon
from fewbits.privacy._rounding import float_above, least_float

_DIGITS = 45
_RELATIVE_ERROR = Decimal("1e-28")
# This many deviations out, a normal tail is below the least float.
_FAR = 40
_SERIES_BELOW = 7
_ROOT_HALF = math.sqrt(0.5)


def noise_multiplier(
    epsilon: float | None = None, delta: float | None = None, *, rho: float | None = None
) -> float:
    """The least ratio of noise deviation to L2 sensitivity that meets a budget, rounded up.

    The budget is (`epsilon`, `delta`)-differential privacy, or else `rho`-zCDP.

    >>> round(noise_multiplier(1, 1e-6), 6)
    4.224679
    """
    if (rho is None) == (epsilon is None) or (epsilon is None) != (delta is None):
        raise TypeError(
            "the budget must be epsilon and delta, or rho alone, got "
            f"epsilon={epsilon!r}, delta={delta!r}, rho={rho!r}"
        )
    if rho is not None:
        return _native.multiplier_for(as_positive(rho, "rho"))
    return _least_multiplier(as_epsilon(epsilon), as_delta(delta))


def delta_of(multiplier: float, epsilon: float) -> float:
    """The least delta that noise of this multiplier gives at `epsilon`, rounded up."""
    return float_above(_delta(as_positive(multiplier, "multiplier"), as_epsilon(epsilon)))


def epsilon_of(multiplier: float, delta: float) -> float:
    """The least epsilon that noise of this multiplier gives at `delta`, rounded up."""
    multiplier, delta = as_positive(multiplier, "multiplier"), as_delta(delta)
    if _excess(multiplier, 0.0, delta) <= 0:
        return 0.0
    guess = least_float(lambda epsilon: _rough_excess(multiplier, epsilon, delta))
    return least_float(lambda epsilon: _excess(multiplier, epsilon, delta), guess)


@functools.lru_cache(maxsize=1024)
def _least_multiplier(epsilon: float, delta: float) -> float:
    guess = least_float(lambda multiplier: _rough_excess(multiplier, epsilon, delta))
    multiplier = least_float(lambda multiplier: _excess(multiplier, epsilon, delta), guess)
    if multiplier == math.inf:
        raise ValueError(f"no finite noise gives epsilon={epsilon} and delta={delta}")
    return multiplier


def _excess(multiplier: float, epsilon: float, delta: float) -> float:
    """The logarithm of the true delta over the wanted one."""
    with decimal.localcontext(decimal.Context(prec=_DIGITS)):
        ratio = _delta(multiplier, epsilon) / Decimal(delta)
        return float(ratio.ln(decimal.Context(prec=17)))


def _rough_excess(multiplier: float, epsilon: float, delta: float) -> float:
    """`_excess` in floats, which may lose every digit."""
    shift, half = epsilon * multiplier * _ROOT_HALF, _ROOT_HALF / 2 / multiplier
    twice = math.erfc(shift - half) - math.exp(min(epsilon, 700)) * math.erfc(shift + half)
    return math.log(twice) - math.log(2 * delta) if twice > 0 else -math.inf


def _delta(multiplier: float, epsilon: float) -> Decimal:
    """An upper bound on Phi(-near) - exp(epsilon) Phi(-far), tight to 28 digits or below 1e-330."""
    gap = 1 / Fraction(multiplier)
    exact_near = Fraction(epsilon) / gap - gap / 2
    if abs(exact_near) > _FAR:
        return Decimal("1e-340") if exact_near > 0 else Decimal(1)
    digits = _DIGITS + max(0, math.ceil(math.log10(multiplier)))
    with decimal.localcontext(decimal.Context(prec=digits)):
        near, far = _decimal(exact_near), _decimal(exact_near + gap)
        root = _root_of_half_pi(digits)
        density = (-near * near / 2).exp() / (2 * root)
        tail = density * _mills_ratio(abs(near), root)
        delta = (tail if near >= 0 else 1 - tail) - density * _mills_ratio(far, root)
        return min(delta * (1 + _RELATIVE_ERROR), Decimal(1))


def _mills_ratio(x: Decimal, root_of_half_pi: Decimal) -> Decimal:
    """The normal tail beyond x >= 0 over the density at x."""
    if x < _SERIES_BELOW:
        square, term, total, odd = x * x, x, Decimal(0), 1
        while total + term != total:
            odd += 2
            total, term = total + term, term * square / odd
        return root_of_half_pi * (square / 2).exp() - total
    # Successive convergents of Laplace's continued fraction lie on either side of the limit.
    tolerance = Decimal(10) ** (3 - decimal.getcontext().prec)
    total = term = 1 / x
    denominator, index = x, 0
    while abs(term) > tolerance * total:
        index += 1
        part = index / denominator
        denominator = x + part
        term *= -part / denominator
        total += term
    return total


@functools.cache
def _root_of_half_pi(digits: int) -> Decimal:
    """By Gauss and Legendre's iteration, in the caller's context of `digits` digits."""
    a, b, t = Decimal(1), Decimal("0.5").sqrt(), Decimal("0.25")
    for step in range(digits.bit_length()):
        a, b, t = (a + b) / 2, (a * b).sqrt(), t - 2**step * (a - b) ** 2 / 4
    return (a + b) / (8 * t).sqrt()


def _decimal(value: Fraction) -> Decimal:
    return Decimal(value.numerator) / value.denominator
