"""The lower bound, and how near each policy comes to it."""

import functools
import math
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from fewbits.probe_bandits import lower_bound, simulate
from probe_bandits.untuned import shares_of_allowance
from reference import probe_bandits as reference

SHAPES = [(5, 3), (10, 10), (50, 20)]
CONSTANTS = [12.2254, 49.1750, 276.456]
# Mean regret over C ln N, at N = 1e5 and 1e6, from an independent implementation.
RATIOS = {
    "ucb": [(1.14, 1.15), (1.13, 1.16), (0.90, 1.01)],
    "ucb+": [(0.89, 0.90), (0.85, 0.87), (0.63, 0.67)],
    "batched": [(0.90, 0.92), (0.86, 0.88), (0.65, 0.69)],
    "imed": [(0.86, 0.88), (0.80, 0.82), (0.59, 0.63)],
}
THOMPSON_RATIOS = [0.86, 0.81, 0.64]
FLAT_RATIOS = [3.4, 6.1, 10.4]
shapes = pytest.mark.parametrize("case", range(3), ids=lambda case: str(SHAPES[case]))


def standard(case):
    return np.linspace(1, 0, SHAPES[case][0]), np.linspace(0.5, 2.5, SHAPES[case][1])


@functools.cache
def ratios(case, policy, runs, times=(10**5, 10**6), exploration=1):
    """Regret over C ln N, by run and time, with the labels shuffled for each run."""
    rng = np.random.default_rng(case)
    settings = {"policy": policy, "exploration": exploration, "times": times, "rng": rng}
    curves = [
        simulate(*map(rng.permutation, standard(case)), times[-1], **settings).curves[0]
        for _ in range(runs)
    ]
    return np.array(curves) / (CONSTANTS[case] * np.log(times))


def usual_ratios(case, policy):
    return ratios(case, policy, (600, 100, 15)[case] * (1 if policy == "imed" else 3))


@shapes
def test_known_constants(case):
    assert lower_bound(*standard(case)) == pytest.approx(CONSTANTS[case], rel=1e-5)


@given(
    st.lists(st.integers(-50, 50), min_size=1, max_size=6),
    st.lists(st.integers(0, 400), min_size=1, max_size=6),
)
def test_the_parts_match_the_reference(means, variances):
    bound, parts = lower_bound(means, variances), reference.lower_bound(means, variances)
    assert (bound.action_part, bound.probe_part) == pytest.approx(parts, rel=1e-8)
    assert bound == bound.action_part + bound.probe_part


def test_the_bound_solves_the_programme_over_all_pairs():
    means, variances = np.array([1, 0.7, 0.1, -2]), np.array([0.4, 0.5, 3])
    gaps = np.add.outer(1 - means, variances - 0.4)
    evidence = np.zeros((5, 4, 3))
    for action in (1, 2, 3):
        evidence[action - 1, action] = (1 - means[action]) ** 2 / (2 * variances)
    for probe in (1, 2):
        evidence[2 + probe, :, probe] = reference.divergence(variances[probe] / 0.4)
    cheapest = optimize.linprog(gaps.ravel(), -evidence.reshape(5, -1), -np.ones(5))
    assert lower_bound(means, variances) == pytest.approx(cheapest.fun, rel=1e-9)


@pytest.mark.parametrize("ratio", [1 + 2**-50, 1 + 1e-7, 1.0099, 1.0101, 7, 1e30, "1e350"])
def test_near_and_far_probes_keep_their_digits(ratio):
    with mpmath.workdps(60):
        least = 2.0**-600
        other = float(least * mpmath.mpf(ratio))
        ratio = mpmath.mpf(other) / least
        exact = float(least * (ratio - 1) / ((ratio - 1 - mpmath.log(ratio)) / 2))
    assert lower_bound([0], [least, other]) == pytest.approx(exact, rel=1e-12, abs=0)


