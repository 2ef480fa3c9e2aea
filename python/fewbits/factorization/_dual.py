"""For given dual weights: the lower bound that they give, and the factorization that suits them."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fewbits._typing import Floats
from fewbits.factorization._sensitivity import squared_norms

# Eigenvalues of a Gram matrix that lie below this share of the largest have too few digits.
_LEAST_EIGENVALUE = 1e-11
_LEAST_ROUGH_EIGENVALUE = 2e-8
# Many times what single precision moves a well-conditioned matrix of order 1 by.
_SINGLE_ERROR = 1e-5
_EPSILON = float(np.finfo(np.float64).eps)


class Bound(NamedTuple):
    """Weights, and the square root of the lower bound that they give."""

    rows: Floats
    columns: Floats
    phi: float


class Point(NamedTuple):
    rows: Floats
    columns: Floats
    singular_values: Floats
    """Those of the weighted workload."""
    strategy: Floats
    decoder: Callable[[], Floats]
    row_shares: Floats
    """The squared norms of R's rows over phi. For the mean error only their mean, 1, is given."""
    column_shares: Floats
    """The squared norms of M's columns over phi."""

    @property
    def phi(self) -> float:
        return float(self.singular_values.sum())

    @property
    def bound(self) -> Bound:
        return Bound(self.rows, self.columns, self.phi)

    @property
    def error(self) -> float:
        return float(self.phi**2 * self.row_shares.max() * self.column_shares.max())


class Dual:
    """The workload must have no row or column of zeros. For the mean, `rows` must be uniform."""

    def __init__(self, workload: Floats, is_max: bool) -> None:
        self.workload, self.is_max = workload, is_max
        self._may_be_definite = len(workload) >= workload.shape[1]
        self._gram: Floats | None = None
        self._ranked: tuple[Floats, Floats] | None = None
        self._reduced: tuple[Floats, Floats] | None = None

    def solve(self, rows: Floats, columns: Floats) -> Point:
        return self.solve_definite(rows, columns) or self._solve_any(rows, columns)

    def solve_definite(self, rows: Floats, columns: Floats) -> Point | None:
        """By the workload's Gram matrix; None from the first time that it is nearly singular."""
        if not self._may_be_definite:
            return None
        squares, vectors = np.linalg.eigh(self.weighted_gram(rows, columns))
        if squares[0] <= _LEAST_EIGENVALUE * squares[-1]:
            self._may_be_definite = False
            return None
        return self._definite_point(rows, columns, squares, vectors)

    def solve_roughly(self, rows: Floats, columns: Floats) -> Point | None:
        """A point in single precision, which is twice as fast and proves nothing."""
        from scipy.linalg import eigh

        gram = self.weighted_gram(rows, columns)
        size = gram.trace()
        squares, vectors = eigh((gram / size).astype(np.float32), driver="evd", check_finite=False)
        if squares[0] <= _LEAST_ROUGH_EIGENVALUE * squares[-1]:
            return None
        return self._definite_point(rows, columns, size * squares.astype(np.float64), vectors)

    def weighted_gram(self, rows: Floats, columns: Floats) -> Floats:
        if self.is_max or self._gram is None:
            weighted = self.workload * np.sqrt(rows)[:, None] if self.is_max else self.workload
            self._gram = weighted.T @ weighted
        roots = np.sqrt(columns if self.is_max else rows[0] * columns)
        gram: Floats = self._gram * roots
        gram *= roots[:, None]
        return gram

    def _definite_point(
        self, rows: Floats, columns: Floats, squares: Floats, vectors: Any
    ) -> Point:
        roots, halves = np.sqrt(columns)[:, None], squares**0.25
        strategy = (vectors * halves / roots).T
        return self._point(
            rows, columns, halves**2, strategy, lambda: self.workload @ (vectors * roots / halves)
        )

    def _solve_any(self, rows: Floats, columns: Floats) -> Point:
        from scipy.linalg import solve_triangular

        if self._ranked is None:
            self._ranked = _at_numerical_rank(self.workload)
        if self.is_max or self._reduced is None:
            left, right = self._ranked
            triangle = np.linalg.qr(left * np.sqrt(rows)[:, None], mode="r")
            self._reduced = solve_triangular(triangle, left.T, trans="T").T, triangle @ right
        left, right = self._reduced
        weighted = right * np.sqrt(columns)
        squares, vectors = np.linalg.eigh(weighted @ weighted.T)
        if squares[0] > _LEAST_EIGENVALUE * squares[-1]:
            values = np.sqrt(squares)
        else:
            vectors, values, _ = np.linalg.svd(weighted, full_matrices=False)
        halves = np.sqrt(np.maximum(values, _EPSILON * values.max()))
        strategy = (vectors / halves).T @ right
        return self._point(rows, columns, values, strategy, lambda: left @ (vectors * halves))

    def _point(
        self,
        rows: Floats,
        columns: Floats,
        values: Floats,
        strategy: Floats,
        decoder: Callable[[], Floats],
    ) -> Point:
        phi, decoder = values.sum(), functools.cache(decoder)
        row_shares = squared_norms(decoder()) / phi if self.is_max else np.ones(1)
        column_shares = squared_norms(strategy.T) / phi
        return Point(rows, columns, values, strategy, decoder, row_shares, column_shares)


def nearby_bound(decoder: Floats, strategy: Floats, rows: Floats, columns: Floats) -> Bound:
    """A bound without eigenvalues, from well-conditioned factors that are nearly optimal.

    `rows` is uniform, and M is lower-triangular with columns of norm 1. Let P be R'R over its
    trace, N = M diag(sqrt columns) and I + D = N^-1 P N^-T. Then phi over the root of the mean
    error is at least the trace of N sqrt(I + D) N'. In sqrt(1 + d) = 1 + d / 2 - d^2 / (2 (1 +
    sqrt(1 + d))^2), the term of first order has trace 0, so single precision suffices for D.
    """
    from scipy.linalg.blas import strsm

    total = float(np.vdot(decoder, decoder))
    difference = single_gram(decoder, total**-0.5)
    right = _scaled_singles(strategy, np.sqrt(columns))
    difference -= right @ right.T
    once = strsm(1, right.T, difference.T, trans_a=True, overwrite_b=True)
    size = float(np.linalg.norm(once)) + _SINGLE_ERROR
    twice = strsm(1, right.T, once, side=1, overwrite_b=True)
    least = max(1 - float(np.linalg.norm(twice)) - _SINGLE_ERROR * len(columns) ** 0.5, 0)
    loss = min((size / (1 + math.sqrt(least))) ** 2 / 2, 1)
    return Bound(rows, columns, math.sqrt(total * rows[0]) * (1 - loss))


def single_gram(matrix: Floats, factors: Floats | float) -> Any:
    """In single precision, after `factors` have scaled the columns into its range."""
    scaled = _scaled_singles(matrix, factors)
    return scaled.T @ scaled


def _scaled_singles(matrix: Floats, factors: Floats | float) -> Any:
    return np.multiply(matrix, factors, out=np.empty(matrix.shape, np.float32))


def _at_numerical_rank(workload: Floats) -> tuple[Floats, Floats]:
    """Factors of full rank. The left one is a product, so that small rows keep their digits."""
    _, values, right = np.linalg.svd(workload, full_matrices=False)
    right = right[values > 8 * _EPSILON * math.sqrt(max(workload.shape)) * values[0]]
    return workload @ right.T, right
