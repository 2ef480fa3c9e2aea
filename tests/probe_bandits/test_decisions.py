"""The simulator, the ask/tell object and the reference choose alike, in any units."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fewbits import _core
from fewbits._seeding import draw_key
from fewbits.probe_bandits import POLICIES, ProbeBandit, simulate, trace
from reference import probe_bandits as reference
from simulation.goodness import assert_follows

INSTANCES = {
    "even": ([0.5, 1, 0, 0.75, 0.25], [1.5, 0.5, 2.5]),
    "wide": (np.linspace(0, 1, 11), np.geomspace(100, 0.01, 9)),
    "many actions": (np.linspace(0, 3, 19), [2, 0.1]),
    "ties": ([1, 0, 1], [0.3, 0.3, 1]),
    "an exact probe": ([0, 1, 0.9, 0.2], [1, 0, 2]),
    "no noise": ([0, 1, 1], [0, 0]),
    "one action": ([3], [2, 1]),
    "one probe": ([0, 0.3], [1]),
    "one pair": ([0], [1]),
}
UNIT_FREE = [policy for policy in POLICIES if policy != "flat-thompson"]


def reference_bandit(actions, probes, policy, seed, exploration=1.0):
    draws = functools.partial(_core.probe_bandits.RoundDraws, draw_key(seed))
    return reference.Bandit(actions, probes, policy, exploration, draws)


def first_departure(bandit, log, transform=float):
    """The first round in which `bandit` asks for another pair than the log's, or None."""
    for turn, (action, probe, reward) in enumerate(zip(*(c.tolist() for c in log), strict=True)):
        if bandit.ask() != (action, probe):
            return turn
        bandit.tell(action, probe, transform(reward))
    return None


def assert_is_first_run(log, means, variances, policy, seed):
    """The regret after every round, and the pulls, are those that `simulate` reports."""
    horizon = len(log.rewards)
    result = simulate(means, variances, horizon, 2, policy, times=range(1, horizon), rng=seed)
    pulls = np.zeros((len(means), len(variances)), int)
    np.add.at(pulls, log[:2], 1)
    assert np.array_equal(result.pulls[0], pulls)
    gaps = np.add.outer(np.max(means) - means, variances - np.min(variances))
    np.testing.assert_allclose(result.curves[0], np.cumsum(gaps[log[:2]]), rtol=1e-9)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("name", INSTANCES)
def test_all_three_agree(name, policy):
    means, variances = INSTANCES[name]
    shape, horizon = (len(means), len(variances)), 600 if "thompson" in policy else 3000
    log = trace(means, variances, horizon, policy, rng=5)
    assert first_departure(ProbeBandit(*shape, policy, rng=5), log) is None
    assert first_departure(reference_bandit(*shape, policy, 5), log) is None
    assert_is_first_run(log, means, variances, policy, 5)


@pytest.mark.parametrize("policy", ["ucb", "ucb+", "batched", "imed"])
@pytest.mark.parametrize("name", ["even", "wide", "ties"])
def test_long_blocks_hide_no_change_of_choice(name, policy):
    means, variances = INSTANCES[name]
    log = trace(means, variances, 100_000, policy, rng=2)
    assert first_departure(ProbeBandit(len(means), len(variances), policy), log) is None
    assert_is_first_run(log, means, variances, policy, 2)


@settings(max_examples=80)
@given(
    st.lists(st.sampled_from([0, 0.01, 0.3, 1, 40]), min_size=1, max_size=9),
    st.lists(st.sampled_from([0, 1e-120, 1e-4, 0.02, 1, 1.1, 300]), min_size=1, max_size=5),
    st.sampled_from(["ucb", "ucb+", "batched", "imed"]),
    st.sampled_from([0.1, 1, 5]),
    st.integers(0, 2**32),
)
def test_blocks_hide_no_change_on_any_instance(means, variances, policy, exploration, seed):
    # With a best mean of 0, the trace's rewards are those that the simulated policy saw.
    means = np.array(means) - max(means)
    log = trace(means, variances, 4000, policy, exploration=exploration, rng=seed)
    bandit = ProbeBandit(len(means), len(variances), policy, exploration=exploration)
    assert first_departure(bandit, log) is None


def test_a_margin_as_small_as_rounding_promises_nothing():
    """The bonuses are near 1e16 in round 77, where the leader is ahead in the last digit."""
    means = np.array([0.3, 1, 1, 0, 0.003, 0, 1, 1, 1]) - 1
    variances = [1.3, 1.02, 1, 1, 1.02, 1.0005, 1, 1.0005, 1.02]
    log = trace(means, variances, 500, "ucb", exploration=100, rng=771)
    assert first_departure(ProbeBandit(9, 9, "ucb", exploration=100), log) is None


def test_runs_in_blocks_have_the_law_of_runs_round_by_round():
    means, variances, horizon = [0, 0.5], np.array([0.4, 1]), 500
    deviations, singly = np.sqrt(variances).tolist(), []
    for noise in np.random.default_rng(0).normal(size=(2500, horizon)):
        bandit = ProbeBandit(2, 2, rng=0)
        for each in noise.tolist():
            action, probe = bandit.ask()
            bandit.tell(action, probe, means[action] + deviations[probe] * each)
        summary = bandit.summary()
        singly.append((summary.actions[0].pulls, summary.probes[1].pulls))

    def pvalues(variances):
        pulls = simulate(means, variances, horizon, 20_000, times=[], rng=0).pulls
        poor = np.c_[pulls[:, 0].sum(axis=1), pulls[:, :, 1].sum(axis=1)]
        return stats.ks_2samp(singly, poor, method="asymp").pvalue

    assert (pvalues(variances) > 1e-3).all()
    assert (pvalues(variances * [1.15, 1]) < 1e-3).all()


