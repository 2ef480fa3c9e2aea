"""Matrix inputs, each set with an answer that the reference has vouched for."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewbits.gf2 import BitMatrix
from fields import Array, BenchField, require_equal
from reference import linalg

SUBSETS = 8
SPARSE_ROW_WEIGHT = 6


@dataclass(frozen=True)
class Problem:
    field: BenchField
    operation: str
    size: str
    inputs: list[tuple[Array, ...]]
    answer: Array
    """For the first input."""

    @property
    def work(self) -> str:
        return f"{self.field.label} {self.operation.replace('_', ' ')}, {self.size}"


def square(field: BenchField, operation: str, n: int) -> Problem:
    if operation == "matmul":
        return product(field, n, n, n)
    return {"row_reduce": reduction, "inverse": inversion}[operation](field, n)


def product(
    field: BenchField, rows: int, inner: int, columns: int, sparse: bool = False
) -> Problem:
    draw = _sparse if sparse else BenchField.random
    inputs = [
        (draw(field, rng, (rows, inner)), draw(field, rng, (inner, columns)))
        for rng in _rotation(field, rows * inner)
    ]
    answer = _by_us(field, operator.matmul, *inputs[0])
    check_product(field, *inputs[0], answer)
    return Problem(field, "matmul", _size(rows, inner, columns), inputs, answer)


def reduction(
    field: BenchField,
    rows: int,
    columns: int | None = None,
    rank: int | None = None,
    sparse: bool = False,
) -> Problem:
    """Matrices that are random combinations of the rows of a known reduced form.

    By default only the last column depends on the others. That is as much work as full rank, whose
    answer, the identity, would show nothing. A given `rank` has its pivots scattered.
    """
    columns = columns or rows
    rng = np.random.default_rng(0)
    if rank is None:
        pivots = np.arange(min(rows, columns - 1))
    else:
        pivots = np.sort(rng.choice(columns, rank, replace=False))
    rank = len(pivots)
    free = np.setdiff1d(np.arange(columns), pivots)
    answer = np.zeros((rows, columns), field.dtype)
    answer[np.arange(rank), pivots] = 1
    answer[:rank, free] = field.random(rng, (rank, len(free))) * (free > pivots[:, None])

    inputs = []
    for rng in _rotation(field, rows * columns):
        mixing = _independent_columns(field, rng, rows, rank, sparse)
        inputs.append((_by_us(field, operator.matmul, mixing, answer[:rank]),))
        if len(inputs) == 1:
            check_product(field, mixing, answer[:rank], *inputs[0])
    return Problem(field, "row_reduce", _size(rows, columns), inputs, answer)


def inversion(field: BenchField, n: int) -> Problem:
    inputs = [(_independent_columns(field, rng, n, n),) for rng in _rotation(field, n * n)]
    answer = _by_us(field, BitMatrix.inv if field.packed else np.linalg.inv, *inputs[0])
    check_product(field, *inputs[0], answer, np.eye(n, dtype=field.dtype))
    return Problem(field, "inverse", _size(n), inputs, answer)


def check_product(field: BenchField, a: Array, b: Array, c: Array) -> None:
    """Freivalds' check from both sides: the reference's (U a)(b V) must equal U c V.

    U and V hold zeros and ones, so they only add, and the reference multiplies small matrices.
    One wrong entry is always caught, and any other error at least 99 times in 100.
    """
    require_equal(c.shape, (len(a), b.shape[1]))
    if c.max() >= field.order:
        raise AssertionError(f"{c.max()} is not in {field.label}")
    rng = np.random.default_rng(1)
    row_sets, column_sets = (_covering_subsets(rng, count) for count in c.shape)
    left = _subset_sums(field, row_sets, a)
    right = _subset_sums(field, column_sets, b.T).T
    projected = _subset_sums(field, column_sets, _subset_sums(field, row_sets, c).T).T
    require_equal(projected, linalg.matmul(field.reference, left.tolist(), right.tolist()))


def _covering_subsets(rng: np.random.Generator, count: int) -> Array:
    memberships = rng.integers(1, 2**SUBSETS, count)
    return (memberships >> np.arange(SUBSETS)[:, None] & 1).astype(np.uint8)


def _subset_sums(field: BenchField, subsets: Array, matrix: Array) -> Array:
    """The sum of each subset of the rows, by NumPy alone."""

    def total(rows: Array) -> Array:
        if field.is_binary:
            return np.bitwise_xor.reduce(rows)
        # Sums of 32-bit halves cannot overflow.
        wide = rows.astype(np.uint64, copy=False)
        high, low = (half.sum(axis=0).astype(object) for half in (wide >> 32, wide & 2**32 - 1))
        return (((high << 32) + low) % field.order).astype(field.dtype)

    return np.array([total(matrix * subset[:, None]) for subset in subsets])


def _by_us(field: BenchField, operation: Callable[..., Any], *matrices: Array) -> Array:
    if field.packed:
        return np.asarray(operation(*map(BitMatrix, matrices)).to_numpy(), field.dtype)
    return np.asarray(operation(*map(field.ours, matrices)))


def _independent_columns(
    field: BenchField, rng: np.random.Generator, rows: int, columns: int, sparse: bool = False
) -> Array:
    """Triangular factors fix the rank, and shuffling hides them."""
    if sparse:
        matrix = _unit_lower(_sparse(field, rng, (rows, columns), 2 * SPARSE_ROW_WEIGHT))
        matrix = matrix.take(rng.permutation(columns), axis=1)
    else:
        lower = _unit_lower(field.random(rng, (rows, columns)))
        upper = np.triu(field.random(rng, (columns, columns)))
        np.fill_diagonal(upper, field.random(rng, columns, low=1))
        matrix = _by_us(field, operator.matmul, lower, upper)
    return matrix[rng.permutation(rows)]


def _unit_lower(matrix: Array) -> Array:
    lower = np.tril(matrix)
    np.fill_diagonal(lower, 1)
    return lower


def _sparse(
    field: BenchField,
    rng: np.random.Generator,
    shape: tuple[int, int],
    row_weight: int = SPARSE_ROW_WEIGHT,
) -> Array:
    matrix = np.zeros(shape, field.dtype)
    places = rng.integers(shape[1], size=(shape[0], row_weight))
    np.put_along_axis(matrix, places, field.random(rng, places.shape, low=1), axis=1)
    return matrix


def _rotation(field: BenchField, entries: int) -> Iterator[np.random.Generator]:
    """A generator per input. Small matrices need many, or the branch predictor learns them."""
    count = 64 if entries <= 128**2 else 2
    return (np.random.default_rng([field.order, entries, i]) for i in range(count))


def _size(*sides: int) -> str:
    return f"n = {sides[0]}" if len(set(sides)) == 1 else " x ".join(map(str, sides))
