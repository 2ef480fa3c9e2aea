"""The result of a completion."""

import dataclasses
import math
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits import _core
from fewbits._labels import import_pandas, is_pandas
from fewbits._pickling import unversioned
from fewbits._results import warn_caller
from fewbits._typing import Floats, Integers
from fewbits._validation import check_size
from fewbits.tensor._design import CORE_LIMIT
from fewbits.tensor._determinacy import Determinacy
from fewbits.tensor._errors import AccuracyWarning
from fewbits.tensor._observations import Coordinates, Layout

_PICKLE_VERSION = 1


class Settings(NamedTuple):
    """The checked keywords of `complete`. None leaves the choice to the solver."""

    loss: str = "exact"
    positive: bool = False
    tolerance: float | None = None
    max_iterations: int | None = None
    core_limit: int = CORE_LIMIT


@dataclasses.dataclass(frozen=True)
class Convergence:
    """How the solver fared.

    Attributes:
        success: Whether it reached its tolerance.
        message: The same, in words.
        nit: The number of iterations.
        fun: The loss at the fit. For "exact", the largest relative misfit of an observation.
        error: For "exact", an estimate of the largest relative error of any entry; NaN if the
            observed coordinates are not all tied together, and for the other losses.
    """

    success: bool
    message: str
    nit: int
    fun: float
    error: float = math.nan


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Completion:
    """A rank-1 tensor as far as the observations determine it. `complete` makes one.

    Attributes:
        loss: The loss that was fitted.
        convergence: The solver's report.
    """

    loss: str
    convergence: Convergence
    _determinacy: Determinacy
    # By coordinate, the factors are mantissa * 2**exponent.
    _mantissas: Floats
    _exponents: Integers
    # Summed over an entry's coordinates, an estimate of its relative error.
    _drifts: Floats
    _tolerance: float

    def __post_init__(self) -> None:
        known = self._determinacy
        predictor = _core.Predictor(
            known.layout.shape,
            known.live,
            self._mantissas,
            self._exponents,
            known.sign_words,
            known.residues,
            known.prime,
            self._drifts,
            self._tolerance,
        )
        self._predictor: _core.Predictor
        object.__setattr__(self, "_predictor", predictor)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._determinacy.layout.shape

    @property
    def is_complete(self) -> bool:
        """Whether every entry is determined."""
        return self._determinacy.is_complete

    @property
    def factors(self) -> tuple[Floats, ...]:
        """One vector for each mode, whose outer product gives the determined entries.

        Scale is shared evenly between the modes. An element is NaN if no nonzero observation uses
        it and it need not be zero. Unless `is_complete`, other factors fit as well and give other
        values to the undetermined entries. Past the range of float64, use `scaled_factors`.
        """
        return self._determinacy.layout.split(np.ldexp(self._mantissas, self._exponents))

    @property
    def scaled_factors(self) -> tuple[tuple[Floats, Integers], ...]:
        """For each mode (mantissas, exponents): its factor is mantissas * 2**exponents."""
        split = self._determinacy.layout.split
        return tuple(zip(split(self._mantissas.copy()), split(self._exponents.copy()), strict=True))

    def predict(self, indices: ArrayLike) -> Any:
        """The entries at `indices`, of shape (..., modes); NaN where they are undetermined.

        A DataFrame of indices gives a Series. An `AccuracyWarning` says if rounding in the
        observations leaves one of these entries less accurate than the tolerance.
        """
        entries, error = self._evaluate(indices)
        self._warn_of(error)
        return _labelled(entries, indices)

    def determined(self, indices: ArrayLike) -> Any:
        """Whether the observations determine the entries at `indices`."""
        return _labelled(~np.isnan(self._evaluate(indices)[0]), indices)

    def to_dense(self) -> Floats:
        """The whole tensor, with NaN where it is undetermined."""
        check_size(self.shape, 8, "the dense tensor")
        dense, error = self._predictor.dense()
        self._determinacy.zero_suspects(dense)
        self._warn_of(error)
        return dense

    def suggest(self) -> Any:
        """The fewest further entries that determine the whole tensor, as (entries, modes).

        If no observation is nonzero yet, this holds provided that the new ones are not zero.
        """
        entries, names = self._determinacy.suggest(), self._determinacy.layout.names
        if names is None:
            return entries
        return import_pandas().DataFrame(entries, columns=list(names))

    def __repr__(self) -> str:
        return (
            f"Completion(shape={self.shape}, loss={self.loss!r}, "
            f"is_complete={self.is_complete}, success={self.convergence.success})"
        )

    def __getstate__(self) -> tuple[Any, ...]:
        return _PICKLE_VERSION, *(getattr(self, field.name) for field in dataclasses.fields(self))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Completion.__init__(self, *unversioned(state, _PICKLE_VERSION, "Completion"))

    def _evaluate(self, indices: Any) -> tuple[Floats, float]:
        """The entries, and the largest estimated error among the determined ones."""
        known = self._determinacy
        rows = matrix = indices
        if (found := self._predictor.predict(matrix)) is None:
            rows = known.layout.as_rows(indices)
            matrix = rows.reshape(-1, rows.shape[-1])
            if matrix.dtype == np.object_:
                matrix = known.layout.coordinates(matrix) - known.layout.offsets
            found = self._predictor.predict(matrix)
        entries, error, are_inside = cast("tuple[Floats, float, bool]", found)
        if not are_inside:
            known.layout.coordinates(matrix)  # It raises the error that names the index.
        if known.suspects:
            unknown = np.flatnonzero(np.isnan(entries))
            entries[unknown[known.has_zero_suspect(known.layout.coordinates(matrix[unknown]))]] = 0
        return entries if rows is matrix else entries.reshape(rows.shape[:-1]), error

    def _warn_of(self, error: float) -> None:
        if error > self._tolerance:
            message = (
                "the observations determine some of these entries only through ill-conditioned "
                f"equations: expect relative errors of about {error:.1g}. Observe more entries"
            )
            warn_caller(message, AccuracyWarning)


def make_fit(
    determinacy: Determinacy,
    factors: Floats,
    loss: str,
    convergence: Convergence,
    *,
    exponents: Integers,
    drifts: Floats | None = None,
    tolerance: float = math.inf,
) -> Completion:
    """The fit whose factors are `factors * 2**exponents`, by coordinate, where those are live."""
    layout, live, zero = determinacy.layout, determinacy.live, determinacy.zero
    mantissas, powers = _core.tensor_balance(layout.shape, live, zero, factors, exponents)
    if drifts is None:
        drifts = np.zeros(layout.size)
    return Completion(loss, convergence, determinacy, mantissas, powers, drifts, tolerance)


def enlarge(fit: Completion, layout: Layout, used: Coordinates) -> Completion:
    """`fit` in a larger tensor, of which it has the `used` coordinates."""
    return dataclasses.replace(
        fit,
        _determinacy=fit._determinacy.within(layout, used),
        _mantissas=layout.spread(fit._mantissas, used, np.nan),
        _exponents=layout.spread(fit._exponents, used),
        _drifts=layout.spread(fit._drifts, used),
    )


def _labelled(answers: NDArray[Any], indices: Any) -> Any:
    if type(indices) is not np.ndarray and is_pandas(indices, "DataFrame"):
        return import_pandas().Series(answers, index=indices.index)
    return answers if answers.ndim else answers[()]
