"""`fit`: checks its arguments, runs one of the two solvers and builds the model."""

from typing import Any, Literal

import numpy as np

from fewbits._core import onebit as _core
from fewbits._progress import Progress
from fewbits._results import warn_caller
from fewbits._validation import as_between, as_count, as_flag
from fewbits.onebit._fixed_ridge import minimise
from fewbits.onebit._learned_ridge import learn
from fewbits.onebit._links import as_link
from fewbits.onebit._model import Model
from fewbits.onebit._observed import Observed, read_observed
from fewbits.onebit._records import Records
from fewbits.onebit._state import MAX_RANK, SIDES, Outcome, State

# The sums are in single precision.
_RIDGE_RANGE = (1e-4, 1e12)
_TOL_RANGE = (1e-12, 1.0)
_LEARNED_TOL = 1e-5
_FIXED_TOL = 1e-6


def fit(
    observed: Any,
    shape: Any = None,
    rank: int = 10,
    link: Literal["logistic", "probit"] = "logistic",
    ridge: float | None = None,
    *,
    biases: bool = True,
    tol: float | None = None,
    max_sweeps: int = 1000,
    progress: bool | None = None,
) -> Model:
    """Fit a low-rank matrix of logits to binary observations, by alternating Newton steps.

    Cell (i, j) is positive with probability f(intercept + a[i] + b[j] + U[i] @ V[j]).

    Args:
        observed: A tuple (rows, columns, labels), a sparse matrix whose stored entries are the
            observations, or a table whose holes are NaN or masked. Labels are booleans, 0 and 1,
            or -1 and 1. Repeated observations of a cell all count.
        shape: For a tuple, the number of rows and of columns, or their labels. By default, the
            smallest table that holds the observations.
        rank: The most factors to use, from 0 to 256.
        link: f, the logistic function or the normal distribution function.
        ridge: None learns the regularisation from the data, and drops needless factors. A number
            minimises the summed log loss plus `ridge / 2` times the squares of U, V, a and b.
        biases: Whether to have the intercept, a and b.
        tol: With a learned ridge, stop when a sweep gains less than this many nats for each
            observation (default 1e-5). With a fixed one, stop when the objective is estimated to
            be within this fraction of its limit (default 1e-6).
        max_sweeps: Stop with a `RuntimeWarning` after this many sweeps.
        progress: Whether to count sweeps in a bar. By default one appears on a terminal after 2 s.
    """
    chosen = as_link(link)
    biases = as_flag(biases, "biases")
    rank = as_count(rank, "rank", minimum=0 if biases else 1, maximum=MAX_RANK)
    max_sweeps = as_count(max_sweeps, "max_sweeps", minimum=1)
    if ridge is not None:
        ridge = as_between(ridge, "ridge", *_RIDGE_RANGE)
    default_tol = _LEARNED_TOL if ridge is None else _FIXED_TOL
    tol = default_tol if tol is None else as_between(tol, "tol", *_TOL_RANGE)

    def solve(read: Observed, bar: Progress) -> tuple[State, Outcome]:
        state = State(read, rank, chosen, biases=biases, variances=ridge is None)
        if ridge is None:
            return state, learn(state, tol, max_sweeps, bar)
        return state, minimise(state, ridge, tol, max_sweeps, bar)

    with Progress(0, progress, unit="sweep") as bar:
        # Reading may run the caller's code, which may fork, so no thread may be waiting then.
        read = read_observed(observed, shape)
        state, outcome = _core.with_shared_threads(lambda: solve(read, bar))
    message = f"converged in {outcome.sweeps} sweeps"
    if not outcome.success:
        message = f"did not reach tol={tol:g} in {outcome.sweeps} sweeps; raise max_sweeps or tol"
        warn_caller(f"fit {message}")
    return Model(
        link=chosen.name,
        rank=rank,
        effective_rank=state.rank,
        ridge=ridge,
        intercept=state.intercept,
        success=outcome.success,
        message=message,
        nit=outcome.sweeps,
        fun=outcome.objective,
        _axes=read.axes,
        _slots=tuple(np.append(side.slots(), np.uint32(side.seen)) for side in state.sides),
        _records=tuple(_with_prior(state, side) for side in SIDES),
    )


def _with_prior(state: State, side: int) -> Records:
    """A side's records, and last the one for items never seen."""
    records = state.records[side]
    prior = np.zeros_like(records[:1])
    if state.has_variances:
        # The law of a seen item picked at random. A factor with a non-zero mean acts as a bias.
        moments = state.moments(side)
        means = moments.gram[-1, :-1] / moments.items
        variances = (moments.squares + moments.variances) / moments.items - means**2
        prior[0, :, : state.rank + 1] = means, np.maximum(variances, 0)
    return np.concatenate([records, prior])
