"""The result of `fit`."""

import dataclasses
import functools
from typing import Any, Literal

import numpy as np

from fewbits._core import onebit as _core
from fewbits._labels import import_pandas, is_pandas
from fewbits._pickling import unversioned
from fewbits._typing import Floats
from fewbits._validation import as_choice, check_size
from fewbits.onebit._axes import Answer, Axes, Positions, wants_table
from fewbits.onebit._links import LINKS
from fewbits.onebit._records import Records
from fewbits.onebit._state import SIDES

type Unknown = Literal["raise", "prior"]

_PICKLE_VERSION = 1
_PIECE = 1 << 16


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The logits `intercept + row bias + column bias + U @ V.T`. `fit` makes one.

    Each query takes `rows` and `columns`, which broadcast into pairs, or neither for the whole
    table. They are labels if the table had labels. One that the table does not have is an error,
    unless `unknown="prior"` asks for the prediction of a row or column that was never observed.

    Attributes:
        link: "logistic" or "probit".
        rank: The number of columns of the factors.
        effective_rank: How many of those are in use; the rest are zero.
        ridge: The fixed ridge, or None if it was learned.
        intercept: The part of the logit that all cells share.
        success: Whether the fit reached its tolerance.
        message: The same, in words.
        nit: The number of sweeps.
        fun: The summed log loss of the observations, plus the penalty if the ridge was fixed.
    """

    link: str
    rank: int
    effective_rank: int
    ridge: float | None
    intercept: float
    success: bool
    message: str
    nit: int
    fun: float
    _axes: Axes
    # By side: the slot of each position and of one past the end, and each slot's record. The last
    # record is the prior's.
    _slots: tuple[Positions, ...]
    _records: tuple[Records, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return self._axes.shape

    @property
    def labels(self) -> tuple[Any, Any]:
        """The labels of the rows and of the columns, in order; None where there are none."""
        return self._axes.rows.labels, self._axes.columns.labels

    @property
    def factors(self) -> tuple[Any, Any]:
        """U and V, with `rank` columns each."""
        return self._factors(0), self._factors(1)

    @property
    def biases(self) -> tuple[Any, Any]:
        """The biases of the rows and of the columns."""
        return self._biases(0), self._biases(1)

    @_core.probability_shortcut
    def predict_proba(
        self, rows: Any = None, columns: Any = None, *, unknown: Unknown = "raise"
    ) -> Any:
        """The probability of a positive label, averaged over what is not known of the logit."""
        return self._query(rows, columns, unknown, Answer.PROBABILITY)

    @_core.logits_shortcut
    def logits(self, rows: Any = None, columns: Any = None, *, unknown: Unknown = "raise") -> Any:
        """The estimate of the matrix: with a learned ridge, its posterior mean."""
        return self._query(rows, columns, unknown, Answer.LOGIT)

    @_core.deviation_shortcut
    def logit_std(
        self, rows: Any = None, columns: Any = None, *, unknown: Unknown = "raise"
    ) -> Any:
        """The logits' approximate posterior standard deviations. It takes a learned ridge."""
        if self.ridge is not None:
            raise ValueError(f"logit_std needs a fit with ridge=None, got ridge={self.ridge}")
        return self._query(rows, columns, unknown, Answer.DEVIATION)

    def __repr__(self) -> str:
        return (
            f"Model(shape={self.shape}, link={self.link!r}, rank={self.rank}, "
            f"effective_rank={self.effective_rank}, ridge={self.ridge}, success={self.success})"
        )

    def __getstate__(self) -> tuple[Any, ...]:
        *public, axes, slots, records = (getattr(self, f.name) for f in dataclasses.fields(self))
        return _PICKLE_VERSION, *public, axes.flattened(), slots, records

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *public, axes, slots, records = unversioned(state, _PICKLE_VERSION, "Model")
        fields: list[Any] = [*public, Axes.restored(axes), slots, records]
        Model.__init__(self, *fields)

    def _factors(self, side: int) -> Any:
        check_size((self.shape[side], self.rank), 8, "the factors")
        used = self.effective_rank
        factors = np.zeros((self.shape[side], self.rank))
        factors[:, :used] = self._records[side][self._slots[side][:-1], 0, :used]
        return self._labelled(side, factors, "DataFrame")

    def _biases(self, side: int) -> Any:
        biases = self._records[side][self._slots[side][:-1], 0, self.effective_rank]
        return self._labelled(side, biases.astype(np.float64), "Series")

    def _labelled(self, side: int, values: Floats, kind: str) -> Any:
        labels = self._axes[side].labels
        if not is_pandas(labels, "Index"):
            return values
        return getattr(import_pandas(), kind)(values, index=labels)

    @functools.cached_property
    def _lookup(self) -> _core.Lookup:
        (u, v), (i, j), is_probit = self._records, self._slots, self.link == "probit"
        return _core.Lookup.of_factors(
            self._axes.labelled, is_probit, u, v, i, j, self.effective_rank, self.intercept
        )

    def _query(self, rows: Any, columns: Any, unknown: object, kind: Answer) -> Any:
        allow_unknown = as_choice(unknown, "unknown", ("raise", "prior")) == "prior"
        if wants_table(rows, columns):
            return self._axes.like_table(self._table(kind))
        return self._axes.query(self._lookup, kind, rows, columns, allow_unknown=allow_unknown)

    def _table(self, kind: Answer) -> Floats:
        check_size(self.shape, 8, "the whole table")
        with_variances = self.ridge is None and kind != Answer.LOGIT
        terms = [self._terms(side, with_variances) for side in SIDES]
        table = np.empty(self.shape)
        height = max(_PIECE // self.shape[1], 1)
        for first in range(0, len(table), height):
            piece = slice(first, first + height)
            moments = [u[piece] @ v.T for u, v in zip(*terms, strict=True)]
            if kind == Answer.PROBABILITY:
                table[piece] = LINKS[self.link].cdf(*moments)
            else:
                table[piece] = moments[0] if kind == Answer.LOGIT else np.sqrt(moments[1])
        return table

    def _terms(self, side: int, with_variances: bool) -> list[Floats]:
        """Matrices whose products with the other side's are the logits' means and variances."""
        rank = self.effective_rank
        records = self._records[side][self._slots[side][:-1]].astype(np.float64)
        means = records[:, 0, :rank]
        # Each side's bias meets the other's ones.
        order = -1 if side else 1
        ones = np.ones(len(records))
        bias = records[:, 0, rank] + side * self.intercept
        terms = [np.column_stack([means, *(bias, ones)[::order]])]
        if with_variances:
            variances = records[:, 1, :rank]
            products = (means**2 + variances / 2, variances)[::order]
            terms.append(np.column_stack([*products, *(records[:, 1, rank], ones)[::order]]))
        return terms
