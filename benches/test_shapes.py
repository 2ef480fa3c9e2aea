"""Awkward matrices stay within 1.5x of the neighbouring round case, per multiply-add."""

import dataclasses
import functools

import pytest

import matrix_libraries
import matrix_problems
from fields import BITS, P31, binary, field_id
from harness import Target, on_any_simd

ROUND_SIZES = {BITS: 2048, binary(8): 512, P31: 512}
each_field = pytest.mark.parametrize("field", ROUND_SIZES, ids=field_id)

# (rows, inner, columns) near a round size n.
PRODUCTS = {
    "odd_below": lambda n: (n - 1,) * 3,
    "odd_above": lambda n: (n + 1,) * 3,
    "tall": lambda n: (4 * n, n // 2, n // 2),
    "wide": lambda n: (n // 2, n // 2, 4 * n),
    "long_inner": lambda n: (n // 2, 4 * n, n // 2),
    "short_inner": lambda n: (2 * n, n // 4, 2 * n),
    "sparse": lambda n: (n, n, n),
}
REDUCTIONS = {
    "odd_below": lambda n: (n - 1, n - 1),
    "odd_above": lambda n: (n + 1, n + 1),
    "tall": lambda n: (2 * n, n),
    "wide": lambda n: (n, 2 * n),
    "half_rank": lambda n: (n, n),
    "sparse": lambda n: (n, n),
}

round_problem = functools.lru_cache(maxsize=1)(matrix_problems.square)


def gauss_jordan_steps(rows, columns):
    """Each pivot updates every row, from its own column on."""
    pivots = min(rows, columns)
    return rows * pivots * (columns - pivots / 2)


def race_round_case(gate, kind, problem, relative_work):
    neighbour = round_problem(problem.field, problem.operation, ROUND_SIZES[problem.field])
    rival = dataclasses.replace(
        matrix_libraries.ours(neighbour), name=f"ours at {neighbour.size}", scale=relative_work
    )
    gate(
        f"{problem.work} ({kind.replace('_', ' ')})",
        matrix_libraries.ours(problem),
        Target([rival], on_any_simd(1 / 1.5)),
    )


@pytest.mark.parametrize("kind", PRODUCTS)
@each_field
def test_matmul(gate, field, kind):
    n = ROUND_SIZES[field]
    rows, inner, columns = PRODUCTS[kind](n)
    problem = matrix_problems.product(field, rows, inner, columns, sparse=kind == "sparse")
    race_round_case(gate, kind, problem, rows * inner * columns / n**3)


@pytest.mark.parametrize("kind", REDUCTIONS)
@each_field
def test_row_reduce(gate, field, kind):
    n = ROUND_SIZES[field]
    shape = REDUCTIONS[kind](n)
    problem = matrix_problems.reduction(
        field, *shape, rank=n // 2 if kind == "half_rank" else None, sparse=kind == "sparse"
    )
    race_round_case(gate, kind, problem, gauss_jordan_steps(*shape) / gauss_jordan_steps(n, n))
