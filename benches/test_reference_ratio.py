"""Matrix and erasure work against the pure-Python reference, at sizes that it can finish."""

import pytest

import erasure_problems
import matrix_libraries
import matrix_problems
from fields import BITS, P31, P64, binary, field_id
from harness import Target, on_any_simd

SIZES = {BITS: 1000, binary(8): 100, binary(16): 70, P31: 100, P64: 100}


def race_reference(gate, problem, side):
    reference = side.reference(problem)
    target = Target([reference], on_any_simd(100))
    gate(problem.work, side.ours(problem), target, reference=reference)


@pytest.mark.parametrize("operation", ["matmul", "row_reduce", "inverse"])
@pytest.mark.parametrize("field", SIZES, ids=field_id)
def test_matrix(gate, field, operation):
    race_reference(gate, matrix_problems.square(field, operation, SIZES[field]), matrix_libraries)


@pytest.mark.parametrize("operation", ["encode", "reconstruct"])
def test_erasure(gate, operation):
    race_reference(gate, erasure_problems.problem(operation, 10, 4, 4096), erasure_problems)
