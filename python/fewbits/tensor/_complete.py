"""The entry point, which chooses the solver for a loss."""

import sys
from collections.abc import Sequence
from typing import Literal

from numpy.typing import ArrayLike

from fewbits._validation import as_choice, as_count, as_flag, as_positive
from fewbits.tensor._design import CORE_LIMIT
from fewbits.tensor._exact import fit_exact
from fewbits.tensor._fit import Completion, Settings, enlarge
from fewbits.tensor._observations import Observations, observe
from fewbits.tensor._poisson import fit_poisson
from fewbits.tensor._squared import fit_squared

type Loss = Literal["exact", "squared", "poisson"]

_SOLVERS = {"exact": fit_exact, "squared": fit_squared, "poisson": fit_poisson}


def complete(
    shape: Sequence[int],
    indices: ArrayLike,
    values: ArrayLike,
    loss: Loss = "exact",
    *,
    positive: bool = False,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    core_limit: int = CORE_LIMIT,
) -> Completion:
    """Fit U[i, j, ...] = u[i] * v[j] * ... to some of a tensor's entries.

    Args:
        shape: The size of each mode.
        indices: The observed entries, with shape (observations, modes). They may repeat.
        values: Their values.
        loss: "exact" for data that are rank 1 up to rounding, "squared" for measurements, or
            "poisson" for counts and claims.
        positive: Assume that no factor has a negative element, which can determine more entries.
        tolerance: For the exact loss, the largest relative misfit of an observation: by default
            1e-9, or 1e-5 for float32 values. For the others, when to stop iterating.
        max_iterations: The most iterations to spend. By default it depends on the size.
        core_limit: The most unknowns to solve by dense elimination, whose time is cubic.

    Raises:
        NotRankOneError: The loss is "exact", and the observations contradict each other.

    >>> fit = complete((2, 3), [[0, 0], [0, 1], [1, 0]], [2, -3, -8])
    >>> fit.predict([[1, 1], [1, 2]])
    array([12., nan])
    """
    settings = as_settings(loss, positive, tolerance, max_iterations, core_limit)
    return solve(observe(shape, indices, values), settings)


def as_settings(
    loss: Loss,
    positive: bool = False,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    core_limit: int = CORE_LIMIT,
) -> Settings:
    if max_iterations is not None:
        max_iterations = as_count(max_iterations, "max_iterations", minimum=1, maximum=sys.maxsize)
    return Settings(
        as_choice(loss, "loss", _SOLVERS),
        as_flag(positive, "positive"),
        None if tolerance is None else as_positive(tolerance, "tolerance"),
        max_iterations,
        as_count(core_limit, "core_limit"),
    )


def solve(observations: Observations, settings: Settings) -> Completion:
    if settings.loss == "exact":
        return fit_exact(observations, settings)
    # Every iteration of a descent would pass over the unobserved slices.
    observed, used = observations.without_unobserved_slices()
    fit = _SOLVERS[settings.loss](observed, settings)
    return fit if observed is observations else enlarge(fit, observations.layout, used)
