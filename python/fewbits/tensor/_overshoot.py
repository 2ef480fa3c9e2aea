"""Least-squares fits that are far larger in the unobserved entries than in the observed ones.

With few noisy observations, a tiny element of one factor can pair with a huge one of another at
little cost in the loss. The observed entries then fit well, and the rest are wrong.
"""

import dataclasses
import math

import numpy as np

from fewbits import _core
from fewbits.tensor._descent import LEAST_DAMPING, per_entry, per_slice
from fewbits.tensor._fit import Completion
from fewbits.tensor._observations import Floats, Observations

# The ratio of root mean squares, of all entries to the observed ones, that is suspect.
SUSPECT_RATIO = 2.0
_LOOSE_ERROR = 0.25
_LEAST_PROBES = 1 << 14
_SHRINKING_SWEEPS = 40


def log_ratio(observations: Observations, factors: Floats) -> float:
    """The logarithm of the whole tensor's root mean square over that of the observations."""
    with np.errstate(all="ignore"):
        squares = [np.mean(factor**2) for factor in observations.layout.split(factors)]
        return float(np.log(squares).sum() - np.log(np.mean(observations.values**2))) / 2


def shrink(observations: Observations, factors: Floats, loss: float) -> Floats:
    """A start with the signs of `factors`, and with no large element that the data do not demand.

    These are mean-field sweeps under a normal prior, in which an element that is poorly known
    carries its variance into the others' equations.
    """
    layout = observations.layout
    unit = np.sqrt(np.mean(observations.values**2))
    values, noise = observations.values / unit, _noise(observations, loss) / unit**2
    means, squares = np.sign(factors), np.ones(layout.size)
    for _ in range(_SHRINKING_SWEEPS):
        for column, length, offset in zip(
            observations.coordinates.T, layout.shape, layout.offsets, strict=True
        ):
            mode = slice(offset, offset + length)
            means[mode] = squares[mode] = 1
            pulls = values * per_entry(observations, np.multiply, means)
            weights = per_entry(observations, np.multiply, squares)
            precisions = np.bincount(column - offset, weights, length) + noise
            means[mode] = np.bincount(column - offset, pulls, length) / precisions
            squares[mode] = means[mode] ** 2 + noise / precisions
    means[: layout.shape[0]] *= unit
    return means


@np.errstate(over="ignore", invalid="ignore")  # An infinite ratio is reported like any other.
def loose_ratio(
    observations: Observations, factors: Floats, loss: float, fit: Completion
) -> float | None:
    """The ratio over the entries that `fit` determines, if it is suspect and noise can explain it.

    A large ratio alone is no fault: the entries that were observed may be the small ones.
    """
    if not log_ratio(observations, factors) > math.log(SUSPECT_RATIO):
        return None
    layout, count = observations.layout, max(len(observations.values), _LEAST_PROBES)
    indices = np.random.default_rng(0).integers(layout.shape, size=(count, len(layout.shape)))
    probes = dataclasses.replace(
        observations, coordinates=layout.coordinates(indices[fit.determined(indices)])
    )
    squares = per_entry(probes, np.multiply, factors) ** 2
    if not squares.any():
        return None
    ratio = math.sqrt(squares.mean() / np.mean(observations.values**2))
    # The standard error of the ratio's logarithm, from its gradient and Gauss-Newton's matrix.
    gradient = per_slice(probes, squares / squares.sum())
    weights = per_entry(observations, np.multiply, factors) ** 2
    response, _ = _core.tensor_newton_step(
        observations.coordinates,
        weights,
        per_slice(observations, weights),
        gradient,
        LEAST_DAMPING,
        1e-4,
    )
    variance = _noise(observations, loss) * (gradient @ response)
    return ratio if ratio > SUSPECT_RATIO and not variance <= _LOOSE_ERROR**2 else None


def _noise(observations: Observations, loss: float) -> float:
    """An estimate of the variance of the noise."""
    layout = observations.layout
    seen = np.count_nonzero(np.bincount(observations.coordinates.ravel()))
    return loss / max(len(observations.values) - int(seen) + len(layout.shape) - 1, 1)
