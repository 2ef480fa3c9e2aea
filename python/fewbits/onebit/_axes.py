"""A table's rows and columns, which are known by their positions or by labels."""

import collections
import dataclasses
import functools
import itertools
import numbers
import sys
from collections.abc import Hashable, Iterator, MappingView
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits._core import onebit as _core
from fewbits._labels import aligned, import_pandas, is_pandas
from fewbits._typing import Floats
from fewbits._validation import as_count, as_integers, as_unsigned, check_size, require_unmasked

MAX_LENGTH = 1 << 27

_MANY_INDICES = 4096
_PIECE = 1 << 16

type Positions = NDArray[np.uint32]


class Answer(IntEnum):
    LOGIT = 0
    PROBABILITY = 1
    DEVIATION = 2


@dataclasses.dataclass(frozen=True, eq=False)
class Axis:
    name: str
    """The word for its items in messages: rows or columns."""
    length: int
    labels: Any = None
    """A pandas Index, a tuple or None."""

    def positions(self, keys: Any, *, allow_unknown: bool = False) -> Positions:
        """Where `keys` lie, in an array of their shape. An unknown key, if allowed, is `length`."""
        if self.labels is None:
            return self._of_indices(keys, allow_unknown)
        # pandas takes a hundred times as long over one label.
        if type(keys) in (str, int) and keys in self.places:
            return np.array(self.places[keys], np.uint32)
        flat, shape = self._flatten(keys)
        if len(flat) and _is_boolean(flat[0]) and not any(map(_is_boolean, self.places)):
            raise TypeError(f"{self.name} must be labels, got booleans; index the labels by a mask")
        if isinstance(self.labels, tuple):
            places = map(self.places.get, _items(flat), itertools.repeat(-1))
            found = np.fromiter(places, np.intp, len(flat))
        else:
            found = self.labels.get_indexer(flat)
        unknown = found < 0
        if unknown.any() and not allow_unknown:
            first = int(unknown.argmax())
            raise ValueError(
                f"{self.name} must be labels of the table's {self.name}, "
                f"got {_items(flat[first : first + 1])[0]!r}"
            )
        return np.where(unknown, self.length, found).astype(np.uint32).reshape(shape)

    def _of_indices(self, keys: Any, allow_unknown: bool) -> Positions:
        if type(keys) is int and 0 <= keys < self.length:
            return np.array(keys, np.uint32)
        indices = as_indices(keys, self.name)
        if narrowed := _narrowed(indices, self.length):
            return narrowed[0]
        if allow_unknown and indices.size and int(indices.max()) > self.length:
            indices = np.asarray(np.minimum(indices, self.length))
        return as_unsigned(indices, self.name, self.length + allow_unknown, np.uint32)

    def _flatten(self, keys: Any) -> tuple[Any, tuple[int, ...]]:
        # NumPy would take one of these for a single label.
        if isinstance(keys, Iterator | MappingView | set | dict | slice):
            raise TypeError(
                f"{self.name} must be a label or a sequence of labels, got {type(keys).__name__}"
            )
        require_unmasked(keys, self.name)
        if is_pandas(keys, "Series") or is_pandas(keys, "Index"):
            return import_pandas().Index(keys), keys.shape
        if not isinstance(keys, np.ndarray):
            keys = self._as_objects(keys)
        return keys.ravel(), keys.shape

    def _as_objects(self, keys: Any) -> NDArray[Any]:
        if not isinstance(self.labels[0], tuple):
            return np.array(keys, dtype=object)
        # NumPy would take the labels of a MultiIndex for rows.
        if isinstance(keys, tuple):
            return np.fromiter([keys], object).reshape(())
        return np.fromiter(keys, object)

    @functools.cached_property
    def places(self) -> dict[Hashable, int]:
        return {label: place for place, label in enumerate(self.labels)}


class Axes(NamedTuple):
    rows: Axis
    columns: Axis

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.length, self.columns.length

    @property
    def labelled(self) -> tuple[Axis | None, ...]:
        return tuple(None if axis.labels is None else axis for axis in self)

    def flattened(self) -> list[tuple[Any, ...]]:
        """For pickles, which must not name this module."""
        return [(axis.name, axis.length, axis.labels) for axis in self]

    @staticmethod
    def restored(flattened: list[tuple[Any, ...]]) -> Axes:
        return Axes(*(Axis(*axis) for axis in flattened))

    def query(
        self,
        lookup: _core.Lookup,
        kind: Answer,
        rows: Any,
        columns: Any,
        *,
        allow_unknown: bool = False,
    ) -> Any:
        """The answers for pairs: a float for one, a Series for a Series, else an array."""
        pairs = self._pairs(rows, columns, allow_unknown)
        check_size(shape := np.broadcast(*pairs).shape, 8, "the predictions")
        values = np.empty(shape)
        flat = values.reshape(-1)
        # np.broadcast_to takes longer than a small query does.
        i, j = ((each if each.shape == shape else np.full(shape, each)).ravel() for each in pairs)
        for first in range(0, len(flat), _PIECE):
            piece = slice(first, first + _PIECE)
            flat[piece] = lookup.answer(kind, i[piece].astype(np.int64), j[piece].astype(np.int64))
        if values.ndim == 0:
            return float(values)
        for keys in (rows, columns):
            if is_pandas(keys, "Series") and keys.shape == shape:
                return import_pandas().Series(values, index=keys.index)
        return values

    def _pairs(self, rows: Any, columns: Any, allow_unknown: bool) -> tuple[Positions, Positions]:
        """The positions of the queried cells, in two arrays that broadcast together."""
        rows, columns = aligned([rows, columns], "rows and columns")
        i = self.rows.positions(rows, allow_unknown=allow_unknown)
        j = self.columns.positions(columns, allow_unknown=allow_unknown)
        try:
            np.broadcast(i, j)
        except ValueError:
            raise ValueError(
                "rows and columns must be pairs, in arrays that broadcast together, "
                f"got shapes {i.shape} and {j.shape}"
            ) from None
        return i, j

    def like_table(self, cells: Floats) -> Any:
        """The whole table, as a DataFrame if its labels came from pandas."""
        if not any(is_pandas(axis.labels, "Index") for axis in self):
            return cells
        index, columns = (axis.labels for axis in self)
        return import_pandas().DataFrame(cells, index=index, columns=columns, copy=False)


