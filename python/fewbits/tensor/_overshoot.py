"""Least-squares fits that are far larger in the unobserved entries than in the observed ones.

With few noisy observations, a tiny element of one factor can pair with a huge one of another at
little cost in the loss. The observed entries then fit well, and the rest are wrong. Shrunken
factors, which fit the observations almost as well, are then far nearer the truth.
"""

import math

import numpy as np

from fewbits import _core
from fewbits._typing import Floats
from fewbits.tensor._descent import per_entry, per_slice
from fewbits.tensor._fit import Completion
from fewbits.tensor._observations import Observations

# The ratio of root mean squares, of all entries to the observed ones, that is suspect.
SUSPECT_RATIO = 2.0
# From this ratio on, the fit is compared with shrunken factors.
COMPARED_RATIO = 1.1
_LOOSE_ERROR = 0.25
_LEAST_PROBES = 1 << 14


def squared_error(observations: Observations, factors: Floats) -> float:
    residuals = observations.values - per_entry(observations, np.multiply, factors)
    return float(residuals @ residuals)


def log_ratio(observations: Observations, factors: Floats) -> float:
    """The logarithm of the whole tensor's root mean square over that of the observations."""
    vectors = (observations.values, *observations.layout.split(factors))
    with np.errstate(all="ignore"):
        observed, *modes = np.log(
            [each.dot(each) / np.float64(len(each)) for each in vectors]
        ).tolist()
    return float(sum(modes) - observed) / 2


def shrink(observations: Observations, signs: Floats, loss: float, *, positive: bool) -> Floats:
    """Factors near these `signs`, with no large element that the data do not demand."""
    shape, unit = observations.layout.shape, np.sqrt(np.mean(observations.values**2))
    values, noise = observations.values / unit, _noise(observations, loss) / unit**2
    means = _core.tensor_shrink(observations.coordinates, shape, values, signs, noise, positive)
    means[: shape[0]] *= unit
    return means


def probe(fit: Completion, observations: Observations) -> Observations:
    """The entries that `fit` determines, or a uniform sample of them. The values mean nothing."""
    layout, count = observations.layout, max(len(observations.values), _LEAST_PROBES)
    if (entries := math.prod(layout.shape)) <= count:
        indices = np.arange(entries)[:, None] // np.cumprod((1, *layout.shape[:-1])) % layout.shape
    else:
        indices = np.random.default_rng(0).integers(layout.shape, size=(count, len(layout.shape)))
    return observations._replace(coordinates=layout.coordinates(indices[fit.determined(indices)]))


@np.errstate(over="ignore", invalid="ignore")
def is_swamped(
    observations: Observations, probes: Observations, factors: Floats, loss: float, shrunken: Floats
) -> bool:
    """Whether `shrunken` fits as well as the truth would, and differs by more than its own size."""
    # Least squares undercuts the truth's loss by the noise's variance for each unknown.
    if not squared_error(observations, shrunken) <= _noise(observations, loss) * len(
        observations.values
    ):
        return False
    modest = per_entry(probes, np.multiply, shrunken)
    gaps = per_entry(probes, np.multiply, factors) - modest
    return not gaps @ gaps <= modest @ modest


@np.errstate(over="ignore", invalid="ignore")  # An infinite ratio is reported like any other.
def loose_ratio(
    observations: Observations, probes: Observations, factors: Floats, loss: float
) -> float | None:
    """The ratio over the `probes`, if it is suspect and noise can explain it.

    A large ratio alone is no fault: the entries that were observed may be the small ones.
    """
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
        _core.TENSOR_LEAST_DAMPING,
        1e-4,
    )
    variance = _noise(observations, loss) * (gradient @ response)
    return ratio if ratio > SUSPECT_RATIO and not variance <= _LOOSE_ERROR**2 else None


def _noise(observations: Observations, loss: float) -> float:
    """An estimate of the variance of the noise."""
    unknowns = observations.layout.size - len(observations.layout.shape) + 1
    return loss / max(len(observations.values) - unknowns, 1)
