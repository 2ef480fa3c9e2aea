"""The entries of the tables in `cases`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from stress.calls import Call

FACTOR = 10


@dataclass(frozen=True)
class Growth:
    """The cost that a job itself needs, up to a constant."""

    name: str
    cost: Callable[[float], float]

    def from_size(self, size: int) -> float:
        return self.cost(FACTOR * size) / self.cost(size)


CONSTANT = Growth("1", lambda n: 1)
LINEAR = Growth("n", lambda n: n)
N_LOG_N = Growth("n log n", lambda n: n * math.log(n))
SQUARE = Growth("n^2", lambda n: n**2)
CUBIC = Growth("n^3", lambda n: n**3)

USUAL_FORMS = "list items strided pandas"
LABELLED_FORMS = f"{USUAL_FORMS} labelled dict"


@dataclass(frozen=True)
class Sweep:
    """Calls that are built from one size, and that all need the same growth in it."""

    varied: str
    size: int
    time: Growth
    memory: Growth
    build: Callable[[int], Call | list[Call]]
    forms: str = ""
    """Names from `forms.FORMS`. Each is given to all the arrays of a call that can take it."""
    only: str = ""
    """The arguments that take the forms, if not all do."""

    def calls(self, size: int) -> list[Call]:
        built = self.build(size)
        return built if isinstance(built, list) else [built]
