"""Streams of noisy prefix sums. A plan is a strategy in integers, scaled to a budget."""

import math

import numpy as np

from fewbits._secure import byte_source
from fewbits._seeding import Rng
from fewbits._typing import Floats, Integers, Words
from fewbits._validation import check_size
from fewbits.factorization._forms import Buffered, BufferedToeplitz, StreamingForm
from fewbits.factorization._stream_feedback import FeedbackPlan, plan_buffered, plan_toeplitz
from fewbits.factorization._stream_lagged import LaggedPlan
from fewbits.factorization._stream_limits import Limits
from fewbits.factorization._stream_measured import MeasuredPlan, plan_measured
from fewbits.privacy._grid import SIGMA
from fewbits.privacy._input import EXACT_INTEGERS, as_exact_reals

type Plan = FeedbackPlan | LaggedPlan | MeasuredPlan
type State = Words
"""The number of steps taken, then the plan's words for each coordinate."""


def make_plan(form: StreamingForm, limits: Limits) -> Plan:
    if isinstance(form, Buffered):
        return plan_buffered(form, limits)
    if isinstance(form, BufferedToeplitz):
        return plan_toeplitz(form, limits)
    return plan_measured(form, limits)


def new_state(plan: Plan, size: int) -> State:
    words = 1 + plan.state_words() * size
    check_size((words,), np.dtype(np.uint64).itemsize, "the counter's state")
    return np.zeros(words, np.uint64)


def deviations(plan: Plan, row_norms: Floats) -> Floats:
    """Of the totals that have these squared norms in the decoder, in the data's units."""
    return np.sqrt(row_norms) * (SIGMA / plan.scale)


def release_prefix_sums(plan: Plan, counts: Integers, rng: Rng) -> Floats:
    """The noisy prefix sums of a histogram."""
    values = as_exact_reals(counts, "histogram", EXACT_INTEGERS)
    return plan.advance(new_state(plan, 1), values[:, None], byte_source(rng))[:, 0]


def histogram_plan(form: Buffered, multiplier: float, replace: bool) -> Plan:
    # No two columns have a negative product, so their difference has at most sqrt(2) times their
    # norm. Rounding the two counts moves at most what it does for 4 coordinates of one.
    if replace:
        return plan_buffered(form, Limits(len(form.scale), multiplier, math.sqrt(2), size=4))
    return plan_buffered(form, Limits(len(form.scale), multiplier))
