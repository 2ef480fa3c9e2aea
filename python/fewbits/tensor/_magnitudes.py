"""The magnitudes of an exact completion, with a sparse factorisation where iterations are slow."""

from typing import NamedTuple

from fewbits._core import Peeling
from fewbits._typing import Floats, Integers
from fewbits.tensor._observations import Observations

# A design that takes more iterations than this is ill-conditioned.
_QUICK_ITERATIONS = 500
# By default the iterations may visit this many coordinates, which takes tens of seconds.
_ITERATION_WORK = 10**10


class Magnitudes(NamedTuple):
    """Arrays are by coordinate."""

    mantissas: Floats
    """They carry the signs, if the peeling has solved for those."""
    exponents: Integers
    drifts: Floats
    """Summed over an entry, an estimate of its relative error."""
    misfit: float
    worst_row: int
    iterations: int
    has_converged: bool


def solve_magnitudes(
    peeling: Peeling,
    observations: Observations,
    tolerance: float,
    max_iterations: int | None,
    quick_iterations: int = _QUICK_ITERATIONS,
) -> Magnitudes:
    """After `quick_iterations` it starts again, with the equations factored if they allow it."""
    values, rounding, size = observations.values, observations.rounding, observations.layout.size
    if max_iterations is None:
        affordable = _ITERATION_WORK // (observations.coordinates.size + size)
        max_iterations = 2 * _QUICK_ITERATIONS + min(100 * size, affordable)

    def solve(limit: int, factorise: bool = False) -> Magnitudes:
        solver = peeling.solve_magnitudes
        return Magnitudes(*solver(values, rounding, tolerance, limit, factorise))

    quick = solve(min(max_iterations, quick_iterations))
    if quick.has_converged or quick.iterations == max_iterations:
        return quick
    patient = solve(max_iterations - quick.iterations, factorise=True)
    best = patient if patient.has_converged or patient.misfit < quick.misfit else quick
    return best._replace(iterations=quick.iterations + patient.iterations)
