"""All that an agent remembers, and its stored form."""

import functools
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from fewbits._typing import Floats, Integers
from fewbits._validation import as_between, as_count, as_finite, as_unsigned
from fewbits.kernel_bandits import _records
from fewbits.kernel_bandits._input import HUGE, as_labels
from fewbits.kernel_bandits._kernels import BUILT_IN, KernelLike, Linear
from fewbits.kernel_bandits._phase import Phase
from fewbits.kernel_bandits._privacy import privacy_from_json, privacy_to_json
from fewbits.kernel_bandits._problem import Problem

_PROBED_ACTIONS = 32


class State(NamedTuple):
    """As the core reads it."""

    phases: int
    rounds: int
    leader: int
    variance: float
    active: Integers
    lower: Floats
    upper: Floats


class Memory(NamedTuple):
    """An agent replaces this whole, so that nothing is ever half changed."""

    state: State
    name: str
    """Random, so that no two agents' phases are alike."""
    seed: int | None
    """Of the central model's noise, if it is to be repeatable."""
    ended: int = 0
    """The phases closed or abandoned."""
    phase: Phase | None = None
    seen: frozenset[bytes] = frozenset()
    waiting: frozenset[bytes] = frozenset()
    """The senders of reports that did not close the open phase."""


def is_callers_function(kernel: object) -> bool:
    return callable(kernel) and type(kernel) not in BUILT_IN.values()


def to_bytes(problem: Problem, memory: Memory) -> bytes:
    kernel: Any = problem.kernel
    description: list[Any]
    if is_callers_function(kernel):
        description, numbers = ["function"], _probe(problem)
    elif callable(kernel):
        description, numbers = [type(kernel).__name__, asdict(kernel)], np.empty(0)
    else:
        description, numbers = ["matrix"], problem.prepared.data
    state = memory.state
    header = {
        "horizon": problem.settings.horizon,
        "settings": problem.keywords,
        "privacy": privacy_to_json(problem.privacy),
        "kernel": description,
        "labels": problem.labels,
        "progress": [state.phases, state.rounds, state.leader, state.variance],
        "name": memory.name,
        "seed": memory.seed,
        "ended": memory.ended,
        "phase": memory.phase and memory.phase.to_bytes().hex(),
    }
    return _records.seal(
        _records.AGENT,
        header,
        points=problem.points,
        covariances=numbers,
        active=state.active,
        lower=state.lower,
        upper=state.upper,
        seen=_records.digests_to_array(memory.seen),
        waiting=_records.digests_to_array(memory.waiting),
    )


def progress_of(data: bytes) -> tuple[str, int, int]:
    """A stored agent's name, and how many phases it has ended and closed."""
    with _records.reading(_records.AGENT, data) as fields:
        return fields["name"], int(fields["ended"]), int(fields["progress"][0])


def from_bytes(data: bytes, function: KernelLike | None) -> tuple[Problem, Memory]:
    with _records.reading(_records.AGENT, data) as fields:
        kind, numbers = fields["kernel"][0], fields["covariances"]
        stored = BUILT_IN[kind](**fields["kernel"][1]) if kind in BUILT_IN else numbers
        settings = {**fields["settings"], "privacy": privacy_from_json(fields["privacy"])}
        make = functools.partial(Problem, fields["points"], fields["horizon"], **settings)
        # The caller's function is tried outside, since its faults are not the file's.
        problem = make(kernel=Linear() if kind == "function" else stored)
        labels = fields["labels"] and as_labels(fields["labels"], len(problem.points))
        memory = _as_memory(fields, problem)
    if kind == "function":
        if not callable(function):
            raise ValueError(f"kernel must be the function that the agent had, got {function!r}")
        problem = make(kernel=function)
        values = _probe(problem)
        if values.shape != numbers.shape or not np.allclose(
            values, numbers, rtol=0, atol=1e-6 * np.abs(values).max()
        ):
            raise ValueError(
                "kernel must be the function that the agent had, but its values differ"
            )
    elif function is not None:
        raise ValueError(f"kernel must be None, since the file holds it, got {function!r}")
    problem.labels = labels or None
    return problem, memory


def _as_memory(fields: dict[str, Any], problem: Problem) -> Memory:
    count, horizon = len(problem.points), problem.settings.horizon
    phases, rounds, leader, variance = fields["progress"]
    active, lower, upper = (fields[name] for name in ("active", "lower", "upper"))
    _records.require_array(active, "active", np.int64, max(len(active), 1))
    for ends in (lower, upper):
        _records.require_array(ends, "an interval", np.float64, count if problem.privacy else 0)
    state = State(
        as_count(phases, "phases", maximum=horizon.bit_length()),
        as_count(rounds, "rounds", maximum=horizon),
        as_count(leader, "leader", minimum=-1, maximum=count - 1),
        as_between(variance, "variance", 0, HUGE**3),
        as_unsigned(active, "active", count, np.int64),
        as_finite(lower, "an interval", HUGE),
        as_finite(upper, "an interval", HUGE),
    )
    return Memory(
        state,
        str(fields["name"]),
        None if fields["seed"] is None else as_count(fields["seed"], "seed"),
        as_count(fields["ended"], "ended"),
        Phase.from_bytes(bytes.fromhex(fields["phase"])) if fields["phase"] else None,
        frozenset(_records.digests_from_array(fields["seen"])),
        frozenset(_records.digests_from_array(fields["waiting"])),
    )


def _probe(problem: Problem) -> Floats:
    """Enough of a function's values to know it again."""
    first = problem.points[:_PROBED_ACTIONS].copy()
    kernel: Any = problem.kernel
    return as_finite(kernel(first, first), "the kernel's values", HUGE**2)
