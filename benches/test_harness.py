"""The harness itself: it must be able to fail."""

import ctypes.util
import dataclasses
import time
import timeit
from itertools import groupby

import pytest

import matrix_libraries
import matrix_problems
from fields import BITS, P64, binary, field_id, require_equal
from harness import (
    Contender,
    Gate,
    Measurement,
    MissingPeerError,
    Row,
    Standing,
    Target,
    on_any_simd,
    over_peer,
    table,
)
from peers import installed
from peers.m4ri import m4ri

PAUSE = 0.01


@pytest.fixture
def rows():
    return []


class UnrecordedBenchmark:
    """Times even under --benchmark-disable, and stays out of pytest-benchmark's saved results."""

    enabled = True

    def __init__(self):
        self.extra_info, self.stats = {}, {}

    def pedantic(self, target, teardown, rounds, iterations):
        times = []
        for _ in range(rounds):
            times.append(timeit.timeit(target, number=iterations) / iterations)
            teardown()
        self.stats["min"] = min(times)


@pytest.fixture
def trial(rows):
    return Gate(UnrecordedBenchmark(), "avx512", rows)


def doubler(name, pause=0.0, calls=None, **settings):
    def run(x):
        if calls is not None:
            calls.append((name, x))
        if pause:
            time.sleep(pause)
        return 2 * x

    return Contender(name, run, [(1,), (2,)], lambda result: require_equal(result, 2), **settings)


def test_a_slow_contender_fails_the_floor(trial, rows):
    with pytest.raises(pytest.fail.Exception, match="BELOW FLOOR"):
        trial("work", doubler("ours", PAUSE), Target([doubler("peer")], over_peer(1)), budget=0.03)
    assert len(rows) == 1


def test_the_fastest_rival_counts(trial, rows):
    rivals = [doubler("slow", PAUSE, scale=1000), doubler("fast", PAUSE)]
    trial("work", doubler("ours"), Target(rivals, over_peer(10)), budget=0.03)
    assert (rows[0].standing.best.name, rows[0].verdict) == ("fast", "goal met")


@pytest.mark.parametrize("culprit", ["ours", "peer"])
def test_a_wrong_result_fails_the_check(trial, rows, culprit):
    sides = {name: doubler(name) for name in ("ours", "peer")}
    sides[culprit] = dataclasses.replace(sides[culprit], run=lambda x: 3 * x)
    with pytest.raises(AssertionError, match="wrong result"):
        trial("work", sides["ours"], Target([sides["peer"]], None))
    assert not rows


def test_a_missing_peer_is_not_measured(trial, rows, monkeypatch):
    monkeypatch.setattr(installed, "_library_file", lambda name: None)
    problem = matrix_problems.square(BITS, "matmul", 8)
    trial("work", matrix_libraries.ours(problem), Target(m4ri(problem), over_peer(6)), budget=0.01)
    assert table.markdown_row(rows[0]).endswith("M4RI: not measured | - | 6x | 6x | not measured |")


def test_an_isal_without_the_version_call_is_missing(monkeypatch):
    monkeypatch.setattr(installed, "_library_file", lambda name: ctypes.util.find_library("c"))
    with pytest.raises(MissingPeerError, match="ISA-L"):
        installed.library("ISA-L")


def test_rounds_interleave_and_rotate_and_a_slow_peer_runs_once(trial):
    calls = []
    peers = [doubler("peer", PAUSE, calls), doubler("slow", 0.3, calls)]
    trial("work", doubler("ours", PAUSE, calls), Target(peers, None), budget=0.1)
    names = [name for name, _ in calls]
    assert names.count("slow") == 1
    assert names[5:7] == ["ours", "peer"]
    assert [x for name, x in calls if name == "ours"][:4] == [1, 2, 1, 2]


def test_each_batch_of_short_calls_follows_one_more_of_its_own(trial):
    calls = []
    trial("work", doubler("ours", calls=calls), Target([doubler("peer", calls=calls)], None))
    turns = [(name, len(list(run))) for name, run in groupby(name for name, _ in calls)]
    # A batch is a power of two.
    assert {(name, (count - 1).bit_count()) for name, count in turns[6:-1]} == {
        ("ours", 1),
        ("peer", 1),
    }


def test_preparation_is_not_timed(trial, rows):
    def prepare(x):
        time.sleep(5 * PAUSE)
        return (x,)

    peer = doubler("peer", PAUSE, prepare=prepare)
    trial("work", doubler("ours"), Target([peer], None), budget=0.03)
    assert rows[0].standing.best.cost < 5 * PAUSE


@pytest.mark.parametrize(
    ("tier", "goal", "ratio", "verdict"),
    [
        ("avx512", over_peer(6), 6, "goal met"),
        ("avx512", over_peer(6), 5.9, "BELOW FLOOR"),
        ("avx2", over_peer(6), 5.9, "aim met"),
        ("avx2", over_peer(6), 1.9, "floor met"),
        ("avx2", over_peer(6), 0.99, "BELOW FLOOR"),
        ("neon", over_peer(6), 0.1, "below goal"),
        ("avx2", on_any_simd(100), 99, "BELOW FLOOR"),
        ("neon", on_any_simd(100), 99, "BELOW FLOOR"),
        ("portable", on_any_simd(100), 99, "below goal"),
    ],
)
def test_verdicts(tier, goal, ratio, verdict):
    standing = Standing(Measurement("peer", ratio), goal)
    assert Row("work", tier, Measurement("ours", 1), standing).verdict == verdict


@pytest.mark.parametrize(("yardstick", "verdict"), [(0.7, "second goal met"), (0.6, "BELOW FLOOR")])
def test_either_goal_will_do(yardstick, verdict):
    peer = Standing(Measurement("peer", 2), over_peer(5))
    alternative = Standing(Measurement("XOR", yardstick), on_any_simd(1 / 1.5))
    assert Row("work", "avx512", Measurement("ours", 1), peer, alternative).verdict == verdict


@pytest.mark.parametrize("field", [BITS, binary(16), P64], ids=field_id)
def test_the_product_check_catches_any_one_wrong_entry(field):
    problem = matrix_problems.product(field, 5, 6, 7)
    for place in range(problem.answer.size):
        wrong = problem.answer.copy()
        wrong.flat[place] ^= 1
        with pytest.raises(AssertionError, match="wrong result"):
            matrix_problems.check_product(field, *problem.inputs[0], wrong)
