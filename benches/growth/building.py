"""Seeded inputs and kinds of call that the tables share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stress.calls import Call, On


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
