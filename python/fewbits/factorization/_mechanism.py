"""What a way of measuring and decoding must provide, with defaults by dense matrices."""

import functools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from fewbits._results import frozen
from fewbits._seeding import Rng
from fewbits._typing import Floats, Integers
from fewbits.factorization._forms import StreamingForm, Triangular
from fewbits.factorization._input import check_dense
from fewbits.factorization._mismatch import mismatch
from fewbits.factorization._sensitivity import repeated_distance

# A pair of answers costs about as much as this many entries of a dense row of the decoder.
_ENTRIES_PER_PAIR = 32
_MOST_PAIRS = 1 << 25
_MOST_STREAMED_ENTRIES = 1 << 26


class Mechanism(ABC):
    """A strategy M of shape (measurements, cells) and a decoder R of (queries, measurements).

    `replace` says that neighbours replace a record, and `unit` that the noise has deviation 1.
    """

    def __init__(self, queries: int, measurements: int, cells: int) -> None:
        self.queries, self.measurements, self.cells = queries, measurements, cells

    @abstractmethod
    def sensitivity(self, replace: bool) -> float: ...

    @abstractmethod
    def strategy(self) -> Floats:
        """M, as a new array."""

    @abstractmethod
    def pull_back(self, rows: Floats) -> Floats:
        """The product of `rows` and R."""

    @abstractmethod
    def grid_scale(self, multiplier: float, replace: bool) -> float:
        """How many steps of the integer grid `release` gives to one unit of a measurement."""

    @abstractmethod
    def release(self, counts: Integers, multiplier: float, replace: bool, rng: Rng) -> Floats:
        """R (M counts + noise). The sensitivity must not be 0."""

    @abstractmethod
    def _unit_variances(self) -> Floats: ...

    @functools.cached_property
    def unit_variances(self) -> Floats:
        return self._unit_variances()

    def unit_mean(self) -> float:
        return float(self.unit_variances.mean())

    def unit_max(self) -> float:
        return float(self.unit_variances.max())

    def composed_variances(self, outer: Any) -> Floats | None:
        """The squared norms of the rows of `outer` R, if a sparse `outer` has a shortcut."""
        return None

    def decoder(self) -> Floats:
        """R, as a new array."""
        check_dense(self.queries, max(self.queries, self.measurements), "R")
        return self.pull_back(np.eye(self.queries))

    def first_column(self) -> Floats:
        """The answers on one record in the first cell."""
        return self.decoder() @ self.strategy()[:, 0]

    def repeated_sensitivity(self, participations: int, separation: int) -> float:
        return repeated_distance(self.strategy(), participations, separation)

    def streaming(self) -> StreamingForm:
        steps = self.cells
        if self.queries != steps:
            raise ValueError(
                "a stream's strategy must answer the prefix sums, got "
                f"{self.queries} queries on {steps} cells"
            )
        if steps * max(steps, self.measurements) > _MOST_STREAMED_ENTRIES:
            raise ValueError(
                f"this strategy streams as a dense matrix, of at most {_MOST_STREAMED_ENTRIES} "
                f"entries, got {self.measurements} x {steps}; use optimal_prefix or blt"
            )
        measure, reconstruct, prefix = self.strategy(), self.decoder(), np.tri(steps)
        if mismatch(reconstruct @ measure, prefix):
            raise ValueError("a stream's strategy must answer the prefix sums, got other queries")
        last_steps = np.where(measure != 0, np.arange(steps), 0).max(axis=1)
        order = np.argsort(last_steps, kind="stable")
        ready = np.searchsorted(last_steps[order], np.arange(steps), side="right")
        measure, reconstruct = measure[order], reconstruct[:, order]
        causal = np.where(np.arange(len(order)) < ready[:, None], reconstruct, 0)
        if not np.array_equal(causal, reconstruct) and mismatch(causal @ measure, prefix):
            raise ValueError(
                "a stream's strategy must not use later steps to answer earlier ones, as the "
                "least-squares tree does"
            )
        return Triangular(*(frozen(np.ascontiguousarray(a)) for a in (measure, causal, ready)))


class Structured(Mechanism):
    """A mechanism that gives the covariance of two answers without forming their rows of R."""

    @abstractmethod
    def unit_covariances(self, earlier: Integers, later: Integers) -> Floats:
        """For at least one pair of answers, with earlier[i] < later[i]."""

    def composed_variances(self, outer: Any) -> Floats | None:
        entries = np.diff(outer.indptr).astype(np.int64)
        pairs = int(entries @ (entries - 1)) // 2
        if pairs > min(len(entries) * (self.measurements // _ENTRIES_PER_PAIR + 1), _MOST_PAIRS):
            return None
        rows, answers = np.repeat(np.arange(len(entries)), entries), outer.indices.astype(np.int64)
        variances = np.zeros(len(entries))
        variances += np.bincount(rows, outer.data**2 * self.unit_variances[answers], len(entries))
        if pairs:
            # Each entry pairs with those that follow it in its row.
            places = np.arange(len(rows))
            following = outer.indptr[1:][rows] - places - 1
            one = np.repeat(places, following)
            other = np.arange(pairs) + (places + 1 + following - following.cumsum())[one]
            ends = answers[one], answers[other]
            covariances = self.unit_covariances(np.minimum(*ends), np.maximum(*ends))
            products = 2 * outer.data[one] * outer.data[other] * covariances
            variances += np.bincount(rows[one], products, len(entries))
        return np.maximum(variances, 0)
