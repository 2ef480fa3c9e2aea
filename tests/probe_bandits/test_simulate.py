"""What `simulate` takes and returns, and the picture of it."""

import dataclasses
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fewbits import _core, plot
from fewbits._simulation import Batch
from fewbits.probe_bandits import POLICIES, lower_bound, simulate, trace
from probe_bandits.interrupts import interrupted_after
from simulation.goodness import assert_follows

MEANS, VARIANCES = [1, 0.5, 0], [2, 1]


def test_the_result_is_consistent_and_frozen():
    means = np.array(MEANS)
    result = simulate(means, VARIANCES, 10**6, runs=7, rng=0)
    assert (result.times[0], result.horizon, result.curves.shape[0]) == (1, 10**6, 7)
    assert {10**power for power in range(7)} <= set(result.times.tolist())
    assert (np.diff(result.curves) >= 0).all()
    assert (result.pulls.sum(axis=(1, 2)) == 10**6).all()
    gaps = np.add.outer([0, 0.5, 1], [1, 0])
    assert result.regret == pytest.approx((result.pulls * gaps).sum(axis=(1, 2)))
    assert result.lower_bound == lower_bound(MEANS, VARIANCES)
    assert "'ucb+', 3 actions, 2 probes, horizon=1000000, runs=7" in repr(result)
    assert np.array_equal(pickle.loads(pickle.dumps(result)).curves, result.curves)
    assert means.flags.writeable
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.policy = "ucb"
    with pytest.raises(ValueError, match="read-only"):
        result.regret[0] = 0


@pytest.mark.parametrize("policy", ["ucb", "ucb+", "batched", "imed"])
def test_the_longest_horizon_takes_no_more_memory(policy):
    result = simulate(MEANS, VARIANCES, 10**15, policy=policy, rng=0)
    assert result.curves.size <= 61
    assert result.pulls.sum() == result.horizon == 10**15
    assert 0.5 < result.regret[0] / (result.lower_bound * np.log(1e15)) < 2


def test_chosen_times_change_no_run():
    usual = simulate(MEANS, VARIANCES, 10**6, 3, rng=1)
    chosen = simulate(MEANS, VARIANCES, 10**6, 3, times=[10, 1000], rng=1)
    assert chosen.times.tolist() == [10, 1000, 10**6]
    assert np.array_equal(chosen.curves, usual.curves[:, np.isin(usual.times, chosen.times)])


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    "form",
    [list, np.array, lambda row: np.repeat(row, 2)[::2], lambda row: {str(x): x for x in row}],
)
@pytest.mark.parametrize(("horizon", "runs"), [(1, 1), (100, 3)])
def test_a_short_job_is_the_runners(policy, form, horizon, runs):
    arguments = (form(MEANS), form(VARIANCES), horizon, runs, policy)
    short = simulate(*arguments, exploration=2, rng=1)
    usual = simulate(*arguments, exploration=2, rng=1, progress=False)
    assert type(short) is type(usual)
    assert vars(short).keys() == vars(usual).keys()
    for name, expected in vars(usual).items():
        found = getattr(short, name)
        assert type(found) is type(expected)
        np.testing.assert_array_equal(found, expected, strict=True)
        if isinstance(found, np.ndarray):
            for array in (found, expected):
                assert array.flags.c_contiguous
                assert not array.flags.writeable
                assert not np.shares_memory(array, arguments[0])
    assert pickle.dumps(short, protocol=5) == pickle.dumps(usual, protocol=5)


def test_every_form_of_a_seed_makes_the_same_short_runs():
    expected = simulate(MEANS, VARIANCES, 100, 5, rng=7).curves
    for form in (np.int64, np.random.SeedSequence, np.random.PCG64, np.random.default_rng):
        assert np.array_equal(simulate(MEANS, VARIANCES, 100, 5, rng=form(7)).curves, expected)


