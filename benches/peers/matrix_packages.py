"""The Python packages that do matrix work over finite fields."""

import operator
from typing import Any

import numpy as np

from fields import Array, BenchField
from harness import Contender, optional
from matrix_libraries import Routine, array_routines, contenders, same_entries
from matrix_problems import Problem
from peers.installed import package


def galois_array(field: BenchField, values: Array) -> Any:
    """In the mode and dtype that galois picks, which are its fastest and its smallest."""
    array_type = package("galois").GF(field.order)
    return array_type(values.astype(array_type.dtypes[0]))


@optional
def galois(problem: Problem) -> list[Contender]:
    routines = array_routines("galois")
    # It compiles on first use, and a slow peer's first call is its only one.
    tiny = galois_array(problem.field, np.array([[1, 1], [1, 0]]))
    routines[problem.operation][0].run(*[tiny] * len(problem.inputs[0]))
    return contenders(problem, lambda a: galois_array(problem.field, a), routines, same_entries)


@optional
def flint(problem: Problem) -> list[Contender]:
    nmod_mat = package("python-flint").nmod_mat
    routines = {
        "matmul": [Routine("FLINT", operator.mul)],
        "row_reduce": [
            Routine("FLINT", lambda a: a.rref(inplace=True)[0], lambda a: (nmod_mat(a),))
        ],
        "inverse": [Routine("FLINT", nmod_mat.inv)],
    }
    return contenders(problem, lambda a: nmod_mat(a.tolist(), problem.field.order), routines)


@optional
def bitgauss(problem: Problem) -> list[Contender]:
    matrix_type = package("bitgauss").BitMatrix

    def reduce_in_place(a: Any) -> Any:
        a.gauss(True)
        return a

    routines = {
        "matmul": [Routine("bitgauss", operator.matmul)],
        "row_reduce": [Routine("bitgauss", reduce_in_place, lambda a: (a.copy(),))],
    }
    return contenders(
        problem,
        lambda a: matrix_type.from_int_list(a.tolist()),
        routines,
        lambda a, b: a.to_list() == b.to_list(),
    )
