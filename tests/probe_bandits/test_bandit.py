"""`ProbeBandit` as an experimenter uses it."""

import copy
import itertools
import json
import pickle
import signal
import sys
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewbits.probe_bandits import POLICIES, ProbeBandit, _stored, trace
from probe_bandits.interrupts import interrupted_after

MEANS = {"cold": 0, (80, "slow"): 1, 0.5: 0.4}
VARIANCES = {"ruler": 2, "laser": 0.2}
SAMPLE = Path(__file__).with_name("bandit_v1.json")


def play(bandit, rounds, seed=0):
    asked = []
    for noise in np.random.default_rng(seed).normal(size=rounds):
        asked.append(bandit.ask())
        action, probe = asked[-1]
        bandit.tell(action, probe, MEANS[action] + VARIANCES[probe] ** 0.5 * noise)
    return asked


def played(rounds, policy="ucb+"):
    bandit = ProbeBandit(MEANS, VARIANCES, policy, rng=0)
    play(bandit, rounds)
    return bandit


@pytest.mark.parametrize("policy", POLICIES)
def test_an_experiment_finds_the_best_pair(policy):
    bandit = played(500, policy)
    assert bandit.recommend() == ((80, "slow"), "laser")
    assert (bandit.actions, bandit.probes) == (tuple(MEANS), tuple(VARIANCES))
    assert repr(bandit) == f"ProbeBandit(3 actions, 2 probes, policy={policy!r}, rounds=500)"


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("rounds", [0, 1, 4, 9, 333])
def test_stored_bandits_continue_identically_and_asking_changes_nothing(policy, rounds):
    bandit = played(rounds, policy)
    text = bandit.to_json()
    assert bandit.ask() == bandit.ask() == bandit.ask_batch()[:2]
    assert bandit.to_json() == text
    reformatted = json.dumps(json.loads(text), indent=2, sort_keys=True).encode()
    copies = [ProbeBandit.from_json(reformatted), pickle.loads(pickle.dumps(bandit))]
    copies.append(copy.copy(bandit))
    expected = play(bandit, 200, seed=1)
    for each in copies:
        assert play(each, 200, seed=1) == expected
        assert each.to_json() == bandit.to_json()


def test_the_first_format_still_opens():
    bandit = ProbeBandit.from_json(SAMPLE.read_text())
    assert (bandit.actions, bandit.policy, bandit.rounds) == (tuple(MEANS), "thompson", 41)
    assert bandit.recommend() == ((80, "slow"), "laser")
    assert bandit.tell("cold", "laser", 0.25, id="run 7") == 0


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("rounds", [50, 30_000])
def test_a_column_equals_its_rows(policy, rounds):
    log = trace(MEANS, VARIANCES, rounds, policy, rng=1)
    whole, single = (ProbeBandit(MEANS, VARIANCES, policy, rng=1) for _ in range(2))
    assert whole.tell(*log) == rounds
    assert all(map(single.tell, *log, strict=True))
    assert whole.to_json() == single.to_json()


def test_batches_of_the_default_are_the_batched_policy():
    log = trace([0, 1, 0.7], [1, 2], 20_000, "batched", rng=2)
    for policy in ("ucb+", "batched"):
        bandit, batches = ProbeBandit(3, 2, policy), 0
        while bandit.rounds < 20_000:
            action, probe, count = bandit.ask_batch()
            rows = slice(bandit.rounds, bandit.rounds + count)
            assert {*zip(log.actions[rows], log.probes[rows], strict=True)} == {(action, probe)}
            bandit.tell(action, probe, log.rewards[rows])
            batches += 1
        assert batches < 1000


def test_a_warm_start_in_any_order_gives_the_pooled_estimates():
    rng = np.random.default_rng(3)
    log = pd.DataFrame({"a": rng.integers(4, size=8000), "p": rng.integers(2, size=8000)})
    log["x"] = rng.normal(1e9 + log.a, 1 + 2 * log.p)
    cells = log.groupby(["a", "p"]).x
    variances = ((log.x - cells.transform("mean")) ** 2).groupby(log.p).sum()
    variances /= (cells.size() - 1).groupby("p").sum()
    weights = 1 / log.p.map(variances)
    totals = weights.groupby(log.a).sum()
    for rows in (log, log.sort_values(["p", "x"])):
        bandit = ProbeBandit(4, 2)
        bandit.tell(rows.a, rows.p, rows.x)
        summary = bandit.summary()
        actions, probes = pd.DataFrame(summary.actions), pd.DataFrame(summary.probes)
        assert probes.variance.tolist() == pytest.approx(variances.tolist())
        assert actions.pulls.tolist() == log.groupby("a").size().tolist()
        means = (weights * (log.x - 1e9)).groupby(log.a).sum() / totals
        assert (actions["mean"] - 1e9).tolist() == pytest.approx(means.tolist(), abs=1e-5)
        assert actions.error.tolist() == pytest.approx((totals**-0.5).tolist(), rel=0.01)
        assert bandit.ask() == bandit.recommend() == (3, 0)


