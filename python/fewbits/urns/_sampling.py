"""The choice of an exact sampler, on parameters that a model has validated."""

from typing import Any

import numpy as np

from fewbits import _core
from fewbits._simulation import Sampler
from fewbits._typing import Floats, Integers

MAX_LISTED_TYPES = 10**8
"""The most equally likely types of which several copies can be collected."""

type Prepared = tuple[Sampler, tuple[Any, ...]]
"""A sampler and its parameters, for `simulate`."""


def prepare_collector(
    types: int | Floats,
    copies: int | Integers,
    distinct: int,
    group: int,
    urns: int,
) -> Prepared:
    """Rounds until each of `urns` collectors holds `copies` of `distinct` types.

    `types` is a count, or weights of any scale, zeros allowed. `copies` is one count or one per
    type; a type of which none is wanted is complete from the start. The goal must be reachable,
    and a `group` above 1 needs `types` to be a count.
    """
    if isinstance(types, int):
        if group > 1:
            if isinstance(copies, int):
                needs, counts = np.array([copies]), np.array([types])
            else:
                needs, counts = np.unique(copies, return_counts=True)
            return _core.sample_group_collector, (needs, counts, distinct, group, urns)
        if copies == 1 if isinstance(copies, int) else (copies == 1).all():
            return _core.sample_equal_collector, (types, distinct, urns)
        if types > MAX_LISTED_TYPES:
            raise ValueError(
                f"types must be at most {MAX_LISTED_TYPES} to sample several copies, got {types}"
            )
        types = np.ones(types)
    return _core.sample_collector, (*rarest_first(types, copies, distinct), urns)


def rarest_first(
    weights: Floats, copies: int | Integers, distinct: int
) -> tuple[Floats, Integers, int]:
    """The probabilities and copies of the types that can be drawn, and how many must complete."""
    if isinstance(copies, int):
        weights, needs = np.sort(weights), np.full(len(weights), copies)
    else:
        order = np.lexsort((copies, weights))
        weights, needs = weights[order], copies[order]
    if never := len(weights) - np.count_nonzero(weights):
        distinct -= int(np.count_nonzero(needs[:never] == 0))
    return _core.urns.chances(weights[never:]), needs[never:], max(distinct, 0)
