"""Products with a very short side, which fill no tile, against FLINT and M4RI."""

import pytest

import matrix_libraries
import matrix_problems
from fields import BITS, P31, P61, field_id
from harness import Target, on_any_simd
from peers.m4ri import m4ri
from peers.matrix_packages import flint


@pytest.mark.parametrize(
    ("field", "rows", "inner", "columns"),
    [
        (BITS, 2000, 2000, 1),
        (P31, 1000, 1000, 1),
        (P31, 30_000, 8, 1),
        (P61, 500, 500, 1),
        (P61, 1, 500, 500),
        (P61, 30_000, 4, 4),
    ],
    ids=field_id,
)
def test_matmul(gate, field, rows, inner, columns):
    problem = matrix_problems.product(field, rows, inner, columns)
    peer = m4ri if field.packed else flint
    gate(problem.work, matrix_libraries.ours(problem), Target(peer(problem), on_any_simd(1)))
