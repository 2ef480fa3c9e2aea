"""Kernels, designs and rules against the reference, one phase at a time."""

import functools
import itertools
import math

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fewbits import _core
from fewbits.kernel_bandits import (
    DPBE,
    Central,
    Linear,
    Matern,
    SquaredExponential,
    information_gain,
    simulate,
)
from kernel_bandits.instances import NOISE, gram, instance
from kernel_bandits.users import averages
from reference import kernel_bandits as reference

KERNELS = {
    SquaredExponential(0.6): functools.partial(reference.squared_exponential, length=0.6),
    Linear(): reference.dot,
    **{
        Matern(0.6, nu): functools.partial(reference.matern, length=0.6, nu=nu)
        for nu in (0.5, 1.5, 2.5, 0.8)
    },
}
POINTS = np.random.default_rng(1).random((21, 3))


@functools.cache
def matrix_of(kernel):
    return [[KERNELS[kernel](x, y) for y in POINTS.tolist()] for x in POINTS.tolist()]


def design_of(phase):
    return dict(zip(phase.actions.tolist(), phase.counts.tolist(), strict=True))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_kernel_values(kernel, tier):
    assert_allclose(kernel(POINTS[:5], POINTS), matrix_of(kernel)[:5], rtol=1e-13)


@functools.cache
def matern_values(nu):
    """From where the kernel rounds to 1, to past where it counts as 0."""
    far = np.linspace(1, 200 / math.sqrt(2 * nu), 12)
    distances = np.r_[0, np.geomspace(1e-120, 1e-12, 10), np.geomspace(1e-10, 0.9, 15), far]
    with mpmath.workdps(25):
        order = mpmath.mpf(nu)
        scaled = [mpmath.sqrt(2 * order) * distance for distance in distances[1:]]
        values = [2 * (r / 2) ** order * mpmath.besselk(order, r) for r in scaled]
        return distances, np.array([1, *(value / mpmath.gamma(order) for value in values)], float)


@pytest.mark.parametrize("nu", [0.1, 0.45, 0.8, 0.999, 1.001, 3.5, 29.9])
def test_any_smoothness_is_accurate_over_its_range(nu, tier):
    distances, expected = matern_values(nu)
    values = Matern(1, nu)([0], [*distances, 1e29])[0]
    assert (values[0], values.max(), values[-1]) == (1, 1, 0)
    assert (abs(values[:-1] - expected) <= 2e-15 * (1 - np.log(expected)) * expected + 1e-34).all()


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_a_tall_matrix_of_values(kernel):
    assert_allclose(kernel(POINTS, POINTS[:2]), np.array(matrix_of(kernel))[:, :2], rtol=1e-13)


def test_lengths_with_labels_are_refused():
    with pytest.raises(TypeError, match="length must be a number or a plain sequence"):
        SquaredExponential(pd.Series({"width": 1, "height": 2}))


def test_the_exponential_is_accurate_over_its_range(tier):
    distances = np.r_[np.linspace(0, 79, 2001), 81, 1e29]
    values = Matern(1, 0.5)([0], distances)[0]
    assert_allclose(values, np.exp(-distances), rtol=1e-15, atol=1e-34)


def test_each_coordinate_may_have_its_own_length():
    lengths = [0.5, 1, 4]
    expected = gram(POINTS / lengths, POINTS / lengths, 1)
    assert_allclose(SquaredExponential(lengths)(POINTS, POINTS), expected, rtol=1e-14)


@pytest.mark.parametrize("freedom", [1, 2, 5, 30, 199, 200, 5000, 10**6 + 1])
@pytest.mark.parametrize("tail", [0.45, 0.05, 1e-4, 1e-9, 1e-23])
def test_student_quantile(freedom, tail):
    from scipy.special import stdtr

    t = _core.kernel_bandits.student_quantile(tail, freedom)
    assert stdtr(freedom, -t) == pytest.approx(tail, rel=1e-6, abs=0)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_selection_and_merging(kernel, tier):
    agent = DPBE(POINTS, 2000, kernel=kernel, norm_bound=1e6, **NOISE)
    for number in range(1, 10):
        phase = agent.ask()
        expected = reference.max_variance_design(
            matrix_of(kernel), list(range(21)), 2 ** (number - 1), 0.01
        )
        assert design_of(phase) == expected
        assert (phase.number, phase.users) == (number, math.ceil(2 ** (0.7 * number)))
        agent.tell(np.zeros((phase.users, len(expected))))


