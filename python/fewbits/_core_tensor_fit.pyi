"""The inner loops of the squared and Poisson losses, and the subspace walk."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def tensor_newton_step(
    coordinates: NDArray[np.uint32],
    curvatures: NDArray[np.float64],
    scales: NDArray[np.float64],
    descent: NDArray[np.float64],
    damping: float,
    reduction: float,
) -> tuple[NDArray[np.float64], bool]:
    """Solve (A' diag(curvatures) A + damping diag(scales)) x = descent; and is that convex?"""

def tensor_sweep(
    coordinates: NDArray[np.uint32],
    values: NDArray[np.float64],
    factors: NDArray[np.float64],
    positive: bool,
) -> None:
    """One sweep of alternating least squares, in place."""

def vote_on_signs(
    coordinates: NDArray[np.uint32],
    size: int,
    evidence: NDArray[np.float64],
    seeds: NDArray[np.int64],
) -> NDArray[np.bool_]:
    """The coordinates to flip. A row with positive evidence wants an even number of flips."""

def sample_hitting_time(
    shape: Sequence[int], core_limit: int, batch: tuple[Any, ...]
) -> NDArray[np.int64]: ...
