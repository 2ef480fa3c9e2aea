"""Newton steps on the dual weights, with the Hessian in single precision.

Let the weighted workload be P diag(s) Q'. If the row weights change by the fractions a and the
column weights by b, the second derivative of phi is minus half the sum over (i, j) of
s[i] s[j] / (s[i] + s[j]) times the square of entry (i, j) of P' diag(a) P - Q' diag(b) Q. That
kernel is nearly of low rank, and each term of its factorization costs one matrix product.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fewbits._typing import Floats
from fewbits.factorization._dual import Dual, Point
from fewbits.factorization._sensitivity import squared_norms

_KERNEL_ERROR = 0.03
_DAMPING = 1e-5
_BLOCK_ROWS = 128
_LONGEST_LOG_STEP = 8.0
_BARRIER_CUT = 0.03
_FACTORS = (0.03, 20.0)
_MOST_WEIGHTS = 1 << 13
_DEAREST_STEP = 8


def equalising_weights(point: Point) -> Floats:
    """The column weights after a step, in their logarithms, towards columns of equal norms."""
    weights, shares = point.columns, point.column_shares
    residual = (weights * shares * np.log(shares))[:, None]
    step = _solve(point, False, np.zeros(len(weights)), residual)[:, 0]
    moved: Floats = weights * np.exp(step.clip(-_LONGEST_LOG_STEP, _LONGEST_LOG_STEP))
    return moved / float(moved.sum())


def is_affordable(point: Point, is_max: bool) -> bool:
    """Whether a step costs only a few evaluations of the dual, by counts of operations."""
    rank, size = len(point.singular_values), len(_unknowns(point, is_max)[0])
    step = size**2 * (2 * rank + size / 6 + 100)
    evaluation = 12 * rank**3 + 4 * size * rank**2 + 1e7
    return size <= _MOST_WEIGHTS and step <= _DEAREST_STEP * evaluation


def interior_points(dual: Dual, point: Point, tolerance: float) -> Iterator[Point]:
    """A primal-dual interior-point method, for optima at which weights may vanish.

    Each share plus its slack is driven to 1, and each weight times its slack to 0.
    """
    weights, shares = _unknowns(point, dual.is_max)
    queries = len(weights) - len(point.columns)
    is_row = np.arange(len(weights)) < queries
    groups = np.stack([is_row, ~is_row] if dual.is_max else [~is_row], axis=1)
    sizes = groups @ groups.sum(axis=0)
    slacks = np.maximum(1 - shares, 0) + 0.1 * math.sqrt(weights @ (shares - 1) ** 2)
    while True:
        barrier = max(_BARRIER_CUT * (weights @ slacks), tolerance / 10) / groups.shape[1] / sizes
        totals = groups * weights[:, None]
        sides = np.column_stack([weights * (shares - 1) + barrier, totals])
        solved = _solve(point, dual.is_max, weights * slacks, sides)
        # Each group of weights must keep its sum.
        moved = totals.T @ solved
        step = solved[:, 0] - solved[:, 1:] @ np.linalg.solve(moved[:, 1:], moved[:, 0])
        slacks = np.maximum(barrier / weights - slacks * step, _FACTORS[0] * slacks)
        weights = weights * (1 + step).clip(*_FACTORS)
        weights /= groups @ (weights @ groups)
        point = dual.solve(weights[:queries] if dual.is_max else point.rows, weights[queries:])
        yield point
        weights, shares = _unknowns(point, dual.is_max)


def _unknowns(point: Point, is_max: bool) -> tuple[Floats, Floats]:
    """The weights that move, and their shares."""
    if not is_max:
        return point.columns, point.column_shares
    return np.r_[point.rows, point.columns], np.r_[point.row_shares, point.column_shares]


def _solve(point: Point, is_max: bool, diagonal: Floats, sides: Floats) -> Floats:
    """Solves with the Hessian of -2 phi, over phi, plus `diagonal`. It may raise LinAlgError."""
    from scipy.linalg import cho_factor, cho_solve

    weights, _ = _unknowns(point, is_max)
    values = point.singular_values.clip(1e-30 * point.phi)
    vectors = np.vstack([point.decoder(), point.strategy.T]) if is_max else point.strategy.T
    vectors = vectors * np.sqrt(weights)[:, None] / (2 * point.phi * values) ** 0.25
    # A unit diagonal keeps the entries within the range of single precision.
    roots = np.sqrt(squared_norms(vectors) ** 2 + diagonal)
    vectors /= np.sqrt(roots)[:, None]
    hessian = _squared_products(vectors.astype(np.float32), _kernel_terms(values))
    hessian[np.diag_indices(len(roots))] += diagonal / roots**2 + _DAMPING
    # Rows and columns enter with opposite signs.
    roots[: len(roots) - len(point.columns)] *= -1
    factor = cho_factor(hessian.T, lower=True, overwrite_a=True, check_finite=False)
    scaled = (sides / roots[:, None]).astype(np.float32)
    solution: Floats = cho_solve(factor, scaled, check_finite=False) / roots[:, None]
    return solution


def _kernel_terms(values: Floats) -> Any:
    """The pivoted Cholesky factor of 2 sqrt(s[i] s[j]) / (s[i] + s[j]), as rows."""
    remainder, terms = np.ones(len(values)), np.empty((0, len(values)))
    while remainder[pivot := remainder.argmax()] > _KERNEL_ERROR:
        kernel = 2 * np.sqrt(values * values[pivot]) / (values + values[pivot])
        term = (kernel - terms[:, pivot] @ terms) / math.sqrt(remainder[pivot])
        remainder -= term**2
        terms = np.vstack([terms, term])
    return terms.astype(np.float32)


def _squared_products(vectors: Any, terms: Any) -> Any:
    """The upper triangle of the sum over the terms of (V diag(term) V')^2, entry by entry."""
    size, rank = vectors.shape
    total = np.zeros((size, size), np.float32)
    for first in range(0, size, _BLOCK_ROWS):
        block = slice(first, first + _BLOCK_ROWS)
        products = (vectors[block] * terms[:, None]).reshape(-1, rank) @ vectors[first:].T
        products = products.reshape(len(terms), -1, size - first)
        np.einsum("tij,tij->ij", products, products, out=total[block, first:])
    return total
