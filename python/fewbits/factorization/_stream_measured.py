"""Any strategy that does not look ahead, as integer measurements and a floating-point decoder."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._core import counter as _native
from fewbits._secure import ByteSource
from fewbits._typing import Floats, Integers, Words
from fewbits.factorization._forms import Triangular
from fewbits.factorization._sensitivity import column_distance, repeated_distance, squared_norms
from fewbits.factorization._stream_checks import is_array, is_positive
from fewbits.factorization._stream_limits import Limits


@dataclass(frozen=True, eq=False)
class MeasuredPlan:
    """The strategy and the decoder are in compressed rows."""

    starts: Integers
    columns: Integers
    entries: Integers
    decoder_starts: Integers
    decoder_columns: Integers
    decoder_entries: Floats
    ready: Integers
    row_norms: Floats
    """The squared norms of the decoder's rows."""
    scale: float

    def state_words(self) -> int:
        """For each coordinate."""
        return 2 * len(self.ready) + len(self.starts) - 1

    def is_sound(self, horizon: int) -> bool:
        if not is_array(self.ready, np.int64, horizon):
            return False
        rows = int(self.ready[-1])
        decoder = self.decoder_starts, self.decoder_columns, self.decoder_entries
        return (
            _ascends(self.ready)
            and is_array(self.starts, np.int64, None)
            and rows < len(self.starts)
            and _are_rows(self.starts, self.columns, self.entries, np.int64, horizon)
            and is_array(self.decoder_starts, np.int64, horizon + 1)
            and _are_rows(*decoder, np.float64, rows)
            and is_array(self.row_norms, np.float64, horizon)
            and all(map(is_positive, (self.row_norms, self.scale)))
        )

    def advance(self, state: Words, values: Floats, source: ByteSource) -> Floats:
        strategy = self.starts, self.columns, self.entries
        decoder = self.decoder_starts, self.decoder_columns, self.decoder_entries
        return _native.advance_measured(
            *strategy, *decoder, self.ready, self.scale, state, values, source
        )

    def row_norms_at(self, steps: Integers) -> Floats:
        return self.row_norms[steps]


def plan_measured(form: Triangular, limits: Limits) -> MeasuredPlan:
    if limits.horizon > _native.MOST_MEASURED_STEPS:
        raise ValueError(
            f"horizon must be at most {_native.MOST_MEASURED_STEPS} for a dense strategy, "
            f"got {limits.horizon}"
        )
    # A power of two keeps a strategy of small integers, such as the tree, exact.
    unit = 2.0 ** math.frexp(max(form.measure.max(), -form.measure.min()))[1]
    one = 2.0**_native.ENTRY_BITS
    integers = np.rint(form.measure * (one / unit))
    decoder = form.reconstruct * unit

    norm = _sensitivity(integers, limits) / one
    scale = limits.scale(norm, 1, math.sqrt(len(integers)))
    starts, columns, entries = _compress(integers)
    row_norms = squared_norms(decoder)
    return MeasuredPlan(
        starts, columns, entries.astype(np.int64), *_compress(decoder), form.ready, row_norms, scale
    )


def _compress(matrix: Floats) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    places = np.flatnonzero(matrix)
    rows, width = matrix.shape
    starts = np.searchsorted(places, np.arange(rows + 1) * width)
    return starts, places % width, matrix.ravel()[places]


def _ascends(counts: Integers) -> bool:
    return bool(counts[0] >= 0 and np.all(counts[1:] >= counts[:-1]))


def _are_rows(starts: Integers, columns: Any, entries: Any, dtype: type, width: int) -> bool:
    return (
        _ascends(starts)
        and is_array(columns, np.int64, starts[-1])
        and is_array(entries, dtype, starts[-1])
        and bool(np.all((columns >= 0) & (columns < width) & np.isfinite(entries)))
    )


def _sensitivity(strategy: Floats, limits: Limits) -> float:
    """With room for the rounding of its sums of products."""
    norm = one_step = column_distance(strategy, replace=False)
    if limits.steps > 1:
        norm = repeated_distance(strategy, limits.steps, limits.separation)
    allowance = (limits.steps * one_step) ** 2 * (len(strategy) + limits.steps + 8) * 2.0**-50
    return math.sqrt(norm**2 + allowance)