@settings(max_examples=60)
@given(
    rule=st.sampled_from(["direct", "t-test", "pair", "width"]),
    kernel=st.sampled_from([SquaredExponential(0.6), Matern(0.6, 1.5), Linear()]),
    private=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_each_rule_keeps_what_the_reference_keeps(rule, kernel, private, seed):
    rng, matrix, horizon = np.random.default_rng(seed), matrix_of(kernel), 255
    weights = rng.normal(0, 0.2, len(POINTS))
    values, norm = matrix @ weights, math.sqrt(weights @ matrix @ weights)
    privacy = Central(200, 1e-3, np.abs(values).max()) if private and rule != "t-test" else None
    told = {} if rule == "t-test" else {**NOISE, "rule": rule, "norm_bound": norm}
    agent = DPBE(POINTS, horizon, kernel=kernel, privacy=privacy, insecure_rng=rng, **told)
    risk = reference.phase_risk(0.05, horizon) / (3 if privacy else 1)
    while (phase := agent.ask()) and phase.users:
        active, design = agent.active.tolist(), design_of(phase)
        users = phase.users if privacy else rng.integers(2, phase.users + 1)
        rows = averages(phase, values, rng, users, kernel=kernel)
        heard = agent.tell(rows)
        means, variance = heard.means.tolist(), heard.privacy_std**2
        error = reference.error_covariance(matrix, design, 0.1, 0.01, users, variance)
        if rule == "t-test":
            assert design == reference.equal_design(active, 2 ** (phase.number - 1))
            expected = reference.t_test_survivors(active, design, rows.tolist(), risk)
        elif rule == "direct":
            expected = reference.direct_survivors(active, design, means, error, risk)
        elif rule == "pair":
            expected = reference.pair_survivors(matrix, active, design, means, error, risk, norm)
        else:
            expected = reference.width_survivors(
                matrix, active, design, means, users, 0.1, 0.01, norm, horizon, variance
            )
        assert agent.active.tolist() == expected


def test_many_users_are_compressed_without_changing_the_t_test():
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((40_000, 2))
    noise -= noise.mean(axis=0)
    error = np.std(noise[:, 0] - noise[:, 1], ddof=1) / math.sqrt(len(noise))
    threshold = error * reference.normal_quantile(reference.phase_risk(0.05, 7))
    for factor, survivors in ((0.999, [0, 1]), (1.001, [1])):
        agent = DPBE([0, 1], 7)
        agent.ask()
        agent.tell([[0], [1]])
        agent.ask()
        agent.tell(noise + np.array([0, factor * threshold]))
        assert agent.active.tolist() == survivors


@pytest.mark.parametrize(("horizon", "ratio"), [(0, 1), (1, 1), (150, 1), (50_000, 1.6)])
def test_information_gain(horizon, ratio):
    kernel = Matern(0.6, 1.5)
    design = reference.max_variance_design(matrix_of(kernel), range(21), horizon, 0.3, ratio)
    expected = reference.information_gain(matrix_of(kernel), design, 0.3)
    assert information_gain(kernel, POINTS, horizon, ridge=0.3) == pytest.approx(expected)


@pytest.mark.parametrize(
    "shape",
    [(8, 8, 8), (8, 9, 8), (8, 8, 9), (1, 700, 2), (700, 3, 2), (700, 15, 2), (17, 33, 130)],
)
def test_kernels_across_blocks(tier, shape):
    rng = np.random.default_rng(0)
    left, right = (rng.random((count, shape[2])) for count in shape[:2])
    lengths = rng.uniform(1, 3, shape[2])
    for form in (np.asarray, np.ndarray.tolist, np.asfortranarray):
        assert_allclose(Linear()(form(left), form(right)), left @ right.T, rtol=1e-14)
        found = SquaredExponential(lengths)(form(left), form(right))
        assert_allclose(
            found, np.exp(-(cdist(left / lengths, right / lengths) ** 2) / 2), rtol=1e-13
        )


@pytest.mark.parametrize(("near", "offset"), [(3, 0), (3, 1e3), (100, 0)])
@pytest.mark.parametrize("length", [8, (8,) * 320])
def test_near_points_with_many_coordinates_keep_their_digits(near, offset, length):
    rng = np.random.default_rng(0)
    points = offset + rng.normal(size=(130, 320))
    points[:near] = points[0] + 1e-7 * rng.normal(size=(near, 320))
    found = Matern(length, 0.5)(points, points)
    assert_allclose(found, np.exp(-cdist(points, points) / 8), rtol=1e-13)
    assert (found.diagonal() == 1).all()
    assert_array_equal(found, found.T)


def test_distances_from_several_products(monkeypatch):
    monkeypatch.setattr("fewbits.kernel_bandits._kernels._PRODUCT_TERMS", 1)
    left, right = np.split(np.random.default_rng(0).normal(size=(430, 320)), [300])
    assert_allclose(Matern(8, 0.5)(left, right), np.exp(-cdist(left, right) / 8), rtol=1e-13)


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 8, 9, 17, 5000])
def test_the_linear_kernel_is_exact_on_integers(tier, width):
    rng = np.random.default_rng(width)
    counts = [1, 2, 4, 5, 8, 17, 45, 3001 if width < 100 else 33]
    for sizes in itertools.product(counts, counts[:-1]):
        left, right = (rng.integers(-9, 10, (count, width)) for count in sizes)
        x, y = left.astype(float), right.astype(float)
        assert_array_equal(Linear()(x, y), left @ right.T)
        assert_array_equal(Linear()(y, x), right @ left.T)


