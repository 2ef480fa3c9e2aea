"""Sums and integrals of smooth functions, which take a vector of points at a time."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev, legendre

from fewbits._typing import Floats

type Function = Callable[[Floats], Floats]

_SUM_NODES = 16
_PANEL_NODES = 24
_MOST_PANELS = 100
_ROUGHNESS = 1e-11


def condense(points: Floats, weights: Floats, width: float) -> tuple[Floats, Floats]:
    """Fewer points, and weights of either sign, that give a smooth function the same sum.

    The points ascend. Where a panel of this `width` in their logarithm holds many, its Chebyshev
    nodes stand in for them, and sum every polynomial of low degree in the logarithm as they do.
    """
    if len(points) <= _SUM_NODES:
        return points, weights
    position = np.log(points / points[0]) / width
    panel = np.floor(position)
    starts = np.flatnonzero(np.append(True, panel[1:] != panel[:-1]))
    sizes = np.diff(np.append(starts, len(points)))
    is_crowded = sizes > _SUM_NODES

    doubled = 4 * (position - panel) - 2
    earlier, latest, sums = weights * doubled / 2, weights, []
    for _ in range(_SUM_NODES):
        sums.append(np.add.reduceat(latest, starts)[is_crowded])
        earlier, latest = latest, doubled * latest - earlier
    nodes, interpolation = _chebyshev_rule()
    stand_ins = points[0] * np.exp((panel[starts[is_crowded], None] + (nodes + 1) / 2) * width)
    kept = np.repeat(~is_crowded, sizes)
    return np.append(points[kept], stand_ins), np.append(
        weights[kept], np.transpose(sums) @ interpolation
    )


def first_moments(function: Function, edges: Floats) -> tuple[float, float]:
    """The integrals of f(x) and x f(x), for a bounded f that is smooth between ascending `edges`.

    A panel is halved until its last Legendre coefficients are small. The error of Gauss's rule is
    then about their square.
    """
    nodes, weights, last_coefficients = _gauss_rule()
    centres, radii = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    integrals, panels = np.zeros(2), 0
    while True:
        x = centres[:, None] + radii[:, None] * nodes
        values = radii[:, None] * function(x.ravel()).reshape(x.shape)
        is_rough = np.abs(values @ last_coefficients).sum(axis=1) > _ROUGHNESS
        panels += len(centres)
        # What stays rough for so long is the function's own rounding.
        is_rough &= panels + 2 * is_rough.sum() <= _MOST_PANELS
        integrals += (np.array([values, x * values]) @ weights) @ ~is_rough
        if not is_rough.any():
            break
        centres, radii = centres[is_rough], radii[is_rough] / 2
        centres, radii = np.append(centres - radii, centres + radii), np.append(radii, radii)
    return float(integrals[0]), float(integrals[1])


def bracket(
    function: Function, levels: Floats, low: float, high: float, parts: int
) -> tuple[Floats, Floats]:
    """Positive points on either side of where a rising function passes each ascending level.

    Each pair is close together beside the distance between the first and the last. Each round
    cuts the pairs into this many `parts`.
    """
    below, width = np.full(len(levels), math.log(low)), math.log(high) - math.log(low)
    while width > max(min(below[-1] + width - below[0], 8) / 128, 1e-13):
        width /= parts
        cuts = below[:, None] + width * np.arange(1, parts)
        falls_short = function(np.exp(cuts).ravel()).reshape(cuts.shape) < levels[:, None]
        below += width * falls_short.sum(axis=1)
    return np.exp(below), np.exp(below + width)


@cache
def _chebyshev_rule() -> tuple[Floats, Floats]:
    """The nodes, and the matrix from values there to Chebyshev coefficients."""
    nodes = chebyshev.chebpts1(_SUM_NODES)
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, _SUM_NODES - 1)).astype(float)


@cache
def _gauss_rule() -> tuple[Floats, Floats, Floats]:
    """The nodes, their weights, and the matrix from values there to the last two coefficients."""
    nodes, weights = legendre.leggauss(_PANEL_NODES)
    to_coefficients = np.linalg.inv(legendre.legvander(nodes, _PANEL_NODES - 1)).astype(float)
    return nodes, weights, to_coefficients[-2:].T
