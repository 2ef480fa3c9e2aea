"""Maximum likelihood within a nuclear ball (Davenport, Plan, van den Berg and Wootters)."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._core import onebit as _core
from fewbits._pickling import unversioned
from fewbits._progress import Progress
from fewbits._results import frozen, warn_caller
from fewbits._typing import Floats
from fewbits._validation import as_count, as_positive
from fewbits.onebit._axes import Answer, Axes, wants_table
from fewbits.onebit._convex_loss import Loss
from fewbits.onebit._convex_solver import Problem, solve
from fewbits.onebit._links import Link, as_link
from fewbits.onebit._observed import Observed, read_observed

MAX_CELLS = 1 << 25
LEAST_TOLERANCE = 1e-12

_PICKLE_VERSION = 1


@dataclasses.dataclass(frozen=True, eq=False)
class ConvexFit:
    """A feasible matrix of logits, whose `objective` exceeds the optimum by at most `gap`."""

    objective: float
    """The negative log-likelihood, summed over the observations."""
    gap: float
    success: bool
    """Whether the gap met the tolerance."""
    message: str = dataclasses.field(repr=False)
    nit: int
    """The number of iterations."""
    link: str
    radius: float
    bound: float | None
    _cells: Floats = dataclasses.field(repr=False)
    _axes: Axes = dataclasses.field(repr=False)

    @property
    def matrix(self) -> Any:
        """The logits, read-only: a DataFrame if the data's labels came from pandas."""
        return self._axes.like_table(frozen(self._cells.view()))

    @_core.convex_logits_shortcut
    def logits(self, rows: Any = None, columns: Any = None) -> Any:
        """The logits of pairs of rows and columns, or of the whole table."""
        return self._query(rows, columns, Answer.LOGIT)

    @_core.convex_probability_shortcut
    def predict_proba(self, rows: Any = None, columns: Any = None) -> Any:
        """The probability of a positive label, for pairs or for the whole table."""
        return self._query(rows, columns, Answer.PROBABILITY)

    def __getstate__(self) -> tuple[Any, ...]:
        *plain, axes = (getattr(self, field.name) for field in dataclasses.fields(self))
        return _PICKLE_VERSION, *plain, axes.flattened()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *plain, axes = unversioned(state, _PICKLE_VERSION, "ConvexFit")
        fields: list[Any] = [*plain, Axes.restored(axes)]
        ConvexFit.__init__(self, *fields)

    @functools.cached_property
    def _lookup(self) -> _core.Lookup:
        return _core.Lookup.of_cells(self._axes.labelled, self.link == "probit", self._cells)

    def _query(self, rows: Any, columns: Any, kind: Answer) -> Any:
        if not wants_table(rows, columns):
            return self._axes.query(self._lookup, kind, rows, columns)
        transform: Any = np.array if kind == Answer.LOGIT else as_link(self.link).cdf
        return self._axes.like_table(transform(self._cells))


def fit_convex(
    observed: Any,
    shape: Any = None,
    *,
    radius: float,
    bound: float | None = None,
    link: str = "logistic",
    tol: float = 1e-6,
    max_iterations: int = 2000,
    progress: bool | None = None,
) -> ConvexFit:
    """The most likely matrix of logits whose nuclear norm is at most `radius`.

    Args:
        observed: A tuple (rows, columns, labels), a sparse matrix or a table with holes, as for
            `fit`. The table may have up to 2^25 cells.
        shape: The table's shape, as for `fit`.
        radius: The bound on the sum of the singular values. The paper takes
            alpha sqrt(rank d1 d2) for logits of at most alpha.
        bound: The bound on the magnitude of each logit, if any.
        link: "logistic" or "probit".
        tol: Stop once the duality gap is at most tol max(objective, 1).
        max_iterations: After so many, warn and return the best feasible matrix with its gap.
        progress: Whether to show a bar. By default one appears on a terminal after 2 s.

    >>> model = fit_convex([[1, 0], [np.nan, 1]], radius=2)
    >>> model.success, bool(model.predict_proba(0, 0) > 0.5)
    (True, True)
    """
    radius, tol = as_positive(radius, "radius"), as_positive(tol, "tol")
    bound = None if bound is None else as_positive(bound, "bound")
    if tol < LEAST_TOLERANCE:
        raise ValueError(f"tol must be at least {LEAST_TOLERANCE}, got {tol}")
    max_iterations = as_count(max_iterations, "max_iterations", minimum=1)
    bar = Progress(max_iterations, progress, unit="iteration")
    f, data = as_link(link), read_observed(observed, shape)
    if math.prod(data.shape) > MAX_CELLS:
        raise ValueError(
            f"the table must have at most {MAX_CELLS} cells, got shape {data.shape}; "
            "onebit.fit takes larger ones"
        )

    # Zeros are optimal in rows and columns without observations, so the problem leaves them out.
    kept = [np.flatnonzero(np.bincount(each)) for each in (data.rows, data.columns)]
    is_tall = len(kept[0]) > len(kept[1])
    problem = _problem(data, kept, is_tall, f, radius, math.inf if bound is None else bound)
    with bar:
        best, iterations = solve(problem, tol, max_iterations, bar.report)
    cells = np.zeros(data.shape)
    cells[np.ix_(*kept)] = best.matrix.T if is_tall else best.matrix

    success = best.excess(tol) <= 1
    ending = "converged" if success else f"stopped at max_iterations={max_iterations}"
    message = f"{ending}, with a gap of {best.gap:.3g} on an objective of {best.objective:.6g}"
    if not success:
        warn_caller(f"fit_convex {message}")
    outcome = best.objective, best.gap, success, message, iterations
    return ConvexFit(*outcome, f.name, radius, bound, cells, data.axes)


def _problem(
    data: Observed,
    kept: list[NDArray[np.intp]],
    transpose: bool,
    link: Link,
    radius: float,
    bound: float,
) -> Problem:
    order = slice(None, None, -1 if transpose else 1)
    height, width = map(len, kept[order])
    rows, columns = list(map(np.searchsorted, kept, (data.rows, data.columns), strict=True))[order]
    flat = rows * width + columns
    counts = np.bincount(flat)
    cells = np.flatnonzero(counts)
    positives = np.bincount(flat[data.positive], minlength=len(counts))[cells].astype(np.float64)
    loss = Loss.of_counts(link, positives, counts[cells] - positives)
    # Once the ball holds the whole box, a larger radius only magnifies rounding in the gap.
    return Problem((height, width), cells, loss, min(radius, bound * height * width**0.5), bound)