@pytest.mark.parametrize("bad", [math.nan, -math.inf, np.nextafter(1e30, 2e30)])
@pytest.mark.parametrize("shape", [(2, 2, 2), (1, 19, 3), (3, 19, 9), (50, 50, 2)])
def test_the_linear_kernel_checks_every_coordinate(tier, bad, shape):
    for count, other in (shape[:2], shape[1::-1]):
        good, wrong = np.zeros((other, shape[2])), np.ones((count, shape[2]))
        for cell in np.ndindex(wrong.shape):
            wrong[cell] = bad
            for name, sides in {"left": (wrong, good), "right": (good, wrong)}.items():
                with pytest.raises(ValueError, match=f"^{name} must be"):
                    Linear()(*sides)
            wrong[cell] = 1
        assert_allclose(Linear()(wrong * 1e30, wrong), 1e30 * shape[2])


def greedy_gain(points, length, rounds, ridge):
    with mpmath.workdps(60):
        line = [mpmath.mpf(point) / length for point in points]
        posterior = np.array([[mpmath.exp(-((a - b) ** 2) / 2) for b in line] for a in line])
        gain = 0
        for _ in range(rounds):
            best = posterior.diagonal().argmax()
            column = posterior[best]
            gain += mpmath.log1p(column[best] / ridge) / 2
            posterior = posterior - np.outer(column, column) / (column[best] + ridge)
        return float(gain)


@pytest.mark.parametrize(
    ("length", "ridge", "error"), [(0.3, 1e-8, 1e-6), (0.3, 1e-10, 1e-3), (0.02, 1e-20, 1e-6)]
)
def test_information_gain_at_a_small_ridge(length, ridge, error):
    points = np.linspace(0, 1, 16) ** 1.3
    rounds = 30 if length > 0.1 else 16
    gain = information_gain(SquaredExponential(length), points, rounds, ridge=ridge)
    assert gain == pytest.approx(greedy_gain(points, length, rounds, ridge), abs=error)


@pytest.mark.parametrize("ridge", [1e-12, 1e-16, 1e-30])
def test_information_gain_refuses_a_ridge_lost_in_rounding(ridge):
    with pytest.raises(ValueError, match=f"^ridge must be large enough .* got {ridge}"):
        information_gain(SquaredExponential(0.3), np.linspace(0, 1, 24), 60, ridge=ridge)


def test_information_gain_of_independent_actions():
    assert information_gain(np.eye(4), range(4), 12, ridge=1) == pytest.approx(2 * math.log(4))


@pytest.mark.parametrize("count", [60, 1100])
def test_a_callers_kernel_acts_as_the_built_in_one(count):
    actions, values, norm = instance("synthetic", count)
    expected = simulate(actions, values, 500, 2, rng=0, norm_bound=norm, **NOISE)
    for kernel in (gram, gram(actions, actions)):
        result = simulate(actions, values, 500, 2, rng=0, kernel=kernel, norm_bound=norm, **NOISE)
        assert_allclose(result.regret, expected.regret, rtol=0.03)
        assert result.kept_best.all()


@pytest.mark.parametrize("told", [{}, {"norm_bound": 30}, {**NOISE, "norm_bound": 30}])
def test_a_seed_gives_the_same_runs_on_any_tier_and_threads(told, tier, threads):
    actions, values, _ = instance("camel")
    threads(3)
    result = simulate(actions, values, 5000, 12, rng=5, **told)
    threads(1)
    _core.set_simd("portable")
    assert_array_equal(simulate(actions, values, 5000, 12, rng=5, **told).curves, result.curves)
