"""Python may exit while a daemon thread is in the core."""

import os
import subprocess
import sys

import pytest

from stress.processes import DEADLOCK_SECONDS, linux_only

SCRIPT = """
import ctypes, sys, threading, time

# The threads get time to poll after the interpreter and the core's static objects are gone...
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(300_000), None)

# ...and while the interpreter is being torn down.
class Lingering:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)

import numpy as np
from fewbits import GF, probe_bandits, urns

sys.lingering = Lingering()
x = GF(2**64 - 59).Random(2_000_000, seed=0)
jobs = [
    lambda: np.convolve(x, x),
    lambda: urns.Collector(20, 2, urns=10**15).rvs(20),
    lambda: probe_bandits.simulate([1, 1], [1], 10**15, 1, "thompson"),
]
threads = [threading.Thread(target=job, daemon=True) for job in jobs]
for thread in threads:
    thread.start()
    clock = time.pthread_getcpuclockid(thread.ident)
    while thread.is_alive() and time.clock_gettime(clock) < 0.1:
        time.sleep(0.01)
print(sum(thread.is_alive() for thread in threads))
"""


@linux_only
@pytest.mark.spawns
def test_python_exits_cleanly_while_daemon_threads_are_in_long_calls():
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        env=os.environ | {"FEWBITS_NUM_THREADS": "2"},
        capture_output=True,
        text=True,
        timeout=DEADLOCK_SECONDS,
    )
    assert (process.returncode, process.stdout, process.stderr) == (0, "3\n", "")
