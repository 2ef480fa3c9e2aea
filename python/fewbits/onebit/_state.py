"""The parameters while they are fitted, and the steps that both solvers take on them.

Side 0 is the rows and side 1 the columns.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fewbits._core import onebit as _core
from fewbits._typing import Floats
from fewbits._validation import check_size
from fewbits.onebit._links import Link
from fewbits.onebit._observed import Observed
from fewbits.onebit._records import Moments, empty_records, moments_of, record_shape, transformed
from fewbits.onebit._start import spectral_start

MAX_RANK = 256
SIDES = (0, 1)


class Outcome(NamedTuple):
    success: bool
    sweeps: int
    objective: float


class State:
    def __init__(
        self, observed: Observed, rank: int, link: Link, *, biases: bool, variances: bool
    ) -> None:
        self.count = len(observed.positive)
        most_seen = sum(min(length, self.count) for length in observed.shape)
        check_size(record_shape(most_seen, rank, variances), 2 * 4, "the factors")
        self.sides = _core.make_sides(
            observed.rows, observed.columns, observed.positive, *observed.shape
        )
        self.link = link
        self.biases = biases
        self.has_variances = variances
        self.rank = min(rank, *(side.seen for side in self.sides))
        rate = (int(np.count_nonzero(observed.positive)) + 1) / (self.count + 2)
        self.intercept = link.quantile(rate) if biases else 0.0
        self.records = [empty_records(side.seen, self.rank, variances) for side in self.sides]
        for records in self.records:
            records.fill(0)
        if self.rank:
            start = spectral_start(self.sides, self.rank, self.count, rate if biases else None)
            self.records[1][:, 0, : self.rank] = start

    def update(
        self,
        side: int,
        precisions: Floats,
        metric: ArrayLike,
        trusted_length: float,
        *,
        relaxation: float = 1.0,
        variance_rate: float = 1.0,
    ) -> tuple[float, float]:
        """A Newton step for each item. Returns the objective before, and the predicted decrease."""
        unknowns = self.rank + self.biases
        return self.sides[side].update(
            self.records[side],
            self.records[1 - side],
            self._model,
            precisions[:unknowns].astype(np.float32),
            np.full(self.rank + 1, metric, np.float32)[:unknowns],
            relaxation,
            trusted_length,
            variance_rate,
        )

    def loss(self) -> float:
        return self.sides[0].loss(self.records[0], self.records[1], self._model)

    def moments(self, side: int) -> Moments:
        return moments_of(self.records[side], self.rank)

    def transform(self, maps: list[Floats]) -> None:
        """Multiply each side's vectors (factors, bias, 1) by its map, which may lower the rank."""
        self.records = list(map(transformed, self.records, maps, strict=True))
        self.rank = maps[0].shape[1] - 2

    @property
    def _model(self) -> tuple[int, bool, float]:
        return self.rank, self.link.name == "probit", self.intercept


def balancing_maps(rows: Floats, columns: Floats) -> list[Floats]:
    """The maps that keep every logit, and make the factors' Gram matrices equal and diagonal."""
    rank = len(rows)
    maps = [np.eye(rank + 2), np.eye(rank + 2)]
    if rank:
        # The Gram matrices were summed in single precision, and may be singular.
        grams = np.array([rows, columns])
        diagonals = grams.reshape(2, -1)[:, :: rank + 1]
        diagonals += 1e-5 * diagonals.sum(axis=1, keepdims=True) + 1e-12
        left, right = np.linalg.cholesky(grams)
        left_vectors, values, right_vectors = np.linalg.svd(left.T @ right)
        maps[0][:rank, :rank] = right @ right_vectors.T / np.sqrt(values)
        maps[1][:rank, :rank] = left @ left_vectors / np.sqrt(values)
    return maps
