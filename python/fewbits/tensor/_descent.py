"""What the iterative losses share. Factors are one vector, by coordinate."""

import warnings

import numpy as np
from numpy.typing import NDArray

from fewbits.tensor._errors import AccuracyWarning
from fewbits.tensor._fit import Convergence
from fewbits.tensor._observations import Floats, Observations

TOLERANCE = 1e-10
MAX_ITERATIONS = 500
# Newton's equations are singular, since scale can move between the modes at no cost.
LEAST_DAMPING = 1e-12


def unit_exponent(observations: Observations) -> int:
    """The power of two to take out of the values, so that their sums and squares stay finite."""
    return int(np.frexp(np.abs(observations.values).max(initial=0))[1])


def first_mode(observations: Observations, exponent: int) -> NDArray[np.int64]:
    """The factors' exponents that put that power of two back."""
    layout = observations.layout
    return np.where(np.arange(layout.size) < layout.shape[0], exponent, 0).astype(np.int64)


def per_entry(observations: Observations, combine: np.ufunc, vector: Floats) -> Floats:
    """The sum or product of `vector` over each observation's coordinates."""
    first, *others = observations.coordinates.T
    result = vector.take(first)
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