@pytest.mark.parametrize("horizon", [10, 10**6])
def test_only_a_job_that_runs_draws_a_key(horizon):
    used, twin = np.random.default_rng(0), np.random.default_rng(0)
    with pytest.raises(ValueError, match="variances"):
        simulate(MEANS, [-1.0], horizon, rng=used)
    simulate(MEANS, VARIANCES, horizon, rng=used)
    assert used.bit_generator.state == twin.bit_generator.advance(4).state


@pytest.mark.parametrize("horizon", [1, 2, 61, 12_345])
def test_the_usual_times_are_spaced_geometrically(horizon):
    expected = np.unique(np.geomspace(1, horizon, 61).round())
    assert np.array_equal(simulate(MEANS, VARIANCES, horizon).times, expected)


def test_confidence_intervals():
    result = simulate(MEANS, VARIANCES, 1000, 30, rng=2)
    expected = stats.ttest_1samp(result.regret, 0).confidence_interval(0.9)
    assert result.confidence_interval(0.9) == pytest.approx(expected)
    low, high = result.confidence_band()
    assert (low + high) / 2 == pytest.approx(result.curves.mean(axis=0))
    assert np.isnan(simulate(MEANS, VARIANCES, 10).confidence_interval()).all()
    with pytest.raises(ValueError, match="level must be positive and below 1, got 95"):
        result.confidence_interval(95)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_seed_fixes_each_run(policy, tier, threads):
    def curves(runs, **settings):
        return simulate(MEANS, VARIANCES, 2000, runs, policy, **settings).curves

    threads(3)
    expected = curves(12, rng=3)
    threads(1)
    _core.set_simd("portable")
    assert np.array_equal(curves(5, rng=3), expected[:5])
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(curves(12, rng=3, executor=pool), expected)
    assert not np.array_equal(curves(12, rng=4), expected)


@pytest.mark.spawns
def test_other_processes_make_the_same_runs():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        remote = simulate(MEANS, VARIANCES, 1000, 4, rng=3, executor=pool)
    assert np.array_equal(remote.pulls, simulate(MEANS, VARIANCES, 1000, 4, rng=3).pulls)


@pytest.mark.parametrize("policy", ["ucb+", "imed", "thompson", "flat-thompson"])
def test_ctrl_c_stops_an_endless_run(policy):
    with interrupted_after(0.05):
        simulate(np.zeros(40), np.ones(20), 10**15, 1000, policy)


@pytest.mark.parametrize("policy", POLICIES[:-1])
def test_an_exact_probe_settles_each_action_in_one_pull(policy):
    pulls = simulate([0, 2, 1], [3, 0], 10**4, 20, policy, rng=0).pulls
    assert pulls[:, :, 0].sum(axis=1).max() <= 5
    # The probe's own start-up takes three.
    assert pulls[:, [0, 2], 1].sum(axis=1).max() <= 4
    assert simulate([5], [0], 10**4, policy=policy).regret.tolist() == [0]


def test_labels_are_kept():
    means, variances = pd.Series({"low": 0, "high": 5}), {("rig", 1): 0.1}
    result = simulate(means, variances, 100, rng=0)
    assert (result.actions, result.probes) == (("low", "high"), (("rig", 1),))
    log = trace(means, variances, 100, rng=0)
    assert (log.actions[-1], log.probes[-1]) == ("high", ("rig", 1))


