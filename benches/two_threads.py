"""The race of two threads against one."""

import dataclasses
import os

import fewbits
from harness import MissingPeerError, Target, on_any_simd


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
