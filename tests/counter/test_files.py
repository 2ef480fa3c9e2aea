"""A counter on the disk: restarts, kills, damage, and files of the first release."""

import errno
import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fewbits.factorization import Counter, _counter, binary_tree, blt, optimal_prefix
from fewbits.factorization._counter_files import _PLAN, _STATE

BUDGET = {"epsilon": 1, "delta": 1e-6}
SAMPLES = Path(__file__).with_name("samples")
STRATEGIES = {
    "default": lambda T: None,
    "blt": blt,
    "tree": lambda T: binary_tree(T, decoder="online"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "counter"


def log_of(path):
    return Path(f"{path}.log")


def publish(path, values, step=None, **settings):
    with Counter(**{"horizon": 8, **BUDGET, **settings}, path=path) as counter:
        return counter.extend(values, step)


@pytest.mark.parametrize(("name", "days"), [("default", 365), ("blt", 20), ("tree", 20)])
def test_a_daily_job_publishes_what_one_process_would(name, days, path):
    settings = {**BUDGET, "shape": 3, "strategy": STRATEGIES[name](days)}
    values = np.random.default_rng(0).poisson(100, (days, 3))
    unbroken = Counter(days, **settings, insecure_rng=np.random.default_rng(1))
    rng, totals = np.random.default_rng(1), []
    for day, x in enumerate(values):
        with Counter(days, **settings, path=path, insecure_rng=rng) as counter:
            assert counter.steps == day
            totals.append(counter.update(x, step=day))
        assert np.array_equal(totals[-1], unbroken.update(x))
    with Counter(days, **settings, path=path, insecure_rng=rng) as counter:
        assert np.array_equal(counter.std, unbroken.std)
        assert np.array_equal(counter.update(values[7], step=7), totals[7])
        assert np.array_equal(counter.extend(values, step=0), totals)
        with pytest.raises(ValueError, match="past the horizon"):
            counter.update(values[0])


def test_repeats_across_calls_of_any_length(path):
    values = np.arange(8.0)
    totals = np.concatenate([publish(path, part) for part in np.split(values, [3, 4])])
    with Counter(8, **BUDGET, path=path) as counter:
        for first, last in itertools.combinations(range(9), 2):
            assert np.array_equal(counter.extend(values[first:last], first), totals[first:last])


def test_resuming_never_plans_again(path, monkeypatch):
    publish(path, [1])
    monkeypatch.delattr(_counter, "plan_for")
    assert len(publish(path, [1])) == 1


KILLED_JOB = """
import os, signal, sys
from fewbits.factorization import Counter

folder, fatal = sys.argv[1], int(sys.argv[2])
def job():
    calls = 0
    def die_at_one_call(frame, event, function):
        nonlocal calls
        names = "advance_feedback truncate write flush fsync replace".split()
        if event in ("c_call", "c_return") and function.__name__ in names:
            calls += 1
            if calls == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.setprofile(die_at_one_call)
    with Counter(8, epsilon=1, delta=1e-6, path=f"{folder}/{fatal}") as counter:
        for step in range(2):
            with open(f"{folder}/{fatal}.published", "a") as published:
                print(counter.update(10.0 * step, step=step), file=published)
    os._exit(0)

Counter(8, epsilon=1, delta=1e-6).update(0)
while True:
    if (child := os.fork()) == 0:
        job()
    if os.waitpid(child, 0)[1] != signal.SIGKILL:
        break
    fatal += 1
print(fatal)
"""


@pytest.mark.spawns
def test_a_kill_before_or_after_any_write_loses_and_repeats_nothing(tmp_path):
    """Each job is killed one call later than the last, from its first write until one survives."""
    command = [sys.executable, "-W", "ignore", "-c", KILLED_JOB, tmp_path, "1"]
    jobs = int(subprocess.check_output(command, timeout=120))
    outcomes = set()
    for job in range(1, jobs + 1):
        record = tmp_path / f"{job}.published"
        published = list(map(float, record.read_text().split())) if record.exists() else []
        with Counter(8, **BUDGET, path=tmp_path / str(job)) as counter:
            outcomes.add((len(published), counter.steps))
            totals = counter.extend([0, 10, 20], step=0)
            assert totals[: len(published)].tolist() == published
            assert np.abs((totals - [0, 10, 30]) / counter.std[:3]).max() < 8
        assert np.array_equal(publish(tmp_path / str(job), [0, 10, 20], step=0), totals)
    assert outcomes == {(0, 0), (0, 1), (1, 1), (1, 2), (2, 2)}
    assert not list(tmp_path.glob(".*"))


@pytest.mark.spawns
def test_another_process_is_locked_out_until_the_holder_dies(path):
    code = (
        "import sys; from fewbits.factorization import Counter;"
        "c = Counter(8, epsilon=1, delta=1e-6, path=sys.argv[1]); print(c.update(5)); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-u", "-c", code, path], **pipes) as holder:
        total = float(holder.stdout.readline())
        with pytest.raises(ValueError, match="already open"):
            publish(path, [5], step=0)
        holder.send_signal(signal.SIGKILL)
    assert publish(path, [5], step=0) == [total]


def test_it_cannot_be_opened_twice_even_through_a_link(path, tmp_path):
    with Counter(8, **BUDGET, path=path):
        (tmp_path / "link").symlink_to(path)
        for name in path, tmp_path / "link":
            with pytest.raises(ValueError, match="already open"):
                Counter(8, **BUDGET, path=name)


@pytest.mark.parametrize("kept", [1, 10, 18, 25, 37])
def test_a_torn_entry_is_dropped(path, kept):
    totals = publish(path, [1, 2])
    state, length = path.read_bytes(), log_of(path).stat().st_size
    publish(path, [3])
    path.write_bytes(state)
    os.truncate(log_of(path), length + kept)
    resumed = publish(path, [1, 2, 4], step=0)
    assert np.array_equal(resumed[:2], totals)
    assert np.array_equal(publish(path, [1, 2, 4], step=0), resumed)


@pytest.mark.parametrize(("failing", "steps"), [(1, 1), (2, 1), (3, 2)])
def test_after_a_failed_save_the_disk_decides(path, monkeypatch, failing, steps):
    """The third flush comes after the commit."""
    calls, fsync = itertools.count(1), os.fsync

    def fail_once(descriptor):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with Counter(8, **BUDGET, path=path) as counter:
        counter.update(1)
        monkeypatch.setattr(os, "fsync", fail_once)
        with pytest.raises(OSError, match="No space"):
            counter.update(2)
        assert counter.steps == steps
        totals = counter.extend([1, 2, 3], step=0)
    assert np.array_equal(publish(path, [1, 2, 3], step=0), totals)


@pytest.mark.parametrize(
    "change",
    [
        {"horizon": 9},
        {"epsilon": 2},
        {"delta": 1e-5},
        {"contribution": 2},
        {"steps_per_person": 2},
        {"separation": 2},
        {"shape": (1,)},
        {"strategy": blt(8)},
        {"insecure_rng": 0},
    ],
    ids=lambda change: next(iter(change)),
)
def test_changed_settings_are_refused(path, change):
    totals = publish(path, [1])
    with pytest.raises(ValueError, match=f"{next(iter(change))} must stay as it was"):
        publish(path, [], **change)
    assert publish(path, [1], step=0, epsilon=np.float32(1), contribution=1.0) == totals


def test_reordered_labels_are_refused(path):
    publish(path, [[1, 2]], labels=["é", 7])
    publish(path, [[1, 2]], labels=("é", np.int64(7)))
    with pytest.raises(ValueError, match="labels must stay"):
        publish(path, [], labels=[7, "é"])


def test_a_strategy_that_was_solved_again_resumes_on_the_stored_integers(path):
    with Counter(8, **BUDGET, strategy=optimal_prefix(8, tol=1e-8), path=path) as first:
        pass
    with Counter(8, **BUDGET, strategy=optimal_prefix(8, tol=1e-4), path=path) as second:
        assert np.array_equal(second._plan.decay, first._plan.decay)
    with pytest.raises(ValueError, match="strategy must stay"):
        publish(path, [], strategy=optimal_prefix(8, "mean"))


def flip_byte(file, place):
    data = bytearray(file.read_bytes())
    data[place] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.unlink(), "is missing, but .* shows that it has published"),
        (lambda path: log_of(path).unlink(), "is missing; it must be kept with"),
        (lambda path: path.write_bytes(b""), "cut short"),
        (lambda path: path.write_text("day,count"), "bytes that fewbits did not write"),
        (lambda path: flip_byte(path, 50), "state is damaged"),
        (lambda path: flip_byte(log_of(path), 600), "plan is damaged"),
        (lambda path: flip_byte(log_of(path), -10), "log is damaged"),
        (lambda path: os.truncate(log_of(path), 100), "damaged, or is not the log of"),
    ],
)
def test_harm_is_never_a_fresh_start(path, harm, message):
    publish(path, [1, 2])
    harm(path)
    with pytest.raises(ValueError, match=message):
        publish(path, [1, 2], step=0)


