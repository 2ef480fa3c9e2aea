"""The Matern kernel of any smoothness, as polynomial pieces for the core.

At squared distance s the kernel is the mean of exp(-s / 2g), for g of the gamma law with shape `nu`
and mean 1. Its logarithm is analytic off the negative axis, so each quarter of an octave of s needs
only a short polynomial.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from fewbits._core.kernel_bandits import NEGLIGIBLE_DECAY, PIECE_TERMS, PIECES_PER_OCTAVE
from fewbits._results import frozen
from fewbits._typing import Floats

# Below this octave, 1 - k is a multiple of s^nu, to within rounding of 1.
_POWER_LAW_OCTAVE = -64
_UNSEEN_BITS = 60
# The integrand is dropped where it is below exp(-this).
_CUTOFF = 150


class Profile(NamedTuple):
    """-ln k. Row i has the coefficients of piece i after `start`, which it sees as [-1, 1]."""

    start: float
    pieces: Floats


@functools.lru_cache(maxsize=16)
def matern_profile(nu: float) -> Profile:
    nodes = -np.cos(np.pi * (np.arange(PIECE_TERMS) + 0.5) / PIECE_TERMS)
    octave = 1 + (np.arange(PIECES_PER_OCTAVE)[:, None] + (nodes + 1) / 2) / PIECES_PER_OCTAVE
    values = [_integrate(nu, np.ldexp(octave.ravel(), _POWER_LAW_OCTAVE))]
    while values[-1][-1] > math.exp(-NEGLIGIBLE_DECAY):
        values.append(_integrate(nu, np.ldexp(octave.ravel(), _POWER_LAW_OCTAVE + len(values))))
    lower = np.arange(min(-math.ceil(_UNSEEN_BITS / nu) - _POWER_LAW_OCTAVE, 0), 0)
    nearer = 1 - np.outer(np.exp2(nu * lower), 1 - values[0])
    decays = -np.log(np.concatenate([nearer, values])).reshape(-1, PIECE_TERMS)
    pieces = np.linalg.solve(np.vander(nodes, increasing=True), decays.T).T
    return Profile(2.0 ** (_POWER_LAW_OCTAVE - len(lower)), frozen(pieces.copy()))


def _integrate(nu: float, squares: Floats) -> Floats:
    """The kernel at rising squared distances, by the trapezoidal rule in ln g.

    Its error falls exponentially in 1 / step, once a step is narrower than the integrand's peak.
    """
    curvature = math.sqrt(nu * (nu + 2 * squares[-1]))
    # A short binary fraction, so that its multiples are exact.
    step = math.floor(160 / math.sqrt(curvature + 8)) / 256
    low = max(math.log(squares[0] / (2 * _CUTOFF)), -_CUTOFF / nu - 1)
    high = math.log(2 * _CUTOFF / nu)
    logs = step * np.arange(math.floor(low / step), math.ceil(high / step))
    density = nu**nu * math.exp(-nu) / math.gamma(nu) * np.exp(nu * (logs - np.expm1(logs)))
    return np.asarray(step * (np.exp(np.outer(squares, np.exp(-logs) / -2)) * density).sum(axis=1))
