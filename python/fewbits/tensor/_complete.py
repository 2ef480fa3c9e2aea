"""The entry point, which chooses the solver for a loss."""

import math
import numbers
import sys
from collections.abc import Sequence
from typing import Literal

from numpy.typing import ArrayLike

from fewbits._validation import as_count
from fewbits.tensor._design import CORE_LIMIT
from fewbits.tensor._exact import fit_exact
from fewbits.tensor._fit import Completion, Settings
from fewbits.tensor._observations import observe
from fewbits.tensor._poisson import fit_poisson
from fewbits.tensor._squared import fit_squared

Loss = Literal["exact", "squared", "poisson"]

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
    if not isinstance(loss, str) or loss not in _SOLVERS:
        raise ValueError(f'loss must be "exact", "squared" or "poisson", got {loss!r}')
    if positive not in (True, False):
        raise TypeError(f"positive must be True or False, got {positive!r}")
    if tolerance is not None:
        if isinstance(tolerance, bool) or not isinstance(tolerance, numbers.Real):
            raise TypeError(f"tolerance must be a number, got {tolerance!r}")
        if not 0 < float(tolerance) < math.inf:
            raise ValueError(f"tolerance must be positive and finite, got {tolerance}")
    if max_iterations is not None:
        max_iterations = as_count(max_iterations, "max_iterations", minimum=1, maximum=sys.maxsize)
    settings = Settings(
        bool(positive),
        None if tolerance is None else float(tolerance),
        max_iterations,
        as_count(core_limit, "core_limit"),
    )
    return _SOLVERS[loss](observe(shape, indices, values), settings)
