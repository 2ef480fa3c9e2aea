"""The agent's life: phases, stored forms, labels, bad input, and the plots."""

import io
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse

from fewbits import plot
from fewbits.kernel_bandits import (
    DPBE,
    Central,
    Linear,
    Local,
    Matern,
    Phase,
    Shuffler,
    SquaredExponential,
    information_gain,
    simulate,
)
from kernel_bandits.instances import NOISE, gram, instance
from kernel_bandits.users import run

SAMPLES = Path(__file__).with_name("samples")
ACTIONS, VALUES, NORM = instance("synthetic", 30)


def second_phase(actions=(0, 1, 2), **settings):
    agent = DPBE(actions, 100, **settings)
    agent.ask()
    agent.tell([[0], [1]], users=["ann", 2])
    return agent, agent.ask()


@pytest.mark.parametrize("horizon", [1, 2, 3, 7, 8, 1000])
def test_phases_fill_the_horizon(horizon):
    agent, lengths = DPBE([0, 1, 2], horizon), []
    while (phase := agent.ask()) is not None:
        assert agent.ask() is phase
        lengths.append(phase.counts.sum())
        assert (phase.users == 0) == (lengths[-1] < 2 ** (phase.number - 1))
        agent.tell([phase.report(np.zeros(len(phase.counts))) for _ in range(phase.users)])
    assert sum(lengths) == agent.rounds == horizon
    with pytest.raises(ValueError, match="the horizon has passed"):
        agent.tell([])


def test_a_lone_survivor_takes_the_rest_without_users():
    agent, _ = second_phase([0, 1], **NOISE)
    agent.tell([[0, 9]])
    last = agent.ask()
    assert (last.actions.tolist(), last.counts.tolist(), last.users) == ([1], [97], 0)
    with pytest.raises(ValueError, match="takes no reports"):
        last.report([0])
    assert agent.tell([]) is None
    assert (agent.ask(), agent.recommend()) == (None, 1)


def test_nothing_is_recommended_without_evidence():
    with pytest.raises(ValueError, match="nothing to recommend"):
        DPBE([0, 1], 10).recommend()
    assert DPBE([5], 10).recommend() == 0


def test_abandon_recruits_afresh():
    agent, phase = second_phase()
    report = phase.report([0, 0])
    with pytest.raises(ValueError, match="at least 2, got 1"):
        agent.tell({"bo": report})
    agent.abandon(["cy"])
    again = agent.ask()
    assert (again.number, again.users, agent.rounds) == (2, 3, 3)
    with pytest.raises(ValueError, match="report 0 is for another phase"):
        agent.tell([report, again.report([0, 0])])
    for user in ("bo", "cy"):
        with pytest.raises(ValueError, match=f"user '{user}' has already reported"):
            agent.tell(np.zeros((2, 2)), users=["di", user])
    agent.abandon(played=False)
    assert agent.rounds == 3


@pytest.mark.parametrize(
    ("reports", "users", "error", "message"),
    [
        (sparse.csr_array(np.eye(2)), None, TypeError, "collection of reports, got csr_array"),
        ([[0, np.nan], [0, 0]], None, ValueError, "must be finite, got nan"),
        (np.full((2, 2), 1e200), None, ValueError, "at most 1e\\+30 in magnitude"),
        (np.zeros((3, 3)), None, ValueError, "a column for each of 2 actions"),
        ([[0, 0], [0]], None, ValueError, "one number for each of 2 actions"),
        ([0, 0], None, ValueError, "one number for each of 2 actions"),
        (np.ma.masked_equal([[0, 1], [0, 0]], 1), None, ValueError, "masked"),
        ([["a", "b"]] * 2, None, TypeError, "real numbers"),
        (b"fewb", None, TypeError, "a collection of reports"),
        (None, None, TypeError, "a collection of reports"),
        ([b"junk"] * 2, None, ValueError, "fewbits did not write"),
        ([], None, ValueError, "too few reports"),
        (np.zeros((2, 2)), ["bo", "ann"], ValueError, "user 'ann' has already reported"),
        (np.zeros((2, 2)), np.array([2, 3]), ValueError, "has already reported"),
        (np.zeros((2, 2)), ["bo", "bo"], ValueError, "user 'bo' has already reported"),
        (np.zeros((2, 2)), ["bo"], ValueError, "all 2 reports, got 1"),
        (pd.DataFrame(np.zeros((2, 2)), ["bo", "ann"]), None, ValueError, "'ann' has already"),
        (pd.Series([[0, 0]] * 2, pd.Index([2, 3], name="id")), None, ValueError, "2 has already"),
        (np.zeros((2, 2)), pd.DataFrame([[5, 6], [7, 8]]), TypeError, "a collection of users"),
        (np.zeros((2, 2)), "bo", TypeError, "a collection of users"),
        (np.zeros((2, 2)), [1.5, 3], TypeError, "an integer, a string"),
    ],
)
def test_bad_reports_leave_the_phase_open(reports, users, error, message):
    agent, phase = second_phase()
    before = pickle.dumps(agent)
    with pytest.raises(error, match=message):
        agent.tell(reports, users)
    assert pickle.dumps(agent) == before
    assert agent.tell([phase.report([0, 1]), phase.report([0, 1])], ["bo", 3]).users == 2


