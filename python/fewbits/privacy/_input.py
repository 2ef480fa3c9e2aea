"""The arguments of private releases, as floats that hold them exactly."""

import math

import numpy as np

from fewbits._core import privacy as _native
from fewbits._typing import Floats
from fewbits._validation import as_array, as_number, as_reals, check_size

EXACT_INTEGERS = 2.0**53


def as_epsilon(value: object) -> float:
    epsilon = as_number(value, "epsilon")
    if not 0 <= epsilon < math.inf:
        raise ValueError(f"epsilon must be finite and at least 0, got {value}")
    return epsilon


def as_delta(value: object) -> float:
    delta = as_number(value, "delta")
    if not 0 < delta < 1:
        raise ValueError(f"delta must lie strictly between 0 and 1 for Gaussian noise, got {value}")
    return delta


def as_exact_reals(values: object, name: str, limit: float) -> Floats:
    """`values` as C-contiguous floats of magnitude at most `limit`; it may share their memory.

    What float64 would round is refused, since rounding can move neighbours further apart.
    """
    if isinstance(values, (int, float)) and abs(values) <= min(limit, EXACT_INTEGERS):
        return np.array(values, np.float64)
    given = as_array(values, name)
    check_size(given.shape, np.dtype(np.float64).itemsize, name)
    reals = as_reals(given, name)
    largest = _native.largest_magnitude(reals)
    if not math.isfinite(largest):
        raise ValueError(f"{name} must be finite, got {reals[~np.isfinite(reals)].flat[0]}")
    if largest > limit:
        raise ValueError(
            f"{name} must be at most {limit:.6g} in magnitude to be held exactly, got {largest:.6g}"
        )
    kind = given.dtype.kind
    if kind == "O" or given.itemsize > 8 or (kind in "iu" and largest >= EXACT_INTEGERS):
        for item, real in zip(given.ravel().tolist(), reals.ravel().tolist(), strict=True):
            if (int(item) if isinstance(item, np.integer) else item) != real:
                raise ValueError(f"{name} must be numbers that float64 holds exactly, got {item!r}")
    return reals
