"""Closed forms for Toeplitz strategies whose columns are sums of exponentials.

The strategy's generating function is the product of (1 - zero x) / (1 - pole x). Each pole or zero
is held as its rate, minus its logarithm. The rates rise, and alternate from a pole's on: then every
weight below is positive and no sum cancels. The formulas take complex rates, for derivatives, and
batches of them.
"""

import functools
import math
from typing import Any

import numpy as np

from fewbits._typing import Floats, Integers
from fewbits.factorization._input import MOST_STEPS

_BLOCK_TERMS = 1 << 17


def exponential_sums(weights: Floats, rates: Floats, steps: int) -> Floats:
    """The sum of weights exp(-rates t) at each step t."""
    side = math.isqrt(steps) + 1
    exponents = np.outer(np.arange(side), -rates)
    table: Floats = (np.exp(side * exponents) * weights) @ np.exp(exponents).T
    return table.ravel()[:steps]


def strategy_column(weights: Floats, rates: Floats, steps: int) -> Floats:
    """The first column of M, from its `strategy_terms`."""
    return np.concatenate([[1.0], exponential_sums(weights, rates, steps - 1)])


def toeplitz_row_norms(rates: Floats, steps: Integers) -> Floats:
    """The squared norms of these rows of the decoder."""
    terms = decoder_terms(rates)
    weights, paired = squared_terms(*terms)
    length = int(steps.max(initial=0)) + 1
    if length <= min(steps.size * len(weights), MOST_STEPS):
        norms: Floats = np.cumsum(exponential_sums(*terms, length) ** 2)[steps]
        return norms
    lengths = np.ravel(steps)[:, None] + 1.0
    blocks = np.array_split(lengths, len(lengths) * len(weights) // _BLOCK_TERMS + 1)
    sums = [geometric_sums(paired, block) @ weights for block in blocks]
    return np.concatenate(sums).reshape(np.shape(steps))


def strategy_terms(rates: Any) -> tuple[Any, Any]:
    """Weights and rates of the exponentials that sum to the strategy's column, from lag 1 on."""
    poles, zeros = rates[..., ::2], rates[..., 1::2]
    return _residues(poles, zeros), poles


def decoder_terms(rates: Any) -> tuple[Any, Any]:
    """The same for the decoder's column, from lag 0 on. The running sum adds a rate of 0."""
    poles = np.concatenate([np.zeros_like(rates[..., :1]), rates[..., 1::2]], axis=-1)
    return _residues(poles, rates[..., ::2]), poles


def _residues(pole_rates: Any, zero_rates: Any) -> Any:
    """For each pole, the product of its distances to the zeros over that to the other poles."""
    poles, zeros = np.expm1(-pole_rates), np.expm1(-zero_rates)
    to_zeros = poles[..., :, None] - zeros[..., None, :]
    to_poles = poles[..., :, None] - poles[..., None, :] + np.eye(poles.shape[-1])
    # With many poles, either product alone would underflow.
    paired = zeros.shape[-1]
    return (to_zeros / to_poles[..., :paired]).prod(axis=-1) / to_poles[..., paired:].prod(axis=-1)


def squared_terms(weights: Any, rates: Any) -> tuple[Any, Any]:
    """The terms of the square of a sum of exponentials."""
    first, second, counts = _pairs(rates.shape[-1])
    products = weights.take(first, -1) * weights.take(second, -1) * counts
    return products, rates.take(first, -1) + rates.take(second, -1)


@functools.cache
def _pairs(terms: int) -> tuple[Any, Any, Any]:
    """The pairs of terms, and how often each occurs in a square."""
    first, second = np.triu_indices(terms)
    return first, second, 1.0 + (first != second)


def geometric_sums(rates: Any, length: Any) -> Any:
    """The sum of exp(-rate t) over t < length."""
    is_flat = rates == 0
    safe = np.where(is_flat, 1, rates)
    return np.where(is_flat, length, np.expm1(-safe * length) / np.expm1(-safe))
