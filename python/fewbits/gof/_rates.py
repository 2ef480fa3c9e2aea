"""The bounds of Acharya, Canonne, Han, Sun and Tyagi, with their unknown constants set to 1."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fewbits._validation import as_count, as_positive, as_reals
from fewbits.gof._categories import SUM_TOLERANCE
from fewbits.gof._maps import MOST_SHARED_BITS, as_shared_bits, seed_bits


def rate(
    k: int,
    distance: float,
    *,
    epsilon: float | None,
    bits: int | None = None,
    shared_bits: int | None = None,
) -> float:
    """The order of the fewest users with which any protocol detects every drift of `distance`.

    Under both constraints it is the larger of the two rates, which is only a lower bound.

    Args:
        epsilon: At most 1, the paper's range; or None.
        shared_bits: None is unlimited.
    """
    k = _as_symbols(k)
    distance = as_positive(distance, "distance", 1)
    seeds = 2.0 ** seed_bits(as_shared_bits(shared_bits))
    factor = 1.0
    if bits is not None:
        crowd = max(k / 2 ** min(as_count(bits, "bits", minimum=1), 64), 1)
        factor = crowd / math.sqrt(min(seeds, crowd))
    if epsilon is not None:
        if (epsilon := as_positive(epsilon, "epsilon")) > 1:
            raise ValueError(f"epsilon must be at most 1 for the paper's rate, got {epsilon}")
        factor = max(factor, k / epsilon / epsilon / math.sqrt(min(seeds, k)))
    return factor * math.sqrt(k) / distance / distance


def channel_trace(channel: ArrayLike) -> float:
    """The trace of H(W): how well a report tells symbol 2i from symbol 2i + 1, added over i.

    It is at most 2^l for l-bit reports, and of the order of epsilon^2 for private ones.

    Args:
        channel: W[x, y], the chance of report y given symbol x. An odd last symbol has no pair.
    """
    matrix = as_reals(channel, "channel")
    if matrix.ndim != 2 or len(matrix) < 2:
        raise ValueError(f"channel must be a matrix of 2 or more rows, got shape {matrix.shape}")
    is_law = (matrix >= 0).all(axis=1) & (
        np.abs(matrix.clip(0, 2).sum(axis=1) - 1) <= SUM_TOLERANCE
    )
    if not is_law.all():
        raise ValueError(f"each row of channel must be a distribution, got row {is_law.argmin()}")
    squares = np.square(matrix[:-1:2] - matrix[1::2]).sum(axis=0)
    totals = matrix.sum(axis=0)
    return float(np.sum(squares[totals > 0] / totals[totals > 0]))


def channel_rate(k: int, distance: float, trace: float, *, shared_bits: int = 0) -> float:
    """The order of a lower bound on users, if no channel that they may use has a larger `trace`.

    It is k^1.5 / (distance^2 2^(shared_bits / 2) trace).
    """
    seeds = 2.0 ** as_count(shared_bits, "shared_bits", maximum=MOST_SHARED_BITS)
    k = _as_symbols(k)
    return rate(k, distance, epsilon=None) * k / math.sqrt(seeds) / as_positive(trace, "trace")


def _as_symbols(k: object) -> int:
    return as_count(k, "k", minimum=2, maximum=2**64)
