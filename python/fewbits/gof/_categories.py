"""The symbols of a domain, counted or labelled, and the vectors that are indexed by them."""

import contextlib
import json
import re
import zlib
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fewbits import _core
from fewbits._core.input import reals_within
from fewbits._labels import is_labelled, require_unique
from fewbits._typing import Floats
from fewbits._validation import as_count, as_integers, as_reals
from fewbits.gof._input import (
    as_column,
    as_indices,
    convert_items,
    holds_integers,
    labels_and_values,
    range_length,
)

SUM_TOLERANCE = 1e-5
_MOST_TABLED_LABEL = 2**22
_SIMPLE = frozenset({int, str})


@dataclass(frozen=True)
class Categories:
    count: int
    labels: tuple[Hashable, ...] | None = None
    """None stands for 0 to count - 1."""

    @classmethod
    def of(cls, categories: Any, name: str = "categories") -> Self:
        """From a count, or from labels in order."""
        if not isinstance(categories, Iterable) or getattr(categories, "ndim", 1) == 0:
            return cls(_as_size(categories, name))
        if isinstance(categories, range):
            _as_size(range_length(categories), f"the number of {name}")
        is_keyed = isinstance(categories, Mapping | type({}.keys()))
        column = list(categories) if is_keyed else as_column(categories, name)
        _as_size(len(column), f"the number of {name}")
        if holds_integers(column) and np.array_equal(column, np.arange(len(column))):
            return cls(len(column))
        labels = tuple(column if isinstance(column, list) else column.tolist())
        if not _SIMPLE.issuperset(map(type, labels)):
            labels = tuple(_as_label(label, name) for label in labels)
        if all(type(label) is int and label == i for i, label in enumerate(labels)):
            return cls(len(labels))
        labelled = cls(len(labels), labels)
        if len(labelled._symbols) < len(labels):
            require_unique(labels, name)
        return labelled

    @classmethod
    def of_vector(cls, vector: Any, name: str) -> Self:
        """Those that index a vector."""
        labels, values = labels_and_values(vector)
        if labels is not None:
            return cls.of(labels, name)
        count = len(as_column(values, name))
        return cls(_as_size(count, f"the length of {name}"))

    @property
    def argument(self) -> int | tuple[Hashable, ...]:
        return self.count if self.labels is None else self.labels

    def __str__(self) -> str:
        return str(self.count) if self.labels is None else f"<{self.count} labels>"

    @cached_property
    def _symbols(self) -> dict[Hashable, int]:
        return dict(zip(self.labels or (), range(self.count), strict=False))

    @cached_property
    def _symbols_by_integer(self) -> NDArray[np.int32] | None:
        """If the labels are small natural numbers, each one's symbol, and -1 in between."""
        labels: Any = self.labels
        if not all(type(label) is int and 0 <= label < _MOST_TABLED_LABEL for label in labels):
            return None
        table = np.full(max(labels) + 1, -1, np.int32)
        table[list(labels)] = np.arange(self.count)
        return table

    def symbol(self, value: Any) -> int:
        """The symbol of one user's value."""
        if self.labels is None:
            if isinstance(value, int | np.integer) and 0 <= value < self.count:
                return int(value)
        elif isinstance(value, Hashable) and (symbol := self._symbols.get(value)) is not None:
            return symbol
        if isinstance(value, list) or getattr(value, "ndim", 0) > 0:
            raise TypeError("ids must be a sequence when values is, got a single identifier")
        return int(self.symbols([value], "values")[0])

    def symbols(self, values: Any, name: str) -> NDArray[Any]:
        column = as_column(values, name)
        if hasattr(column, "categories") and (codes := column.codes).min(initial=0) >= 0:
            # Clipping changes no code, and is quicker than checking them.
            return np.asarray(
                self._by_code(column.categories, codes, name).take(codes, mode="clip")
            )
        if self.labels is None:
            return as_indices(column, name, self.count)
        if (
            holds_integers(column)
            and len(column)
            and (table := self._symbols_by_integer) is not None
        ):
            integers = as_integers(column, name)
            if integers.min() >= 0 and integers.max() < len(table):
                found = np.asarray(table[integers])
                if found.min() >= 0:
                    return found

        def look_up(items: list[Any]) -> NDArray[np.uint32]:
            try:
                return np.fromiter(map(self._symbols.__getitem__, items), np.uint32, len(items))
            except KeyError as error:
                raise ValueError(
                    f"{name} must be among the categories, got {error.args[0]!r}"
                ) from None
            except TypeError as error:
                raise TypeError(f"{name} must be among the categories, got an {error}") from None

        return convert_items(column, np.uint32, look_up)

    def _by_code(self, categories: Any, codes: NDArray[Any], name: str) -> NDArray[Any]:
        """The symbols of a pandas Categorical's categories. One that nobody has may be unknown."""
        if len(categories) <= len(codes):
            with contextlib.suppress(TypeError, ValueError):
                return self.symbols(categories, name)
        used = np.zeros(len(categories), bool)
        used[codes] = True
        by_code = np.zeros(len(used), np.uint32)
        by_code[used] = self.symbols(categories[used], name)
        return by_code

    def arrange(self, labels: Any, values: NDArray[Any], name: str) -> Any:
        """A vector in the symbols' order. A label that is left out gets 0."""
        if values.shape != (self.count if labels is None else len(labels),):
            raise ValueError(
                f"{name} must have one entry for each of {self.count} categories, "
                f"got shape {values.shape}"
            )
        if labels is None:
            return values
        arranged = np.zeros(self.count, values.dtype)
        arranged[self.places(labels, name)] = values
        return arranged

    def places(self, labels: Any, name: str) -> NDArray[Any]:
        """The symbols of an axis's labels."""
        if not getattr(labels, "is_unique", False):
            require_unique(labels, name)
        return self.symbols(labels, f"the labels of {name}")

    def distribution(self, vector: Any, name: str) -> Floats:
        labels, values = labels_and_values(vector)
        chances: Floats = self.arrange(labels, as_reals(values, name), name)
        if not reals_within(chances, 1 + SUM_TOLERANCE) or chances.item(chances.argmin()) < 0:
            valid = (chances >= 0) & (chances <= 1 + SUM_TOLERANCE)
            raise ValueError(f"{name} must hold probabilities, got {chances[~valid][0]}")
        total = float(np.add.reduce(chances))
        if abs(total - 1) > SUM_TOLERANCE:
            raise ValueError(f"{name} must add up to 1 within {SUM_TOLERANCE}, got {total}")
        return chances / total

    def labelled_like(self, model: Any, values: Floats) -> Any:
        """A vector in the symbols' order, as a mapping or a Series if `model` is one."""
        labels = range(self.count) if self.labels is None else self.labels
        if isinstance(model, Mapping):
            return dict(zip(labels, values.tolist(), strict=True))
        return type(model)(values, index=list(labels)) if is_labelled(model) else values

    def to_json(self) -> bytes:
        """Nothing for counted symbols."""
        if self.labels is None:
            return b""
        return json.dumps(self.labels, separators=(",", ":"), default=_store_label).encode()

    @cached_property
    def checksum(self) -> int:
        """Of the labels in order, even those that cannot be stored. Equal ones count alike."""
        if self.labels is None or _SIMPLE.issuperset(map(type, self.labels)):
            return zlib.crc32(self.to_json())
        return zlib.crc32(Categories(self.count, _comparable(self.labels)).to_json())

    @classmethod
    def from_json(cls, count: int, text: bytes) -> Self:
        if not text:
            return cls.of(count)
        categories = cls.of(list(map(_restore_label, json.loads(text))))
        if categories.count != count:
            raise ValueError(f"it has {categories.count} labels, not {count}")
        return categories