@pytest.mark.parametrize("calls", [1, 2])
def test_an_old_state_or_another_counters_log_is_refused(path, tmp_path, calls):
    publish(path, [1])
    old = path.read_bytes()
    for _ in range(calls):
        publish(path, [2])
    path.write_bytes(old)
    with pytest.raises(ValueError, match="is older than"):
        publish(path, [2])
    publish(tmp_path / "other", [1])
    shutil.copy(log_of(tmp_path / "other"), log_of(path))
    with pytest.raises(ValueError, match="is not the log of"):
        publish(path, [2])


def test_a_step_is_marked_as_published_before_it_is_repeated(path):
    """The job died between its commit and its mark."""
    publish(path, [])
    old = path.read_bytes()
    publish(path, [1])
    os.truncate(log_of(path), log_of(path).stat().st_size - 1)
    publish(path, [1], step=0)
    path.write_bytes(old)
    with pytest.raises(ValueError, match="is older than"):
        publish(path, [1], step=0)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "horizon", "size"), [*((name, 4, 2) for name in STRATEGIES), ("blt", 1024, 1)]
)
def test_files_that_were_changed_and_sealed_again_open_or_are_refused(name, horizon, size, path):
    settings = {"horizon": horizon, "shape": size, "strategy": STRATEGIES[name](horizon)}
    publish(path, [], **settings)
    plan, state = _PLAN.open(log_of(path).read_bytes()), _STATE.open(path.read_bytes())
    digits = [match.start() for match in re.finditer(rb"\d", plan)]
    rng, refused = np.random.default_rng(0), 0
    for trial in range(300):
        new_plan, new_state = bytearray(plan), bytearray(state)
        if trial % 3:
            place = rng.choice(digits) if trial % 3 == 1 else rng.integers(len(plan))
            new_plan[place] = rng.integers(48, 58) if trial % 3 == 1 else rng.integers(256)
        sealed = _PLAN.seal(new_plan)
        new_state[8:12] = sealed[-4:]
        if trial % 6 == 0:
            new_state[rng.integers(20)] = rng.integers(256)
        elif trial % 6 == 3:
            del new_state[rng.integers(len(state)) :]
        log_of(path).write_bytes(sealed)
        path.write_bytes(_STATE.seal(new_state))
        try:
            with Counter(**settings, **BUDGET, path=path) as counter:
                counter._store.commit = lambda *_: None
                assert counter.extend(np.ones((4, size)), step=0).shape == (4, size)
                assert counter.std.shape == (horizon,)
        except ValueError:
            refused += 1
    assert 150 < refused < 300


