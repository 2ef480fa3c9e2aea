"""Turn a matrix library's routines into contenders: any library's, ours and the reference's."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewbits.gf2 import BitMatrix
from fields import Array
from harness import Contender
from harness.timing import Arguments
from matrix_problems import Problem
from reference import gf2, linalg


@dataclass(frozen=True)
class Routine:
    name: str
    run: Callable[..., Any]
    prepare: Callable[..., Arguments] | None = None


def contenders(
    problem: Problem,
    load: Callable[[Array], Any],
    routines: Mapping[str, Sequence[Routine]],
    equal: Callable[[Any, Any], bool] = operator.eq,
) -> list[Contender]:
    """A contender for each of a library's routines. `load` converts to the library's type."""

    @functools.cache
    def loaded_input(index: int) -> Arguments:
        return tuple(map(load, problem.inputs[index]))

    loaded_answer = functools.cache(lambda: load(problem.answer))

    def check(name: str, result: Any) -> None:
        if not equal(result, loaded_answer()):
            raise AssertionError(f"{name} gave a wrong result for {problem.work}")

    return [
        Contender(
            routine.name,
            routine.run,
            map(loaded_input, range(len(problem.inputs))),
            functools.partial(check, routine.name),
            routine.prepare,
        )
        for routine in routines[problem.operation]
    ]


def array_routines(
    name: str, inverse: Callable[..., Any] = np.linalg.inv
) -> dict[str, list[Routine]]:
    """The calls that we share with galois."""
    return {
        "matmul": [Routine(name, operator.matmul)],
        "row_reduce": [Routine(name, operator.methodcaller("row_reduce"))],
        "inverse": [Routine(name, inverse)],
    }


def same_entries(a: Any, b: Any) -> bool:
    return np.array_equal(np.asarray(a), np.asarray(b))


def ours(problem: Problem) -> Contender:
    if problem.field.packed:
        return contenders(problem, BitMatrix, array_routines("fewbits", BitMatrix.inv))[0]
    return contenders(problem, problem.field.ours, array_routines("fewbits"), same_entries)[0]


def reference(problem: Problem) -> Contender:
    """Its check compares the whole answer, which ours must equal too."""
    if problem.field.order == 2:
        run = getattr(gf2, problem.operation)
        load = gf2.pack
    else:
        run = functools.partial(getattr(linalg, problem.operation), problem.field.reference)
        load = list

    def load_rows(matrix: Array) -> Any:
        return load(matrix.tolist())

    return contenders(problem, load_rows, {problem.operation: [Routine("reference", run)]})[0]
