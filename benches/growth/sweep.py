"""The entries of the tables in `cases`, and what those tables share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stress.calls import Call, On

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

USUAL_FORMS = "list strided pandas"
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


def named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    function.__name__ = name
    return function


def read(subject: object, names: str) -> list[Call]:
    """Calls that read attributes, which may be computed on demand."""
    readers = [named(name, lambda owner, name=name: getattr(owner, name)) for name in names.split()]
    return list(map(On(subject), readers))


def uniform(*shape: int) -> Any:
    return np.random.default_rng(shape).uniform(0.5, 1.5, shape)


def integers(limit: int, *shape: int) -> Any:
    return np.random.default_rng(shape).integers(limit, size=shape)


def zipf(count: int) -> Any:
    weights = np.arange(1, count + 1) ** -0.7
    return weights / weights.sum()
