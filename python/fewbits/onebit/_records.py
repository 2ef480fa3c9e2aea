"""Arrays of records, in the layout that the core reads.

Each row or column that was observed has a record: the means of its factors and of its bias, and
below them their variances, if those are kept.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits._core import onebit as _core
from fewbits._typing import Floats

type Records = NDArray[np.float32]

_CACHE_LINE = 64
_HUGE_PAGE = 1 << 21


class Moments(NamedTuple):
    """Sums over records."""

    gram: Floats
    """Of the vectors (factors, bias, 1)."""
    variances: Floats
    longest: float
    """The largest squared length of an item's factors."""

    @property
    def items(self) -> float:
        return float(self.gram[-1, -1])

    @property
    def squares(self) -> Floats:
        return self.gram.diagonal()[:-1]


def record_shape(count: int, rank: int, variances: bool) -> tuple[int, int, int]:
    return count, 1 + variances, (rank + 4) // 4 * 4


def empty_records(count: int, rank: int, variances: bool) -> Records:
    """They start on a cache line, so that each spans as few as it can; many, on a huge page."""
    shape = record_shape(count, rank, variances)
    size = math.prod(shape)
    alignment = _HUGE_PAGE if 4 * size >= _HUGE_PAGE else _CACHE_LINE
    memory = np.empty(size + alignment // 2, np.float32)
    return memory[-memory.ctypes.data % alignment // 4 :][:size].reshape(shape)


def moments_of(records: Records, rank: int) -> Moments:
    return Moments(*_core.moments(records, rank))


def transformed(records: Records, matrix: Floats) -> Records:
    """The vectors (factors, bias, 1) times `matrix`, which may change the rank."""
    rank, new_rank = (length - 2 for length in matrix.shape)
    results = empty_records(len(records), new_rank, records.shape[1] == 2)
    padded = np.zeros((rank + 2, results.shape[2]), np.float32)
    padded[:, : new_rank + 1] = matrix[:, :-1]
    _core.transform(records, rank, padded.ravel(), results, new_rank)
    return results
