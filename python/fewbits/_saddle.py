"""The core's saddle-point terms of Poisson and binomial masses, on arrays that broadcast."""

from typing import Any

import numpy as np

from fewbits import _core
from fewbits._typing import Floats


def deviance(x: Any, mean: Any, excess: Any) -> Floats:
    """x ln(x / mean) + mean - x, for x >= 0. `excess` is x - mean, which callers know better."""
    return _core.urns.deviance(*np.broadcast_arrays(x, mean, excess))


def log_binomial_peak(n: Any, k: Any) -> Floats:
    """ln P(Binomial(n, k / n) = k)."""
    return _core.urns.log_binomial_peak(*np.broadcast_arrays(k, n - k))
