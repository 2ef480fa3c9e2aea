"""Whether a Poisson likelihood has a maximum: whether a positive table has the same slice sums.

For a matrix without negative values that is a question about a graph. In general, the means of the
fit can be too small to tell from zero. But of all tables with those sums, the one with the largest
product has each cell within a factor n of the most that it can be, for n cells. Newton's method
finds that table, or else its steps line up with a direction that lowers some means at no cost.
"""

import numpy as np

from fewbits import _core
from fewbits._typing import Floats
from fewbits.tensor._descent import per_entry, per_slice
from fewbits.tensor._observations import Observations

_MOST_ITERATIONS = 200
_DAMPING = 1e-14
_REDUCTION = 1e-8
_MARGIN = 10
_ROUNDING = 1e-15
# Beside the largest fall along a direction, a rise or a cost this small is rounding.
_STILL = 1e-7


def _shares(cells: Observations, sums: Floats, table: Floats) -> Floats:
    """Each cell of `table` over the smallest of its slice sums."""
    return np.asarray(table / per_entry(cells, np.minimum, sums))


def shows_maximum(cells: Observations, sums: Floats, table: Floats) -> bool:
    """Whether `table` is positive by far more than all that it misses of the slice sums."""
    missed = np.abs(per_slice(cells, table) - sums).sum() + _ROUNDING * sums.sum()
    return bool(table.min() > _MARGIN * missed)


def is_matrix(cells: Observations) -> bool:
    """Modes of size 1 do not count."""
    return sum(length > 1 for length in cells.layout.shape) == 2


def require_maximum(cells: Observations, sums: Floats, *, has_negatives: bool) -> None:
    """Raise unless a positive table on `cells` has these `sums`, which are positive there."""
    # Without negative values, the answer depends only on where the zeros are.
    if has_negatives:
        vanishing = _vanishing_by_newton(cells, sums)
    elif is_matrix(cells):
        vanishing = _vanishing_in_matrix(cells)
    else:
        vanishing = _vanishing_by_newton(cells, per_slice(cells, np.sign(cells.values)))
    if vanishing is not None:
        raise no_maximum(
            f"it keeps growing as the mean at {cells.name_entry(vanishing)} goes to zero, "
            "although none of that cell's slices sums to zero"
        )


def _vanishing_in_matrix(cells: Observations) -> int | None:
    """Mass can move onto a zero only round a cycle that takes it from positive cells."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    pairs = cells.coordinates[:, np.greater(cells.layout.shape, 1)]
    steps = np.concatenate([pairs, pairs[cells.values > 0, ::-1]])
    ends, shape = tuple(steps.T.astype(np.int32)), (cells.layout.size,) * 2
    graph = sparse.csr_array((np.ones(len(steps)), ends), shape)
    rows, columns = connected_components(graph, connection="strong")[1][pairs.T]
    return int((rows != columns).argmax()) if (rows != columns).any() else None


def _vanishing_by_newton(cells: Observations, sums: Floats) -> int | None:
    """A cell that no table without negative cells can make positive, if there is one."""
    live = sums > 0
    counts = per_slice(cells, np.ones(len(cells.values)))
    # A cell of the table is the inverse of its coordinates' total price.
    prices = np.divide(counts, sums, out=np.zeros(len(sums)), where=live)
    prices /= len(cells.layout.shape)
    totals = per_entry(cells, np.add, prices)
    for _ in range(_MOST_ITERATIONS):
        table = 1 / totals
        excess = per_slice(cells, table) - sums
        step, _ = _core.tensor_newton_step(
            cells.coordinates, table**2, per_slice(cells, table**2), excess, _DAMPING, _REDUCTION
        )
        rises = per_entry(cells, np.add, step)
        falls = table * rises
        matched = table * (1 - falls)
        misfit = np.abs(per_slice(cells, matched)[live] / sums[live] - 1).sum()
        if _shares(cells, sums, matched).min() > _MARGIN * (misfit + _ROUNDING):
            return None
        worst = int(rises.argmax())
        cost = sums @ step / sums[cells.coordinates[worst]].min()
        if max(-rises.min(), cost) < _STILL * rises[worst] or sums @ prices < 0:
            return worst
        share, slope = 0.9 / max(-falls.min(), 0.9), excess @ step
        while (
            share > 1e-9 and np.sum(share * falls - np.log1p(share * falls)) > 0.9 * share * slope
        ):
            share /= 2
        prices += share * step
        totals += share * rises
    raise np.linalg.LinAlgError(
        f"could not tell in {_MOST_ITERATIONS} iterations whether the Poisson likelihood has a "
        "maximum. Observe more entries, or merge sparse slices"
    )


def no_maximum(reason: str) -> ValueError:
    return ValueError(
        f"the Poisson likelihood of these observations has no maximum: {reason}. Observe more "
        "entries, or merge sparse slices"
    )
