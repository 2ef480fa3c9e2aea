"""What the iterative losses share. Factors are one vector, by coordinate."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits import _core
from fewbits._typing import Floats, Integers
from fewbits.tensor._design import Design
from fewbits.tensor._exact import fit_exact
from fewbits.tensor._fit import Completion, Convergence, Settings
from fewbits.tensor._magnitudes import Magnitudes, solve_magnitudes
from fewbits.tensor._observations import Observations, has_negative

TOLERANCE = 1e-10
MAX_ITERATIONS = 500
_EXACT_MISFIT = 1e-13
_EXACT_ITERATIONS = 5000
_QUICK_ITERATIONS = 100
_SAMPLE_PER_COORDINATE = 3


def fit_if_exact(
    observations: Observations, settings: Settings, loss_there: Callable[[], float]
) -> Completion | None:
    """The fit of data that are rank 1 up to rounding, which minimises every loss.

    A descent would be less accurate, since it hardly weighs the smallest values.
    """
    values = observations.values
    nonzero, zeros = observations.split_zeros()
    if (settings.positive and has_negative(values)) or _has_noisy_sample(nonzero):
        return None
    design = Design(nonzero, settings.core_limit)
    if design.first_held(zeros) is not None or not design.solve_signs():
        return None
    # Asking the exact solver at once would have it search noisy data for a culprit.
    if not _try_magnitudes(design.peeling, nonzero).misfit <= _EXACT_MISFIT:
        return None
    fit = fit_exact(observations, settings._replace(tolerance=None, max_iterations=None))
    convergence = dataclasses.replace(fit.convergence, fun=loss_there())
    return dataclasses.replace(fit, loss=settings.loss, convergence=convergence)


def _has_noisy_sample(nonzero: Observations) -> bool:
    """Whether a small part of ample data already shows that they are not rank 1."""
    count = _SAMPLE_PER_COORDINATE * nonzero.layout.size
    if len(nonzero.values) < 4 * count:
        return False
    sample = nonzero.subset(np.random.default_rng(0).integers(len(nonzero.values), size=count))
    found = _try_magnitudes(_core.Peeling(sample.coordinates, sample.layout.size), sample)
    return found.has_converged and found.misfit > 1e3 * _EXACT_MISFIT


def _try_magnitudes(peeling: _core.Peeling, nonzero: Observations) -> Magnitudes:
    return solve_magnitudes(peeling, nonzero, _EXACT_MISFIT, _EXACT_ITERATIONS, _QUICK_ITERATIONS)


def rescale(observations: Observations, power: float) -> tuple[Observations, int]:
    """The values over 2**exponent, which is about the largest one to this `power`; and exponent."""
    layout, coordinates, values, rounding, axes = observations
    largest = max(values.item(values.argmax()), -values.item(values.argmin())) if len(values) else 0
    exponent = int(power * math.frexp(largest)[1])
    return Observations(layout, coordinates, np.ldexp(values, -exponent), rounding, axes), exponent


def split_by_slices(
    observations: Observations, vector: Floats
) -> tuple[Observations, Observations | None]:
    """Those at whose coordinates `vector` has no zero, and the others if there are any."""
    if np.count_nonzero(vector) == len(vector):
        return observations, None
    return observations.split(per_entry(observations, np.logical_and, vector != 0))


def first_mode(observations: Observations, exponent: int) -> Integers:
    """The factors' exponents that put that power of two back."""
    exponents = np.zeros(observations.layout.size, np.int64)
    exponents[: observations.layout.shape[0]] = exponent
    return exponents


def per_entry(observations: Observations, combine: np.ufunc, vector: NDArray[Any]) -> NDArray[Any]:
    """`vector` combined over each observation's coordinates."""
    coordinates = observations.coordinates
    result: NDArray[Any] = vector.take(coordinates[:, 0])
    for mode in range(1, coordinates.shape[1]):
        combine(result, vector.take(coordinates[:, mode]), out=result)
    return result


def per_slice(observations: Observations, terms: Floats) -> Floats:
    """The sum of `terms` over each coordinate's observations."""
    return _core.tensor_slice_sums(observations.coordinates, observations.layout.size, terms)


def report(success: bool, iterations: int, loss: float, advice: str) -> Convergence:
    """How a descent ended."""
    if success:
        return Convergence(True, "the factors converged", iterations, loss)
    message = f"the factors did not converge in {iterations} iterations: {advice}"
    return Convergence(False, message, iterations, loss)
