"""Reads the argument `observed`, in each of its forms, into one list of labelled cells."""

import dataclasses
import math
from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._labels import aligned, is_pandas
from fewbits._tables import read_table
from fewbits._typing import Flags
from fewbits._validation import PLAIN_REALS, as_count, is_sparse
from fewbits.onebit._axes import Axes, Axis, Positions, as_axis, axis_of, require_pair

MAX_OBSERVATIONS = (1 << 31) - 1

_NAMES = ("rows", "columns")
_NOT_BINARY = "compare ratings with a threshold first, as in ratings >= 4"
_SUMMED = (
    "CSR and CSC add up repeated entries, and COO keeps them; compare ratings with a threshold "
    "in the matrix's data"
)


@dataclasses.dataclass(frozen=True, eq=False)
class Observed:
    """At least one observation; a cell may occur many times.

    The arrays are flat and contiguous. They may be the caller's own: do not write to them.
    """

    axes: Axes
    rows: Positions
    columns: Positions
    positive: Flags

    @property
    def shape(self) -> tuple[int, int]:
        return self.axes.shape


def read_observed(observed: Any, shape: Any = None) -> Observed:
    """A tuple (rows, columns, labels), a sparse matrix, or a table with holes, checked."""
    given = _as_axes(shape)
    if isinstance(observed, tuple):
        return _from_triple(observed, given)
    if is_pandas(observed, "Series") and observed.index.nlevels == 2:
        index = observed.index
        # Levels are labels, even if they are numbers.
        keys = (index.get_level_values(level).astype("category") for level in range(2))
        return _from_triple((*keys, observed), given)
    read = _from_sparse(observed) if is_sparse(observed) else _from_table(observed)
    if given is not None and (given.shape != read.shape or not _are_counts(given)):
        raise ValueError(
            f"shape must be None or the table's own shape, {read.shape}, got {shape!r}"
        )
    return read


def _as_axes(shape: Any) -> Axes | None:
    if shape is None:
        return None
    require_pair(shape)
    return Axes(*map(as_axis, shape, _NAMES, strict=True))


def _are_counts(axes: Axes) -> bool:
    return all(axis.labels is None for axis in axes)


def _from_triple(triple: tuple[Any, ...], axes: Axes | None, advice: str = _NOT_BINARY) -> Observed:
    if len(triple) != 3:
        raise ValueError(
            f"a tuple observed must be (rows, columns, labels), got {len(triple)} items; "
            "pass a table as a list or an array"
        )
    for part, name in zip(triple, (*_NAMES, "labels"), strict=True):
        if isinstance(part, str | bytes | set | dict) or not isinstance(part, Sized):
            raise TypeError(f"{name} must be a sequence, got {type(part).__name__}")
        is_nested = isinstance(part, list | tuple) and part and np.ndim(part[0]) > 0
        if getattr(part, "ndim", 1) != 1 or is_nested:
            raise ValueError(f"{name} must be one-dimensional, got a nested {type(part).__name__}")
    if len(set(lengths := [len(part) for part in triple])) > 1:
        raise ValueError(f"rows, columns and labels must have one length, got {lengths}")
    _check_count(lengths[0])
    *keys, labels = aligned(list(triple), "rows, columns and labels")
    if axes is None:
        (row_axis, rows), (column_axis, columns) = map(axis_of, keys, _NAMES, strict=True)
        axes = Axes(row_axis, column_axis)
    else:
        rows, columns = map(Axis.positions, axes, keys, strict=True)
    values = _read_values(labels, "labels")
    if values.dtype.kind == "f" and not (known := ~np.isnan(values)).all():
        rows, columns, values = rows[known], columns[known], values[known]
    return _observed(axes, rows, columns, values, advice)