def test_row_numbers_name_no_users():
    agent, _ = second_phase()
    assert agent.tell(pd.DataFrame(np.zeros((4, 2))).iloc[[2, 0]]).users == 2


def test_a_resent_report_is_refused():
    agent, phase = second_phase()
    with pytest.raises(ValueError, match="report 0 again at 1"):
        agent.tell([phase.report([0, 1])] * 2)


@pytest.mark.parametrize("privacy", [None, Local(1, 1e-6, 1)])
@pytest.mark.parametrize("averages", [[np.inf], [np.nan], [0, 0], [[0]], 0])
def test_a_device_refuses_bad_averages(averages, privacy):
    with pytest.raises(ValueError, match="averages must"):
        DPBE([0, 1], 5, privacy=privacy, **NOISE).ask().report(averages)


def sigmoid(left, right):
    return np.tanh(3 * left @ right.T - 1)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"actions": []}, ValueError, "not empty"),
        ({"actions": [0, np.nan]}, ValueError, "actions must be finite"),
        ({"actions": np.zeros(2**20 + 1)}, ValueError, "at most 1048576"),
        ({"actions": pd.Series([0, 1], ["a", "a"])}, ValueError, "unique"),
        ({"actions": {0.5: 1}}, TypeError, "integers or strings"),
        ({"horizon": 0}, ValueError, "horizon must be at least 1"),
        ({"alpha": 0}, ValueError, "alpha must lie in"),
        ({"alpha": "1"}, TypeError, "alpha must be one number"),
        ({"beta": 0.95}, ValueError, "beta must lie in"),
        ({"batch_ratio": np.nan}, ValueError, "batch_ratio must lie in"),
        ({"norm_bound": 0}, ValueError, "norm_bound must lie in"),
        ({"user_std": 0.1}, ValueError, "together or not at all"),
        ({"user_std": -1, "noise_std": 1}, ValueError, "user_std must lie in"),
        ({"rule": "best"}, ValueError, "rule must be"),
        ({"rule": "pair"}, ValueError, "norm_bound must be given"),
        ({"rule": "width", "norm_bound": 1}, ValueError, "must be given for the rule 'width'"),
        ({"privacy": Central(1, 1e-6, 1)}, ValueError, "public upper bounds"),
        ({"privacy": "local"}, TypeError, "privacy must be None or"),
        ({"kernel": Linear}, TypeError, "kernel must be an object"),
        ({"kernel": SquaredExponential([1, 2])}, ValueError, "each of 3 coordinates"),
        ({"kernel": np.eye(3)}, ValueError, r"shape \(30, 30\)"),
        ({"kernel": np.tri(30)}, ValueError, "symmetric"),
        ({"kernel": 1 - np.eye(30)}, ValueError, "positive semidefinite"),
        ({"kernel": sigmoid}, ValueError, "positive semidefinite"),
        ({"kernel": sigmoid, "actions": np.linspace(0, 1, 1100)}, ValueError, "semidefinite"),
        ({"kernel": lambda x, y: 1.0}, ValueError, "kernel must return shape"),
        ({"kernel": lambda x, y: gram(x, y) * np.nan}, ValueError, "values must be finite"),
    ],
)
def test_bad_settings(settings, error, message):
    with pytest.raises(error, match=message):
        DPBE(**{"actions": ACTIONS, "horizon": 100, **settings})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Matern(0), ValueError, "length must be a positive number"),
        (lambda: Matern(1, nu=0), ValueError, "nu must lie in"),
        (lambda: Linear()([[1, 2]], [1]), ValueError, "equally many coordinates"),
        (lambda: Local(0, 1e-6, 1), ValueError, "epsilon must be positive"),
        (lambda: Local(1, 0, 1), ValueError, "delta must lie"),
        (lambda: Local(1, 1e-6, 0), ValueError, "bound must lie"),
        (lambda: Local(1, 1e-6, 1, dropout=1), ValueError, "dropout must lie"),
        (lambda: DPBE([0, 1], 5).tell([]), ValueError, r"call ask\(\) first"),
        (lambda: simulate([0, 1], [0], 5), ValueError, "each of 2 actions"),
        (lambda: simulate([0, 1], [0, 1], 5, 0), ValueError, "runs must be at least 1"),
        (lambda: simulate([0, 1], [0, 1], 5, alpah=1), TypeError, "got 'alpah'"),
        (lambda: simulate([0, 1], [0, 1], 5, algorithm="ts"), ValueError, "algorithm must be"),
        (lambda: simulate([0, 1], [0, 1], 5, algorithm="bpe"), ValueError, "norm_bound must"),
        (lambda: simulate([0], [0], 5, algorithm="gp-ucb", dropout=0.1), ValueError, "neither"),
        (lambda: information_gain(Linear(), [1], 5, ridge=0), ValueError, "ridge must lie"),
    ],
)
def test_other_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_fault_that_the_first_check_missed_is_found_in_use():
    def kernel(left, right):
        return gram(left, right) + 5.0 * (np.abs(left - right.T) == 1)

    actions = np.r_[0, 1, np.linspace(0.1, 0.9, 1100)]
    agent = DPBE(actions, 100, kernel=kernel, norm_bound=1, **NOISE)
    phase = agent.ask()
    with pytest.raises(ValueError, match="positive semidefinite"):
        agent.tell([[0.0]])
    assert agent.ask() is phase