def test_another_policy_or_seed_departs():
    log = trace(*INSTANCES["even"], 3000, "ucb+", rng=5)
    assert first_departure(ProbeBandit(5, 3, "ucb"), log) is not None
    assert first_departure(ProbeBandit(5, 3, exploration=1.1), log) is not None
    log = trace(*INSTANCES["even"], 600, "thompson", rng=5)
    assert first_departure(ProbeBandit(5, 3, "thompson", rng=6), log) is not None


@pytest.mark.parametrize("policy", ["ucb+", "imed", "thompson"])
def test_every_tier_scans_alike(policy, tier):
    log = trace(np.linspace(0, 1, 21), np.linspace(2, 1, 13), 1500, policy, rng=1)
    assert first_departure(reference_bandit(21, 13, policy, 1), log) is None
    log = trace([0] * 6 + [1] * 11, [1, 1, 1, 1, 1, 0, 0, 0, 0, 0], 200, policy, rng=1)
    assert first_departure(reference_bandit(17, 10, policy, 1), log) is None


@settings(max_examples=60)
@given(
    st.integers(1, 12),
    st.integers(1, 7),
    st.sampled_from(POLICIES),
    st.sampled_from([0.3, 1, 4]),
    st.integers(0, 2**32),
)
def test_any_history_leads_to_the_references_choice(actions, probes, policy, exploration, seed):
    rng = np.random.default_rng(seed)
    ours = ProbeBandit(actions, probes, policy, exploration=exploration, rng=seed)
    theirs = reference_bandit(actions, probes, policy, seed, exploration)
    deviations, obedience = 10 ** rng.uniform(-2, 2, probes), rng.random()
    for _ in range(120):
        action, probe = theirs.ask()
        assert ours.ask() == (action, probe)
        if policy != "flat-thompson":
            assert ours.ask_batch() == (action, probe, theirs.batch_size(action, probe))
        if rng.random() > obedience:
            action, probe = int(rng.integers(actions)), int(rng.integers(probes))
        reward = rng.normal(action / actions, deviations[probe])
        ours.tell(action, probe, reward)
        theirs.tell(action, probe, reward)


@pytest.mark.parametrize("obedience", [1, 0.8])
@pytest.mark.parametrize("actions", [2, 9, 50])
@pytest.mark.parametrize(("decades", "quieter"), [(0.3, 1), (2, 1), (2, 1e-60), (2, 0)])
def test_a_long_start_up_is_the_references(decades, quieter, actions, obedience):
    rng, probes = np.random.default_rng(actions), 40
    deviations = 10 ** rng.uniform(-decades, decades, probes)
    deviations[rng.random(probes) < 0.5] *= quieter
    means = rng.normal(size=actions) * (quieter or 1)
    ours, theirs = ProbeBandit(actions, probes), reference.Bandit(actions, probes)
    while theirs.is_starting():
        action, probe = theirs.ask()
        assert ours.ask() == (action, probe)
        if rng.random() > obedience:
            action, probe = int(rng.integers(actions)), int(rng.integers(probes))
        reward = rng.normal(means[action], deviations[probe])
        ours.tell(action, probe, reward)
        theirs.tell(action, probe, reward)


@pytest.mark.parametrize("seed", range(6))
def test_a_start_up_resumes_identically_where_rounding_breaks_ties(seed):
    rng, bandit = np.random.default_rng(seed), ProbeBandit(4, 30)
    for _ in range(130):
        action, probe = bandit.ask()
        assert ProbeBandit.from_json(bandit.to_json()).ask() == (action, probe)
        bandit.tell(action, probe, rng.integers(3) / 10)


@pytest.mark.parametrize("policy", UNIT_FREE)
@pytest.mark.parametrize("name", ["even", "wide", "an exact probe"])
@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-40, 0), (1e40, 0), (1, 1e6), (1, -1e6), (1e-40, 1e-34), (3e17, 1e6)]
)
def test_decisions_ignore_units(name, policy, scale, shift):
    means, variances = map(np.array, INSTANCES[name])
    log = trace(means, variances, 4000, policy, rng=3)
    bandit = ProbeBandit(len(means), len(variances), policy, rng=3)
    assert first_departure(bandit, log, lambda reward: scale * reward + shift) is None

    plain = simulate(means, variances, 4000, 3, policy, rng=3)
    moved = simulate(scale * means + shift, scale**2 * variances, 4000, 3, policy, rng=3)
    assert np.array_equal(moved.pulls, plain.pulls)


def test_the_flat_baseline_depends_on_units():
    log = trace(*INSTANCES["even"], 600, "flat-thompson", rng=3)
    bandit = ProbeBandit(5, 3, "flat-thompson", rng=3)
    assert first_departure(bandit, log, lambda reward: 10 * reward) is not None


@pytest.mark.parametrize("policy", ["ucb+", "batched", "imed"])
def test_blocks_are_made_of_independent_normals(policy):
    means, variances = map(np.array, INSTANCES["even"])
    actions, probes, rewards = trace(means, variances, 400_000, policy, rng=4)
    noise = (rewards - means[actions]) / np.sqrt(variances[probes])
    assert_follows(noise, stats.norm.cdf)
    windows = noise.reshape(-1, 50)
    assert_follows(windows.sum(axis=1), stats.norm(0, 50**0.5).cdf)
    assert_follows((windows**2).sum(axis=1), stats.chi2(50).cdf)
