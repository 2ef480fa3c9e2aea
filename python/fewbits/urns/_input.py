"""Real numbers, counts and labels, as the urn models take them."""

import numbers
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._validation import _as_array, as_unsigned
from fewbits.urns._law import Floats

MAX_COUNT = 2**63 - 1


def as_reals(values: object, name: str) -> Floats:
    """`values` as a new array of floats."""
    array = _as_array(values, name)
    if array.dtype.kind == "O":
        for item in array.flat:
            if not isinstance(item, numbers.Number) or isinstance(item, complex):
                raise TypeError(f"{name} must hold real numbers, got {item!r}")
    elif array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got dtype {array.dtype}")
    try:
        return np.array(array, np.float64)
    except OverflowError:
        raise ValueError(f"{name} must fit in a float, got {values!r}") from None


def as_counts(values: object, name: str) -> NDArray[np.int64]:
    """`values` as a new array of non-negative integers."""
    return np.array(as_unsigned(values, name, MAX_COUNT + 1, np.int64))


def split_labels(values: Any) -> tuple[list[Hashable] | None, Any]:
    """The labels of a mapping or of a pandas object's rows, else None; and the values."""
    if isinstance(values, Mapping):
        return list(values), list(values.values())
    return (list(values.index) if hasattr(values, "iloc") else None), values


def require_unique(labels: Sequence[Hashable], name: str) -> None:
    seen = set()
    for label in labels:
        if label in seen:
            raise ValueError(f"the labels of {name} must be unique, got {label!r} twice")
        seen.add(label)


def positions(labels: Sequence[Hashable], name: str, wanted: Sequence[Hashable]) -> list[int]:
    """Where each of `wanted` stands among `labels`, which must be a permutation of them."""
    require_unique(labels, name)
    places = {label: place for place, label in enumerate(labels)}
    try:
        order = [places.pop(label) for label in wanted]
    except KeyError as error:
        raise ValueError(f"{name} must have every label, and lacks {error.args[0]!r}") from None
    if places:
        raise ValueError(f"{name} must have only known labels, got {next(iter(places))!r}")
    return order