def _as_size(count: object, name: str) -> int:
    return as_count(count, name, minimum=2, maximum=_core.gof.MOST_ENTRIES)


def _as_label(value: Any, name: str) -> Hashable:
    label = _plain(value)
    if not isinstance(label, Hashable):
        raise TypeError(f"the labels of {name} must be hashable, got {label!r}")
    # NaN, NaT and pandas.NA are not equal to themselves.
    if label is None or (label == label) is not True:
        raise ValueError(f"the labels of {name} must not be missing values, got {label!r}")
    return label


def _comparable(label: Any) -> Any:
    """A label that can be stored, and is the same in every process."""
    if isinstance(label, tuple):
        return tuple(map(_comparable, label))
    if isinstance(label, frozenset):
        return tuple(sorted(str(_comparable(item)) for item in label))
    if isinstance(label, int | float):
        return int(label) if label % 1 == 0 else label
    return label if isinstance(label, str | bytes) else re.sub(r" at 0x\w+", "", str(label))


def _plain(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_plain, label))
    return label.item() if isinstance(label, np.generic) else label


def _store_label(label: Any) -> dict[str, str]:
    if isinstance(label, bytes):
        return {"hex": label.hex()}
    raise TypeError(
        f"stored labels must be strings, numbers, bytes or tuples of them, got {label!r}"
    )


def _restore_label(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(_restore_label, stored))
    return bytes.fromhex(stored["hex"]) if isinstance(stored, dict) else stored
