"""Jobs that need linear time and memory, two of them done wastefully."""

import numpy as np

from fewbits.gf2 import BitMatrix
from growth.building import uniform
from growth.sweep import LINEAR, Sweep
from stress.calls import On


def running_totals(values: np.ndarray) -> object:
    return values.cumsum()


def totals_from_the_start(values: np.ndarray) -> object:
    return [values[: stop + 1].tolist()[-1] for stop in range(len(values))]


def needless_square(values: np.ndarray) -> object:
    """The waste is in the core's memory, which Python does not see."""
    return BitMatrix.random((8 * len(values),) * 2).shape


JOBS = [running_totals, totals_from_the_start, needless_square]
SWEEPS = [Sweep("values", 200, LINEAR, LINEAR, lambda n: list(map(On(uniform(n)), JOBS)))]
