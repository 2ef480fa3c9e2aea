"""The noisy losses and the subspace walk against the pure-Python reference."""

import math
import random

import numpy as np
import pytest

from fewbits.tensor import complete, fill, hitting_time
from harness import Contender, Target, on_any_simd
from peers import completion
from reference import tensor_losses, tensor_samples

SHAPE = (300, 300, 300)


def race(gate, work, ours, reference, ratio):
    gate(work, ours, Target([reference], on_any_simd(ratio)), reference=reference)


@pytest.mark.parametrize(
    ("shape", "mean", "runs"), [((3, 3), 7.73, 20_000), ((1000,) * 3, 8450, 20)]
)
def test_hitting_time(gate, shape, mean, runs):
    def check(times):
        assert abs(np.mean(times) / mean - 1) < 1.2 / math.sqrt(len(times))

    def walks():
        source = random.Random(0)
        return [tensor_samples.hitting_time(shape, source) for _ in range(runs // 10)]

    ours = Contender("fewbits", lambda: hitting_time(shape, runs, rng=0), [()], check)
    reference = Contender("reference", walks, [()], check, scale=10)
    race(gate, f"hitting_time {shape}, {runs} runs", ours, reference, 100)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_loss(gate, loss):
    """The reference's least squares is spared the signs: it starts at the truth."""
    rng = np.random.default_rng(0)
    truth = rng.uniform(0.5, 2, (3, 300))
    if loss == "squared":
        truth *= rng.choice([-1, 1], truth.shape)
    indices = rng.integers(300, size=(4000, 3))
    means = np.take_along_axis(truth, indices.T, axis=1).prod(axis=0)
    values = rng.normal(means, 0.1) if loss == "squared" else rng.poisson(20 * means)

    def check(factors):
        fitted = np.take_along_axis(np.array(factors), indices.T, axis=1).prod(axis=0)
        gradient = (values - fitted) * (fitted if loss == "squared" else 1)
        assert max(np.abs(np.bincount(column, gradient)).max() for column in indices.T) < 1e-6
        assert np.corrcoef(fitted, means)[0, 1] > 0.98

    def sweeps(rows, observed):
        if loss == "squared":
            return tensor_losses.least_squares(truth, rows, observed)
        return tensor_losses.poisson(SHAPE, rows, observed)

    ours = Contender("fewbits", lambda: complete(SHAPE, indices, values, loss).factors, [()], check)
    reference = Contender("reference", sweeps, [(indices.tolist(), values.tolist())], check)
    race(gate, f"complete {SHAPE}, {loss} loss", ours, reference, 30)


@pytest.mark.parametrize("loss", ["exact", "squared", "poisson"])
@pytest.mark.parametrize("call", ["complete", "fill"])
def test_tiny_table(gate, call, loss):
    """The rival checks nothing, and knows that the values are positive and determine the hole."""
    table = np.outer([1, 2, 3], [2, 3, 5.0])
    if loss != "exact":
        table *= np.random.default_rng(0).uniform(0.9, 1.1, table.shape)
    table[2, 2] = np.nan
    indices, values = np.argwhere(~np.isnan(table)), table[~np.isnan(table)]

    def bare_complete():
        if loss == "exact":
            return completion.matrix_by_lstsq((3, 3), indices, values)
        cells, mask = np.zeros((2, 3, 3))
        cells[*indices.T], mask[*indices.T] = values, 1
        return completion.matrix_by_sweeps(cells, mask, loss)

    def bare_fill():
        known = ~np.isnan(table)
        if loss == "exact":
            fitted = completion.matrix_by_lstsq((3, 3), np.argwhere(known), table[known])
        else:
            fitted = completion.matrix_by_sweeps(np.where(known, table, 0), known * 1.0, loss)
        return np.where(known, table, fitted)

    run, bare = {
        "complete": (lambda: complete((3, 3), indices, values, loss).to_dense(), bare_complete),
        "fill": (lambda: fill(table, loss), bare_fill),
    }[call]

    def check(dense):
        assert dense[2, 2] == pytest.approx(bare()[2, 2], rel=1e-8)

    ours, rival = Contender("fewbits", run, [()], check), Contender("NumPy", bare, [()], None)
    gate(f"{call} 3 x 3, {loss} loss", ours, Target([rival], None), budget=0.2)
