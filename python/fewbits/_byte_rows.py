"""Rows of bytes, such as shards, from an array or from separate buffers."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from fewbits._typing import Bytes
from fewbits._validation import as_unsigned, check_size

type ByteRow = bytes | bytearray | memoryview | Bytes
type ByteRows = Bytes | list[ByteRow]

UINT8 = np.dtype(np.uint8)

_BUFFERS = (bytes, bytearray)
_SEQUENCES = (list, tuple)
_NOT_ROWS = (str, bytes, bytearray, Mapping, Set)


def as_byte_rows(rows: Any, name: str) -> tuple[ByteRows, int]:
    """Contiguous rows of one length, and that length. Contiguous bytes are not copied."""
    if is_table(rows):
        table = _as_bytes(rows, 2, name)
        return table, table.shape[1]
    if type(rows) not in _SEQUENCES and (
        isinstance(rows, _NOT_ROWS) or not isinstance(rows, Iterable)
    ):
        raise TypeError(
            f"{name} must be a 2-D array or a sequence of bytes-like objects, "
            f"got {type(rows).__name__}"
        )
    buffers = [row if type(row) in _BUFFERS else as_byte_row(row, name) for row in rows]
    lengths = set(map(len, buffers))
    if len(lengths) > 1:
        raise ValueError(f"{name} must have one length, got {min(lengths)} and {max(lengths)}")
    return buffers, lengths.pop() if lengths else 0


def is_table(rows: Any) -> bool:
    """Whether `rows` is an array, or nested lists of one length, and so is converted at once."""
    if type(rows) in _SEQUENCES:
        return (
            len(rows) > 0
            and type(rows[0]) in _SEQUENCES
            and set(map(type, rows)).issubset(_SEQUENCES)
            and len(set(map(len, rows))) == 1
        )
    if isinstance(rows, np.ndarray):
        return rows.ndim != 1 or rows.dtype.kind != "O"
    return isinstance(rows, memoryview) or hasattr(rows, "__array__")


def as_byte_row(row: Any, name: str) -> ByteRow:
    """One of the rows called `name`."""
    if type(row) is np.ndarray:
        if row.dtype is UINT8 and row.strides == (1,):
            return row
    elif type(row) is memoryview and row.ndim == 1 and row.format[-1] in "Bc":
        return row if row.c_contiguous else row.tobytes()
    elif isinstance(row, _BUFFERS):
        return row
    return _as_bytes(row, 1, f"each of {name}")


def _as_bytes(values: Any, ndim: int, name: str) -> Bytes:
    if type(values) is not np.ndarray or values.dtype is not UINT8:
        if isinstance(values, np.ndarray):
            check_size(values.shape, 1, name)
        values = as_unsigned(values, name, 256, UINT8)
    array: Bytes = values
    if array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-D, got shape {array.shape}")
    if array.strides[-1] == 1:
        return array
    check_size(array.shape, 1, name)
    return array.copy()
