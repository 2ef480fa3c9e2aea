"""Buffered strategies in integers: M = L diag(gains), where L has a unit diagonal.

Each step releases its scaled value plus its entry of L^-1 draws; docs/counter.md has the argument.
"""

import math
from dataclasses import dataclass

import numpy as np

from fewbits._core import counter as _native
from fewbits._core import factorization as _strategies
from fewbits._secure import ByteSource
from fewbits._typing import Floats, Integers, Words
from fewbits.factorization._exponentials import strategy_column, toeplitz_row_norms
from fewbits.factorization._forms import Buffered, BufferedToeplitz
from fewbits.factorization._sensitivity import float_error, toeplitz_distance
from fewbits.factorization._stream_checks import is_array, is_positive
from fewbits.factorization._stream_limits import Limits
from fewbits.privacy._grid import SIGMA

_ONE = 2.0**_native.COEFFICIENT_BITS
_LARGEST_COEFFICIENT = 2.0**64 / _ONE
_ROWS_AT_ONCE = 1 << 12
# The buffers have room for totals that are this many deviations off, and more at a large epsilon.
_HEADROOM = 64
_FRACTION_BITS = range(3, 63)
_WHOLE_SCALES_FROM = 1 << 20


@dataclass(frozen=True, eq=False)
class FeedbackPlan:
    """The arrays have a row for each step, or one row that all steps share."""

    decay: Words
    readout: Words
    scales: Floats
    row_norms: Floats
    """The squared norms of the decoder's rows; with one row, that of the last step."""
    rates: Floats
    """Those of a Toeplitz strategy, which give the other steps' norms."""
    fraction_bits: int
    scale: float

    def state_words(self) -> int:
        """For each coordinate."""
        return int(self.decay.shape[1]) + _native.TOTAL_ROWS

    def is_sound(self, horizon: int) -> bool:
        if not is_array(self.decay, np.uint64, None, None):
            return False
        rows, buffers = self.decay.shape
        return (
            rows in (1, horizon)
            and buffers <= _native.MOST_BUFFERS
            and is_array(self.readout, np.uint64, rows, buffers)
            and is_array(self.scales, np.float64, rows)
            and is_array(self.row_norms, np.float64, rows)
            and is_array(self.rates, np.float64, None)
            and len(self.rates) in (0, 2 * buffers)
            and all(map(is_positive, (self.scales, self.row_norms, self.rates, self.scale)))
            and type(self.fraction_bits) is int
            and self.fraction_bits in _FRACTION_BITS
        )

    def advance(self, state: Words, values: Floats, source: ByteSource) -> Floats:
        return _native.advance_feedback(
            self.decay, self.readout, self.scales, self.fraction_bits, state, values, source
        )

    def row_norms_at(self, steps: Integers) -> Floats:
        if len(self.decay) > 1:
            return self.row_norms[steps]
        return _row_norms(self.rates, steps)


def plan_buffered(form: Buffered, limits: Limits) -> FeedbackPlan:
    diagonal = form.readout.sum(axis=1)
    gains = form.scale * diagonal
    decay, readout = np.zeros((2, *form.decay.shape), np.uint64)
    for first in range(1, limits.horizon, _ROWS_AT_ONCE):
        now = slice(first, min(first + _ROWS_AT_ONCE, limits.horizon))
        before = slice(now.start - 1, now.stop - 1)
        carried = form.decay[before] / diagonal[before, None]
        decay[now] = _fixed_point(carried * diagonal[now, None])
        readout[now] = _fixed_point(carried * form.readout[now])

    squared_norm, reach, drift = _native.feedback_bounds(decay, readout, gains)
    slack = 1 + (limits.horizon + decay.shape[1] ** 2 + 8) * 2.0**-50
    norm = limits.steps * math.sqrt(squared_norm) * slack
    row_norms = _strategies.buffered_variances(form.decay, form.scale, form.readout)
    bits, rounding = _precision(reach, drift * slack, row_norms.max(), limits)
    scale = limits.scale(norm, gains.min(), rounding)
    return FeedbackPlan(decay, readout, gains * scale, row_norms, np.empty(0), bits, scale)


