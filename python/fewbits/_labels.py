"""Labelled input, which is aligned by label and never by position."""

import importlib
import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any


def import_pandas() -> Any:
    """pandas, which is no dependency: call this only for data that came from it."""
    return sys.modules.get("pandas") or importlib.import_module("pandas")


def is_pandas(value: object, kind: str) -> bool:
    """Whether `value` is a pandas object of this class. It does not import pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, kind))


def is_labelled(value: object) -> bool:
    """Whether `value` is a Series or a DataFrame."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, (pandas.Series, pandas.DataFrame))


def has_row_numbers(value: Any) -> bool:
    """Whether `value` has pandas' default index, whose labels are its positions."""
    is_range = is_labelled(value) and is_pandas(value.index, "RangeIndex")
    return is_range and (value.index.start, value.index.step) == (0, 1)


def split_labels(values: Any) -> tuple[list[Hashable] | None, Any]:
    """The labels of a mapping or of a pandas object's rows, else None; and the values."""
    if isinstance(values, Mapping):
        return list(values), list(values.values())
    return (values.index.tolist() if is_labelled(values) else None), values


def require_unique(labels: Sequence[Hashable], name: str) -> None:
    if len(set(labels)) == len(labels):
        return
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


def rows_by_label(series: Any, labels: Any, names: str) -> Any:
    """`series` in the order of `labels`. `names` are the arguments to be aligned."""
    if series.index.equals(labels):
        return series
    if not (series.index.is_unique and labels.is_unique):
        raise ValueError(f"{names} must have unique row labels, to be aligned by them")
    unmatched = labels.symmetric_difference(series.index, sort=False)
    if len(unmatched):
        raise ValueError(
            f"{names} must have the same row labels, but only one has {unmatched[0]!r}"
        )
    return series.reindex(labels)


def aligned(arguments: Sequence[Any], names: str) -> list[Any]:
    """`arguments`, with every Series in the order of the first one's labels."""
    index = next((each.index for each in arguments if is_pandas(each, "Series")), None)
    return [
        rows_by_label(each, index, names) if is_pandas(each, "Series") else each
        for each in arguments
    ]
