"""Completion of a whole table with holes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits import _core
from fewbits._labels import is_labelled
from fewbits._tables import coarsest_dtype, like_table, name_cell, narrowed, read_table
from fewbits._typing import Flags, Integers
from fewbits._validation import as_flag
from fewbits.tensor._complete import Loss, as_settings, solve
from fewbits.tensor._errors import NotRankOneError
from fewbits.tensor._observations import observe


def fill(table: Any, loss: Loss = "exact", cumulative: bool = False, **settings: Any) -> Any:
    """A copy of `table` whose holes are filled from a rank-1 fit, or NaN if undetermined.

    Args:
        table: An array with any number of modes, nested lists, a DataFrame or a Series. A hole is
            NaN, None, masked or `pandas.NA`.
        loss: "exact" for data that are rank 1 up to rounding, "squared" for measurements, or
            "poisson" for counts and claims.
        cumulative: The cells are running totals along the last axis, as in a claims triangle. The
            loss then applies to their increments, and each row continues from its last total.
        **settings: Further keywords of `complete`.

    Returns:
        A float array, or a pandas object with the same labels. Observed cells are unchanged.

    >>> fill([[2, 3], [8, None]])
    array([[ 2.,  3.],
           [ 8., 12.]])
    """
    options, cumulative = as_settings(loss, **settings), as_flag(cumulative, "cumulative")
    cells = read_table(table)
    if cells.ndim == 0 or cells.size == 0:
        raise ValueError(f"table must have at least one mode and one cell, got shape {cells.shape}")
    if cumulative and loss == "poisson" and not settings and cells.ndim == 2:
        # It changes only the holes, and declines whatever is irregular.
        totals = np.asarray(cells, np.float64, order="C")
        if _core.fill_by_chain_ladder(totals):
            if totals is cells:
                return like_table(table, totals)
            return _with_estimates(table, cells, holes := np.isnan(cells), totals[holes])
    if np.count_nonzero(np.isinf(cells)):
        place = name_cell(table, np.argwhere(np.isinf(cells))[0])
        raise ValueError(f"table must be finite, with NaN in its holes, but cell {place} is not")
    holes = np.isnan(cells)
    # Running totals have rank 1 exactly when their increments do, and lose no digits to
    # subtraction, so the exact loss fits the totals themselves, gaps and all.
    by_increments = cumulative and loss in ("squared", "poisson")
    if by_increments:
        _refuse_gaps(table, holes, loss)
        data = np.diff(cells.astype(np.float64), prepend=0.0)
    else:
        data = cells.astype(coarsest_dtype(table, cells) if loss == "exact" else np.float64)
    axes = tuple(axis.tolist() for axis in table.axes) if is_labelled(table) else None
    try:
        fit = solve(observe(cells.shape, _indices_of(known := ~holes), data[known], axes), options)
    except NotRankOneError as error:
        error.add_note(f"That is the table's cell {name_cell(table, np.array(error.index))}.")
        raise
    estimates = fit.predict(_indices_of(holes))
    if by_increments:
        estimates = _continue_totals(cells, holes, estimates)
    return _with_estimates(table, cells, holes, estimates)


def _indices_of(flags: Flags) -> Integers:
    """np.argwhere, in less time."""
    return _core.tensor_indices(flags.shape, flags.ravel())


def _with_estimates(table: Any, cells: NDArray[Any], holes: Flags, estimates: NDArray[Any]) -> Any:
    filled = cells.astype(np.result_type(cells, estimates), copy=False)
    filled[holes] = estimates
    return like_table(table, narrowed(filled, cells.dtype))


def _refuse_gaps(table: Any, holes: Flags, loss: Loss) -> None:
    gaps = holes[..., :-1] & ~holes[..., 1:]
    if gaps.any():
        raise ValueError(
            f"a cumulative table must have no gap before an observed total under loss={loss!r}, "
            f"but cell {name_cell(table, np.argwhere(gaps)[0])} is one, which hides the increments "
            "on both sides of it. Give that total, or fill the table of known increments instead"
        )


def _continue_totals(cells: NDArray[Any], holes: Flags, increments: NDArray[Any]) -> NDArray[Any]:
    """The totals in the holes, which all come at the ends of their rows."""
    steps = np.zeros(cells.shape)
    steps[holes] = increments
    is_latest = np.diff(holes, append=True)
    steps[is_latest] = cells[is_latest]
    totals: NDArray[Any] = steps.cumsum(axis=-1)[holes]
    return totals
