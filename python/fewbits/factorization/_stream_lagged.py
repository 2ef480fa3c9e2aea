"""The feedback of a long stream of single numbers, in floating point.

Its buffers are read some steps early, so that the steps overlap. docs/counter.md has the argument.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fewbits._core import counter as _native
from fewbits._secure import ByteSource
from fewbits._typing import Floats, Integers, Words
from fewbits.factorization._stream_checks import is_array
from fewbits.factorization._stream_limits import Limits
from fewbits.factorization._stream_shaped import Shaped
from fewbits.privacy._grid import SIGMA

_LEAST_STEPS = 1 << 10
# Of the distance that the budget allows between neighbours.
_MOST_ROUNDING = 2.0**-14
_LARGEST_SUM = 2.0**50
# At d steps from the nearer end, up to this times d^(3/4) steps share their coefficients.
_SHARING = 0.02


@dataclass(frozen=True, eq=False)
class LaggedPlan(Shaped):
    """cpp/counter/lagged.hpp says what the table holds."""

    table: Floats
    rows: NDArray[np.uint32]
    """Of the table, one for each of `scales`."""

    def state_words(self) -> int:
        return _buffers(self.table) + _native.CARRIED_WORDS

    def is_sound(self, horizon: int) -> bool:
        return (
            is_array(self.table, np.float64, None, None)
            and self.has_sound_scales(horizon, _buffers(self.table))
            and is_array(self.rows, np.uint32, len(self.scales))
            and bool(self.rows.max() < len(self.table) and np.isfinite(self.table).all())
        )

    def advance(self, state: Words, values: Floats, source: ByteSource) -> Floats:
        return _native.advance_lagged(self.table, self.rows, self.scales, state, values, source)


def may_lag(limits: Limits) -> bool:
    return limits.size == 1 and limits.horizon >= _LEAST_STEPS


def shared_rows(horizon: int) -> tuple[Integers, NDArray[np.uint32]]:
    """The middle step of each stretch that shares a row, and the row of each step."""
    odd = np.arange(1, int(_SHARING * horizon**0.75) + 2, 2, dtype=np.int64)
    ends = ((odd + 2) / _SHARING) ** (4 / 3)
    half = odd.repeat(np.ceil(np.diff(ends, prepend=0) / odd).astype(np.int64))
    half = half[half.cumsum() <= horizon // 2]
    lengths = np.concatenate([half, np.ones(horizon - 2 * half.sum(), np.int64), half[::-1]])
    return lengths.cumsum() - 1 - lengths // 2, np.arange(len(lengths), dtype=np.uint32).repeat(
        lengths
    )


def lagged_table(coefficients: Iterable[tuple[Floats, Floats]]) -> Floats:
    """From the decays and the readouts of each row's own step, and of the LAG steps after it."""
    (decay, _), *later = coefficients
    rows, buffers = decay.shape
    width = max(-(-buffers // _native.GROUP_LANES), 1) * _native.GROUP_LANES
    table = np.zeros((rows, 2 * width + _native.LAG))
    kept = np.ones(decay.shape)
    for place, (next_decay, readout) in enumerate(later, 2 * width):
        read = kept * readout
        table[:, place] = read.sum(axis=1)
        kept *= next_decay
    table[:, :buffers], table[:, width : width + buffers] = decay, read * decay
    return table


def lagged_rounding(table: Floats, largest: float, drift: float, limits: Limits) -> float | None:
    """How far rounding can part neighbours whose buffers are within `largest`; None if too far."""
    buffers = _buffers(table)
    weight = table[:, buffers:].sum(axis=1).max() * _native.LAG
    # The last factor covers the errors of second order.
    places = ((1 + table[:, :buffers].max()) * drift + 2 * (buffers + 8) * weight) * 1.01
    rounding: float = (3 + 2 * places * largest * 2.0**-53) * math.sqrt(limits.horizon)
    is_exact = 2 * largest * (1 + weight) < _LARGEST_SUM
    return rounding if is_exact and rounding * limits.multiplier <= _MOST_ROUNDING * SIGMA else None


def _buffers(table: Floats) -> int:
    return (int(table.shape[1]) - _native.LAG) // 2