@pytest.mark.parametrize("index", [["x", "y"], [True, False], [1, 0], [np.nan, 2.5]])
def test_series_are_aligned_by_label(index):
    actions, rewards = pd.Series([0, 1], index), pd.Series([20.0, 10.0], index[::-1])
    bandit = ProbeBandit(2, 1)
    bandit.tell(actions, 0, rewards)
    assert [row.mean for row in bandit.summary().actions] == [10, 20]
    for labels in (["y", "z"], ["y", "y"]):
        with pytest.raises(ValueError, match=r"action and reward must have .* row labels"):
            bandit.tell(actions, 0, rewards.set_axis(labels))


def test_names_are_never_positions_and_text_stays_text():
    bandit = ProbeBandit(np.array([20, 1]), np.array(["1", "né\0e"]))
    bandit.tell([1, 20], ["1", "né\0e"], [5, 7])
    restored = ProbeBandit.from_json(bandit.to_json())
    assert [row[:3] for row in restored.summary().actions] == [(20, 1, 7), (1, 1, 5)]
    with pytest.raises(ValueError, match="action must be one of 20, 1; got 0"):
        restored.tell(0, "1", 0)
    with pytest.raises(ValueError, match="probe must be one of"):
        restored.tell(1, 1, 0)


def test_what_is_unknown_is_not_guessed():
    bandit = ProbeBandit(2, 2)
    bandit.tell(0, 0, 3)
    (first, second), probe = bandit.summary().actions, bandit.summary().probes[0]
    assert first.mean == 3
    assert np.isnan([first.error, second.mean, probe.variance]).all()
    with pytest.raises(ValueError, match="until some pair has been told twice"):
        bandit.recommend()
    assert ProbeBandit(1, 1).recommend() == (0, 0)


def test_a_lucky_few_rewards_are_not_recommended():
    bandit = ProbeBandit(2, 2)
    bandit.tell(0, 0, np.random.default_rng(0).normal(1, 1, 400))
    bandit.tell(1, 0, 2.0)
    bandit.tell(0, 1, [0.5, 1.5])
    assert bandit.recommend() == (0, 0)


@settings(max_examples=50)
@given(st.lists(st.lists(st.integers(0, 15), max_size=8), max_size=8))
def test_replays_count_each_id_once(deliveries):
    bandit, once = ProbeBandit(3, 2, rng=0), ProbeBandit(3, 2, rng=0)
    for turn, ids in enumerate(deliveries):
        rows, before = np.array(ids, int), bandit.rounds
        columns = (rows % 3, rows % 2, np.sin(rows))
        if turn % 2:
            counted = bandit.tell(*columns, id=rows)
        else:
            counted = sum(bandit.tell(*row, id=i) for *row, i in zip(*columns, ids, strict=True))
        assert counted == bandit.rounds - before
        bandit = ProbeBandit.from_json(bandit.to_json())
    rows = np.array(list(dict.fromkeys(i for ids in deliveries for i in ids)), int)
    once.tell(rows % 3, rows % 2, np.sin(rows), id=rows.tolist())
    assert bandit.to_json() == once.to_json()


def test_one_id_covers_a_whole_call():
    bandit = ProbeBandit(2, 2)
    assert [bandit.tell(0, 1, [1, -0.0, 3], id=("day", 1)) for _ in range(2)] == [3, 0]
    assert bandit.tell([0, 0, 0], 1, np.array([1.0, 0, 3]), id=("day", 1)) == 0
    assert bandit.tell(0, 1, []) == 0
    assert bandit.tell(0, 1, 4, id=uuid.UUID(int=7)) == 1
    assert bandit.tell(0, 1, 4, id=str(uuid.UUID(int=7))) == 0


