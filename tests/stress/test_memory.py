"""Repeating a call leaves no memory behind."""

import contextlib
import ctypes
import gc
import sys
import time

import pytest

from stress.calls import by_name, later
from stress.catalogue import COMPUTATIONS
from stress.processes import linux_only

pytestmark = [pytest.mark.spawns, linux_only]

# The calls into the core that take microseconds. The others get as many as fit in the budget.
CHEAP = {
    *(f"GF(2^8).{name}" for name in ("__add__", "__truediv__", "__neg__", "__matmul__")),
    *(f"GF(2^8).{name}" for name in ("reciprocal", "row_reduce", "det", "inv")),
    *(f"GF({2**61 - 1}).{name}" for name in ("__sub__", "__matmul__", "matrix_rank")),
    *(f"gf2.BitMatrix.{name}" for name in ("to_numpy", "rank", "row_reduce", "inv", "null_space")),
    "gf2.RowSpace",
    "gf2.RowSpace.basis",
    "erasure.ReedSolomon.encode",
    "tensor.complete.predict",
    "told_bandit.ask",
}
CHEAP_CALLS = 100_000
BUDGET_SECONDS = 0.005
LEAST_CALLS = 5
ATTEMPTS = 6
NOISE_BYTES = 2048
LEAST_ALLOCATION = 16
FIELDS = ["arena", "ordblks", "smblks", "hblks", "hblkhd"]
FIELDS += ["usmblks", "fsmblks", "uordblks", "fordblks", "keepcost"]


class Mallinfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint) for name in FIELDS]


def bytes_in_use():
    """The allocators' own counts: unlike the resident size, they show one leaked block."""
    library = ctypes.CDLL(None)
    library.mallinfo.restype = Mallinfo
    counts = library.mallinfo()
    return counts.uordblks + counts.hblkhd + LEAST_ALLOCATION * sys.getallocatedblocks()


@pytest.fixture(scope="module", autouse=True)
def _quick_collections():
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


def repeat(function, count):
    for _ in range(count):
        function()


def repeatable(trial):
    """The call, on a new subject each time if it changes or uses up its own."""
    call, function = trial.call, trial.bound()
    first = trial.answer(trial.run())
    with contextlib.suppress(ValueError):
        if trial.answer(trial.run()) == first:
            return function
    return call.run


def leak(call):
    """Bytes or references that each call leaves. Caches fill at first, but a leak never stops."""
    trial = call.prepare()
    function = repeatable(trial)
    held = [trial.subject, *(v for v in trial.arguments.values() if not isinstance(v, int))]
    count, deadline = 0, time.process_time() + BUDGET_SECONDS
    while time.process_time() < deadline:
        repeat(function, LEAST_CALLS)
        count += LEAST_CALLS
    count = CHEAP_CALLS if call.name in CHEAP else count

    def level():
        gc.collect()
        return bytes_in_use() + LEAST_ALLOCATION * sum(map(sys.getrefcount, held))

    for _ in range(ATTEMPTS):
        before = level()
        repeat(function, count)
        growth = (level() - before - NOISE_BYTES) / count
        if growth < LEAST_ALLOCATION / 2:
            return 0
        count = min(2 * count, CHEAP_CALLS)
    return growth


@by_name(COMPUTATIONS)
def test_memory_stays_flat(call):
    assert leak(call) == 0


def test_each_cheap_call_is_in_the_catalogue():
    assert CHEAP.issubset(call.name for call in COMPUTATIONS)


def test_planted_leaks_are_found():
    kept, library = [], ctypes.CDLL(None)

    def leak_a_block():
        library.malloc(1)

    def leak_an_object():
        kept.append(object())

    def leak_a_reference(values):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(values))

    for call in (later(leak_a_block), later(leak_an_object), later(leak_a_reference, [1.0])):
        assert leak(call) > LEAST_ALLOCATION / 2, call.name
