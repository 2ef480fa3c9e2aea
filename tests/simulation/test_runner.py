"""What a seed guarantees, and the runner's executors, progress bars and Ctrl-C."""

import concurrent.futures
import io
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import dask
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fewbits import _core
from fewbits._seeding import draw_key
from fewbits._simulation import Batch, run_task, simulate
from fewbits.urns import _sampling
from simulation import urn_samplers
from stress.cluster import local_client


def collector(types, copies, distinct, group, urns, size, **options):
    prepared = _sampling.prepare_collector(types, copies, distinct, group, urns)
    return simulate(*prepared, size, **options)


ZIPF = 1 / np.arange(1, 301)
FRIEDMAN = (np.array([1, 2]), np.array([[0, 1], [1, 0]]))
# One model for each of the core's methods.
MODELS = {
    "few types": partial(collector, 20, 1, 20, 1, 3),
    "table": partial(collector, 30, 1, 25, 1, 20),
    "equal types": partial(collector, 1000, 1, 1000, 1, 1),
    "weights": partial(collector, ZIPF, 1, 300, 1, 2),
    "copies": partial(collector, ZIPF, 2, 300, 1, 1),
    "some weights": partial(collector, ZIPF, 2, 100, 1, 1),
    "half the weights": partial(collector, ZIPF, 1, 150, 1, 2),
    "tabulated urn": partial(urn_samplers.polya, np.arange(1, 4), np.eye(3, dtype=int), 50),
    "a few weights": partial(collector, ZIPF, 1, 9, 1, 1),
    "groups": partial(collector, 30, 2, 30, 4, 1),
    "occupancy": partial(urn_samplers.occupancy, 1000, 900),
    "birthday": partial(urn_samplers.birthday, 365),
    "urn": partial(urn_samplers.polya, *FRIEDMAN, 1001),
    "uneven urn": partial(urn_samplers.polya, np.arange(5), np.tri(5, dtype=int), 100),
    "huge urn": partial(urn_samplers.polya, FRIEDMAN[0] << 40, FRIEDMAN[1] << 39, 50),
    "direct urn": partial(urn_samplers.polya, FRIEDMAN[0], np.eye(2, dtype=int), 10**9),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def run(model, size, rng=7, executor=None, progress=False):
    return model(size, rng=rng, executor=executor, progress=progress)


def assert_same_draws_on(executor):
    for model in MODELS.values():
        assert_array_equal(run(model, 9, executor=executor), run(model, 9), strict=True)


class TestSeeds:
    @each_model
    def test_tier_and_threads_change_nothing(self, model, tier, threads):
        threads(3)
        draws = run(model, 6001)
        threads(1)
        _core.set_simd("portable")
        assert_array_equal(draws, run(model, 6001))

    @each_model
    def test_a_run_is_a_prefix_of_a_longer_one(self, model):
        longer = run(model, 100)
        for size in (0, 1, 3, 8, 61):
            assert_array_equal(run(model, size), longer[:size], strict=True)
        assert not np.array_equal(run(model, 100, rng=8), longer)

    @settings(max_examples=30)
    @given(st.integers(0, 2**62), st.integers(0, 40), st.integers(0, 40))
    def test_any_split_gives_the_same_rows(self, start, left, right):
        def rows(first, count):
            return _core.sample_polya(*FRIEDMAN, 99, Batch(draw_key(0), first, first + count))

        parts = [rows(start, left), rows(start + left, right)]
        assert_array_equal(np.concatenate(parts), rows(start, left + right))

    def test_a_generator_advances_by_one_key_whatever_the_size(self):
        model, first, second = MODELS["birthday"], *map(np.random.default_rng, (7, 7))
        draws = run(model, 50, rng=first)
        run(model, 1, rng=second)
        assert_array_equal(draws, run(model, 50, rng=np.random.SeedSequence(7)))
        assert first.bit_generator.state == second.bit_generator.state
        assert not np.array_equal(run(model, 50, rng=first), draws)
        assert not np.array_equal(run(model, 50, rng=None), run(model, 50, rng=None))

    @pytest.mark.parametrize(
        ("size", "shape"), [(None, ()), ((), ()), (np.uint8(6), (6,)), ([2, 3], (2, 3))]
    )
    def test_sizes(self, size, shape):
        expected = run(MODELS["urn"], 6)[: np.prod(shape, dtype=int)].reshape((*shape, 2))
        assert_array_equal(run(MODELS["urn"], size), expected, strict=True)

    @pytest.mark.parametrize(
        ("argument", "error", "message"),
        [
            ({"size": -1}, ValueError, "size must be at least 0, got -1"),
            ({"size": 2.5}, ValueError, "size must be a whole number"),
            ({"size": (10**6, 10**6)}, ValueError, "the draws would take"),
            ({"executor": 4}, TypeError, "get_executor"),
            ({"progress": "yes"}, TypeError, "progress must be"),
            ({"rng": -1}, ValueError, "rng must be"),
            ({"rng": 0.5}, TypeError, "rng must be"),
        ],
    )
    def test_bad_arguments_leave_the_generator_alone(self, argument, error, message):
        generator = np.random.default_rng(0)
        with pytest.raises(error, match=message):
            run(MODELS["birthday"], **{"size": 1, "rng": generator, **argument})
        assert generator.random() == np.random.default_rng(0).random()


class TestExecutors:
    def test_thread_pool(self):
        with ThreadPoolExecutor(3) as pool:
            assert_same_draws_on(pool)
            assert run(MODELS["urn"], (0, 4), executor=pool).shape == (0, 4, 2)
            assert_array_equal(run(MODELS["urn"], 999, executor=pool), run(MODELS["urn"], 999))

    @pytest.mark.spawns
    def test_process_pool(self):
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            assert_same_draws_on(pool)
            doomed = partial(urn_samplers.polya, FRIEDMAN[0], -FRIEDMAN[1], 9)
            with pytest.raises(ValueError, match=r"negative|empty"):
                run(doomed, 10, executor=pool)

    def test_a_failure_cancels_the_waiting_tasks(self):
        started, release = [], threading.Event()

        def sampler(batch):
            started.append(batch.start)
            if batch.start == 0:
                raise ZeroDivisionError
            release.wait(10)

        with ThreadPoolExecutor(1) as pool:
            with pytest.raises(ZeroDivisionError):
                run(partial(simulate, sampler, ()), 100, executor=pool)
            release.set()
        assert started in ([0], [0, 1])

    def test_an_executor_that_shuts_down_ends_the_call(self):
        pool, submitted = ThreadPoolExecutor(1), threading.Event()
        submit = pool.submit

        def submit_and_shut_down(function, *task):
            future = submit(submitted.wait, 10)
            if task[-1] == 3:
                pool.shutdown(wait=False, cancel_futures=True)
            return future

        pool.submit = submit_and_shut_down
        with pytest.raises(concurrent.futures.CancelledError):
            run(MODELS["birthday"], 3, executor=pool)
        submitted.set()


@pytest.mark.spawns
class TestDask:
    @pytest.fixture(scope="class")
    @staticmethod
    def client(tmp_path_factory):
        with (
            # Dask keeps asking a dead worker for its results until this time is up.
            dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
            local_client(tmp_path_factory.mktemp("dask")) as client,
        ):
            yield client

    def test_draws_equal_one_threads(self, client, threads):
        threads(1)
        assert_same_draws_on(client.get_executor())

    def test_a_worker_killed_mid_run_changes_nothing(self, client, threads, tmp_path):
        marker, caller = tmp_path / "victim", os.getpid()

        def sampler(*arguments):
            if arguments[-1].start >= 500 and os.getpid() != caller:
                try:
                    with marker.open("x") as file:
                        file.write(str(os.getpid()))
                except FileExistsError:
                    pass
                else:
                    os.kill(os.getpid(), signal.SIGKILL)
            return _core.sample_polya(*arguments)

        workers = set(client.run(os.getpid).values())
        model = partial(simulate, sampler, (*FRIEDMAN, 1001), row_shape=(2,))
        draws = run(model, 1000, executor=client.get_executor())
        client.wait_for_workers(2, timeout=60)
        assert workers - set(client.run(os.getpid).values()) == {int(marker.read_text())}
        threads(1)
        assert_array_equal(draws, run(MODELS["urn"], 1000))


def interrupted(function, *arguments, **keywords):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            function(*arguments, **keywords)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


class TestCtrlC:
    @pytest.mark.parametrize("count", [1, 2])
    @pytest.mark.parametrize(
        "endless",
        [
            partial(collector, 20, 2, 20, 1, 10**15),
            partial(collector, 10**6, 1, 10**6, 1, 10**15),
            partial(collector, ZIPF, 2, 100, 1, 10**15),
            partial(collector, 10**15, 1, 10**15, 2, 1),
            partial(urn_samplers.polya, FRIEDMAN[0], np.array([[-1, 1], [1, -1]]), 10**15),
            partial(urn_samplers.polya, *FRIEDMAN, 10**15),
        ],
        ids=["lanes", "equal types", "weights", "groups", "urn in lanes", "urn"],
    )
    def test_an_endless_replicate_stops(self, endless, threads, count):
        threads(count)
        before = run(MODELS["urn"], 5000)
        interrupted(run, endless, 20)
        assert_array_equal(run(MODELS["urn"], 5000), before)

    def test_waiting_tasks_are_cancelled(self):
        started, release = [], threading.Event()

        def sampler(batch):
            started.append(batch.start)
            release.wait(10)

        with ThreadPoolExecutor(1) as pool:
            interrupted(run, partial(simulate, sampler, ()), 100, executor=pool)
            release.set()
        assert started in ([], [0])


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


class TestProgress:
    @pytest.mark.parametrize(
        ("stream", "progress", "delay", "shown"),
        [
            (io.StringIO, True, 1000, True),
            (Terminal, False, 0, False),
            (Terminal, None, 0, True),
            (Notebook, None, 0, True),
            (Terminal, None, 1000, False),
            (io.StringIO, None, 0, False),
        ],
    )
    def test_when_a_bar_shows(self, monkeypatch, stream, progress, delay, shown):
        monkeypatch.setattr(sys, "stderr", stream())
        monkeypatch.setattr("fewbits._progress.BAR_DELAY_SECONDS", delay)
        before = set(threading.enumerate())
        assert_array_equal(run(MODELS["urn"], 50, progress=progress), run(MODELS["urn"], 50))
        text = sys.stderr.getvalue()
        assert "50/50" in text if shown else text == ""
        assert set(threading.enumerate()) <= before

    def test_a_bar_follows_an_executor(self, monkeypatch):
        monkeypatch.setattr(sys, "stderr", io.StringIO())

        def sampler(batch):
            deadline = time.monotonic() + 10
            while batch.start and "1/2" not in sys.stderr.getvalue():
                assert time.monotonic() < deadline
                time.sleep(0.01)
            return np.zeros(1)

        with ThreadPoolExecutor(1) as pool:
            run(partial(simulate, sampler, ()), 2, executor=pool, progress=True)
        assert "2/2" in sys.stderr.getvalue()

    @pytest.mark.parametrize("count", [1, 2])
    def test_the_core_reports_on_the_calling_thread_and_stops_if_that_fails(self, threads, count):
        threads(count)
        counts, callers = [0], set()

        def report(finished):
            counts.append(finished)
            callers.add(threading.get_ident())
            if len(set(counts)) > 3:
                raise BrokenPipeError

        with pytest.raises(BrokenPipeError):
            _core.sample_polya(*FRIEDMAN, 10**6, Batch(draw_key(0), 0, 10**6, report))
        assert counts == sorted(counts)
        assert counts[-1] < 10**6
        assert callers == {threading.get_ident()}

    @pytest.mark.spawns
    def test_tqdm_is_not_imported_for_a_short_run(self):
        code = (
            "import sys; from fewbits.urns import Birthday;"
            "Birthday(9).rvs(9, rng=[0]);"
            "sys.exit('tqdm' in sys.modules)"
        )
        subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_a_task_aligns_the_arrays_that_it_receives():
    def sampler(plain, nested, batch):
        return [(array.flags.aligned, array.tolist()) for array in (plain, nested[0].key)]

    array = np.frombuffer(b"-" + np.arange(2.0).tobytes(), offset=1)
    assert not array.flags.aligned
    assert run_task(sampler, (array, (Batch(array, 0, 1),)), (), 0, 1) == [(True, [0, 1])] * 2