def test_a_kernel_in_single_precision_is_accepted():
    actions, values, norm = instance("camel", 200)
    kernel = gram(actions, actions).astype(np.float32)
    result = simulate(actions, values, 4000, 5, rng=0, kernel=kernel, norm_bound=norm, **NOISE)
    assert result.kept_best.all()


def test_any_layout_gives_the_same_result_and_is_not_kept():
    actions = np.arange(12).reshape(6, 2)
    expected = simulate(actions / 1, actions[:, 0] / 1, 200, 3, rng=0, kernel=Matern(5)).curves
    for form in (actions.astype(">i2"), np.asfortranarray(actions, np.float32), actions.tolist()):
        result = simulate(form, np.asarray(form)[:, 0], 200, 3, rng=0, kernel=Matern(5))
        assert_array_equal(result.curves, expected)
    agent = DPBE(mine := actions / 1, 10)
    mine[:] = -1
    assert_array_equal(agent.ask().points, [[0, 1]])


def test_labels_go_in_and_come_out(tmp_path):
    actions = pd.DataFrame({"price": [1.0, 2.0, 3.0]}, index=["low", "7", 7])
    agent, phase = second_phase(actions, **NOISE)
    phase = Phase.from_bytes(phase.to_bytes())
    assert phase.actions.tolist() == ["low", "7"]
    twin = pickle.loads(pickle.dumps(agent))
    reports = [phase.report(pd.Series({"7": 5, "low": 0})), phase.report({"7": 7, "low": 0})]
    assert agent.tell(reports).means.tolist() == [0, 6]
    assert twin.tell(pd.DataFrame({"7": [5, 7], "low": [0, 0]})).means.tolist() == [0, 6]
    agent.save(tmp_path / "agent")
    loaded = DPBE.load(tmp_path / "agent")
    assert (loaded.active.tolist(), loaded.recommend()) == (["7", 7], "7")
    with pytest.raises(ValueError, match="lacks 'low'"):
        phase.report({"7": 0, "high": 1})


