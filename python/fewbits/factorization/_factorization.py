"""A factorization mechanism as users see it: its errors, its compositions and its release."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewbits._labels import import_pandas
from fewbits._pickling import unversioned
from fewbits._results import FrozenArrays, frozen
from fewbits._seeding import Rng
from fewbits._typing import Floats
from fewbits._validation import as_count, as_reals
from fewbits.factorization._dense import Composed, Measured
from fewbits.factorization._forms import StreamingForm
from fewbits.factorization._input import (
    as_histogram,
    as_matrix,
    as_neighbours,
    as_vector,
    check_magnitude,
    order_of,
)
from fewbits.factorization._mechanism import Mechanism
from fewbits.factorization._mismatch import mismatch
from fewbits.privacy import SIGMA, noise_multiplier

_PICKLE_VERSION = 1


@dataclass(frozen=True, eq=False)
class Certificate(FrozenArrays):
    """Proof, up to floating point, of how near to optimal a factorization is.

    The squared sum of the singular values of ``sqrt(row_weights)[:, None] * F *
    sqrt(column_weights)`` is at least `lower_bound`, and no factorization of F has less error.
    """

    objective: str
    lower_bound: float
    upper_bound: float
    """The error that the factorization has."""
    converged: bool
    """Whether `gap` is within the tolerance."""
    iterations: int
    row_weights: Floats = field(repr=False)
    column_weights: Floats = field(repr=False)

    @property
    def gap(self) -> float:
        """The relative excess of the error over its lower bound."""
        return max(self.upper_bound / self.lower_bound - 1, 0.0) if self.lower_bound else 0.0


@dataclass(frozen=True, eq=False)
class Parts:
    """All that a Factorization holds."""

    name: str
    mechanism: Mechanism
    neighbours: str = "add-remove"
    offset: Floats | None = None
    certificate: Certificate | None = None
    query_labels: Any = None
    cell_labels: Any = None


class Factorization:
    """Answers the queries F = RM on a histogram x by R (Mx + noise).

    Errors are variances, in squared counts, at noise multiplier 1. The noise then has deviation
    `sensitivity`, so query i has variance ``sensitivity**2 * (R[i] @ R[i])``.

    Args:
        R: The decoder, of shape (queries, measurements). It may be sparse.
        M: The strategy, of shape (measurements, cells).
        neighbours: What privacy hides: "add-remove" one record, or "replace" one.
        offset: Under "replace" the number of records is public; each answer then gains its
            `offset` times that number, so that F = RM + offset[:, None].
        workload: F. If given, it is checked against R and M.
    """

    __slots__ = ("_parts",)
    _parts: Parts

    def __init__(
        self,
        R: Any,
        M: Any,
        neighbours: str = "add-remove",
        *,
        offset: ArrayLike | None = None,
        workload: Any = None,
    ) -> None:
        relation = as_neighbours(neighbours)
        decoder, strategy = as_matrix(R, "R", keep_sparse=True), as_matrix(M, "M")
        (queries, width), (measurements, cells) = decoder.values.shape, strategy.values.shape
        order = order_of(decoder.columns, width, strategy.rows, measurements, "the columns of R")
        outer, per_record = decoder.values[:, order], None
        if offset is not None:
            _require_public_total(relation)
            per_record = np.array(as_vector(offset, "offset", decoder.rows, queries, as_reals))
            check_magnitude(per_record, "offset")
        rows, columns = decoder.rows, strategy.columns
        if workload is not None:
            wanted = as_matrix(workload, "workload")
            height, length = wanted.values.shape
            rows = wanted.rows if rows is None else rows
            columns = wanted.columns if columns is None else columns
            by_row = order_of(wanted.rows, height, rows, queries, "the rows of workload")
            by_column = order_of(wanted.columns, length, columns, cells, "the columns of workload")
            _require_equal(outer, strategy.values, per_record, wanted.values[by_row][:, by_column])
        mechanism = Composed(outer, Measured(strategy.values))
        self._parts = Parts("dense", mechanism, relation, per_record, None, rows, columns)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of queries and of cells."""
        return self._mechanism.queries, self._mechanism.cells

    @property
    def neighbours(self) -> str:
        return self._parts.neighbours

    @property
    def sensitivity(self) -> float:
        """The largest L2 distance between the measurements of neighbours."""
        return self._mechanism.sensitivity(self._replace)

    @property
    def variances(self) -> Any:
        """Each answer's variance at noise multiplier 1."""
        return self._by_query(self.sensitivity**2 * self._mechanism.unit_variances)

    @property
    def mean_error(self) -> float:
        """The mean of `variances`."""
        return self.sensitivity**2 * self._mechanism.unit_mean()

    @property
    def max_error(self) -> float:
        """The largest of `variances`."""
        return self.sensitivity**2 * self._mechanism.unit_max()

    @property
    def offset(self) -> Any:
        """What each answer gains for each record, without noise; None if nothing."""
        offset = self._parts.offset
        return None if offset is None else self._by_query(frozen(offset.view()))

    @property
    def certificate(self) -> Certificate | None:
        """The optimiser's proof; None for what was not optimised."""
        return self._parts.certificate

    @property
    def lower_bound(self) -> float | None:
        """An error that no factorization is below, in the objective that was optimised."""
        return None if self.certificate is None else self.certificate.lower_bound

    def to_dense(self) -> tuple[Floats, Floats]:
        """R and M, as new arrays."""
        return self._mechanism.decoder(), self._mechanism.strategy()

    def then(self, R2: Any) -> Factorization:
        """The mechanism that multiplies these answers by `R2`, which may be sparse."""
        outer, parts = as_matrix(R2, "R2", keep_sparse=True), self._parts
        width, queries = outer.values.shape[1], self._mechanism.queries
        order = order_of(outer.columns, width, parts.query_labels, queries, "the columns of R2")
        matrix = outer.values[:, order]
        return assemble(
            replace(
                parts,
                name=f"{parts.name}, composed",
                mechanism=Composed(matrix, self._mechanism),
                offset=None if parts.offset is None else matrix @ parts.offset,
                certificate=None,
                query_labels=outer.rows,
            )
        )

    def with_neighbours(self, neighbours: str) -> Factorization:
        """The same R and M under another relation. A certificate does not carry over."""
        if as_neighbours(neighbours) == self.neighbours:
            return self
        if self._parts.offset is not None:
            _require_public_total(neighbours)
        return assemble(replace(self._parts, neighbours=neighbours, certificate=None))

    def repeated_sensitivity(self, participations: int | None = None, separation: int = 1) -> float:
        """The sensitivity to one person who moves several cells, each by at most 1.

        There are at most `participations` of them (by default, as many as fit), `separation` or
        more apart. It is exact for `toeplitz_root` and `blt`, and otherwise an upper bound.
        """
        if self._replace:
            raise ValueError("repeated_sensitivity needs neighbours='add-remove', got 'replace'")
        apart = as_count(separation, "separation", minimum=1)
        most = -(-self._mechanism.cells // apart)
        if participations is not None:
            most = min(as_count(participations, "participations", minimum=1), most)
        return self._mechanism.repeated_sensitivity(most, apart) if most > 1 else self.sensitivity

    def std(
        self,
        *,
        epsilon: float | None = None,
        delta: float | None = None,
        rho: float | None = None,
        contribution: int = 1,
    ) -> Any:
        """The standard deviation of each answer of `release`, with the cost of its rounding."""
        multiplier = _multiplier(epsilon, delta, rho, contribution)
        deviation = 0.0
        if self.sensitivity:
            deviation = SIGMA / self._mechanism.grid_scale(multiplier, self._replace)
        return self._by_query(deviation * np.sqrt(self._mechanism.unit_variances))

    def release(
        self,
        histogram: Any,
        *,
        epsilon: float | None = None,
        delta: float | None = None,
        rho: float | None = None,
        contribution: int = 1,
        insecure_rng: Rng = None,
    ) -> Any:
        """Unbiased, differentially private answers. Each call spends the budget again.

        Args:
            histogram: A whole number for each cell. A Series or a mapping goes by its labels.
            epsilon, delta: The budget; or give `rho`, for zero-concentrated privacy.
            contribution: The most records that one person has.
            insecure_rng: Repeatable noise, for tests. It gives no privacy.
        """
        multiplier = _multiplier(epsilon, delta, rho, contribution)
        parts = self._parts
        mechanism, replaces = parts.mechanism, parts.neighbours == "replace"
        counts = as_histogram(histogram, parts.cell_labels, mechanism.cells)
        if mechanism.sensitivity(replaces):
            answers = mechanism.release(counts, multiplier, replaces, insecure_rng)
        elif replaces:
            # All columns are equal. Summing over the cells would leak through its rounding.
            answers = mechanism.first_column() * float(counts.sum())
        else:
            answers = np.zeros(mechanism.queries)
        if parts.offset is not None:
            answers += parts.offset * float(counts.sum())
        return self._by_query(answers)

    def __repr__(self) -> str:
        queries, cells = self.shape
        text = f"{self._parts.name}, {queries} x {cells}, {self.neighbours}"
        if proof := self.certificate:
            text += f", {proof.objective} error {proof.upper_bound:.6g}, gap {proof.gap:.1e}"
        return f"<Factorization: {text}>"

    def __getstate__(self) -> tuple[int, Parts]:
        return _PICKLE_VERSION, self._parts

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        (self._parts,) = unversioned(state, _PICKLE_VERSION, "Factorization")

    @property
    def _mechanism(self) -> Mechanism:
        return self._parts.mechanism

    @property
    def _replace(self) -> bool:
        return self.neighbours == "replace"

    def _by_query(self, values: Floats) -> Any:
        labels = self._parts.query_labels
        return values if labels is None else import_pandas().Series(values, index=labels)

    def _streaming(self) -> StreamingForm:
        if self._replace:
            raise ValueError("a stream's strategy must have neighbours='add-remove', got 'replace'")
        return self._mechanism.streaming()


def assemble(parts: Parts) -> Factorization:
    factorization = Factorization.__new__(Factorization)
    factorization._parts = parts
    return factorization


def gaussian(F: Any, *, neighbours: str = "add-remove") -> Factorization:
    """The Gaussian mechanism, which adds independent noise to each query: R = I and M = F."""
    relation, workload = as_neighbours(neighbours), as_matrix(F, "F")
    mechanism = Measured(workload.values)
    return assemble(
        Parts("Gaussian", mechanism, relation, None, None, workload.rows, workload.columns)
    )


def _multiplier(
    epsilon: float | None, delta: float | None, rho: float | None, contribution: int
) -> float:
    records = as_count(contribution, "contribution", minimum=1, maximum=1 << 32)
    return records * noise_multiplier(epsilon, delta, rho=rho)


def _require_public_total(neighbours: str) -> None:
    if neighbours != "replace":
        raise ValueError(
            "an offset uses the exact number of records, which is public only under "
            f"neighbours='replace', got {neighbours!r}"
        )


def _require_equal(outer: Any, strategy: Floats, offset: Floats | None, workload: Floats) -> None:
    product = outer @ strategy if offset is None else outer @ strategy + offset[:, None]
    if difference := mismatch(product, workload):
        raise ValueError(f"R @ M must equal workload, got {difference}")
