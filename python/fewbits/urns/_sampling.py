"""Exact samplers of the urn models, on parameters that the distributions have validated.

Draws are int64, of shape `size`, where None is the shape ().
"""

from concurrent.futures import Executor
from typing import Any, TypedDict, Unpack

import numpy as np

from fewbits import _core
from fewbits._seeding import Rng
from fewbits._simulation import Sampler, simulate
from fewbits._typing import Floats, Integers
from fewbits._validation import Size

MAX_LISTED_TYPES = 10**8
"""The most equally likely types of which several copies can be collected."""

type Prepared = tuple[Sampler, tuple[Any, ...]]
"""A sampler and its parameters, for `simulate`."""


class Options(TypedDict):
    rng: Rng
    executor: Executor | None
    progress: bool | None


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


def occupancy(types: int, draws: int, size: Size, **options: Unpack[Options]) -> Integers:
    """How many of `types` equally likely types appear in `draws` draws."""
    return simulate(_core.sample_occupancy, (types, draws), size, **options)


def birthday(types: int, size: Size, **options: Unpack[Options]) -> Integers:
    """Draws up to and including the first repeat: from 2 to `types + 1`."""
    return simulate(_core.sample_birthday, (types,), size, **options)


def polya(
    start: Integers,
    replacement: Integers,
    steps: int,
    size: Size,
    **options: Unpack[Options],
) -> Integers:
    """Final counts, with the colours on a last axis. Drawing colour i adds `replacement[i]`.

    Raises ValueError if a replicate goes negative, draws from an empty urn or overflows int64.
    """
    parameters = (np.ascontiguousarray(start), np.ascontiguousarray(replacement), steps)
    return simulate(_core.sample_polya, parameters, size, row_shape=start.shape, **options)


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