def test_the_bound_is_a_frozen_float():
    bound = pickle.loads(pickle.dumps(lower_bound([1, 0], [1, math.e])))
    assert (bound.action_part, round(bound.probe_part, 4)) == (2, 4.7844)
    assert repr(bound) == "LowerBound(6.78442, action_part=2, probe_part=4.78442)"
    with pytest.raises(AttributeError):
        bound.action_part = 0


@shapes
@pytest.mark.parametrize("policy", RATIOS)
def test_known_regret(case, policy):
    assert usual_ratios(case, policy).mean(axis=0) == pytest.approx(RATIOS[policy][case], rel=0.05)


def test_exploration_costs_regret_and_trims_the_worst_runs():
    usual, keen = usual_ratios(0, "ucb+")[:, 0], ratios(0, "ucb+", 600, (10**5,), 1.5)
    assert keen.mean() == pytest.approx(1.22, rel=0.05)
    assert keen.max() / keen.mean() < usual.max() / usual.mean()


@shapes
def test_thompson(case):
    found = ratios(case, "thompson", (60, 20, 25)[case], (10**5,))
    assert found.mean() == pytest.approx(THOMPSON_RATIOS[case], rel=0.1)


@shapes
def test_the_default_is_near_the_bound_and_far_below_the_flat_policy(case):
    found = usual_ratios(case, "ucb+")[:, 1]
    assert found.mean() <= 0.95
    assert np.quantile(found, 0.99) <= 1.5
    # Regret only grows, so on the larger instances a tenth of the rounds is enough to show it.
    times = (10**5,) if case else (10**5, 10**6)
    flat = ratios(case, "flat-thompson", (12, 2, 1)[case], times).mean(axis=0)
    assert flat[0] == pytest.approx(FLAT_RATIOS[case], rel=0.15)
    assert flat[-1] * math.log(times[-1]) >= 3.5 * found.mean() * math.log(10**6)


def awkward_instance(seed):
    """Variances span 1e4. Some have a near tie of means or of variances, or the best probe last."""
    rng = np.random.default_rng(seed)
    means = rng.random(rng.choice([2, 4, 10, 25]))
    between = 10 ** rng.uniform(0, 4, rng.choice([0, 2, 6, 14]))
    variances = np.sort(np.r_[1, between, 1e4])[::-1] * 10.0 ** rng.integers(-3, 2)
    if seed % 3 == 0:
        means[means.argmin()] = means.max() - 0.003
    if seed % 5 == 0:
        variances = np.r_[1.02 * variances[-1], variances]
    return means, variances if seed % 2 else rng.permutation(variances)


@pytest.mark.parametrize("seed", range(24))
def test_awkward_instances(seed):
    mean, percentile = shares_of_allowance(*awkward_instance(seed), 150)
    assert mean <= 2
    assert percentile <= 2.5


def test_too_little_exploration_fails_that_test():
    assert shares_of_allowance(*standard(0), 150, exploration=0.1)[0] > 2


def test_many_probes_do_not_multiply_the_pulls_of_a_poor_action():
    pulls = simulate([0, 1], np.geomspace(1e-3, 1e-7, 20), 10**6, 50, rng=0).pulls
    assert pulls[:, 0].sum(axis=1).max() <= 2


def test_many_actions_do_not_multiply_the_pulls_of_a_poor_probe():
    pulls = simulate(np.arange(60) * 1e4, [1e4, 1e3, 1], 10**6, 200, rng=0).pulls
    assert np.quantile(pulls[:, :, :2].sum(axis=1), 0.99) <= 7


def test_one_noisy_look_does_not_give_a_poor_action_the_whole_start_up():
    pulls = simulate([0.028, 0], [1e-2, 2e-6, 3e-6, 2.5e-6, 1e-6], 10**6, 2000, rng=0).pulls
    # The start-up has fifteen repeats.
    assert np.mean(pulls[:, 1].sum(axis=1) >= 12) < 0.01
