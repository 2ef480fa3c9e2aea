"""Matrices, histograms and their labels, as factorizations take them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits._core import factorization as _native
from fewbits._labels import is_labelled, positions, require_unique, split_labels
from fewbits._typing import Floats, Integers
from fewbits._validation import as_between, as_choice, as_integers, as_reals, is_sparse
from fewbits.privacy._labels import Labels, has_labels, holds_labelled

MOST_DENSE_ENTRIES = 1 << 28
MOST_STEPS = 1 << 24
MOST_RECORDS = 1 << 53
# Products of four entries stay within the range of a float.
_MAGNITUDES = (1e-60, 1e60)
_TOLERANCES = (1e-10, 0.5)


class Matrix(NamedTuple):
    values: Any
    """A new dense array or, where that was allowed, a sparse one."""
    rows: Any
    """A pandas index, or None."""
    columns: Any


def as_matrix(values: Any, name: str, *, keep_sparse: bool = False) -> Matrix:
    if holds_labelled(values):
        raise TypeError(f"{name} must not be a list of labelled rows; make a DataFrame of it")
    sparse = is_sparse(values)
    if hasattr(values, "shape") and len(values.shape) == 2 and not (sparse and keep_sparse):
        check_dense(values.shape[0], values.shape[1], name)
    matrix: Any = values if sparse else _own_reals(values, name)
    if len(matrix.shape) != 2 or 0 in matrix.shape:
        raise ValueError(f"{name} must be a matrix that is not empty, got shape {matrix.shape}")
    if sparse:
        from scipy.sparse import csr_array

        triples = matrix.tocoo()
        entries = (as_reals(triples.data, name), (triples.row, triples.col))
        matrix = csr_array(entries, shape=triples.shape)
    check_magnitude(matrix.data if sparse else matrix, name)
    if sparse and not keep_sparse:
        matrix = matrix.toarray()
    if not is_labelled(values):
        return Matrix(matrix, None, None)
    require_unique(values.index, f"{name}'s rows")
    require_unique(values.columns, f"{name}'s columns")
    return Matrix(matrix, values.index, values.columns)


def _own_reals(values: Any, name: str) -> Floats:
    reals = as_reals(values, name)
    is_new = isinstance(values, np.ndarray) and not np.may_share_memory(reals, values)
    return reals if is_new else reals.copy()


def check_magnitude(entries: Floats, name: str) -> None:
    largest = max(entries.max(initial=0), -entries.min(initial=0))
    if not np.isfinite(largest):
        raise ValueError(f"{name} must be finite, got {entries[~np.isfinite(entries)][0]}")
    if largest and not _MAGNITUDES[0] <= largest <= _MAGNITUDES[1]:
        raise ValueError(
            f"the largest entry of {name} must be 0, or between 1e-60 and 1e60 in magnitude, "
            f"got {largest:.3g}"
        )


def check_dense(rows: int, columns: int, name: str) -> None:
    if rows * columns > MOST_DENSE_ENTRIES:
        raise ValueError(
            f"{name} must have at most {MOST_DENSE_ENTRIES} entries to be held as a dense matrix, "
            f"got {rows} x {columns}"
        )


def order_of(given: Any, length: int, wanted: Any, size: int, name: str) -> list[int] | slice:
    """What to index an axis by, so that its `length` entries line up with `size` others.

    `given` and `wanted` are their labels or None. Entries without labels are called 0, 1, 2, ...
    """
    if given is not None:
        return positions(list(given), name, range(size) if wanted is None else list(wanted))
    if length != size:
        raise ValueError(f"{name} must number {size}, got {length}")
    return slice(None)


def as_vector(values: Any, name: str, labels: Any, size: int, convert: Any) -> Any:
    given, entries = split_labels(values)
    vector = _require_vector(convert(entries, name), name)
    return vector[order_of(given, len(vector), labels, size, f"the entries of {name}")]


def _require_vector[Array: NDArray[Any]](array: Array, name: str) -> Array:
    if array.ndim != 1:
        raise ValueError(f"{name} must be a vector, got shape {array.shape}")
    return array


def _by_cell(values: Any, labels: Any, cells: int) -> NDArray[Any]:
    """A label that `values` lacks has 0: to refuse it would reveal that its cell is empty."""
    public = Labels(range(cells) if labels is None else labels, "the workload's columns")
    given, entries = (values.index, values) if is_labelled(values) else split_labels(values)
    listed = _require_vector(as_integers(entries, "histogram"), "histogram")
    counts = np.zeros(cells, listed.dtype)
    counts[public.places(given, "histogram")] = listed
    return counts


@_native.histogram_shortcut
def as_histogram(values: Any, labels: Any, cells: int) -> Integers:
    """A new array, which no other thread can change once it is checked."""
    if has_labels(values):
        counts = _by_cell(values, labels, cells)
    else:
        counts = np.array(as_vector(values, "histogram", labels, cells, as_integers))
    # The float sum is exact until it passes the limit. Python integers may be past any float.
    if counts.dtype.kind == "O":
        total = sum(map(abs, counts.tolist()))
    else:
        total = np.add.reduce(np.abs(counts, dtype=np.float64))
    if total < MOST_RECORDS:
        return counts.astype(np.int64, copy=False)
    raise ValueError(
        "histogram must total less than 2**53 in magnitude to be held exactly, got "
        f"{max(int(counts.max()), -int(counts.min()))} in one cell"
    )


def as_objective(value: object) -> str:
    return as_choice(value, "objective", ("mean", "max"))


def as_neighbours(value: object) -> str:
    return as_choice(value, "neighbours", ("add-remove", "replace"))


def as_tolerance(value: object) -> float:
    return as_between(value, "tol", *_TOLERANCES)
