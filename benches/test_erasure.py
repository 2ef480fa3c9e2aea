"""Reed-Solomon encoding and reconstruction against ISA-L and zfec."""

import pytest

import erasure_problems
from harness import Target, over_peer
from peers.erasure_codes import CHUNK_SIZES, isal, zfec

LENGTH = 2**20
# Shards exactly 1 MiB apart compete for the same cache sets, which can cost ISA-L a third of its
# speed. Both sides work on both layouts.
GAPS = {"adjacent": 0, "staggered": 320}


@pytest.mark.parametrize("layout", GAPS)
@pytest.mark.parametrize("operation", ["encode", "reconstruct"])
@pytest.mark.parametrize(
    ("data", "parity", "isal_goal", "zfec_goal"),
    [pytest.param(10, 4, 1, 50, id="10_plus_4"), pytest.param(100, 80, 2, None, id="100_plus_80")],
)
def test_erasure(gate, data, parity, isal_goal, zfec_goal, operation, layout):
    problem = erasure_problems.problem(operation, data, parity, LENGTH, GAPS[layout])
    one_call = isal(problem, [LENGTH])
    chunked = isal(problem, CHUNK_SIZES) if gate.timed or data == 10 else []
    targets = [Target(chunked + one_call, over_peer(isal_goal)), Target(one_call, None)]
    if zfec_goal:
        targets.append(Target(zfec(problem), over_peer(zfec_goal)))
    gate(problem.work, erasure_problems.ours(problem), *targets)


@pytest.mark.parametrize("operation", ["encode", "reconstruct"])
@pytest.mark.parametrize(("data", "parity", "length"), [(4, 2, 256), (100, 20, 64), (10, 4, 2**14)])
def test_short_shards(gate, data, parity, length, operation):
    problem = erasure_problems.problem(operation, data, parity, length)
    targets = Target(isal(problem, [length]), None), Target(zfec(problem), None)
    gate(problem.work, erasure_problems.ours(problem), *targets, budget=0.2)