@pytest.mark.parametrize("text", ["", "started at noon"])
def test_somebody_elses_log_is_left_alone(path, text):
    log_of(path).write_text(text)
    with pytest.raises(ValueError, match="is not a counter's log"):
        publish(path, [1])
    assert log_of(path).read_text() == text


def test_a_directory_is_refused_and_gets_no_lock(path):
    path.mkdir()
    with pytest.raises(ValueError, match="path must name a file"):
        publish(path, [1])
    assert list(path.parent.iterdir()) == [path]


def test_only_the_owner_can_read_the_files(path):
    publish(path, [1])
    modes = {file.name: file.stat().st_mode & 0o777 for file in path.parent.iterdir()}
    assert modes == dict.fromkeys(["counter", "counter.log", "counter.lock"], 0o600)


@pytest.mark.parametrize(
    ("name", "published", "following"),
    [
        ("default", 20.388712078300646, 166.4223458268236),
        ("blt", 24.023410683374827, 164.41964348524024),
        ("tree", 30.954200936519005, 163.77488551737582),
    ],
)
def test_files_of_version_1_resume_to_the_same_bits(tier, name, published, following, path):
    shutil.copy(SAMPLES / f"{name}.v1", path)
    shutil.copy(SAMPLES / f"{name}.v1.log", log_of(path))
    strategy = STRATEGIES[name](4)
    with Counter(4, **BUDGET, shape=17, strategy=strategy, path=path) as counter:
        counter._source = lambda size: bytes(range(100, 108)) * (size // 8)
        totals = counter.extend(np.arange(68).reshape(4, 17), step=0)
    assert (totals[1, 3], totals[3, 16]) == (published, following)


def test_a_long_stream_of_version_1_resumes_to_the_same_bits(tier, path):
    shutil.copy(SAMPLES / "lagged.v1", path)
    shutil.copy(SAMPLES / "lagged.v1.log", log_of(path))
    with Counter(1024, **BUDGET, strategy=blt(1024, buffers=3), path=path) as counter:
        counter._source = lambda size: bytes(range(100, 108)) * (size // 8)
        totals = counter.extend(np.arange(70), step=0)
    assert (totals[3], totals[69]) == (5.563967294252265, 2378.710337459539)
