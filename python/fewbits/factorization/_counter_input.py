"""Reads a counter's steps as rows of floats, and gives totals back in the form they came in."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from fewbits._typing import Floats
from fewbits._validation import as_shape, check_size
from fewbits.privacy._input import EXACT_INTEGERS
from fewbits.privacy._labels import (
    Labels,
    has_labels,
    holds_labelled,
    labelled_like,
    read_labelled,
    read_mappings,
    read_plain,
)


class Layout:
    """The shape of one step, and the public labels by which labelled steps are read."""

    def __init__(self, shape: Any, labels: Iterable[str | int] | None, contribution: float) -> None:
        self.shape = as_shape(shape, "shape", minimum=1)
        self.labels = None if labels is None else _as_storable(Labels(labels, "labels"))
        if self.labels is not None:
            if self.shape not in ((), (len(self.labels),)):
                raise ValueError(f"shape must match the {len(self.labels)} labels, got {shape}")
            self.shape = (len(self.labels),)
        self.size = math.prod(self.shape)
        check_size((self.size,), np.dtype(np.float64).itemsize, "one step")
        self._limit = EXACT_INTEGERS * contribution
        self._axes = [Labels(self.labels or range(extent), "labels") for extent in self.shape]

    def read_step(self, x: Any, name: str = "x") -> Floats:
        """One row."""
        if has_labels(x):
            values = read_labelled(x, self._axes, name, self._limit)
        else:
            values = read_plain(x, name, self._limit)
        if values.shape != self.shape:
            raise ValueError(
                f"{name} must have the counter's shape {self.shape}, got {values.shape}"
            )
        return values.reshape(1, self.size)

    def read_steps(self, xs: Any, index: Labels | None) -> Floats:
        """A row for each step."""
        if has_labels(xs):
            axes = ["index" if index is None else index, *self._axes]
            values = read_labelled(xs, axes, "xs", self._limit)
        elif holds_labelled(xs):
            values = self._read_labelled_steps(xs, "each of xs")
        else:
            values = read_plain(xs, "xs", self._limit)
        if values.shape != (0,) and (values.ndim == 0 or values.shape[1:] != self.shape):
            wanted = ", ".join(map(str, self.shape))
            raise ValueError(f"xs must have shape (steps, {wanted}), got {values.shape}")
        if index is not None and len(values) != len(index):
            raise ValueError(f"xs must have the {len(index)} steps of index, got {len(values)}")
        return values.reshape(-1, self.size)

    def _read_labelled_steps(self, xs: Any, name: str) -> Floats:
        if len(self._axes) == 1 and all(isinstance(x, dict) for x in xs):
            return read_mappings(xs, self._axes[0], name, self._limit)
        return np.concatenate([self.read_step(x, name) for x in xs]).reshape(-1, *self.shape)

    def step_like(self, x: Any, totals: Floats) -> Any:
        if not self.shape:
            return totals.item()
        totals = totals.reshape(self.shape)
        return labelled_like(x, totals, self._axes) if has_labels(x) else totals

    def steps_like(self, xs: Any, totals: Floats, index: Labels | None) -> Any:
        totals = totals.reshape(-1, *self.shape)
        return labelled_like(xs, totals, [index, *self._axes]) if has_labels(xs) else totals


def _as_storable(labels: Labels) -> list[Hashable]:
    names = [label.item() if isinstance(label, np.generic) else label for label in labels.items]
    for label, name in zip(labels.items, names, strict=True):
        if not isinstance(name, str | int) or isinstance(label, np.datetime64 | np.timedelta64):
            raise TypeError(f"labels must be strings or integers, got {label!r}")
    if not names:
        raise ValueError("labels must not be empty")
    return names
