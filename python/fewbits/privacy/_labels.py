"""Labelled data, read by labels that are public.

The labels that data carry, as after `value_counts()`, tell which of them occur and how they rank.
So nothing of them, not even a name, may reach a release.
"""

import functools
import sys
from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._labels import is_labelled, is_pandas
from fewbits._validation import check_size
from fewbits.privacy._input import as_exact_reals


class Labels:
    """The labels of one axis, in order. `name` is the argument that gave them."""

    def __init__(self, labels: Any, name: str) -> None:
        if isinstance(labels, str | bytes | set | frozenset) or not isinstance(labels, Iterable):
            raise TypeError(f"{name} must be a sequence, got {labels!r}")
        if has_labels(labels):
            if getattr(labels, "ndim", None) != 1:
                raise TypeError(f"{name} must be a sequence, got a {type(labels).__name__}")
            labels = sys.modules["pandas"].Index(labels)
        if isinstance(labels, range):
            check_size((len(labels),), np.dtype(np.float64).itemsize, name)
        self.name = name
        self.items: Any = labels
        if is_pandas(labels, "Index"):
            distinct = self.items.is_unique
        elif not (distinct := isinstance(labels, range)):
            self.items = list(labels)
            distinct = len(self._places) == len(self.items)
        if not distinct:
            twice = next(x for i, x in enumerate(self.items) if self._places.get(x) != i)
            raise ValueError(f"{name} must be distinct, got {twice!r} twice")

    def __len__(self) -> int:
        return len(self.items)

    @functools.cached_property
    def index(self) -> Any:
        return (
            self.items
            if is_pandas(self.items, "Index")
            else sys.modules["pandas"].Index(self.items)
        )

    def places(self, given: Any, name: str) -> NDArray[np.intp]:
        """Where each label of `name` stands among these."""
        if is_pandas(given, "Index") and given.nlevels == self.index.nlevels:
            places = np.asarray(self.index.get_indexer(given))
        else:
            places = np.array([self._places.get(label, -1) for label in given], np.intp)
        if (places < 0).any():
            raise ValueError(
                f"{name} must have only labels that are in {self.name}, "
                f"got {given[places.argmin()]!r}"
            )
        repeated = np.bincount(places)[places] > 1
        if repeated.any():
            raise ValueError(f"{name} must not repeat a label, got {given[repeated.argmax()]!r}")
        return places

    @functools.cached_property
    def _places(self) -> dict[Hashable, int]:
        try:
            return {label: place for place, label in enumerate(self.items)}
        except TypeError as error:
            raise TypeError(f"{self.name} must be hashable: {error}") from None


def has_labels(values: object) -> bool:
    """Whether `values` is a mapping, a Series or a DataFrame."""
    if isinstance(values, (float, int, np.ndarray)):
        return False
    return isinstance(values, Mapping) or is_labelled(values)


def holds_labelled(values: object) -> bool:
    """Whether a list has labelled items, which NumPy would read by position."""
    if not isinstance(values, (list, tuple, deque)) or {int, bool, float}.issuperset(
        map(type, values)
    ):
        return False
    return any(has_labels(item) or holds_labelled(item) for item in values)


def read_plain(values: object, name: str, limit: float) -> NDArray[np.float64]:
    if holds_labelled(values):
        raise TypeError(f"{name} must not be a list of labelled objects; make a DataFrame of it")
    return as_exact_reals(values, name, limit)


def read_labelled(
    values: Any, axes: Sequence[Labels | str], name: str, limit: float
) -> NDArray[np.float64]:
    """A place for each public label, and 0 for those that `values` lacks.

    An axis that has no public labels is the name of the argument that should have given them.
    """
    is_mapping = isinstance(values, Mapping)
    given = [list(values)] if is_mapping else values.axes
    if len(given) != len(axes):
        raise ValueError(
            f"{name} must have {len(axes)} labelled axes here, got a {type(values).__name__}"
        )
    places, shape = [], []
    for axis, labels in zip(axes, given, strict=True):
        if isinstance(axis, str):
            raise TypeError(
                f"{name} is a {type(values).__name__}, whose labels may reveal the data; pass "
                f"{axis}=, a list of all that could occur, fixed without looking at the data"
            )
        places.append(axis.places(labels, name))
        shape.append(len(axis))
    reals = read_plain(list(values.values()) if is_mapping else values, name, limit)
    if reals.ndim != len(axes):
        raise ValueError(f"{name} must have one number for each label, got shape {reals.shape}")
    check_size(shape, reals.itemsize, name)
    aligned = np.zeros(shape)
    aligned[np.ix_(*places)] = reals
    return aligned


def labelled_like(values: object, results: NDArray[np.float64], axes: Sequence[Any]) -> Any:
    """`results` in the kind of container that `values` is, under the public labels alone."""
    if isinstance(values, Mapping):
        return dict(zip(axes[0].items, results.tolist(), strict=True))
    pandas = sys.modules["pandas"]
    kind = pandas.Series if results.ndim == 1 else pandas.DataFrame
    return kind(results, *(axis.index.copy() for axis in axes), copy=False)
