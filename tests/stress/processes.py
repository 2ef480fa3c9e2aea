"""Limits in processor time, which the load on the machine does not affect."""

import contextlib
import multiprocessing
import resource
import signal
import sys
import traceback
from pathlib import Path

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process interfaces")
forks = [
    pytest.mark.spawns,
    linux_only,
    pytest.mark.filterwarnings("ignore:.*is multi-threaded:DeprecationWarning"),
]
DEADLOCK_SECONDS = 900
HANG_SECONDS = 60


class Hang(BaseException):
    pass


@contextlib.contextmanager
def alarm(seconds, handler):
    """Runs the signal handler after that much processor time."""
    previous = signal.signal(signal.SIGPROF, handler)
    try:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def hang_guard():
    def give_up(*_):
        raise Hang

    return alarm(HANG_SECONDS, give_up)


def in_child(function, *, seconds, spare_bytes=None):
    """`function()` in a forked child, which is killed after `seconds` of processor time."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def run():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        if spare_bytes is not None:
            pages = int(Path("/proc/self/statm").read_text().split()[0])
            cap = pages * resource.getpagesize() + spare_bytes
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        try:
            sender.send((function(), None))
        except BaseException:
            sender.send((None, traceback.format_exc()))

    child = context.Process(target=run)
    child.start()
    sender.close()
    try:
        assert receiver.poll(DEADLOCK_SECONDS), "the child is deadlocked"
        result, failure = receiver.recv()
    except EOFError:
        child.join()
        result, failure = None, f"the child died with status {child.exitcode}"
    finally:
        receiver.close()
        child.kill()
        child.join()
    assert failure is None, failure
    return result
