"""The search for the hardest hypercube within K. Whichever it finds gives a valid bound."""

import math
from collections.abc import Callable

import numpy as np

from fewbits._typing import Floats
from fewbits.onebit._bounds_risk import Cubes, Sampling, Weighting, risk

type Hardness = Callable[[Cubes], Floats]

_CLASS_RATIO = 1.02
_COARSE_POINTS = 16
_FINE_OFFSETS = np.linspace(-1, 1, 9)
# How many numbers of classes go on to each finer grid.
_SURVIVORS = (24, 12, 4, 2, 1, 1, 1, 1)


def hardest(hardness: Hardness, side: int, rank: int, alpha: float) -> Cubes:
    """The best of some hypercubes on K's boundary, with classes on an axis of length `side`."""
    classes = _candidate_classes(side, rank)
    width = 2 / _COARSE_POINTS
    positions: Floats = np.tile(width * np.arange(1, _COARSE_POINTS + 1), (len(classes), 1))
    for survivors in _SURVIVORS:
        cubes = _on_boundary(classes.repeat(positions.shape[1]), positions.ravel(), rank, alpha)
        values = hardness(cubes).reshape(positions.shape)
        kept = np.argsort(-values.max(axis=1), kind="stable")[:survivors]
        classes, best = classes[kept], positions[kept, values[kept].argmax(axis=1)]
        positions = (best[:, None] + width * _FINE_OFFSETS).clip(width / 16, 2)
        width /= 4
    return _on_boundary(classes, best, rank, alpha)


def screened_risk(sampling: Sampling, weighting: Weighting, cubes: Cubes) -> Floats:
    """Rough risks, with 0 for the hypercubes that a closed form shows are not the hardest."""
    ceiling = risk(sampling, cubes, None, rough=True)
    attained = risk(sampling, cubes.take([ceiling.argmax()]), weighting, rough=True)
    hopeful = ceiling >= min(attained[0], ceiling.max())
    values = np.zeros_like(ceiling)
    values[hopeful] = risk(sampling, cubes.take(hopeful), weighting, rough=True)
    return values


def _candidate_classes(side: int, rank: int) -> Floats:
    spread = np.geomspace(1, side, math.ceil(math.log(side, _CLASS_RATIO)) + 1).round()
    # These leave the fewest rows over, which Fano's bound does not count.
    even = side // (side // spread)
    return np.unique([*spread, *even, rank])


def _on_boundary(classes: Floats, position: Floats, rank: int, alpha: float) -> Cubes:
    """Hypercubes whose centre is as far out as K allows, where labels say the least.

    As the position runs to 1 the entry bound limits the centre, and from there to 2 the nuclear
    norm does. The hardest hypercube is often at 1 or 2, which the grids therefore hold.
    """
    root, rank_root = np.sqrt(classes), math.sqrt(rank)
    is_low_rank = classes <= rank
    largest = alpha * np.minimum(rank_root / root, 1)
    corner = largest / 2
    if rank > 1:
        np.divide(alpha * (rank_root - 1), root - 1, out=corner, where=~is_low_rank)
    step = np.where(position < 1, position * corner, largest - (2 - position) * (largest - corner))
    nuclear_room = np.where(is_low_rank, np.inf, (largest - step) * root)
    return Cubes(classes, np.minimum(alpha - step, nuclear_room), step)
