"""Contenders, and a stopwatch that times one in batches of calls."""

import functools
import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, cycle, islice, starmap
from time import perf_counter
from typing import Any

Arguments = tuple[Any, ...]

MOST_ROUNDS = 15
BATCH_SECONDS = 0.005
# A first call that takes this long is slow in itself, and not merely cold.
SLOW_CALL_SECONDS = 0.25


@dataclass(frozen=True, eq=False)
class Contender:
    """One way to do a gate's work. Only `run` is timed."""

    name: str
    run: Callable[..., Any]
    inputs: Iterable[Arguments]
    """Used in rotation. A generator spares a contender that runs once the other conversions."""
    check: Callable[[Any], None] | None
    """Raises if the result for the first input is wrong. A yardstick has None."""
    prepare: Callable[..., Arguments] | None = None
    """Turns an input into the arguments of one call, such as a copy to reduce in place."""
    scale: float = 1.0
    """The gate's work over the work that `run` does."""
    allowance: float = 0.0
    """Seconds to add, for a goal of the form "this rival's time and so much more"."""


class MissingPeerError(Exception):
    """A peer cannot run here. The argument is its name."""


Rival = Contender | MissingPeerError


def optional[**P](build: Callable[P, list[Contender]]) -> Callable[P, list[Rival]]:
    """Make `build` return its MissingPeerError in place of the contenders."""

    @functools.wraps(build)
    def rivals[P](*args: P.args, **kwargs: P.kwargs) -> list[Rival]:
        try:
            return list(build(*args, **kwargs))
        except MissingPeerError as missing:
            return [missing]

    return rivals


class Stopwatch:
    """Makes a contender's first call and checks it; then keeps its best time per call."""

    def __init__(self, contender: Contender) -> None:
        self._contender = contender
        self._inputs = iter(contender.inputs)
        self._first_input = next(self._inputs)
        self._rotation = cycle(chain(self._inputs, [self._first_input]))
        self.calls_per_batch = 1
        self.rounds = 0

        arguments = self._prepared(self._first_input)
        start = perf_counter()
        result = contender.run(*arguments)
        self.best = perf_counter() - start
        if contender.check:
            contender.check(result)

    def plan(self, budget: float) -> None:
        """Choose the size of a batch, and as many rounds as fit in `budget` seconds."""
        batch = self.best
        if batch < SLOW_CALL_SECONDS:
            while (batch := self._time_batch()) < BATCH_SECONDS:
                self.calls_per_batch *= 2
            # The first call may have found its input in the cache, which rotation is to prevent.
            self.best = batch / self.calls_per_batch
        self.rounds = min(MOST_ROUNDS, math.floor(budget / batch))

    def run_round(self) -> None:
        if self.rounds:
            self.rounds -= 1
            self.best = min(self.best, self._time_batch() / self.calls_per_batch)

    @property
    def lead_in(self) -> int:
        """Untimed calls before a batch: else only whoever follows a slow peer starts cold."""
        return 1 if self.calls_per_batch > 1 else 0

    def stepper(self, calls: int) -> Callable[[], None]:
        """A function that makes the next of `calls` calls and frees its result.

        It is built from C iterators, since a Python frame is a large part of the shortest calls.
        """
        arguments = [self._prepared(each) for each in islice(self._rotation, calls)]
        discard = deque[Any](maxlen=0).append
        return map(discard, starmap(self._contender.run, arguments)).__next__

    def _prepared(self, arguments: Arguments) -> Arguments:
        prepare = self._contender.prepare
        return prepare(*arguments) if prepare else arguments

    def _time_batch(self) -> float:
        step = self.stepper(self.lead_in + self.calls_per_batch)
        if self.lead_in:
            step()
        start = perf_counter()
        for _ in range(self.calls_per_batch):
            step()
        return perf_counter() - start
