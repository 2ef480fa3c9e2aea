"""The forms in which a strategy for prefix sums is handed to a stream.

In each, M is the strategy, x the stream and R the decoder, with RM the prefix sums.
"""

from dataclasses import dataclass

from fewbits._typing import Floats, Integers


@dataclass(frozen=True, eq=False)
class Buffered:
    """A lower-triangular M that K buffers apply, with coefficients that vary by step.

    Step t does ``B += scale[t] * x[t]``, measures ``readout[t] @ B``, and does
    ``B *= decay[t]``. `decay` and `readout` have shape (T, K).
    """

    decay: Floats
    scale: Floats
    readout: Floats


@dataclass(frozen=True, eq=False)
class BufferedToeplitz:
    """A Toeplitz M with c[0] = 1 and c[t] = sum(weights * poles ** (t - 1))."""

    poles: Floats
    weights: Floats
    rates: Floats
    """Minus the logarithms of the poles and of the zeros, alternately."""


@dataclass(frozen=True, eq=False)
class Triangular:
    """Any M and R, as dense matrices, that never look ahead.

    The first ``ready[t]`` rows of `measure` touch no step after t, and row t of
    `reconstruct` uses only those.
    """

    measure: Floats
    reconstruct: Floats
    ready: Integers


type StreamingForm = Buffered | BufferedToeplitz | Triangular
