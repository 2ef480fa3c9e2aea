"""Common workloads, as matrices with a row for each query and a column for each cell."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewbits._typing import Floats, Integers
from fewbits._validation import as_count, as_flag, as_shape, as_unsigned
from fewbits.factorization._input import MOST_STEPS, check_dense

_MOST_TABLES = 1 << 16


def prefix(n: int) -> Floats:
    """Row t sums the cells 0 to t: thresholds, running totals or a cumulative distribution."""
    cells = _as_cells(n)
    check_dense(cells, cells, "the workload")
    return np.tri(cells)


def ranges(n: int, intervals: ArrayLike | None = None, *, from_prefix: bool = False) -> Any:
    """Each row sums the cells in [start, stop).

    Args:
        n: The number of cells.
        intervals: Pairs (start, stop). By default, all that are not empty, by start and then stop.
        from_prefix: Give instead the sparse matrix that takes prefix sums to these sums, to pass
            to `Factorization.then`.
    """
    cells, from_prefix = _as_cells(n), as_flag(from_prefix, "from_prefix")
    if intervals is None:
        count = as_count(cells * (cells + 1) // 2, "the number of intervals", maximum=MOST_STEPS)
        if not from_prefix:
            check_dense(count, cells, "the workload")
        starts, stops = np.triu_indices(cells + 1, 1)
        return _intervals(cells, starts, stops, from_prefix)
    pairs = as_unsigned(intervals, "intervals", cells + 1, np.int64)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise ValueError(f"intervals must be pairs (start, stop), got shape {pairs.shape}")
    if len(wrong := pairs[pairs[:, 0] >= pairs[:, 1]]):
        raise ValueError(f"intervals must have start < stop, got {tuple(wrong[0].tolist())}")
    return _intervals(cells, pairs[:, 0], pairs[:, 1], from_prefix)


def sliding_window(n: int, width: int, *, partial: bool = True, from_prefix: bool = False) -> Any:
    """Each row sums `width` neighbouring cells, and the next row's window lies one further on.

    Args:
        n: The number of cells.
        width: The number of cells in a window.
        partial: Keep the first windows, which are cut short, so that row t ends at cell t.
        from_prefix: As for `ranges`.
    """
    cells = _as_cells(n)
    length = as_count(width, "width", minimum=1, maximum=cells)
    stops = np.arange(1 if as_flag(partial, "partial") else length, cells + 1)
    starts = np.maximum(stops - length, 0)
    return _intervals(cells, starts, stops, as_flag(from_prefix, "from_prefix"))


def marginals(shape: Sequence[int], ways: int | Iterable[Iterable[int]]) -> Floats:
    """The marginal tables of a contingency table, whose cells are in the order of `ravel`.

    Args:
        shape: The number of values of each attribute.
        ways: A number k, for every table on k attributes in lexicographic order; or the
            attributes of each table. A table's rows are in the order of `ravel` too.
    """
    sizes = as_shape(shape, "shape", minimum=1)
    cells = math.prod(sizes)
    tables, queries = [], 0
    for table in _tables(ways, len(sizes)):
        tables.append(table)
        queries += math.prod(sizes[axis] for axis in table)
        check_dense(queries, cells, "the workload")
    if not tables:
        raise ValueError("ways must name at least one table, got none")
    workload, first = np.zeros((queries, cells)), 0
    indices = np.arange(cells)
    for table in tables:
        rows, height = np.zeros(cells, np.int64), 1
        for axis in table:
            rows = rows * sizes[axis] + indices // math.prod(sizes[axis + 1 :]) % sizes[axis]
            height *= sizes[axis]
        workload[first + rows, indices] = 1
        first += height
    return workload


def _tables(ways: Any, attributes: int) -> Iterable[Sequence[int]]:
    if isinstance(ways, Mapping | Set):
        raise TypeError(f"ways must list its tables in order, got {ways!r}")
    if not np.iterable(ways):
        count = as_count(ways, "ways", maximum=attributes)
        as_count(math.comb(attributes, count), "the number of tables", maximum=_MOST_TABLES)
        yield from itertools.combinations(range(attributes), count)
        return
    for table in ways:
        if not np.iterable(table) or isinstance(table, Mapping | Set):
            raise TypeError(f"ways must be a number, or sequences of attributes, got {table!r}")
        axes = [as_count(axis, "an attribute in ways", maximum=attributes - 1) for axis in table]
        if len(set(axes)) < len(axes):
            raise ValueError(f"a table in ways must not repeat an attribute, got {axes}")
        yield axes


def _as_cells(n: object) -> int:
    return as_count(n, "n", minimum=1, maximum=MOST_STEPS)


def _intervals(cells: int, starts: Integers, stops: Integers, from_prefix: bool) -> Any:
    if not from_prefix:
        check_dense(len(starts), cells, "the workload")
        indices = np.arange(cells)
        return ((starts[:, None] <= indices) & (indices < stops[:, None])).astype(np.float64)
    from scipy.sparse import csr_array

    # A row subtracts the sum before its start, unless that is empty.
    columns = np.column_stack([starts - 1, stops - 1]).ravel()
    signs, stored = np.tile([-1.0, 1.0], len(stops)), columns >= 0
    ends = np.r_[0, np.cumsum(1 + (starts > 0))]
    return csr_array((signs[stored], columns[stored], ends), shape=(len(stops), cells))