def wants_table(rows: Any, columns: Any) -> bool:
    """Whether a query is for the whole table, and not for pairs."""
    if (rows is None) != (columns is None):
        raise TypeError("rows and columns must be given together, or both be left out")
    return rows is None


def require_pair(shape: Any) -> None:
    if not isinstance(shape, tuple | list | np.ndarray) or not np.iterable(shape):
        raise TypeError(f"shape must be a pair (rows, columns), got {shape!r}")
    if len(shape) != 2:
        raise ValueError(f"shape must be a pair (rows, columns), got {len(shape)} items")


def as_indices(keys: Any, name: str) -> NDArray[Any]:
    if np.asarray(keys[:1] if isinstance(keys, list) else keys).dtype == np.bool_:
        raise TypeError(f"{name} must be indices, got booleans; np.nonzero converts a mask")
    return as_integers(keys, name)


def as_axis(extent: Any, name: str) -> Axis:
    """The axis with this length, or with these labels."""
    if isinstance(extent, str | bytes | set | frozenset) or not np.iterable(extent):
        return Axis(name, as_count(extent, f"the number of {name}", minimum=1, maximum=MAX_LENGTH))
    labels: Any
    if hasattr(extent, "isna"):
        labels = import_pandas().Index(extent) if not is_pandas(extent, "Index") else extent
        labels = labels.copy(deep=True)
        is_unique = labels.is_unique
    else:
        labels = tuple(_items(extent))
        is_unique = len(set(labels)) == len(labels)
    if not is_unique:
        places = {label: place for place, label in enumerate(labels)}
        twice = next((x for i, x in enumerate(labels) if places.get(x, i) != i), np.nan)
        raise ValueError(f"the labels of the {name} must be unique, got {twice!r} more than once")
    return dataclasses.replace(as_axis(len(labels), name), labels=labels)


def axis_of(keys: Any, name: str) -> tuple[Axis, Positions]:
    """The shortest axis that holds `keys`, and their positions on it."""
    if not _are_numbers(keys):
        return (_axis_of_pandas if hasattr(keys, "isna") else _axis_of_labels)(keys, name)
    indices = as_indices(keys, name)
    if narrowed := _narrowed(indices, MAX_LENGTH):
        positions, greatest = narrowed
        return Axis(name, greatest + 1), positions
    length = max(int(indices.max()), 0) + 1
    if length > MAX_LENGTH:
        raise ValueError(
            f"{name} must be indices below {MAX_LENGTH}, got {length - 1}; "
            "to use numbers as labels, make them categorical or list them in shape"
        )
    return Axis(name, length), as_unsigned(indices, name, length, np.uint32)


def _narrowed(indices: NDArray[Any], bound: int) -> tuple[Positions, int] | None:
    """The usual kind of indices and their greatest, in one threaded pass, if all are in bounds."""
    flags = indices.flags
    if indices.size < _MANY_INDICES or indices.dtype != np.int64 or not (flags["C"] and flags["A"]):
        return None
    positions, greatest = _core.narrow(indices.reshape(-1))
    return (positions.reshape(indices.shape), greatest) if greatest < bound else None


def _items(keys: Any) -> Any:
    """An array's labels as Python objects. Times stay NumPy's, since `tolist` changes them."""
    if isinstance(keys, np.ndarray) and keys.dtype.kind in "mM":
        return list(np.ma.filled(keys, keys.dtype.type("NaT", np.datetime_data(keys.dtype))))
    return keys.tolist() if hasattr(keys, "tolist") else keys


def _is_boolean(key: object) -> bool:
    return isinstance(key, bool | np.bool_)


def _are_numbers(keys: Any) -> bool:
    dtype = getattr(keys, "dtype", np.dtype(object))
    if dtype == np.dtype(object):
        kinds = numbers.Number | np.bool_
        first = next(iter(keys))
        return isinstance(first, kinds) and all(issubclass(k, kinds) for k in set(map(type, keys)))
    return dtype.kind in "biufc"


def _axis_of_labels(keys: Any, name: str) -> tuple[Axis, Positions]:
    """The labels are in the order of their first appearance."""
    places: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
    positions = np.fromiter(map(places.__getitem__, _items(keys)), np.uint32, len(keys))
    na = getattr(sys.modules.get("pandas"), "NA", None)
    if any(label is None or label is na or label != label for label in places):
        raise ValueError(f"{name} must not have missing values")
    return as_axis(places, name), positions


def _axis_of_pandas(keys: Any, name: str) -> tuple[Axis, Positions]:
    categorical = import_pandas().Categorical(keys)
    if (categorical.codes < 0).any():
        raise ValueError(f"{name} must not have missing values")
    labels = categorical.categories.rename(getattr(keys, "name", None))
    return as_axis(labels, name), categorical.codes.astype(np.uint32)
