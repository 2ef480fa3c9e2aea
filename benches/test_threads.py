"""Two threads against one, on work that is bound by arithmetic."""

import pytest

import erasure_problems
import matrix_libraries
import matrix_problems
from fields import BITS, P31, binary, field_id
from two_threads import race_one_thread

SIZES = {BITS: 8192, binary(8): 2000, P31: 1200}


@pytest.mark.parametrize("operation", ["matmul", "row_reduce"])
@pytest.mark.parametrize("field", SIZES, ids=field_id)
def test_matrix(gate, field, operation):
    race_one_thread(gate, matrix_problems.square(field, operation, SIZES[field]), matrix_libraries)


def test_erasure(gate):
    race_one_thread(gate, erasure_problems.problem("encode", 100, 80, 2**20), erasure_problems)
