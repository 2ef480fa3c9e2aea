"""The best factorization of any workload, with its certificate."""

from typing import Any

import numpy as np

from fewbits._progress import Progress
from fewbits._typing import Floats
from fewbits._validation import as_count
from fewbits.factorization._ascent import warn_if_open
from fewbits.factorization._dense import Composed, Measured
from fewbits.factorization._dual import Dual
from fewbits.factorization._factorization import Certificate, Factorization, Parts, assemble
from fewbits.factorization._input import as_matrix, as_objective, as_tolerance
from fewbits.factorization._search import at_any_rank, at_full_rank

_LARGEST_RANK = 1 << 13
# The searches estimate the error; this leaves room for its final computation to differ.
_SHARE_OF_TOLERANCE = 0.99


def optimize(
    F: Any,
    objective: str = "mean",
    tol: float = 1e-6,
    *,
    max_iterations: int = 2000,
    progress: bool | None = None,
) -> Factorization:
    """The factorization of F with the least error under "add-remove", and a `certificate`.

    If F has full column rank, M is square and lower-triangular.

    Args:
        F: The workload, of shape (queries, cells). One of the two must be at most 8192.
        objective: "mean" or "max".
        tol: How far the error may lie above `lower_bound`, relatively.
        max_iterations: If they do not reach `tol`, a warning gives the gap that remains.
        progress: Whether to show a bar. By default one appears on a terminal after 2 s.
    """
    goal, tolerance = as_objective(objective), as_tolerance(tol)
    limit = as_count(max_iterations, "max_iterations", minimum=1)
    # An array is refused before it is copied.
    _check_rank(getattr(F, "shape", ()))
    workload, query_labels, cell_labels = as_matrix(F, "F")
    _check_rank(workload.shape)
    queries, cells = workload.shape
    rows, columns = workload.any(axis=1), workload.any(axis=0)
    row_weights, column_weights = np.full(queries, 1 / queries), np.full(cells, 1 / cells)
    decoder, strategy = np.zeros((queries, 1)), np.zeros((1, cells))
    lower, iterations = 0.0, 0
    if rows.any():
        core = workload if rows.all() and columns.all() else workload[np.ix_(rows, columns)]
        with Progress(0, progress, unit="iteration") as bar:
            search = Dual(core, goal == "max"), _SHARE_OF_TOLERANCE * tolerance, limit, bar.report
            found = (at_full_rank(*search) if goal == "mean" else None) or at_any_rank(*search)
        decoder, strategy = _spread(found.decoder, rows), _spread(found.strategy.T, columns).T
        bound, iterations = found.bound, found.iterations
        lower, column_weights = bound.phi**2, _spread(bound.columns, columns)
        if goal == "max":
            row_weights = _spread(bound.rows, rows)
        else:
            lower *= float(rows.mean())
    mechanism = Composed(decoder, Measured(strategy))
    unit_error = mechanism.unit_max() if goal == "max" else mechanism.unit_mean()
    upper = mechanism.sensitivity(False) ** 2 * unit_error
    converged = upper <= lower * (1 + tolerance)
    certificate = Certificate(
        goal, min(lower, upper), upper, converged, iterations, row_weights, column_weights
    )
    warn_if_open(certificate, tolerance)
    return assemble(
        Parts("optimised", mechanism, "add-remove", None, certificate, query_labels, cell_labels)
    )


def _check_rank(shape: tuple[int, ...]) -> None:
    if len(shape) == 2 and min(shape) > _LARGEST_RANK:
        raise ValueError(f"F must have at most {_LARGEST_RANK} rows or columns, got shape {shape}")


def _spread(values: Floats, kept: Any) -> Floats:
    """Puts zeros back where rows were dropped."""
    if kept.all():
        return values
    full = np.zeros((len(kept), *values.shape[1:]))
    full[kept] = values
    return full
