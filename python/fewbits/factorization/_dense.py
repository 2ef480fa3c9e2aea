"""Mechanisms given by their matrices."""

from typing import Any

import numpy as np

from fewbits._seeding import Rng
from fewbits._typing import Floats, Integers
from fewbits.factorization._input import MOST_DENSE_ENTRIES, check_dense
from fewbits.factorization._measure import FixedPoint
from fewbits.factorization._mechanism import Mechanism
from fewbits.factorization._sensitivity import column_distance, squared_norms

_BLOCK_ENTRIES = 1 << 20
_MOST_COMPOSED_ENTRIES = 1 << 31


class Measured(Mechanism):
    """The noisy measurements themselves: R is the identity."""

    def __init__(self, matrix: Floats) -> None:
        super().__init__(len(matrix), len(matrix), matrix.shape[1])
        self._matrix = np.ascontiguousarray(matrix)
        self._sensitivities: dict[bool, float] = {}
        self._fixed_points: dict[bool, FixedPoint] = {}

    def sensitivity(self, replace: bool) -> float:
        if replace not in self._sensitivities:
            self._sensitivities[replace] = column_distance(self._matrix, replace)
        return self._sensitivities[replace]

    def strategy(self) -> Floats:
        return self._matrix.copy()

    def pull_back(self, rows: Floats) -> Floats:
        return rows

    def composed_variances(self, outer: Any) -> Floats:
        norms: Floats = outer.power(2).sum(axis=1)
        return norms

    def first_column(self) -> Floats:
        return self._matrix[:, 0]

    def grid_scale(self, multiplier: float, replace: bool) -> float:
        return self._fixed_point(replace).grid_scale(multiplier)

    def release(self, counts: Integers, multiplier: float, replace: bool, rng: Rng) -> Floats:
        return self._fixed_point(replace).measure(counts, multiplier, rng)

    def _fixed_point(self, replace: bool) -> FixedPoint:
        if replace not in self._fixed_points:
            self._fixed_points[replace] = FixedPoint(self._matrix, replace)
        return self._fixed_points[replace]

    def _unit_variances(self) -> Floats:
        return np.ones(self.queries)


class Composed(Mechanism):
    """Another mechanism's answers, multiplied by a dense or sparse matrix."""

    def __init__(self, outer: Any, inner: Mechanism) -> None:
        super().__init__(outer.shape[0], inner.measurements, inner.cells)
        self._outer, self._inner = outer, inner

    def sensitivity(self, replace: bool) -> float:
        return self._inner.sensitivity(replace)

    def repeated_sensitivity(self, participations: int, separation: int) -> float:
        return self._inner.repeated_sensitivity(participations, separation)

    def strategy(self) -> Floats:
        return self._inner.strategy()

    def pull_back(self, rows: Floats) -> Floats:
        return self._inner.pull_back(np.ascontiguousarray(rows @ self._outer))

    def decoder(self) -> Floats:
        check_dense(self.queries, self.measurements, "R")
        return np.concatenate([self._decoder_rows(block) for block in self._blocks()])

    def composed_variances(self, outer: Any) -> Floats | None:
        if isinstance(self._outer, np.ndarray):
            return None
        # The product has at most this many entries.
        if np.diff(self._outer.indptr)[outer.indices].sum() > MOST_DENSE_ENTRIES:
            return None
        return self._inner.composed_variances(outer @ self._outer)

    def first_column(self) -> Floats:
        return self._apply(self._inner.first_column())

    def grid_scale(self, multiplier: float, replace: bool) -> float:
        return self._inner.grid_scale(multiplier, replace)

    def release(self, counts: Integers, multiplier: float, replace: bool, rng: Rng) -> Floats:
        return self._apply(self._inner.release(counts, multiplier, replace, rng))

    def _apply(self, answers: Floats) -> Floats:
        product: Floats = self._outer.dot(answers)
        return product

    def _unit_variances(self) -> Floats:
        is_sparse = not isinstance(self._outer, np.ndarray)
        if is_sparse and (variances := self._inner.composed_variances(self._outer)) is not None:
            return variances
        if self.queries * self.measurements > _MOST_COMPOSED_ENTRIES:
            raise ValueError(
                "for the errors of a composition, queries x measurements must be at most 2**31, "
                f"got {self.queries} x {self.measurements}; compose with fewer queries at a time"
            )
        return np.concatenate([squared_norms(self._decoder_rows(each)) for each in self._blocks()])

    def _blocks(self) -> list[slice]:
        size = max(_BLOCK_ENTRIES // max(self.measurements, self._inner.queries), 1)
        return [slice(first, first + size) for first in range(0, self.queries, size)]

    def _decoder_rows(self, block: slice) -> Floats:
        rows = self._outer[block]
        return self._inner.pull_back(
            np.ascontiguousarray(rows if isinstance(rows, np.ndarray) else rows.toarray())
        )
