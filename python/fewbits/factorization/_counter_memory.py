"""The state and the past steps of a counter that has no file."""

import numpy as np

from fewbits._typing import Floats
from fewbits.factorization._stream import State

_MOST_REMEMBERED = 1 << 22


class MemoryStore:
    def __init__(self, state: State, horizon: int, size: int) -> None:
        self._state = state
        self.remembers = horizon * size <= _MOST_REMEMBERED
        self._past = np.empty((2, horizon if self.remembers else 0, size))

    def state(self) -> State:
        return self._state

    def commit(self, first: int, values: Floats, totals: Floats, state: State) -> None:
        if self.remembers:
            self._past[0, first : first + len(values)] = values
            self._past[1, first : first + len(values)] = totals
        self._state = state

    def recall(self, first: int, count: int) -> Floats:
        """The values and the totals of past steps."""
        if not self.remembers:
            raise ValueError(
                f"step {first} has been published and cannot be repeated: without path=, only a "
                f"counter of at most {_MOST_REMEMBERED} values in all keeps its answers"
            )
        return self._past[:, first : first + count].copy()

    def close(self) -> None:
        """There is no file to release."""
