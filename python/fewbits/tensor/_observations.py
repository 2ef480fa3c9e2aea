"""Validated input. The indices of all modes are numbered in one sequence, as coordinates."""

import dataclasses
import itertools
import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits import _core
from fewbits._labels import is_pandas, positions, rows_by_label
from fewbits._typing import Flags, Floats
from fewbits._validation import as_array, as_count, as_integers, as_reals, as_unsigned

MAX_MODES = 1000
MAX_COORDINATES = 1 << 28
MAX_OBSERVATIONS = (1 << 32) - 1

type Coordinates = NDArray[np.uint32]
type Axes = tuple[Sequence[Any], ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Layout:
    """A tensor's shape. Index i of mode k is coordinate `offsets[k] + i`."""

    shape: tuple[int, ...]
    names: tuple[Hashable, ...] | None = None
    """The modes' labels, if the indices came as the columns of a DataFrame."""

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return sum(self.shape)

    @property
    def offsets(self) -> Coordinates:
        return np.array([0, *itertools.accumulate(self.shape[:-1])], dtype=np.uint32)

    def split[Scalar: np.generic](self, vector: NDArray[Scalar]) -> tuple[NDArray[Scalar], ...]:
        """One value per coordinate, as a view for each mode."""
        edges = itertools.accumulate(self.shape, initial=0)
        return tuple(vector[start:stop] for start, stop in itertools.pairwise(edges))

    def spread(self, vector: NDArray[Any], used: Coordinates, rest: Any = 0) -> NDArray[Any]:
        """By coordinate: `vector` at the `used` ones, and `rest` elsewhere."""
        whole = np.full(self.size, rest, vector.dtype)
        whole[used] = vector
        return whole

    def as_rows(self, indices: Any) -> NDArray[Any]:
        """`indices` as integers with the modes along the last axis. Their range is unchecked."""
        if self.names is not None and is_pandas(indices, "DataFrame"):
            indices = _columns_by_label(indices, self.names)
        elif self.names is not None and is_pandas(indices, "Series") and len(self.names) > 1:
            indices = _columns_by_label(indices.to_frame().T, self.names).iloc[0]
        rows = as_integers(indices, "indices")
        modes = len(self.shape)
        is_tuple_of_arrays = isinstance(indices, tuple) and all(
            getattr(item, "ndim", 0) for item in indices
        )
        if is_tuple_of_arrays and len(rows) == modes > 1:
            # With as many entries as modes, the shape alone would pass for rows.
            raise ValueError(
                f"indices must have one row for each entry, got a tuple of {modes} arrays; "
                "np.column_stack makes that from one array per mode"
            )
        if rows.shape == (0,):
            rows = rows.reshape(0, modes)
        if rows.shape[-1:] != (modes,):
            raise ValueError(
                f"indices must have one column for each of the {modes} modes, got shape "
                f"{rows.shape}; np.column_stack makes that from one array per mode"
            )
        return rows

    def coordinates(self, rows: NDArray[Any]) -> Coordinates:
        """The coordinates of a matrix of indices, which must lie in the tensor."""
        is_plain = rows.dtype == np.int64 and rows.flags.aligned
        if is_plain and (found := _core.tensor_coordinates(self.shape, rows)) is not None:
            return found
        coordinates = np.empty(rows.shape, dtype=np.uint32)
        for mode, (length, offset) in enumerate(zip(self.shape, self.offsets, strict=True)):
            column = as_unsigned(rows[:, mode], f"indices of mode {mode}", length, np.uint32)
            np.add(column, offset, out=coordinates[:, mode])
        return coordinates


class Observations(NamedTuple):
    """Finite values, each with its row of coordinates. Both arrays are C-contiguous."""

    layout: Layout
    coordinates: Coordinates
    values: Floats
    """It may be the caller's own array: do not write to it, or keep it."""
    rounding: float = sys.float_info.epsilon
    """The machine epsilon of the dtype that the values came in."""
    axes: Axes | None = None
    """For messages: what the user calls each index of each mode, if not by its position."""

    def index_of(self, observation: int) -> tuple[int, ...]:
        return tuple((self.coordinates[observation] - self.layout.offsets).tolist())

    def name_entry(self, observation: int) -> str:
        return str(tuple(itertools.starmap(self._label, enumerate(self.index_of(observation)))))

    def name_slice(self, coordinate: int) -> str:
        offsets, names = self.layout.offsets, self.layout.names
        mode = int(np.searchsorted(offsets, coordinate, side="right")) - 1
        label = self._label(mode, coordinate - int(offsets[mode]))
        return f"index {label!r} of mode {mode if names is None else names[mode]!r}"

    def subset(self, rows: Flags | NDArray[np.intp]) -> Observations:
        if rows.dtype == np.bool_:
            if np.count_nonzero(rows) == len(rows):
                return self
            rows = rows.nonzero()[0]
        coordinates, values = self.coordinates.take(rows, axis=0), self.values.take(rows)
        return Observations(self.layout, coordinates, values, self.rounding, self.axes)

    def split(self, flags: Flags) -> tuple[Observations, Observations | None]:
        """Those that are flagged, and the others if there are any."""
        chosen = self.subset(flags)
        return chosen, None if chosen is self else self.subset(~flags)

    def split_zeros(self) -> tuple[Observations, Observations | None]:
        """Those that are not zero, and the others if there are any."""
        has_zeros = np.count_nonzero(self.values) < len(self.values)
        return self.split(self.values != 0) if has_zeros else (self, None)

    def without_unobserved_slices(self) -> tuple[Observations, Coordinates]:
        """The same data in the tensor of the observed slices, and their coordinates in this one."""
        is_used = np.zeros(self.layout.size, np.bool_)
        is_used[self.coordinates.ravel()] = True
        used = is_used.nonzero()[0].astype(np.uint32)
        if len(used) in (0, len(is_used)):
            return self, used
        kept = [np.flatnonzero(flags).tolist() for flags in self.layout.split(is_used)]
        renumbered = np.empty(len(is_used), np.uint32)
        renumbered[used] = np.arange(len(used))
        return self._replace(
            layout=Layout(tuple(map(len, kept)), self.layout.names),
            coordinates=renumbered[self.coordinates],
            axes=tuple([self._label(mode, i) for i in part] for mode, part in enumerate(kept)),
        ), used

    def _label(self, mode: int, index: int) -> Any:
        return index if self.axes is None else self.axes[mode][index]


def has_negative(values: Floats) -> bool:
    return len(values) > 0 and values.item(values.argmin()) < 0


def as_shape(shape: Any) -> tuple[int, ...]:
    """`shape` as a tuple of positive integers, within the size limits."""
    if isinstance(shape, (str, bytes, set, dict)) or not np.iterable(shape):
        raise TypeError(f"shape must be a sequence of mode sizes, got {shape!r}")
    lengths = tuple([as_count(size, f"shape[{k}]", minimum=1) for k, size in enumerate(shape)])
    if not 1 <= len(lengths) <= MAX_MODES:
        raise ValueError(f"shape must have from 1 to {MAX_MODES} modes, got {len(lengths)}")
    if sum(lengths) > MAX_COORDINATES:
        raise ValueError(f"shape must sum to at most {MAX_COORDINATES}, got {sum(lengths)}")
    return lengths


def observe(shape: object, indices: Any, values: Any, axes: Axes | None = None) -> Observations:
    """The arguments of `complete`, checked."""
    if (clean := _core.tensor_observe(shape, indices, values)) is not None:
        return Observations(Layout(clean[0]), clean[1], clean[2], axes=axes)
    names = None
    if is_pandas(indices, "DataFrame"):
        names = tuple(indices.columns)
        if is_pandas(values, "Series"):
            values = rows_by_label(values, indices.index, "indices and values")
    layout = Layout(as_shape(shape), names)
    rows = layout.as_rows(indices)
    if rows.ndim != 2:
        raise ValueError(f"indices must have shape (observations, modes), got {rows.shape}")
    as_count(len(rows), "the number of observations", maximum=MAX_OBSERVATIONS)
    given = as_array(values, "values")
    reals = as_reals(given, "values")
    if reals.shape != (len(rows),):
        raise ValueError(
            f"values must have shape ({len(rows)},), one for each row of indices, got {reals.shape}"
        )
    finite = np.isfinite(reals)
    if np.count_nonzero(finite) < len(finite):
        first = int(finite.argmin())
        raise ValueError(
            f"values must be finite, got {reals[first]} at position {first}; leave missing "
            "entries out, or pass the whole table to fill"
        )
    is_short = given.dtype.kind == "f" and given.itemsize < reals.itemsize
    rounding = float(np.finfo(given.dtype).eps) if is_short else sys.float_info.epsilon
    return Observations(layout, layout.coordinates(rows), reals, rounding, axes)


def _columns_by_label(frame: Any, names: tuple[Hashable, ...]) -> Any:
    return frame.iloc[:, positions(frame.columns.tolist(), "the columns of indices", names)]
