from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fewbits._typing import Floats, Integers, Words

COEFFICIENT_BITS: int
PRODUCT_ERROR: float
MOST_BUFFERS: int
TOTAL_ROWS: int
LAG: int
GROUP_LANES: int
CARRIED_WORDS: int
ENTRY_BITS: int
MOST_MEASURED_STEPS: int

def feedback_bounds(decay: Words, readout: Words, gains: Floats) -> tuple[float, float, float]: ...
def advance_feedback(
    decay: Words,
    readout: Words,
    scales: Floats,
    fraction_bits: int,
    state: Words,
    values: Floats,
    source: Callable[[int], bytes],
) -> Floats: ...
def lagged_bounds(
    table: Floats, rows: NDArray[np.uint32], gains: Floats
) -> tuple[float, float, float]: ...
def advance_lagged(
    table: Floats,
    rows: NDArray[np.uint32],
    scales: Floats,
    state: Words,
    values: Floats,
    source: Callable[[int], bytes],
) -> Floats: ...
def advance_measured(
    starts: Integers,
    columns: Integers,
    entries: Integers,
    decoder_starts: Integers,
    decoder_columns: Integers,
    decoder_entries: Floats,
    ready: Integers,
    scale: float,
    state: Words,
    values: Floats,
    source: Callable[[int], bytes],
) -> Floats: ...