@pytest.mark.parametrize(
    ("arguments", "ids", "error", "message"),
    [
        ((0, 0, np.nan), None, ValueError, "reward must be finite.*nan"),
        ((0, 0, np.float32("inf")), "new", ValueError, "reward must be finite.*inf"),
        ((0, 0, [1, 1e101]), None, ValueError, r"at most 1e\+100"),
        ((0, 0, 10**400), None, ValueError, "range of float64"),
        ((0, 0, "1"), None, TypeError, "reward must be real"),
        ((0, 0, None), None, TypeError, "reward must be real"),
        ((0, 0, np.ma.array([1, 2], mask=[0, 1])), None, ValueError, "masked"),
        ((0, 0, [[1.0]]), None, ValueError, "reward must be one value or a vector"),
        ((3, 0, 1.0), "new", ValueError, "action must be at most 2, got 3"),
        ((0, -1, 1.0), None, ValueError, "probe must be at least 0, got -1"),
        ((0.5, 0, 1.0), None, ValueError, "action must be a whole number"),
        (([True], [0], [1.0]), None, TypeError, "action must hold integers"),
        ((True, 0, 1.0), None, TypeError, "action must be an integer"),
        (([0, 3], 0, [1, 2]), None, ValueError, r"action must lie in \[0, 3\), got 3"),
        (([0, 1], 0, [1, 2, 3]), None, ValueError, "columns must have one length"),
        (([0, 1], 0, 1.0), None, ValueError, "reward must have an entry for each row"),
        ((0, 0, 2.0), "old", ValueError, "id 'old' was already told with another"),
        ((0, 0, [5, 2]), ["new", "old"], ValueError, "id 'old' was already told"),
        ((0, 0, [5, 2]), ["new", "new"], ValueError, "id 'new' was already told"),
        ((0, 0, [5, 2]), ["new", None], TypeError, "id must be a string"),
        ((0, 0, 1.0), np.nan, ValueError, "id must be finite"),
    ],
)
def test_a_bad_tell_changes_nothing(arguments, ids, error, message):
    bandit = ProbeBandit(3, 2)
    bandit.tell(0, 0, 1, id="old")
    before = bandit.to_json()
    with pytest.raises(error, match=message):
        bandit.tell(*arguments, id=ids)
    assert bandit.to_json() == before


@pytest.mark.parametrize(
    ("actions", "error", "message"),
    [
        (0, ValueError, "actions must be at least 1"),
        (2**22, ValueError, "actions times probes must be at most"),
        (range(10**12), ValueError, "actions must be at most"),
        ([], ValueError, "actions must be at least 1"),
        (["a", "a"], ValueError, "distinct, got 'a' twice"),
        ("ab", TypeError, "a count or a sequence of names"),
        ({"a", "b"}, TypeError, "a count or a sequence of names"),
        ([object()], TypeError, "each action must be a string"),
    ],
)
def test_bad_names(actions, error, message):
    with pytest.raises(error, match=message):
        ProbeBandit(actions, 2)


def test_damaged_json_is_refused():
    text = played(30).to_json()
    for place in range(len(text)):
        changed = text[:place] + ("7" if text[place] != "7" else "1") + text[place + 1 :]
        for damaged in (text[:place], changed):
            try:
                restored = ProbeBandit.from_json(damaged)
            except ValueError as error:
                restored = str(error)
            # A change to a number's seventeenth digit may name the same float.
            assert "JSON" in restored if isinstance(restored, str) else restored.to_json() == text
    with pytest.raises(ValueError, match="in format 2, and this release reads 1"):
        ProbeBandit.from_json(text.replace('"version": 1', '"version": 2'))
    with pytest.raises(ValueError, match="checksum does not match"):
        ProbeBandit.from_json(text.removesuffix("}") + ', "exploration": 2.0}')
    with pytest.raises(TypeError, match="text must be a string"):
        ProbeBandit.from_json(json.loads(text))


