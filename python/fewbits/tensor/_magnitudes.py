"""The magnitudes of an exact completion, with a sparse factorisation where iterations are slow."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits._typing import Floats, Integers
from fewbits.tensor._design import Design
from fewbits.tensor._observations import Observations

# A design that takes more iterations than this is ill-conditioned.
_QUICK_ITERATIONS = 500
# By default the iterations may visit this many coordinates, which takes tens of seconds.
_ITERATION_WORK = 10**10
# A factorisation may take this many multiplications, and this many stored entries.
_FACTOR_WORK = 2e9
_FACTOR_SIZE = 5e7
# The normal matrix is singular, so its diagonal is raised by this share.
_RIDGE = 1e-9


class Magnitudes(NamedTuple):
    """Arrays are by coordinate."""

    mantissas: Floats
    exponents: Integers
    drifts: Floats
    """Summed over an entry, an estimate of its relative error."""
    misfit: float
    worst_row: int
    iterations: int
    has_converged: bool


def solve_magnitudes(design: Design, tolerance: float, max_iterations: int | None) -> Magnitudes:
    observations = design.observations
    values, rounding, size = observations.values, observations.rounding, observations.layout.size
    if max_iterations is None:
        affordable = _ITERATION_WORK // (observations.coordinates.size + size)
        max_iterations = 2 * _QUICK_ITERATIONS + min(100 * size, affordable)

    def solve(limit: int, precondition: Callable[[Floats], Floats] | None = None) -> Magnitudes:
        solver = design.peeling.solve_magnitudes
        return Magnitudes(*solver(values, rounding, tolerance, limit, precondition))

    quick = solve(min(max_iterations, _QUICK_ITERATIONS))
    if quick.has_converged or quick.iterations == max_iterations:
        return quick
    patient = solve(max_iterations - quick.iterations, _factorised(observations))
    best = patient if patient.has_converged or patient.misfit < quick.misfit else quick
    return best._replace(iterations=quick.iterations + patient.iterations)


def _factorised(observations: Observations) -> Callable[[Floats], Floats] | None:
    """A solver for the normal equations, if they fit in a narrow band, as those of a chain do."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    (count, modes), size = observations.coordinates.shape, observations.layout.size
    if count * modes**2 > 2 * _FACTOR_SIZE:
        return None
    columns = observations.coordinates.ravel().astype(np.int32)
    starts = np.arange(0, columns.size + 1, modes, dtype=np.int32)
    matrix = sparse.csr_array((np.ones(columns.size), columns, starts), shape=(count, size))
    normal = (matrix.T @ matrix).tocsr()
    normal = normal + sparse.diags_array(np.where(normal.diagonal(), _RIDGE * normal.diagonal(), 1))
    order = _narrow_order(normal)
    normal = normal[order][:, order]

    # Elimination fills each row only from its first entry on.
    firsts = np.minimum.reduceat(normal.indices, normal.indptr[:-1])
    heights = np.cumsum(np.bincount(firsts, minlength=size) - 1.0)
    worthwhile = 10 * _QUICK_ITERATIONS * columns.size
    if heights.sum() > _FACTOR_SIZE or heights @ heights > min(_FACTOR_WORK, worthwhile):
        return None
    factors = splu(normal.tocsc(), "NATURAL", 0, options={"SymmetricMode": True})
    inverse_order = np.argsort(order)
    return lambda gradient: factors.solve(gradient[order])[inverse_order]


def _narrow_order(normal: Any) -> NDArray[np.intp]:
    """Reverse Cuthill-McKee. Hubs, such as the coordinates of a short mode, go last."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    is_hub = (
        np.diff(normal.indptr) > 4 * np.sqrt(normal.shape[0]) + 2 * normal.nnz / normal.shape[0]
    )
    others = np.flatnonzero(~is_hub)
    narrow = reverse_cuthill_mckee(normal[others][:, others], symmetric_mode=True)
    return np.concatenate([others[narrow], np.flatnonzero(is_hub)])
