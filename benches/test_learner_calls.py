"""Small calls of the kernels, tests, predictions and divergences. They have no goal."""

import functools

import numpy as np
import pytest
from scipy import special
from scipy.spatial.distance import cdist

from fewbits import gof, kernel_bandits, minimax, onebit
from harness import Contender, Target
from onebit.planted import Planted
from peers.gof import central_test


def race(gate, work, ours, name, rival, tolerance=1e-12):
    def check(found):
        np.testing.assert_allclose(found, rival(), rtol=tolerance)

    target = Target([Contender(name, rival, [()], None)], None)
    gate(work, Contender("ours", ours, [()], check), target, budget=0.2)


@pytest.mark.parametrize(("count", "width"), [(2, 2), (500, 3), (300, 500)])
def test_squared_exponential(gate, count, width):
    points = np.random.default_rng(0).random((count, width)) / width**0.5
    race(
        gate,
        f"squared exponential kernel, {count} points with {width} coordinates",
        functools.partial(kernel_bandits.SquaredExponential(0.5**0.5), points, points),
        "SciPy",
        lambda: np.exp(-cdist(points, points, "sqeuclidean")),
    )


@pytest.mark.parametrize("shape", [(20000, 1, 3), (20000, 1, 30), (30, 30, 30), (300, 300, 30)])
def test_linear(gate, shape):
    rng = np.random.default_rng(0)
    left, right = (rng.random((count, shape[2])) for count in shape[:2])
    race(
        gate,
        "Linear kernel, {} x {} points with {} coordinates".format(*shape),
        functools.partial(kernel_bandits.Linear(), left, right),
        "NumPy",
        lambda: left @ right.T,
    )


def test_two_symbols(gate):
    counts, q, rng = np.array([5100, 4900]), np.full(2, 0.5), np.random.default_rng(0)
    race(
        gate,
        "central test on two symbols, 999 replicates",
        lambda: gof.identity_test(counts, q, rng=rng).statistic,
        "NumPy",
        lambda: central_test(counts, q)[0],
        tolerance=1e-9,
    )


def test_one_prediction(gate):
    model = onebit.fit(Planted((40, 30), 2).sample(3000).cells, ridge=1)
    (u, v), (a, b), intercept = model.factors, model.biases, model.intercept
    race(
        gate,
        "1-bit prediction for one pair",
        lambda: model.predict_proba(3, 4),
        "NumPy",
        lambda: special.expit(u[3] @ v[4] + a[3] + b[4] + intercept),
    )


@pytest.mark.parametrize("count", [None, 10**5])
def test_kl_bernoulli(gate, count):
    rng = np.random.default_rng(0)
    p, q = rng.uniform(0, 0.49, count), rng.uniform(0.51, 1, count)
    race(
        gate,
        f"kl_bernoulli, {count or 1} at a time",
        lambda: minimax.kl_bernoulli(p, q),
        "SciPy",
        lambda: special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q),
    )


def test_log_gilbert_varshamov(gate):
    race(
        gate,
        "log_gilbert_varshamov(96, 25)",
        lambda: minimax.log_gilbert_varshamov(96, 25),
        "SciPy",
        lambda: -np.log(special.bdtr(24, 96, 0.5)),
    )
