"""The race of two threads against one."""

import dataclasses
import os
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import fewbits
from harness import Contender, Gate, MissingPeerError, Target, on_any_simd


def on_threads(count: int, contender: Contender) -> Contender:
    def run(*arguments: Any) -> Any:
        fewbits.set_num_threads(count)
        return contender.run(*arguments)

    return dataclasses.replace(contender, name=f"ours on {count} thread", run=run)


def side_by_side(first: Contender, second: Contender, executor: Executor) -> Contender:
    """Two calls that share no work: what the machine gives to a perfect division of one."""
    its_arguments = next(iter(second.inputs))

    def run(*arguments: Any) -> None:
        other = executor.submit(second.run, *its_arguments)
        first.run(*arguments)
        other.result()

    name = "half of two such calls at once, on a thread each"
    return dataclasses.replace(first, name=name, run=run, check=None, scale=0.5)


def race_one_thread(gate: Gate, problem: Any, side: Any) -> None:
    """`side.ours(problem)` is the contender, and `problem.work` names the row."""
    with ThreadPoolExecutor(1) as executor:
        alone, first, second = (on_threads(1, side.ours(problem)) for _ in range(3))
        targets = [Target([MissingPeerError("second core")], on_any_simd(1.7))]
        if (os.process_cpu_count() or 1) > 1:
            limit = side_by_side(first, second, executor)
            targets = [Target([alone], on_any_simd(1.7)), Target([limit], None)]
        gate(f"{problem.work}, 2 threads", on_threads(2, side.ours(problem)), *targets, budget=1)
