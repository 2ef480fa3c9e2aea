"""The progress bar of every long call."""

import math
import sys
import time
from typing import Any, Self

import numpy as np

BAR_DELAY_SECONDS = 2.0


class Progress:
    """A tqdm bar that is made, and tqdm imported, only once it is due."""

    def __init__(self, total: int, wanted: bool | None, unit: str = "run") -> None:
        """`wanted` is the user's `progress=`. A `total` of 0 is an unknown one."""
        if wanted is not None and not isinstance(wanted, bool | np.bool_):
            raise TypeError(f"progress must be True, False or None, got {wanted!r}")
        self._unit = unit
        self._total = total
        self._bar: Any = None
        self._started = time.monotonic()
        self._wanted = wanted
        if wanted is None:
            self._delay = BAR_DELAY_SECONDS
        else:
            self._delay = 0 if wanted else math.inf

    def report(self, finished: int) -> None:
        if self._bar is not None:
            self._bar.update(finished - self._bar.n)
        elif time.monotonic() - self._started >= self._delay:
            if self._wanted is None and not _is_watched():
                self._delay = math.inf
                return
            from tqdm.auto import tqdm

            # tqdm's monitor thread would outlive the call, and make a later fork unsafe.
            unmonitored = type("tqdm", (tqdm,), {"monitor_interval": 0})
            self._bar = unmonitored(
                total=self._total, initial=finished, unit=self._unit, miniters=0
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook's cell."""
    stream = sys.stderr
    if type(stream).__module__.startswith("ipykernel"):
        return True
    try:
        return bool(stream.isatty())
    except AttributeError, ValueError:  # It is None, or closed.
        return False