def plan_toeplitz(form: BufferedToeplitz, limits: Limits, replace: bool = False) -> FeedbackPlan:
    """With `replace`, neighbours instead move one unit from one step to another."""
    decay, readout = _fixed_point(form.poles[None]), _fixed_point(form.weights[None])
    poles, weights = decay[0] / _ONE, readout[0] / _ONE
    memory = np.minimum(limits.horizon, 1 / (1 - poles))
    slack = 1 + 2.0**-36
    drift = _native.PRODUCT_ERROR * float(np.sum(weights * memory + 1)) * slack
    row_norms = _row_norms(form.rates, np.array([limits.horizon - 1]))
    bits, rounding = _precision(2, drift, row_norms[0], limits)
    norm = _toeplitz_norm(poles, weights, limits) * slack
    if replace:
        # Each of the two counts is rounded, which adds at most one column.
        rounding += 2 * norm
        column = strategy_column(weights, -np.log(poles), limits.horizon)
        norm = toeplitz_distance(column, replace) * float_error(limits.horizon) * slack
    scale = limits.scale(norm, 1, rounding)
    # A whole scale leaves counts unrounded, so that no bias builds up over very long horizons.
    if scale >= _WHOLE_SCALES_FROM:
        scale = float(math.floor(scale))
    return FeedbackPlan(decay, readout, np.array([scale]), row_norms, form.rates, bits, scale)


def _row_norms(rates: Floats, steps: Integers) -> Floats:
    return toeplitz_row_norms(rates, steps) if len(rates) else steps.astype(np.float64) + 1


def _fixed_point(coefficients: Floats) -> Words:
    """These integers define the strategy. Each is a float too, so sums over them lose nothing."""
    if (
        coefficients.size
        and not 0 <= coefficients.min() <= coefficients.max() < _LARGEST_COEFFICIENT
    ):
        raise ValueError(
            f"strategy must have coefficients in [0, {_LARGEST_COEFFICIENT:g}) to stream, got "
            f"{coefficients.min():.3g} to {coefficients.max():.3g}"
        )
    return (coefficients * _ONE).astype(np.uint64)


def _precision(reach: float, drift: float, row_norm: float, limits: Limits) -> tuple[int, float]:
    """The buffers' fractional bits, and how far rounding the feedback can part neighbours."""
    largest = reach * (_HEADROOM + 2 / limits.multiplier) * SIGMA * math.sqrt(row_norm)
    bits = 63 - math.frexp(largest)[1]
    if bits not in _FRACTION_BITS:
        raise ValueError("strategy has errors too large to stream; give it more buffers")
    return bits, (1 + 2 * drift / 2**bits) * math.sqrt(limits.horizon)


def _toeplitz_norm(poles: Floats, weights: Floats, limits: Limits) -> float:
    """The sensitivity. If the coefficients decrease, the earliest allowed steps are the worst."""
    if limits.steps > 1 and weights.sum() > 1:
        return limits.steps * _toeplitz_norm(poles, weights, limits._replace(steps=1))
    gap, logs = limits.separation, np.log(poles)
    pairs = logs[:, None] + logs

    def energy(earlier: Floats, length: int) -> float:
        """Of the person's steps that have so many `earlier` ones, and `length` steps after each."""
        held = np.expm1(earlier[:, None] * gap * logs) / np.expm1(gap * logs)
        buffers = np.exp((gap - 1) * logs) * held
        tails = weights * (poles * buffers + 1)
        after = np.sum(tails @ (np.expm1(length * pairs) / np.expm1(pairs)) * tails)
        return float(np.sum((1 + buffers @ weights) ** 2) + after)

    earlier = np.arange(limits.steps, dtype=float)
    blocks = np.array_split(earlier[:-1], limits.steps // _ROWS_AT_ONCE + 1)
    after_last = limits.horizon - 1 - (limits.steps - 1) * gap
    before_last = sum(energy(block, gap - 1) for block in blocks)
    return math.sqrt(before_last + energy(earlier[-1:], after_last))
