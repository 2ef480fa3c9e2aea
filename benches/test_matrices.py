"""Matrix products and elimination against other libraries."""

import pytest

import matrix_libraries
import matrix_problems
from fields import BITS, P31, P61, P64, binary, prime
from harness import Target, over_peer
from peers.m4ri import m4ri, m4rie
from peers.matrix_packages import bitgauss, flint, galois


def cases(field, operation, sizes, goal, peers):
    return [
        pytest.param(field, operation, n, goal, peers, id=f"{field.id}-{operation}-{n}x{n}")
        for n in sizes
    ]


def prime_cases(field, product_goal, elimination_goal):
    return [
        *cases(field, "matmul", [500, 1000, 2000], product_goal, [flint]),
        *cases(field, "row_reduce", [500, 1000], elimination_goal, [flint]),
        *cases(field, "inverse", [500, 1000], elimination_goal, [flint]),
    ]


LARGE = [
    *cases(BITS, "matmul", [1000, 4000, 4096, 10000], 6, [m4ri]),
    *cases(BITS, "row_reduce", [1000], 3, [m4ri]),
    *cases(BITS, "row_reduce", [4000, 4096, 10000], 5, [m4ri]),
    # M4RIE turns to a much faster product at 512.
    *cases(binary(8), "matmul", [500, 512, 1000, 2000], 4, [m4rie]),
    *cases(binary(8), "row_reduce", [500, 1000, 2000], 10, [m4rie]),
    *cases(binary(16), "matmul", [500, 512], 30, [m4rie, galois]),
    *cases(binary(16), "matmul", [1000, 2000], 30, [m4rie]),
    *cases(binary(16), "row_reduce", [500, 1000], 30, [m4rie, galois]),
    *cases(binary(16), "row_reduce", [2000], 30, [m4rie]),
    *prime_cases(P31, 7, 4),
    *prime_cases(P61, 3, 2),
    *prime_cases(P64, 3, 2),
    *cases(prime(251), "matmul", [2000], 2, [galois]),
    *cases(prime(65521), "matmul", [2000], 2, [galois]),
    *cases(prime(65537), "matmul", [2000], 1, [galois]),
]

PYTHON_PACKAGES = {
    **dict.fromkeys([BITS, binary(1)], (bitgauss, flint, galois)),
    **dict.fromkeys(map(binary, [4, 8, 16, 32, 64]), (galois,)),
    **dict.fromkeys([prime(251), prime(65521), P31, P61, P64], (flint, galois)),
}
SMALL = [
    case
    for field, peers in PYTHON_PACKAGES.items()
    for operation in ("matmul", "row_reduce")
    for case in cases(field, operation, [64], 2, peers)
]


def rivals(gate, problem, peers):
    """An untimed run tries every adapter, on the cases that peers finish quickly."""
    quick = problem.field in (BITS, binary(8), P31) and len(problem.answer) <= 1000
    return [rival for peer in peers for rival in peer(problem)] if gate.timed or quick else []


@pytest.mark.parametrize(("field", "operation", "n", "goal", "peers"), LARGE)
def test_large(gate, field, operation, n, goal, peers):
    problem = matrix_problems.square(field, operation, n)
    target = Target(rivals(gate, problem, peers), over_peer(goal))
    gate(problem.work, matrix_libraries.ours(problem), target)


@pytest.mark.parametrize(("field", "operation", "n", "goal", "peers"), SMALL)
def test_small(gate, field, operation, n, goal, peers):
    problem = matrix_problems.square(field, operation, n)
    gate(
        problem.work,
        matrix_libraries.ours(problem),
        Target(rivals(gate, problem, peers), over_peer(goal)),
        reference=matrix_libraries.reference(problem),
        budget=0.3,
    )
