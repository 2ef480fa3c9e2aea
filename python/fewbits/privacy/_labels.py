"""Labelled data, read by labels that are public.

The labels that data carry, as after `value_counts()`, tell which of them occur and how they rank.
So nothing of them, not even a name, may reach a release.
"""

import functools
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._core.input import plain_array
from fewbits._core.privacy import LabelTable
from fewbits._labels import import_pandas, is_labelled, is_pandas
from fewbits._typing import Floats
from fewbits._validation import as_integers, check_size
from fewbits.privacy._input import as_exact_reals


class Labels:
    """The labels of one axis, in order. `name` is the argument that gave them."""

    def __init__(self, labels: Any, name: str, data: object = None) -> None:
        """`data`, if known, is what they will read: one hash table then serves all."""
        self.name = name
        self.items: Any = labels.copy() if type(labels) is list else _as_items(labels, name)
        is_index = type(self.items) is not list and is_pandas(self.items, "Index")
        if not self._are_distinct(by_pandas=is_index or is_labelled(data)):
            repeated = list(self.items)[place] if (place := self.table.repeated) >= 0 else np.nan
            raise ValueError(f"{name} must be distinct, got {repeated!r} twice")

    def __len__(self) -> int:
        return len(self.items)

    @functools.cached_property
    def index(self) -> Any:
        if is_pandas(self.items, "Index"):
            return self.items
        # pandas is slow to find that a list holds integers.
        numbers = plain_array(self.items) if self._starts_with(int) else None
        are_integers = numbers is not None and numbers.dtype.kind == "i"
        return import_pandas().Index(numbers if are_integers else self.items)

    @functools.cached_property
    def table(self) -> LabelTable:
        return LabelTable(self.items)

    def places(self, given: Any, name: str) -> NDArray[np.intp]:
        """Where each label of `name` stands among these. None may come twice."""
        places = self.find(given, name)
        if np.count_nonzero(counts := np.bincount(places)) < len(places):
            repeated = given[(counts[places] > 1).argmax()]
            raise ValueError(f"{name} must not repeat a label, got {repeated!r}")
        return places

    def find(self, given: Any, name: str) -> NDArray[np.intp]:
        """`places`, for labels that may repeat."""
        is_index = is_pandas(given, "Index")
        if is_index and self._are_strings() and given.inferred_type == "string":
            places = self.table.find(given.tolist())
        elif is_index and given.nlevels == self.index.nlevels:
            places = np.asarray(self.index.get_indexer(given))
        elif (
            isinstance(self.items, range)
            and self.items == range(len(self))
            and {int}.issuperset(map(type, given))
        ):
            numbers = as_integers(given, name)
            places = np.where((numbers >= 0) & (numbers < len(self)), numbers, -1).astype(np.intp)
        else:
            places = self.table.find(given)
        if len(places) and places[places.argmin()] < 0:
            raise ValueError(
                f"{name} must have only labels that are in {self.name}, "
                f"got {given[places.argmin()]!r}"
            )
        return places

    def _starts_with(self, kind: type) -> bool:
        return type(self.items) is list and bool(self.items) and type(self.items[0]) is kind

    def _are_strings(self) -> bool:
        """pandas matches strings as Python does, so its slower table is not needed for them."""
        return self._starts_with(str) and self.table.are_strings

    def _are_distinct(self, by_pandas: bool) -> bool:
        if isinstance(self.items, range):
            return True
        try:
            if by_pandas and not self._are_strings():
                return bool(self.index.is_unique)
            return self.table.repeated < 0
        except TypeError as error:
            raise TypeError(f"{self.name} must be hashable: {error}") from None


def _as_items(labels: Any, name: str) -> Any:
    """A range, a pandas index or a new list."""
    if isinstance(labels, range):
        check_size((len(labels),), np.dtype(np.float64).itemsize, name)
        return labels
    if is_pandas(labels, "Index"):
        return labels
    if isinstance(labels, str | bytes | set | frozenset) or not isinstance(labels, Iterable):
        raise TypeError(f"{name} must be a sequence, got {labels!r}")
    if not has_labels(labels):
        return list(labels)
    if getattr(labels, "ndim", None) != 1:
        raise TypeError(f"{name} must be a sequence, got a {type(labels).__name__}")
    return import_pandas().Index(labels)