def test_values_and_a_kernel_matrix_are_aligned_by_label():
    names = [f"n{i}" for i in range(30)]
    matrix = pd.DataFrame(gram(ACTIONS, ACTIONS), names, names)
    settings = {"horizon": 300, "rng": 0, "norm_bound": NORM}
    expected = simulate(ACTIONS, VALUES, kernel=matrix.to_numpy(), **settings)
    labelled = pd.DataFrame(ACTIONS, names), pd.Series(VALUES, names).sort_values()
    assert_array_equal(simulate(*labelled, kernel=matrix[::-1], **settings).curves, expected.curves)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"kernel": Matern([0.3, 0.2, 0.4], 1.2), "norm_bound": NORM},
        {"kernel": gram(ACTIONS, ACTIONS), "norm_bound": NORM, "rule": "width", **NOISE},
        {"kernel": gram, "norm_bound": NORM, "privacy": Central(20, 1e-6, 4), **NOISE},
    ],
)
def test_an_agent_saved_at_every_step_acts_the_same(settings, tmp_path):
    path, function = tmp_path / "agent", gram if settings.get("kernel") is gram else None
    steady, restarted = (DPBE(ACTIONS, 600, insecure_rng=0, **settings) for _ in range(2))
    for number in range(1, 11):
        for agent in (steady, restarted):
            run(agent, VALUES, np.random.default_rng(number), phases=number)
        restarted.save(path)
        restarted = DPBE.load(path, kernel=function)
        phases = restarted.ask(), steady.ask()
        if any(phases):
            assert_equal(*((phase.indices, phase.counts, phase.centre) for phase in phases))
    assert_array_equal(restarted.active, steady.active)
    assert len(steady.active) < 30
    assert path.stat().st_mode & 0o777 == 0o600


def test_loading_checks_the_kernel_and_the_bytes(tmp_path):
    DPBE(ACTIONS, 10, kernel=gram).save(path := tmp_path / "agent")
    with pytest.raises(ValueError, match="must be the function that the agent had, got None"):
        DPBE.load(path)
    with pytest.raises(ValueError, match="its values differ"):
        DPBE.load(path, kernel=SquaredExponential(0.3))
    path.write_bytes(path.read_bytes().replace(b"horizon", b"horizen"))
    with pytest.raises(ValueError, match="damaged"):
        DPBE.load(path, kernel=gram)


def test_committed_samples_still_open(tmp_path):
    def read(name):
        return (SAMPLES / f"{name}.v1").read_bytes()

    agent, phase = DPBE.load(SAMPLES / "agent.v1"), Phase.from_bytes(read("phase"))
    assert agent.ask() == phase
    assert (phase.actions.tolist(), phase.users, phase.min_users) == (["a", "b"], 3, 1)
    shuffler = Shuffler(phase, path=shutil.copy(SAMPLES / "record.v1", tmp_path))
    with pytest.raises(ValueError, match="user 'bo' has already reported"):
        shuffler.add(read("shares"), user="bo")
    shuffler.add(read("shares"), user="cy")
    assert shuffler.finish() == read("batch")
    heard = agent.tell(read("batch"))
    assert_allclose(heard.means, [0.25, -0.5], atol=4 * heard.privacy_std)
    assert heard.privacy_std < 0.03
    plain = DPBE.load(SAMPLES / "plain-agent.v1")
    assert plain.tell([read("report")]).means.tolist() == [0.25]


def test_threads_close_a_phase_once():
    agent, phase = second_phase()
    reports = [phase.report([0, 1]) for _ in range(3)]
    with ThreadPoolExecutor(4) as pool:
        outcomes = [pool.submit(agent.tell, reports) for _ in range(8)]
    assert sum(outcome.exception() is None for outcome in outcomes) == 1
    assert agent.rounds == 3


def test_the_plots_show_the_results():
    figure = Figure(dpi=30)
    left, right = figure.subplots(1, 2)
    results = [simulate(ACTIONS, VALUES, 500, 4, rng=0, alpha=alpha) for alpha in (0.9, 0.3)]
    results.append(simulate(ACTIONS, VALUES, 500, rng=0, algorithm="gp-ucb"))
    assert plot.kernel_regret({"mine": results[0]}, ax=left) is left
    assert_array_equal(left.lines[0].get_xydata().T, [results[0].times, results[0].curves.mean(0)])
    assert left.lines[0].get_label() == "mine"
    assert plot.users_and_regret(results, ax=right) is right
    points = [[result.users.mean(), result.regret.mean()] for result in results]
    assert [line.get_xydata().tolist() for line in right.lines] == [points[1::-1], points[2:]]
    figure.savefig(io.BytesIO())
    with pytest.raises(TypeError, match=r"must come from kernel_bandits\.simulate"):
        plot.kernel_regret([1.0], ax=left)
