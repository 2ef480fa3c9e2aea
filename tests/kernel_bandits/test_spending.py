"""Restarts, copies and retries must not spend anyone's privacy twice."""

import copy
import os
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

from fewbits._files import LockedFile
from fewbits.kernel_bandits import DPBE, Central, Shuffle, Shuffler, _releases
from kernel_bandits.instances import NOISE

ROWS = np.zeros((2, 1))


def opened(model):
    agent = DPBE([0, 1], 100, privacy=model(1, 1e-6, 1, dropout=0.5), **NOISE)
    return agent, agent.ask()


def filled(phase, users, **options):
    shuffler = Shuffler(phase, **options)
    for user in users:
        shuffler.add(phase.report(np.zeros(len(phase.counts)), insecure_rng=user), user=user)
    return shuffler


def error_in_a_child(call):
    reader, writer = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        try:
            call()
        except ValueError as error:
            os.write(writer, str(error).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader) as pipe:
        return pipe.read()


@pytest.fixture(params=["process", "file"])
def record(request, tmp_path):
    return {"path": tmp_path / "record"} if request.param == "file" else {}


def test_a_phase_has_one_batch(record):
    _, phase = opened(Shuffle)
    shuffler = filled(phase, [1], **record)
    twin = pickle.loads(pickle.dumps(shuffler))
    batch = shuffler.finish()
    twin.add(phase.report([0]), user=2)
    for other in (twin, filled(phase, [1, 2], **record), filled(phase, [3], **record)):
        with pytest.raises(ValueError, match="already been shuffled with other reports"):
            other.finish()
    assert filled(phase, [1], **record).finish() == batch


@pytest.mark.parametrize("abandoned", [False, True])
def test_a_returning_user_never_reaches_the_agent(record, abandoned):
    agent, phase = opened(Shuffle)
    batch = filled(phase, [1], **record).finish()
    agent.abandon() if abandoned else agent.tell(batch)
    later = agent.ask()
    shuffler = filled(later, [2, 3], **record)
    with pytest.raises(ValueError, match="user 1 has already reported"):
        shuffler.add(later.report(np.zeros(len(later.counts))), user=1)
    assert agent.tell(shuffler.finish()).users == 2
    other, phase = opened(Shuffle)
    assert other.tell(filled(phase, [1], **record).finish()).users == 1


def test_an_abandoned_phase_that_finishes_late(record):
    agent, phase = opened(Shuffle)
    late = filled(phase, [1], **record)
    agent.abandon()
    filled(agent.ask(), [1], **record).finish()
    with pytest.raises(ValueError, match="1 of the users have since reported"):
        late.finish()


def test_threads_release_one_batch():
    _, phase = opened(Shuffle)
    shufflers = [filled(phase, [user]) for user in range(8)]
    with ThreadPoolExecutor(8) as pool:
        outcomes = [pool.submit(shuffler.finish) for shuffler in shufflers]
    assert sum(outcome.exception() is None for outcome in outcomes) == 1


def test_a_restarted_shuffler_needs_its_record(tmp_path, monkeypatch):
    agent, phase = opened(Shuffle)
    path = tmp_path / "record"
    filled(phase, [1], path=path).finish()
    agent.tell(filled(phase, [1]).finish())
    later = agent.ask()
    assert "no record of shuffling phase 1" in error_in_a_child(filled(later, [2, 3]).finish)
    monkeypatch.setattr(_releases, "_IN_MEMORY", {})
    for options in ({}, {"path": tmp_path / "other"}):
        with pytest.raises(ValueError, match="no record of shuffling phase 1"):
            Shuffler(later, **options)
    for options in ({"path": path}, {"earlier": [1]}):
        with pytest.raises(ValueError, match="user 1 has already reported"):
            filled(later, [1], **options)
    agent.tell(filled(later, [2, 3], earlier=[1]).finish())
    with pytest.raises(ValueError, match="user 1 has already reported"):
        filled(agent.ask(), [1])
    assert path.stat().st_mode & 0o777 == 0o600


def test_shufflers_on_two_threads_take_turns_with_one_record(tmp_path):
    agent, phase = opened(Shuffle)
    holder = LockedFile(tmp_path / "record")
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(lambda: filled(phase, [1], path=holder.path).finish())
        is_waiting = not wait([batch], timeout=0.2).done
        holder.close()
    assert is_waiting
    assert agent.tell(batch.result()).users == 1


def test_a_shuffler_overwrites_no_other_file(tmp_path):
    agent, phase = opened(Shuffle)
    agent.save(path := tmp_path / "agent")
    with pytest.raises(ValueError, match="expected a shuffler's record"):
        Shuffler(phase, path=path)
    assert DPBE.load(path).ask() == phase


def test_a_central_agent_is_not_copied(tmp_path):
    agent, _ = opened(Central)
    for duplicate in (copy.copy, copy.deepcopy, pickle.dumps):
        with pytest.raises(TypeError, match="use save and load"):
            duplicate(agent)
    for call in (lambda: agent.tell(ROWS), lambda: agent.save(tmp_path / "agent")):
        assert "saved before a forked child" in error_in_a_child(call)
    agent.save(tmp_path / "agent")
    assert not error_in_a_child(lambda: agent.tell(ROWS))
    with pytest.raises(ValueError, match="another copy"):
        agent.tell(ROWS)


def test_a_central_agent_that_crashes_after_tell_does_not_repeat_it(tmp_path):
    agent, phase = opened(Central)
    agent.save(path := tmp_path / "agent")
    DPBE.load(path).tell(ROWS, users=[1, 2])
    for call in (
        lambda: agent.tell(ROWS[:1]),
        lambda: agent.save(path),
        lambda: agent.save(tmp_path / "elsewhere"),
        lambda: (agent.abandon(), agent.ask(), agent.tell(ROWS)),
    ):
        with pytest.raises(ValueError, match="another copy of this agent has ended the phase"):
            call()
    restarted = DPBE.load(path)
    assert restarted.ask().number == phase.number + 1
    with pytest.raises(ValueError, match="user 2 has already reported"):
        restarted.tell(np.zeros((2, 2)), users=[2, 3])


def test_a_central_agent_whose_file_has_gone(tmp_path):
    agent, phase = opened(Central)
    agent.save(path := tmp_path / "agent")
    for change in (path.unlink, lambda: opened(Central)[0].save(path)):
        change()
        with pytest.raises(ValueError, match="no longer holds this agent"):
            agent.tell(ROWS)
    assert agent.ask() is phase
    agent.save(tmp_path / "new")
    assert agent.tell(ROWS).users == 2