def test_any_layout_gives_the_same_runs():
    means, variances = np.array([2, 9, 1, 9, 0], ">i2")[::2], np.array([2, 1], np.float16)
    expected = simulate([2, 1, 0], VARIANCES, 1e3, rng=0).curves
    assert np.array_equal(simulate(means, variances, np.int16(1000), rng=0).curves, expected)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"variances": [1, -0.5]}, ValueError, "variances must be finite and not negative.*-0.5"),
        ({"variances": [np.nan]}, ValueError, "variances must be finite"),
        ({"variances": [1e-300]}, ValueError, "1e-300"),
        ({"variances": []}, ValueError, "variances must be a vector that is not empty"),
        ({"means": [0, np.inf]}, ValueError, "means must be finite.*inf"),
        ({"means": [0, 1e101]}, ValueError, r"means must.*1e\+101"),
        ({"means": []}, ValueError, "means must be a vector that is not empty"),
        ({"means": np.array(1.0)}, ValueError, "means must be a vector"),
        ({"means": [[0, 1]]}, ValueError, r"means must be a vector.*\(1, 2\)"),
        ({"means": ["1"]}, TypeError, "means must be real"),
        ({"means": np.ma.array([1, 2], mask=[0, 1])}, ValueError, "masked"),
        ({"means": pd.Series([1, 2], ["a", "a"])}, ValueError, "must be unique, got 'a' twice"),
        ({"means": np.zeros(3000), "variances": np.ones(3000)}, ValueError, "at most 4194304"),
        ({"horizon": 0}, ValueError, "horizon must be at least 1"),
        ({"horizon": 2.5}, ValueError, "horizon must be a whole number"),
        ({"horizon": 10**16}, ValueError, "horizon must be at most"),
        ({"runs": 0}, ValueError, "runs must be at least 1"),
        ({"runs": 10**12}, ValueError, "limit"),
        ({"runs": 10**30}, ValueError, "limit"),
        ({"rng": -1}, ValueError, "rng must be None"),
        ({"policy": "UCB"}, ValueError, "policy must be one of 'ucb', .*'UCB'"),
        ({"exploration": 0}, ValueError, "exploration must lie in"),
        ({"exploration": [1]}, TypeError, "exploration must be one number"),
        ({"times": [5, 5]}, ValueError, "times must be a rising vector"),
        ({"times": [0]}, ValueError, "times must be a rising vector"),
        ({"times": [11]}, ValueError, "times must lie in"),
    ],
)
def test_bad_input(change, error, message):
    with pytest.raises(error, match=message):
        simulate(**{"means": MEANS, "variances": VARIANCES, "horizon": 10, **change})


def test_the_normal_samplers_core_and_tail():
    draws = _core.sample_reals("normal", 1, Batch((1, 2, 3, 4), 0, 10**7))
    assert_follows(draws[: 4 * 10**6], stats.norm.cdf)
    tail, mass = np.abs(draws[np.abs(draws) > 3.3]), 2 * stats.norm.sf(3.3)
    assert stats.binomtest(len(tail), len(draws), mass).pvalue > 1e-4
    assert_follows(tail, lambda x: 1 - 2 * stats.norm.sf(x) / mass)


def test_the_picture_shows_each_mean_its_band_and_the_bound():
    results = [simulate(MEANS, VARIANCES, 1000, 20, policy, rng=0) for policy in ("ucb", "imed")]
    ax = matplotlib.figure.Figure().subplots()
    assert plot.regret(results, ax=ax) is ax
    *curves, bound = ax.lines
    for line, band, result in zip(curves, ax.collections, results, strict=True):
        assert line.get_label() == f"{result.policy}, 20 runs"
        assert line.get_ydata() == pytest.approx(result.curves.mean(axis=0))
        assert band.get_paths()[0].vertices[:, 1].max() == np.quantile(result.regret, 0.95)
    assert bound.get_ydata() == pytest.approx(results[0].lower_bound * np.log([1, 1000]))
    assert plot.regret({"mine": results[0]}, ax=ax).lines[-2].get_label() == "mine, 20 runs"
    assert len(plot.regret(results[0], ax=ax).lines) == 7
    with pytest.raises(ValueError, match="one instance"):
        plot.regret([results[0], simulate([0], [1], 10)], ax=ax)
    with pytest.raises(TypeError, match="must come from probe_bandits"):
        plot.regret(results[0].regret, ax=ax)


def test_a_result_stays_frozen_through_a_pickle():
    result = pickle.loads(pickle.dumps(simulate([0, 1], [1], 10, rng=0)))
    assert not result.curves.flags.writeable
    assert not result.pulls.flags.writeable
