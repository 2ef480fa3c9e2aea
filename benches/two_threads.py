"""The race of two threads against one."""

import dataclasses
import os
from typing import Any

import fewbits
from harness import Contender, Gate, MissingPeerError, Target, on_any_simd


def on_threads(count: int, contender: Contender) -> Contender:
    def run(*arguments: Any) -> Any:
        fewbits.set_num_threads(count)
        return contender.run(*arguments)

    return dataclasses.replace(contender, name=f"ours on {count} thread", run=run)


def race_one_thread(gate: Gate, problem: Any, side: Any) -> None:
    """`side.ours(problem)` is the contender, and `problem.work` names the row."""
    processors = os.process_cpu_count() or 1
    rival = on_threads(1, side.ours(problem)) if processors > 1 else MissingPeerError("second core")
    gate(
        f"{problem.work}, 2 threads",
        on_threads(2, side.ours(problem)),
        Target([rival], on_any_simd(1.7)),
        budget=1,
    )
