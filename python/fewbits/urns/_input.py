"""Counts and labels, as the urn models take them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._validation import as_unsigned

MAX_COUNT = 2**63 - 1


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