def _from_sparse(matrix: Any) -> Observed:
    if matrix.format in ("dia", "bsr"):
        raise TypeError(
            f"observed must not be in {matrix.format.upper()} format, whose padding looks like "
            "observed zeros; use COO, CSR or CSC"
        )
    _check_dimensions(matrix.shape)
    stored = matrix.tocoo()
    read = _from_triple((stored.row, stored.col, stored.data), _as_axes(matrix.shape), _SUMMED)
    cells = math.prod(read.shape)
    # Repeats can make up the count, and CSR merges them.
    if read.positive.all() and (stored.nnz < cells or stored.tocsr().nnz < cells):
        raise ValueError(
            "a sparse observed must store its negative labels too, as 0 or -1, got only ones, "
            "which is what SciPy leaves when it drops zeros; if all labels are positive, pass "
            "(rows, columns, labels)"
        )
    return read


def _from_table(table: Any) -> Observed:
    if not isinstance(table, list) and not hasattr(table, "__array__"):
        raise TypeError(
            "observed must be a tuple (rows, columns, labels), a sparse matrix or a table, "
            f"got {type(table).__name__}"
        )
    if not is_pandas(table, "Series"):
        cells = _read_values(table, "observed")
    else:
        cells = np.empty(table.shape)
    _check_dimensions(cells.shape)
    axes = Axes(
        *map(
            as_axis,
            table.axes if is_pandas(table, "DataFrame") else cells.shape,
            _NAMES,
            strict=True,
        )
    )
    if cells.dtype.kind != "f":  # It has no holes.
        _check_count(cells.size)
    known = cells == cells
    _check_count(np.count_nonzero(known))
    places = np.flatnonzero(known)
    rows = places // known.shape[1]
    columns = (places - rows * known.shape[1]).astype(np.uint32)
    advice = (
        "with ratings, use np.where(np.isnan(ratings), np.nan, ratings >= 4); pass a list of "
        "records as a tuple (rows, columns, labels)"
    )
    values = cells.take(places) if cells.flags.c_contiguous else cells[rows, columns]
    return _observed(axes, rows.astype(np.uint32), columns, values, advice)


def _read_values(values: Any, name: str) -> NDArray[Any]:
    """Numbers, with NaN in the holes. An array that needs no conversion is not copied."""
    if is_pandas(values, "Series"):
        is_plain = isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf"
        values = values.to_numpy() if is_plain else values.reset_index(drop=True)
    elif isinstance(values, list | tuple) and PLAIN_REALS.issuperset(map(type, values)):
        values = np.array(values)
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        return values
    return read_table(values, name)


def _check_dimensions(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        _check_count(0)
    if len(shape) != 2:
        raise ValueError(f"observed must be a table with two axes, got shape {shape}")


def _check_count(count: int | np.integer[Any]) -> None:
    if count == 0:
        raise ValueError("observed must hold at least one observation, but it is empty")
    as_count(count, "the number of observations", maximum=MAX_OBSERVATIONS)


def _observed(
    axes: Axes, rows: Positions, columns: Positions, values: NDArray[Any], advice: str
) -> Observed:
    _check_count(len(values))
    positive = values == 1
    if values.dtype != np.bool_:
        negatives = len(values) - np.count_nonzero(positive)
        if all(np.count_nonzero(values == low) != negatives for low in (0, -1)):
            _refuse(axes, rows, columns, values, advice)
    rows, columns = (np.require(each, requirements=["C", "A"]) for each in (rows, columns))
    return Observed(axes, rows, columns, positive)


def _refuse(
    axes: Axes, rows: Positions, columns: Positions, values: NDArray[Any], advice: str
) -> None:
    rule = "labels must be binary: booleans, 0 and 1, or -1 and 1"
    other = (values != 1) & (values != 0) & (values != -1)
    if not other.any():
        raise ValueError(
            f"{rule}, got a mixture of -1 and 0; if 0 means that a cell was not observed, "
            "make it NaN or leave it out"
        )
    first = int(other.argmax())
    cell = tuple(
        int(place) if axis.labels is None else list(axis.labels)[place]
        for axis, place in zip(axes, (rows[first], columns[first]), strict=True)
    )
    raise ValueError(f"{rule}, got {values[first]} at {cell}; {advice}")
