"""NumPy's subscripts, on packed words."""

from typing import Any

import numpy as np

from fewbits import _core
from fewbits._byte_rows import UINT8
from fewbits._typing import Bytes, Integers, Words
from fewbits._validation import as_integers, check_size
from fewbits.gf2._packing import check_shape

type Index = int | slice | Integers

_ALL = slice(None)
_ONE = np.ones((), UINT8)


def subscript(words: Words, columns: int, key: Any) -> tuple[Words, int] | Bytes | int:
    """A submatrix as its words and its number of columns, or a vector, or one entry."""
    row: Index
    column: Index
    if not isinstance(key, tuple):
        row, column = key, _ALL
    elif len(key) == 2:
        row, column = key
    elif len(key) < 2:
        row, column = (*key, _ALL, _ALL)[:2]
    else:
        raise IndexError(f"a BitMatrix takes at most 2 indices, got {len(key)}")
    row = _as_index(row, len(words), "row")
    column = _as_index(column, columns, "column")

    if isinstance(row, int):
        if isinstance(column, int):
            return int(words.item(row, column >> 6)) >> (column & 63) & 1
        _check_flat(column)
        bits: Bytes = _core.bits_unpack(*_take_columns(words[row : row + 1], columns, column))[0]
        return bits
    if isinstance(row, np.ndarray) and isinstance(column, np.ndarray) and _is_mesh(row, column):
        row, column = row[:, 0], column[0]
    elif isinstance(column, int) or not (isinstance(row, slice) or isinstance(column, slice)):
        return _entries(words, row, column)
    _check_flat(row)
    _check_flat(column)
    if isinstance(row, slice):
        return _take_columns(np.ascontiguousarray(words[row]), columns, column)
    check_shape(len(row), columns, "the result")
    return _take_columns(words.take(row, axis=0), columns, column)


def _take_columns(words: Words, columns: int, chosen: slice | Integers) -> tuple[Words, int]:
    if chosen is _ALL:
        return words, columns
    if isinstance(chosen, slice):
        span = range(columns)[chosen]
        if span == range(columns):
            return words, columns
        if span.step == 1 and span:
            return _core.bits_slice(words, columns, span.start, len(span)), len(span)
        check_size([len(span)], 8, "the column indices")
        chosen = np.arange(span.start, span.stop, span.step, dtype=np.int64)
    return _core.bits_select(words, columns, chosen), len(chosen)


def _entries(words: Words, row: Index, column: Any) -> Bytes:
    """Part of a column, or the entries at pairs of indices."""
    _check_flat(row)
    _check_flat(column)
    entries: Bytes = words.view(UINT8)[row, column >> 3] >> np.uint8(column & 7)
    entries &= _ONE
    return entries


def _is_mesh(row: Integers, column: Integers) -> bool:
    """The shapes that `np.ix_` returns."""
    return row.shape[1:] == column.shape[:-1] == (1,)


def _check_flat(index: Index) -> None:
    if isinstance(index, np.ndarray) and index.ndim != 1:
        raise IndexError(f"index arrays must be 1-D or come from np.ix_, got {index.shape}")


def _as_index(index: Any, size: int, axis: str) -> Index:
    """In range and not negative. A mask becomes positions."""
    if type(index) is int:
        if not -size <= index < size:
            raise IndexError(f"{axis} {index} is out of range for {size} {axis}s")
        return index % size
    if type(index) is slice:
        return index
    if index is Ellipsis:
        return _ALL
    if isinstance(index, np.integer):
        return _as_index(int(index), size, axis)
    if index is None or isinstance(index, (bool, np.bool_)):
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
    # argmin starts up faster than min.
    least, greatest = positions.item(positions.argmin()), positions.item(positions.argmax())
    _as_index(int(least), size, axis)
    _as_index(int(greatest), size, axis)
    positions = positions.astype(np.int64, copy=False)
    return positions % size if least < 0 else positions
