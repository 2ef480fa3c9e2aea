"""The arguments that describe the set K of matrices, and how it is sampled."""

import math
from typing import Any

from fewbits._validation import as_between, as_count, as_positive
from fewbits.onebit._axes import require_pair

MAX_SHORT_SIDE = 10**6
MAX_LONG_SIDE = 10**9
MAX_ALPHA = 1e6


def as_shape(shape: Any) -> tuple[int, int]:
    require_pair(shape)
    rows, columns = (as_count(side, "shape", minimum=1, maximum=MAX_LONG_SIDE) for side in shape)
    as_count(min(rows, columns), "the shorter side of shape", maximum=MAX_SHORT_SIDE)
    return rows, columns


def as_rank(rank: object, shape: tuple[int, int]) -> int:
    return as_count(rank, "rank", minimum=1, maximum=min(shape))


def as_alpha(alpha: object) -> float:
    return as_between(alpha, "alpha", 1 / MAX_ALPHA, MAX_ALPHA)


def as_samples(samples: object, shape: tuple[int, int]) -> float:
    """The expected number of observed entries."""
    if (number := as_positive(samples, "samples")) > math.prod(shape):
        raise ValueError(f"samples must be at most the {math.prod(shape)} entries, got {samples}")
    return number


def shorter_axis(shape: tuple[int, int]) -> int:
    return int(shape[0] > shape[1])
