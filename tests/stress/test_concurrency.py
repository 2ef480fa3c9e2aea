"""Every call from eight threads at once, and in the child of a process that has made it."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fewbits
from stress import catalogue as c
from stress.calls import On, by_name
from stress.processes import forks, in_child

THREADS = 8
RANDOM = np.random.default_rng(0)
IDS = np.arange(300_000)
DATABASE = On(c.pir.Server([RANDOM.bytes(1 << 20) for _ in range(6)]))
# Large enough for the core to start threads of its own. test_runtime.py has the algebra.
LARGE = [
    On(c.urns.Collector(300)).rvs(3000, rng=0),
    c.tensor.hitting_time((20, 20, 20), 300, rng=0),
    c.probes.simulate([1.0, 0.5], [0.5, 2.0], 1000, 50, rng=0),
    DATABASE.answer(On(c.CLIENT).query(4)),
    c.gof.identity_test([3] * 500, [0.002] * 500, rng=0),
    On(c.PROTOCOL).tally(IDS % 2, IDS, seed=3),
    c.kernels.simulate(c.POINTS, c.VALUES, 4096, 50, **c.NOISE, rng=0),
    c.onebit.fit(RANDOM.random((200, 200)) < 0.3, rank=2, ridge=9.0, tol=0.1),
]


def outcome(trial):
    try:
        return trial.run()
    except ValueError as refusal:
        return str(refusal)


def summary(trial, results):
    """What the calls gave, in any order, and what they left."""
    answers = [result if isinstance(result, str) else trial.answer(result) for result in results]
    return sorted(answers, key=repr)


@pytest.fixture
def _restless_threads():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(before)


def at_once(trial):
    barrier = threading.Barrier(THREADS)

    def run(_):
        barrier.wait()
        return outcome(trial)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


def is_shareable(call):
    """Threads must take turns to write to one array, as in NumPy, and to open a counter's file."""
    return call.action not in ("__imul__", c.publish_once) and "out" not in call.written


@pytest.mark.usefixtures("_restless_threads")
@by_name([*filter(is_shareable, c.COMPUTATIONS), *LARGE])
def test_threads_that_share_objects_get_what_they_would_in_turn(call):
    shared, alone = call.prepare(), call.prepare()
    assert summary(shared, at_once(shared)) == summary(
        alone, [outcome(alone) for _ in range(THREADS)]
    )


def is_bound_to_its_process(trial):
    """Whether the call spends privacy that parent and child would both spend."""
    spenders = (fewbits.factorization.Counter, fewbits.pir.Client)
    if isinstance(trial.subject, spenders):
        return trial.call.action in ("update", "extend", "close", "query", "retry", "decode")
    return trial.call.subject is c.CENTRAL_AGENT


class TestFork:
    pytestmark = forks

    def test_a_child_repeats_every_call_on_its_own_objects_and_its_parents(self):
        calls = c.COMPUTATIONS + LARGE

        def summaries(trials):
            return [summary(trial, [outcome(trial)]) for trial in trials]

        expected = summaries(call.prepare() for call in calls)
        inherited = [call.prepare() for call in calls]
        own, borrowed = in_child(
            lambda: (summaries(call.prepare() for call in calls), summaries(inherited)), seconds=120
        )
        for trial, wanted, first, second in zip(inherited, expected, own, borrowed, strict=True):
            assert first == wanted, trial.call.name
            if is_bound_to_its_process(trial):
                assert "fork" in second[0], trial.call.name
            else:
                assert second == wanted, trial.call.name
