"""What the iterative losses share. Factors are one vector, by coordinate."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.tensor._design import Design
from fewbits.tensor._errors import AccuracyWarning
from fewbits.tensor._exact import fit_exact
from fewbits.tensor._fit import Completion, Convergence, Settings
from fewbits.tensor._observations import Floats, Observations

TOLERANCE = 1e-10
MAX_ITERATIONS = 500
# Newton's equations are singular, since scale can move between the modes at no cost.
LEAST_DAMPING = 1e-10
_EXACT_MISFIT = 1e-13
_EXACT_ITERATIONS = 5000


def fit_if_exact(
    observations: Observations, settings: Settings, loss: str, loss_there: Callable[[], float]
) -> Completion | None:
    """The fit of data that are rank 1 up to rounding, which minimises every loss.

    A descent would be less accurate, since it hardly weighs the smallest values.
    """
    values = observations.values
    nonzero, zeros = observations.subset(values != 0), observations.subset(values == 0)
    if settings.positive and (values < 0).any():
        return None
    design = Design(nonzero, settings.core_limit)
    if design.peeling.live[zeros.coordinates].all(axis=1).any() or len(design.signs.contradicted):
        return None
    # Asking the exact solver at once would have it search noisy data for a culprit.
    _, _, _, misfit, *_ = design.peeling.solve_magnitudes(
        nonzero.values, observations.rounding, _EXACT_MISFIT, _EXACT_ITERATIONS
    )
    if not misfit <= _EXACT_MISFIT:
        return None
    fit = fit_exact(observations, Settings(settings.positive, core_limit=settings.core_limit))
    convergence = dataclasses.replace(fit.convergence, fun=loss_there())
    return dataclasses.replace(fit, loss=loss, convergence=convergence)


def rescale(observations: Observations, power: float) -> tuple[Observations, int]:
    """The values over 2**exponent, which is about the largest one to this `power`; and exponent."""
    exponent = int(power * np.frexp(np.abs(observations.values).max(initial=0))[1])
    values = np.ldexp(observations.values, -exponent)
    return dataclasses.replace(observations, values=values), exponent


def first_mode(observations: Observations, exponent: int) -> NDArray[np.int64]:
    """The factors' exponents that put that power of two back."""
    layout = observations.layout
    return np.where(np.arange(layout.size) < layout.shape[0], exponent, 0).astype(np.int64)


def per_entry(observations: Observations, combine: np.ufunc, vector: NDArray[Any]) -> NDArray[Any]:
    """`vector` combined over each observation's coordinates."""
    first, *others = observations.coordinates.T
    result: NDArray[Any] = vector.take(first)
    for column in others:
        combine(result, vector.take(column), out=result)
    return result


def per_slice(observations: Observations, terms: Floats) -> Floats:
    """The sum of `terms` over each coordinate's observations."""
    sums = np.zeros(observations.layout.size)
    for column in observations.coordinates.T:
        sums += np.bincount(column, terms, len(sums))
    return sums


def report(success: bool, iterations: int, loss: float, advice: str) -> Convergence:
    """How a descent ended. If it did not converge, the caller of `complete` is warned."""
    if success:
        return Convergence(True, "the factors converged", iterations, loss)
    message = f"the factors did not converge in {iterations} iterations: {advice}"
    warnings.warn(message, AccuracyWarning, stacklevel=4)
    return Convergence(False, message, iterations, loss)
