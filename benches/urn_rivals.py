"""The quickest ways we know to simulate urns in NumPy and numba.

Each takes a generator, the number of replicates and the model. NumPy works on blocks that stay in
the cache.
"""

import functools
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from harness import MissingPeerError

Array = np.ndarray[Any, Any]

BLOCK_VALUES = 2**16
URN_BLOCK = 2**13


def _exponential_blocks(rng: Generator, size: int, width: int) -> Iterator[Array]:
    block = np.empty((max(BLOCK_VALUES // width, 1), width))
    for first in range(0, size, len(block)):
        yield rng.standard_exponential(out=block[: size - first])


def numpy_geometrics(rng: Generator, size: int, types: int) -> Array:
    mean_waits = -1 / np.log(np.arange(1, types) / types)
    repeats = [
        np.floor(np.multiply(block, mean_waits, out=block), out=block).sum(axis=1)
        for block in _exponential_blocks(rng, size, types - 1)
    ]
    return types + np.concatenate(repeats).astype(np.int64)


def numpy_clocks(rng: Generator, size: int, probabilities: Array) -> Array:
    mean_waits, spare_times = 1 / probabilities, []
    for block in _exponential_blocks(rng, size, len(probabilities)):
        sums = block.sum(axis=1)
        spare_times.append(np.multiply(block, mean_waits, out=block).max(axis=1) - sums)
    return len(probabilities) + rng.poisson(np.concatenate(spare_times))


def cdf_table(types: int) -> Array:
    """The collector's cdf by the occupancy recurrence, until 1 - cdf is below 2^-53."""
    seen = np.arange(types + 1) / types
    fresh = 1 - seen[:-1]
    law = np.zeros(types + 1)
    law[0] = 1
    cdf = np.empty(int(types * np.log(types * 2.0**53)))
    for draws in range(len(cdf)):
        cdf[draws] = law[-1]
        moved = law[:-1] * fresh
        law *= seen
        law[1:] += moved
        if draws % 16 == 0:
            law[law < 1e-100] = 0  # Subnormal numbers are slow.
    return cdf


def numpy_inversion(
    rng: Generator, size: int, types: int, table: Callable[[int], Array] = cdf_table
) -> Array:
    return np.searchsorted(table(types), rng.random(size))


def numpy_urn(rng: Generator, size: int, start: Array, replacement: Array, steps: int) -> Array:
    """Two colours; a balanced urn's total is one number for all the replicates."""
    (first_gain, first_other), growth = replacement[:, 0].tolist(), replacement.sum(axis=1).tolist()
    blocks = []
    for done in range(0, size, URN_BLOCK):
        first = np.full(min(URN_BLOCK, size - done), float(start[0]))
        total, picks = float(start.sum()), np.empty_like(first)
        for _ in range(steps):
            rng.random(out=picks)
            picks *= total
            drew_first = picks < first
            if first_gain - first_other == -1:
                first -= drew_first
            else:
                first += drew_first * float(first_gain - first_other)
            first += first_other
            total += growth[1]
            if growth[0] != growth[1]:
                total += drew_first * float(growth[0] - growth[1])
        blocks.append(np.column_stack([first, total - first]))
    return np.concatenate(blocks).astype(np.int64)


@functools.cache
def compiled(function: Callable[..., Array]) -> Callable[..., Array]:
    if importlib.util.find_spec("numba") is None:
        raise MissingPeerError("numba")
    return importlib.import_module("numba").njit(function, fastmath=True, error_model="numpy")


def looped_geometrics(rng: Generator, size: int, types: int) -> Array:
    mean_waits = -1 / np.log(np.arange(1, types) / types)
    draws = np.empty(size, np.int64)
    for replicate in range(size):
        total = types
        for mean_wait in mean_waits:
            total += int(rng.standard_exponential() * mean_wait)
        draws[replicate] = total
    return draws


def looped_clocks(rng: Generator, size: int, probabilities: Array) -> Array:
    mean_waits = 1 / probabilities
    draws = np.empty(size, np.int64)
    for replicate in range(size):
        latest = total = 0.0
        for mean_wait in mean_waits:
            clock = rng.standard_exponential()
            latest = max(latest, clock * mean_wait)
            total += clock
        draws[replicate] = len(mean_waits) + rng.poisson(latest - total)
    return draws


def looped_urn(rng: Generator, size: int, start: Array, replacement: Array, steps: int) -> Array:
    """Two colours. The inner loop runs over replicates without a branch, so that it vectorises."""
    counts = np.empty((size, 2), np.int64)
    gain, other_gain = float(replacement[0, 0]), float(replacement[1, 0])
    growth, other_growth = float(replacement[0].sum()), float(replacement[1].sum())
    for done in range(0, size, 512):
        width = min(512, size - done)
        first, total = np.full(width, float(start[0])), np.full(width, float(start.sum()))
        for _ in range(steps):
            picks = rng.random(width)
            for i in range(width):
                drew_first = picks[i] * total[i] < first[i]
                first[i] += gain if drew_first else other_gain
                total[i] += growth if drew_first else other_growth
        counts[done : done + width, 0] = first
        counts[done : done + width, 1] = total - first
    return counts
