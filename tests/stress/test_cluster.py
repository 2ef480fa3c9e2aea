"""Every `executor=` on a Dask cluster of real processes, and every object after the journey."""

import pickle
from concurrent.futures import Executor
from types import ModuleType

import numpy as np
import pytest

from fewbits._secure import Uncopyable
from stress import catalogue as c
from stress.calls import by_name
from stress.cluster import local_client


def shipped(value):
    """As it may reach a worker: its arrays are read-only views of a message, at any address."""
    buffers = []
    data = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[memoryview(b"-" + part.raw())[1:] for part in buffers])


class Recording(Executor):
    def __init__(self, executor):
        self.executor, self.tasks = executor, []

    def submit(self, *task):
        self.tasks.append(task)
        return self.executor.submit(*task)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with local_client(tmp_path_factory.mktemp("dask")) as client:
        yield client


@pytest.mark.spawns
def test_every_executor_argument_gives_the_local_answer(client):
    offered, used = set(), set()
    for call in c.CALLS:
        trial = call.prepare()
        if "executor" not in trial.defaults():
            continue
        offered.add(call.name)
        executor, local = Recording(client.get_executor()), call.prepare()
        answer = trial.answer(trial.run({"executor": executor}))
        assert answer == local.answer(local.run()), call.name
        if executor.tasks:
            used.add(call.name)
            # Whether a real message leaves an array unaligned is a matter of luck.
            function, *arguments = shipped(executor.tasks[0])
            function(*arguments)
    assert used == offered
    assert {"urns.Polya.rvs", "probe_bandits.simulate", "plot.distribution"} <= used


@by_name(c.COMPUTATIONS)
def test_objects_work_as_a_worker_receives_them(call):
    local, remote = call.prepare(), call.prepare()
    is_output = isinstance(remote.subject, np.ndarray) and call.written
    stays = isinstance(remote.subject, ModuleType | Uncopyable) or call.subject is c.CENTRAL_AGENT
    if not (stays or is_output):
        remote.subject = shipped(remote.subject)
    inputs = {name: value for name, value in remote.arguments.items() if name not in call.written}
    assert remote.answer(remote.run(shipped(inputs))) == local.answer(local.run())