@pytest.mark.parametrize(
    "change",
    [
        {"cells": [[3, 0, 1, 0, 0, 0]]},
        {"cells": [[0, 0, 1, 0, 0, 0]] * 2},
        {"cells": [[0, 0, -1, 0, 0, 0]]},
        {"cells": [[0, 0, 1, np.inf, 0, 0]]},
        {"cells": "none"},
        {"weights": [1]},
        {"batch_action": 9},
        {"batch_left": 1e300},
        {"batch_left": 5},
        {"round_due": np.nan},
        {"weights": [1, np.inf]},
    ],
)
def test_an_impossible_state_is_refused_despite_its_checksum(change):
    body = _stored.unseal(played(30).to_json())
    body["state"] |= change
    body["checksum"] = zlib.crc32(json.dumps(body, sort_keys=True).encode())
    with pytest.raises(ValueError, match=r"damaged: (?!its checksum)"):
        ProbeBandit.from_json(json.dumps(body))


@pytest.mark.parametrize("change", [{"key": ""}, {"state": 3}, {"ids": [1]}])
def test_a_field_of_the_wrong_type_is_refused_in_one_line(change):
    with pytest.raises(ValueError, match=r"damaged: a field has the wrong type or length$"):
        ProbeBandit.from_json(_stored.seal(_stored.unseal(played(30).to_json()) | change))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_series_of_names_is_its_rows(dtype):
    names, rewards = ["c", "a", "c", "b"], [1.0, 2.0, 4.0, 8.0]
    bandit = ProbeBandit(["a", "b", "c"], 1)
    for wrong in ("z", None):
        with pytest.raises(ValueError, match="action must be one of"):
            bandit.tell(pd.Series([*names[:3], wrong], dtype=dtype), 0, rewards)
    bandit.tell(pd.Series(names, dtype=dtype), 0, rewards)
    assert [row.mean for row in bandit.summary().actions] == [2, 8, 2.5]


@pytest.mark.parametrize("policy", POLICIES)
def test_a_log_cut_anywhere_leaves_the_state_that_its_rows_do(policy):
    rng = np.random.default_rng(0)
    log = rng.integers(4, size=300), rng.integers(3, size=300), rng.normal(size=300)
    singly = ProbeBandit(4, 3, policy, rng=0)
    for count, row in enumerate(zip(*log, strict=True), 1):
        singly.tell(*row)
        whole = ProbeBandit(4, 3, policy, rng=0)
        whole.tell(*(column[:count] for column in log))
        assert (whole.to_json(), whole.ask()) == (singly.to_json(), singly.ask())


def test_threads_lose_no_reward():
    bandit, rewards = ProbeBandit(3, 2), np.random.default_rng(0).normal(size=50_000)

    def work(task):
        bandit.tell(task % 3, task % 2, rewards)
        for reward in rewards[:500]:
            bandit.tell(*bandit.ask(), reward)
        bandit.to_json()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))
    assert bandit.rounds == 8 * 50_500


def test_ctrl_c_leaves_no_part_of_a_log_behind():
    bandit, rewards = ProbeBandit(3, 2), np.arange(10.0**6)
    with interrupted_after(0.1):
        while True:
            bandit.tell(0, 0, rewards)
    assert bandit.rounds % 10**6 == 0
    assert bandit.tell(0, 0, 1.0) == 1


@pytest.mark.parametrize("reward", [1.0, [1.0, 2.0], np.arange(30_000.0)], ids=np.size)
def test_a_retry_counts_once_wherever_the_first_try_was_interrupted(reward):
    def interrupt_at(step):
        steps = itertools.count()

        def profile(frame, event, _):
            if frame.f_code.co_filename.endswith("/_bandit.py") and next(steps) == step:
                raise KeyboardInterrupt

        return profile

    for step in itertools.count():
        bandit = ProbeBandit(3, 2)
        try:
            sys.setprofile(interrupt_at(step))
            bandit.tell(0, 0, reward, id="run")
        except KeyboardInterrupt:
            bandit.tell(0, 0, reward, id="run")
            assert bandit.rounds == np.size(reward)
        else:
            break
        finally:
            sys.setprofile(None)
    assert step > 5


def test_a_signal_handlers_rewards_are_not_lost():
    # Each reward of this policy takes a scan of the actions, which makes the call long.
    bandit, told, refusals = ProbeBandit(20_000, 1, "batched"), [], []
    before = signal.signal(signal.SIGVTALRM, lambda *_: told.append(bandit.tell(1, 0, 1.0)))
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.005, 0.005)
    try:
        while not refusals and len(told) < 50:
            try:
                told.append(bandit.tell(0, 0, np.zeros(50_000)))
            except ValueError as error:
                refusals.append(str(error))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert "signal handler" in refusals[0]
    assert bandit.rounds == sum(told)
