"""What the plans that shape their noise by feedback have in common."""

from dataclasses import dataclass

import numpy as np

from fewbits._core import counter as _native
from fewbits._typing import Floats, Integers
from fewbits.factorization._exponentials import toeplitz_row_norms
from fewbits.factorization._stream_checks import is_array, is_positive


@dataclass(frozen=True, eq=False)
class Shaped:
    scales: Floats
    """Of the data: one for each step or, under a Toeplitz strategy, one for all."""
    row_norms: Floats
    """The squared norms of the decoder's rows; with one scale, that of the last step."""
    rates: Floats
    """Those of a Toeplitz strategy, which give the other steps' norms."""
    scale: float

    def has_sound_scales(self, horizon: int, buffers: int) -> bool:
        return (
            buffers <= _native.MOST_BUFFERS
            and is_array(self.scales, np.float64, None)
            and len(self.scales) in (1, horizon)
            and is_array(self.row_norms, np.float64, len(self.scales))
            and is_array(self.rates, np.float64, None)
            and len(self.rates) in range(0, 2 * buffers + 1, 2)
            and all(map(is_positive, (self.scales, self.row_norms, self.rates, self.scale)))
        )

    def row_norms_at(self, steps: Integers) -> Floats:
        return self.row_norms[steps] if len(self.scales) > 1 else row_norms_of(self.rates, steps)


def row_norms_of(rates: Floats, steps: Integers) -> Floats:
    """Under a Toeplitz strategy."""
    return toeplitz_row_norms(rates, steps) if len(rates) else steps.astype(np.float64) + 1
