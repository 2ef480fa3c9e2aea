"""Saddle-point tools: logarithms of Poisson and binomial masses, and Cauchy integrals.

Each logarithm is a sum of terms no larger than itself, which log-gamma functions would not give.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._typing import Complexes, Floats

_STIRLING_SERIES = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_SMALL_STIRLING = np.array(
    [0.0]
    + [
        math.log(math.factorial(n) / n**n * math.exp(n) / math.sqrt(math.tau * n))
        for n in range(1, 16)
    ]
)
_ATANH_SERIES = 1 / np.arange(3, 59, 2)


def power_series(x: Any, coefficients: Any) -> NDArray[Any]:
    return np.asarray(np.polyval(coefficients[::-1], x))


def stirling_error(n: Any) -> Floats:
    """ln n! less Stirling's approximation, for whole n >= 1."""
    listed = len(_SMALL_STIRLING)
    inverse = 1 / np.maximum(n, listed)
    series = inverse * power_series(inverse**2, _STIRLING_SERIES)
    return np.asarray(
        np.where(n < listed, _SMALL_STIRLING[np.minimum(n, listed - 1).astype(int)], series)
    )


def deviance(x: Any, mean: Any, excess: Any) -> Floats:
    """x ln(x / mean) + mean - x, for x >= 0. `excess` is x - mean, which callers know better."""
    ratio = excess / (x + mean)
    near = ratio * (excess + 2 * x * ratio**2 * power_series(ratio**2, _ATANH_SERIES))
    far = x * np.log(np.where(x > 0, x / mean, 1)) - excess
    return np.asarray(np.where(np.abs(ratio) < 0.5, near, far))


def log_poisson_peak(n: Any) -> Floats:
    """ln P(Poisson(n) = n), for whole n >= 0."""
    return np.where(n > 0, -stirling_error(n) - np.log(math.tau * np.maximum(n, 1)) / 2, 0)


def log_poisson(n: Any, mean: Any, excess: Any) -> Floats:
    return log_poisson_peak(n) - deviance(n, mean, excess)


def log_binomial_peak(n: Any, k: Any) -> Floats:
    """ln P(Binomial(n, k / n) = k)."""
    return log_poisson_peak(k) + (log_poisson_peak(n - k) - log_poisson_peak(n))


def log_no_repeat(types: Any, draws: Any) -> Floats:
    """ln of the product of 1 - j / types over j < draws, for draws <= types."""
    left = types - draws
    # The ratio of two Poisson masses, with the nearly equal square roots divided out.
    root = np.where(draws < left, np.log1p(-draws / types), np.log(left / types)) / 2
    peaks = stirling_error(types) - stirling_error(left) - root
    return np.where(left > 0, peaks, -log_poisson_peak(types)) - deviance(left, types, -draws)


def angles(variance: Floats, count: int) -> tuple[Floats, Floats]:
    """Midpoint nodes on the upper half circle, a row for each variance, and each row's weight.

    They invert the characteristic function of a law with about that variance, near its mean. A
    narrow law takes the whole circle. For a wide one the function vanishes beyond the last node.
    """
    step = np.minimum(0.5 / np.sqrt(variance), math.pi / count)
    return step[:, None] * (np.arange(count) + 0.5), step / math.pi


def turn(theta: Floats) -> Complexes:
    """exp(i theta) - 1."""
    return np.asarray(-2 * np.sin(theta / 2) ** 2 + 1j * np.sin(theta))


def log_integral(exponent: Complexes, weight: Floats) -> Floats:
    """ln of the average of exp(exponent) over the circle, from its values at `angles`."""
    return np.asarray(np.log(weight * (np.exp(exponent.real) * np.cos(exponent.imag)).sum(axis=-1)))
