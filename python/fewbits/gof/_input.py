"""Columns with an entry for each user."""

from collections.abc import Callable, Mapping, Set
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from fewbits import _core
from fewbits._labels import is_labelled, rows_by_label, split_labels
from fewbits._validation import as_integers, as_reals, as_unsigned, check_size

# With None, which is then refused as an identifier.
SINGLE_IDENTIFIERS = (int, str, bytes, np.integer, UUID, bytearray, float, np.floating, NoneType)
_PLAIN_SEQUENCES = frozenset({np.ndarray, list, tuple})
# Python objects are converted this many at a time, which bounds memory and lets Ctrl-C through.
_PIECE = 1 << 16


def range_length(values: range) -> int:
    """`len` overflows."""
    return max(0, -((values.start - values.stop) // values.step))


def as_column(values: Any, name: str) -> Any:
    """`values` as something that has a length and one axis, and can be sliced."""
    if type(values) is list or (type(values) is np.ndarray and values.ndim == 1):
        return values
    if isinstance(values, str | bytes | Mapping | Set) or not hasattr(type(values), "__iter__"):
        raise TypeError(f"{name} must be a sequence, got {type(values).__name__}")
    if isinstance(values, range):
        check_size((range_length(values),), 8, name)
        if max(abs(values.start), abs(values.stop)) < 2**53:
            return np.arange(values.start, values.stop, values.step)
    if hasattr(values, "shape") and len(values.shape) != 1:
        raise ValueError(f"{name} must have one axis, got shape {values.shape}")
    if is_labelled(values):
        return values.array
    return values if isinstance(values, list) or hasattr(values, "tolist") else list(values)


def _dtype_kind(column: Any) -> str | None:
    return getattr(getattr(column, "dtype", None), "kind", None)


def holds_integers(column: Any) -> bool:
    return _dtype_kind(column) in ("i", "u")


def labels_and_values(vector: Any) -> tuple[Any, Any]:
    """A Series keeps its index, which is faster than a list of its labels."""
    if type(vector) in _PLAIN_SEQUENCES:
        return None, vector
    return (vector.index, vector.values) if is_labelled(vector) else split_labels(vector)


def is_integer_vector(values: Any) -> bool:
    if type(values) is not np.ndarray:
        return False
    return values.ndim == 1 and holds_integers(values) and values.dtype.isnative


def as_indices(values: Any, name: str, bound: int) -> NDArray[Any]:
    """A vector of integers in [0, bound), in their own dtype if they have one."""
    array = as_integers(as_column(values, name), name)
    if array.ndim != 1:
        raise ValueError(f"{name} must have one axis, got shape {array.shape}")
    return as_unsigned(array, name, bound, np.uint32 if array.dtype == object else array.dtype)


def convert_items(
    column: Any, dtype: type[np.integer], convert: Callable[[list[Any]], NDArray[Any]]
) -> NDArray[Any]:
    """`convert` of the Python objects in a column."""
    result = np.empty(len(column), dtype)
    for start in range(0, len(column), _PIECE):
        piece = column if len(column) <= _PIECE else column[start : start + _PIECE]
        result[start : start + _PIECE] = convert(
            piece if isinstance(piece, list) else piece.tolist()
        )
    return result


def as_identifiers(ids: Any) -> NDArray[Any]:
    """Integers that stand for the identifiers."""
    column = as_column(ids, "ids")
    if holds_integers(column):
        integers = as_integers(column, "ids")
        if integers.dtype != object:
            return integers
    elif _dtype_kind(column) == "f":
        reals = as_reals(column, "ids")
        if _is_exact_integer(reals).all():
            return reals.astype(np.int64)
    return convert_items(
        column, np.uint64, lambda items: _core.gof.identifiers(tuple(items), simplify_identifier)
    )


def _is_exact_integer(reals: Any) -> Any:
    return (abs(reals) < 2**53) & (np.floor(reals) == reals)


def simplify_identifier(item: Any) -> int | str | bytes:
    """The 64-bit integer, the text or the bytes that an identifier of another type counts as."""
    if isinstance(item, UUID):
        return str(item)
    if isinstance(item, str):  # It has a lone surrogate, which strict UTF-8 refuses.
        return item.encode(errors="surrogatepass")
    if isinstance(item, bytearray):
        return bytes(item)
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return int(item) if -(2**63) <= int(item) < 2**64 else str(int(item))
    if isinstance(item, float | np.floating):
        if _is_exact_integer(float(item)):
            return int(item)
        raise ValueError(f"ids that are floats must be whole and below 2**53, got {item}")
    raise TypeError(f"ids must be integers, strings, bytes or UUIDs, got {item!r}")


def identifiers_beside(values: Any, name: str, count: int, ids: Any) -> NDArray[Any]:
    """The identifiers of the `count` users in `values`: by label if both are Series."""
    if is_labelled(values) and is_labelled(ids) and len(ids) == count:
        ids = rows_by_label(ids, values.index, f"{name} and ids")
    words = as_identifiers(ids)
    if len(words) != count:
        raise ValueError(f"{name} and ids must be equally long, got {count} and {len(words)}")
    return words
