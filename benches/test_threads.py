"""Two threads against one, on work that is bound by arithmetic."""

import dataclasses
import os

import pytest

import erasure_problems
import fewbits
import matrix_libraries
import matrix_problems
from fields import BITS, P31, binary, field_id
from harness import MissingPeerError, Target, on_any_simd

SIZES = {BITS: 8192, binary(8): 2000, P31: 1200}


def on_threads(count, contender):
    def run(*arguments):
        fewbits.set_num_threads(count)
        return contender.run(*arguments)

    return dataclasses.replace(contender, name=f"ours on {count} thread", run=run)


def race_one_thread(gate, problem, side):
    processors = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    )
    rival = on_threads(1, side.ours(problem)) if processors > 1 else MissingPeerError("second core")
    gate(
        f"{problem.work}, 2 threads",
        on_threads(2, side.ours(problem)),
        Target([rival], on_any_simd(1.7)),
        budget=1,
    )


@pytest.mark.parametrize("operation", ["matmul", "row_reduce"])
@pytest.mark.parametrize("field", SIZES, ids=field_id)
def test_matrix(gate, field, operation):
    race_one_thread(gate, matrix_problems.square(field, operation, SIZES[field]), matrix_libraries)


def test_erasure(gate):
    race_one_thread(gate, erasure_problems.problem("encode", 100, 80, 2**20), erasure_problems)
