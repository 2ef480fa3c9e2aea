"""NumPy's subscripts, on packed words."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fewbits import _core
from fewbits._validation import as_integers, check_size
from fewbits.gf2._packing import Words, check_shape

Index: TypeAlias = int | slice | NDArray[np.int64]

_ALL = slice(None)


def split_key(key: Any, rows: int, columns: int) -> tuple[Index, Index]:
    """The row and column indices, in range and not negative. Masks become positions."""
    parts = list(key) if isinstance(key, tuple) else [key]
    if len(parts) > 2:
        raise IndexError(f"a BitMatrix takes at most 2 indices, got {len(parts)}")
    row, column = [*parts, _ALL, _ALL][:2]
    return _as_index(row, rows, "row"), _as_index(column, columns, "column")


def is_submatrix(row: Index, column: Index) -> bool:
    """Whether the indices cross, rather than pick a vector or an entry."""
    if isinstance(row, int) or isinstance(column, int):
        return False
    return isinstance(row, slice) or isinstance(column, slice) or _is_mesh(row, column)


def submatrix(words: Words, columns: int, row: Index, column: Index) -> tuple[Words, int]:
    """The words and the number of columns of a result for which `is_submatrix` holds."""
    if isinstance(row, np.ndarray) and isinstance(column, np.ndarray):
        row, column = row[:, 0], column[0]
    _check_flat(row, column)
    if isinstance(row, np.ndarray):
        check_shape(len(row), columns, "the result")
        words = words.take(row, axis=0)
    else:
        words = np.ascontiguousarray(words[row])
    if isinstance(column, slice):
        span = range(columns)[column]
        if span == range(columns):
            return words, columns
        check_size([len(span)], 8, "the column indices")
        column = np.arange(span.start, span.stop, span.step, dtype=np.int64)
    chosen = np.ascontiguousarray(column)
    return _core.bits_select(words, columns, chosen), len(chosen)


def entries(words: Words, columns: int, row: Index, column: Index) -> int | NDArray[np.uint8]:
    """One entry, part of a row or a column, or the entries at pairs of indices."""
    if isinstance(row, int) and isinstance(column, int):
        return int(words.item(row, column >> 6)) >> (column & 63) & 1
    _check_flat(row, column)
    if isinstance(column, slice):
        return _core.bits_unpack(words[row][None], columns)[0, column]
    shifts = np.uint64(column & 63)
    return (words[row, column >> 6] >> shifts).astype(np.uint8) & np.uint8(1)


def _is_mesh(row: NDArray[np.int64], column: NDArray[np.int64]) -> bool:
    """The shapes that `np.ix_` returns."""
    return row.shape[1:] == column.shape[:-1] == (1,)


def _check_flat(*indices: Index) -> None:
    for index in indices:
        if isinstance(index, np.ndarray) and index.ndim != 1:
            raise IndexError(f"index arrays must be 1-D or come from np.ix_, got {index.shape}")


def _as_index(index: Any, size: int, axis: str) -> Index:
    if isinstance(index, slice):
        return index
    if index is Ellipsis:
        return _ALL
    if type(index) is int or isinstance(index, np.integer):
        _check_range(int(index), size, axis)
        return int(index) % size
    if index is None or isinstance(index, bool | np.bool_):
        raise TypeError(f"a {axis} index must be an integer, a slice or an array, got {index}")
    positions = as_integers(index, f"the {axis} index")
    if positions.dtype == np.uint8 and np.asarray(index).dtype == np.bool_:
        if positions.shape != (size,):
            raise IndexError(f"a {axis} mask must have shape ({size},), got {positions.shape}")
        return np.flatnonzero(positions).astype(np.int64, copy=False)
    if positions.ndim == 0:
        return _as_index(int(positions), size, axis)
    if positions.size == 0:
        return positions.astype(np.int64)
    least = int(positions.min())
    _check_range(least, size, axis)
    _check_range(int(positions.max()), size, axis)
    positions = positions.astype(np.int64, copy=False)
    return positions % size if least < 0 else positions


def _check_range(index: int, size: int, axis: str) -> None:
    if not -size <= index < size:
        raise IndexError(f"{axis} {index} is out of range for {size} {axis}s")