def has_labels(values: object) -> bool:
    """Whether `values` is a mapping, a Series or a DataFrame."""
    if isinstance(values, (float, int, np.ndarray, list)):
        return False
    return isinstance(values, (dict, Mapping)) or is_labelled(values)


def holds_labelled(values: object) -> bool:
    """Whether a list has labelled items, which NumPy would read by position."""
    # Beside a number, NumPy refuses anything but numbers.
    if not isinstance(values, (list, tuple, deque)) or not values:
        return False
    if isinstance(values[0], (int, float)) or np.isscalar(values[0]):
        return False
    return any(has_labels(item) or holds_labelled(item) for item in values)


def read_plain(values: object, name: str, limit: float) -> Floats:
    if holds_labelled(values):
        raise TypeError(f"{name} must not be a list of labelled objects; make a DataFrame of it")
    return as_exact_reals(values, name, limit)


def read_labelled(values: Any, axes: Sequence[Labels | str], name: str, limit: float) -> Floats:
    """A place for each public label, and 0 for those that `values` lacks.

    An axis that has no public labels is the name of the argument that should have given them.
    """
    if (
        isinstance(values, dict)
        and len(axes) == 1
        and isinstance(axes[0], Labels)
        and (filled := axes[0].table.filled(values)) is not None
    ):
        return _read_numbers(filled, 1, name, limit)
    is_mapping = isinstance(values, Mapping)
    given: Any = [list(values)] if is_mapping else values.axes
    if len(given) != len(axes):
        raise ValueError(
            f"{name} must have {len(axes)} labelled axes here, got a {type(values).__name__}"
        )
    places: list[NDArray[np.intp] | slice] = []
    shape = []
    for axis, labels in zip(axes, given, strict=True):
        if isinstance(axis, str):
            raise TypeError(
                f"{name} is a {type(values).__name__}, whose labels may reveal the data; pass "
                f"{axis}=, a list of all that could occur, fixed without looking at the data"
            )
        is_aligned = not is_mapping and labels.is_(axis.index)
        places.append(slice(None) if is_aligned else axis.places(labels, name))
        shape.append(len(axis))
    reals = _read_numbers(list(values.values()) if is_mapping else values, len(axes), name, limit)
    check_size(shape, reals.itemsize, name)
    moved = [each for each in places if not isinstance(each, slice)]
    if not moved:
        return reals
    if len(moved) == 2:
        places[0] = moved[0][:, None]
    aligned = np.zeros(shape)
    aligned[tuple(places)] = reals
    return aligned


def read_mappings(
    rows: Sequence[Mapping[Any, float]], axis: Labels, name: str, limit: float
) -> Floats:
    """`read_labelled` of each of `rows`, in one pass."""
    places = axis.find([label for row in rows for label in row], name)
    reals = _read_numbers([value for row in rows for value in row.values()], 1, name, limit)
    check_size((len(rows), len(axis)), reals.itemsize, name)
    aligned = np.zeros((len(rows), len(axis)))
    aligned[np.arange(len(rows)).repeat(list(map(len, rows))), places] = reals
    return aligned


def _read_numbers(values: object, axes: int, name: str, limit: float) -> Floats:
    reals = read_plain(values, name, limit)
    if reals.ndim != axes:
        raise ValueError(f"{name} must have one number for each label, got shape {reals.shape}")
    return reals


def labelled_like(values: object, results: Floats, axes: Sequence[Any]) -> Any:
    """`results` in the kind of container that `values` is, under the public labels alone."""
    if isinstance(values, (dict, Mapping)):
        return dict(zip(axes[0].items, results.tolist(), strict=True))
    pandas = import_pandas()
    kind = pandas.Series if results.ndim == 1 else pandas.DataFrame
    return kind(results, *(axis.index.view() for axis in axes), copy=False)
