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
from fewbits.factorization._exponentials import strategy_column
from fewbits.factorization._forms import Buffered, BufferedToeplitz
from fewbits.factorization._sensitivity import float_error, toeplitz_distance
from fewbits.factorization._stream_checks import is_array
from fewbits.factorization._stream_lagged import (
    LaggedPlan,
    lagged_rounding,
    lagged_table,
    may_lag,
    shared_rows,
)
from fewbits.factorization._stream_limits import Limits
from fewbits.factorization._stream_shaped import Shaped, row_norms_of
from fewbits.privacy._grid import SIGMA

_ONE = 2.0**_native.COEFFICIENT_BITS
_LARGEST_COEFFICIENT = 2.0**64 / _ONE
_ROWS_AT_ONCE = 1 << 12
# The buffers have room for totals that are this many deviations off, and more at a large epsilon.
_HEADROOM = 64
_FRACTION_BITS = range(3, 63)
_WHOLE_SCALES_FROM = 1 << 20


@dataclass(frozen=True, eq=False)
class FeedbackPlan(Shaped):
    """The coefficients have a row for each of `scales`."""

    decay: Words
    readout: Words
    fraction_bits: int

    def state_words(self) -> int:
        """For each coordinate."""
        return int(self.decay.shape[1]) + _native.TOTAL_ROWS

    def is_sound(self, horizon: int) -> bool:
        return (
            is_array(self.decay, np.uint64, None, None)
            and self.has_sound_scales(horizon, self.decay.shape[1])
            and len(self.decay) == len(self.scales)
            and is_array(self.readout, np.uint64, *self.decay.shape)
            and type(self.fraction_bits) is int
            and self.fraction_bits in _FRACTION_BITS
        )

    def advance(self, state: Words, values: Floats, source: ByteSource) -> Floats:
        return _native.advance_feedback(
            self.decay, self.readout, self.scales, self.fraction_bits, state, values, source
        )


def plan_buffered(form: Buffered, limits: Limits) -> FeedbackPlan | LaggedPlan:
    horizon, diagonal = limits.horizon, form.readout.sum(axis=1)
    gains = form.scale * diagonal
    row_norms = _strategies.buffered_variances(form.decay, form.scale, form.readout)
    slack = 1 + (horizon + _native.MOST_BUFFERS**2 + 8) * 2.0**-50

    def coefficients(steps: Integers) -> tuple[Floats, Floats]:
        """They are 0 at the first step, and past the last."""
        now = np.minimum(steps, horizon - 1)
        inverses = ((steps > 0) & (steps < horizon)) / diagonal[now - 1]
        carried = form.decay.take(now - 1, axis=0) * inverses[:, None]
        return carried * diagonal[now, None], carried * form.readout.take(now, axis=0)

    def scaled(squared_norm: float, rounding: float) -> tuple[Floats, Floats, Floats, float]:
        scale = limits.scale(limits.steps * math.sqrt(squared_norm) * slack, gains.min(), rounding)
        return gains * scale, row_norms, np.empty(0), scale

    if may_lag(limits):
        middles, rows = shared_rows(horizon)
        table = _in_range(lagged_table(coefficients(middles + i) for i in range(_native.LAG + 1)))
        squared_norm, reach, drift = _native.lagged_bounds(table, rows, gains)
        largest = _largest_buffer(reach, row_norms.max(), limits)
        if rounding := lagged_rounding(table, largest, drift, limits):
            return LaggedPlan(*scaled(squared_norm, rounding), table, rows)

    decay, readout = np.empty((2, *form.decay.shape), np.uint64)
    for first in range(0, horizon, _ROWS_AT_ONCE):
        last = min(first + _ROWS_AT_ONCE, horizon)
        decay[first:last], readout[first:last] = map(
            _fixed_point, coefficients(np.arange(first, last))
        )
    squared_norm, reach, drift = _native.feedback_bounds(decay, readout, gains)
    largest = _largest_buffer(reach, row_norms.max(), limits)
    bits, rounding = _precision(largest, drift * slack, limits)
    return FeedbackPlan(*scaled(squared_norm, rounding), decay, readout, bits)


def plan_toeplitz(
    form: BufferedToeplitz, limits: Limits, replace: bool = False
) -> FeedbackPlan | LaggedPlan:
    """With `replace`, neighbours instead move one unit from one step to another."""
    decay, readout = _fixed_point(form.poles[None]), _fixed_point(form.weights[None])
    poles, weights = decay[0] / _ONE, readout[0] / _ONE
    memory = np.minimum(limits.horizon, 1 / (1 - poles))
    slack = 1 + 2.0**-36
    drift = float(np.sum(weights * memory + 1)) * slack
    row_norms = row_norms_of(form.rates, np.array([limits.horizon - 1]))
    largest = _largest_buffer(2, row_norms[0], limits)

    def scaled(rounding: float) -> tuple[Floats, Floats, Floats, float]:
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
        return np.array([scale]), row_norms, form.rates, scale

    if may_lag(limits):
        table = lagged_table([(poles[None], weights[None])] * (_native.LAG + 1))
        if rounding := lagged_rounding(table, largest, drift, limits):
            return LaggedPlan(*scaled(rounding), table, np.zeros(1, np.uint32))
    bits, rounding = _precision(largest, drift, limits)
    return FeedbackPlan(*scaled(rounding), decay, readout, bits)


def _in_range(coefficients: Floats) -> Floats:
    if (
        coefficients.size
        and not 0 <= coefficients.min() <= coefficients.max() < _LARGEST_COEFFICIENT
    ):
        raise ValueError(
            f"strategy must have coefficients in [0, {_LARGEST_COEFFICIENT:g}) to stream, got "
            f"{coefficients.min():.3g} to {coefficients.max():.3g}"
        )
    return coefficients


def _fixed_point(coefficients: Floats) -> Words:
    """These integers define the strategy. Each is a float too, so sums over them lose nothing."""
    return (_in_range(coefficients) * _ONE).astype(np.uint64)


def _largest_buffer(reach: float, row_norm: float, limits: Limits) -> float:
    return reach * (_HEADROOM + 2 / limits.multiplier) * SIGMA * math.sqrt(row_norm)


def _precision(largest: float, drift: float, limits: Limits) -> tuple[int, float]:
    """The buffers' fractional bits, and how far rounding the feedback can part neighbours."""
    bits = 63 - math.frexp(largest)[1]
    if bits not in _FRACTION_BITS:
        raise ValueError("strategy has errors too large to stream; give it more buffers")
    return bits, (1 + 2 * _native.PRODUCT_ERROR * drift / 2**bits) * math.sqrt(limits.horizon)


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
    blocks = [
        earlier[:-1][at : at + _ROWS_AT_ONCE] for at in range(0, limits.steps - 1, _ROWS_AT_ONCE)
    ]
    after_last = limits.horizon - 1 - (limits.steps - 1) * gap
    before_last = sum(energy(block, gap - 1) for block in blocks)
    return math.sqrt(before_last + energy(earlier[-1:], after_last))
