"""Actions and probes, known by position or by name."""

import math
import numbers
from collections.abc import Iterable, Sequence, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits import _core
from fewbits._labels import is_pandas
from fewbits._validation import as_array, as_count, as_unsigned


def as_name(value: Any, what: str) -> Any:
    """`value` in plain Python types, which JSON gives back equal."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return value if isinstance(value, bool) else int(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{what} must be finite, got {value}")
        return float(value)
    if isinstance(value, tuple):
        return tuple(as_name(item, what) for item in value)
    raise TypeError(f"{what} must be a string, an int, a float or a tuple of those, got {value!r}")


def items_of(column: Any, what: str) -> list[Any]:
    if getattr(column, "ndim", 1) != 1:
        raise ValueError(f"{what} must be one value or a vector, got shape {column.shape}")
    # Masked entries become None, which is no name. Times would become integers.
    is_plain = is_pandas(column, "Series") or (
        isinstance(column, np.ndarray) and column.dtype.kind not in "mM"
    )
    return column.tolist() if is_plain else list(column)


class Names:
    """`kind` is "action" or "probe", and `given` a count or the names."""

    def __init__(self, kind: str, given: Any) -> None:
        self._kind = kind
        self._positions: dict[Any, int] | None = None
        self.names: Sequence[Any]
        is_count = isinstance(given, numbers.Number) or getattr(given, "ndim", None) == 0
        if not is_count:
            if isinstance(given, str | bytes | set | frozenset) or not isinstance(given, Iterable):
                raise TypeError(f"{kind}s must be a count or a sequence of names, got {given!r}")
            given = given if isinstance(given, Sized) else list(given)
        limit = _core.probe_bandits.MAX_PAIRS
        count = as_count(given if is_count else len(given), f"{kind}s", minimum=1, maximum=limit)
        if is_count:
            self.names = range(count)
            return
        self.names = tuple(as_name(name, f"each {kind}") for name in items_of(given, f"{kind}s"))
        self._positions = {}
        for position, name in enumerate(self.names):
            if self._positions.setdefault(name, position) != position:
                raise ValueError(f"{kind}s must be distinct, got {name!r} twice")

    @property
    def given(self) -> int | list[Any]:
        return len(self.names) if self._positions is None else list(self.names)

    def position(self, name: Any) -> int:
        if self._positions is None:
            if type(name) is int and name in self.names:
                return name
            return as_count(name, self._kind, maximum=len(self.names) - 1)
        try:
            return self._positions[name]
        except KeyError, TypeError:
            shown = ", ".join(map(repr, self.names[:8])) + (", ..." if self.names[8:] else "")
            raise ValueError(f"{self._kind} must be one of {shown}; got {name!r}") from None

    def positions(self, column: Any) -> NDArray[np.uint32]:
        if self._positions is None:
            array = as_array(column, self._kind)
            if array.dtype == bool:
                raise TypeError(f"{self._kind} must hold integers, got dtype bool")
            return as_unsigned(array, self._kind, len(self.names), np.uint32)
        try:
            if is_pandas(column, "Series"):
                codes, distinct = column.factorize(use_na_sentinel=False)
                return np.asarray(self.positions(distinct.tolist())[codes])
            names = items_of(column, self._kind)
            return np.fromiter(map(self._positions.__getitem__, names), np.uint32, len(names))
        except KeyError, TypeError:
            # This finds the name, and says what is wrong with it.
            return np.fromiter(map(self.position, items_of(column, self._kind)), np.uint32)
