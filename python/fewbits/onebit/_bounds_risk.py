"""What no estimator can beat on a hypercube, for many hypercubes at once."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fewbits._core.minimax import log_code_size
from fewbits._typing import Floats
from fewbits.onebit._bounds_links import divergence, log_law
from fewbits.onebit._links import Link

FANO_PROBABILITY = 0.75

type Weighting = Callable[[Floats], Floats]
"""A term of a risk over sqrt(p0 p1), as a function of exp(-|log(p1 / p0)| / 2)."""

_SEARCH_NODES = 64
_BLOCK_TERMS = 1 << 18
_NEWTON_STEPS = 8
_MOST_SKEW = 1 - 2.0**-52


class Sampling(NamedTuple):
    grouped: int
    """The length of the axis that is divided into classes."""
    free: int
    samples: float
    link: Link


class Cubes(NamedTuple):
    """Vectors with one item for each hypercube."""

    classes: Floats
    centre: Floats
    step: Floats

    def take(self, which: Any) -> Cubes:
        return Cubes(*(each[which] for each in self))

    def log_laws(self, link: Link) -> tuple[Floats, Floats]:
        return log_law(link, self.centre - self.step), log_law(link, self.centre + self.step)


def posterior_variance(ratio: Floats) -> Floats:
    """The weighting of 2 p0 p1 / (p0 + p1), which gives the Bayes risk."""
    return 2 * ratio / (1 + ratio**2)


def overlap(ratio: Floats) -> Floats:
    """The weighting of min(p0, p1), which gives Assouad's bound."""
    return ratio


def fano_error(sampling: Sampling, cubes: Cubes) -> Floats:
    """An error that is reached with probability 3/4; 0 where no code is large enough."""
    low, high = cubes.log_laws(sampling.link)
    mean = np.logaddexp(low, high) - math.log(2)
    information = sampling.samples * np.maximum(divergence(low, mean), divergence(high, mean))
    log_size = (information + math.log(2)) / (1 - FANO_PROBABILITY)
    distance = _code_distance(cubes.classes * sampling.free, log_size)
    copies = sampling.grouped // cubes.classes
    return cubes.step**2 * copies * distance / (sampling.grouped * sampling.free)


def risk(sampling: Sampling, cubes: Cubes, weighting: Weighting | None, *, rough: bool) -> Floats:
    """step^2 times the sum of a term over what may be seen of one sign, averaged over entries.

    Each term is sqrt(p0 p1) times its weighting, which is at most 1. The roots sum to a closed
    form, which is the answer if `weighting` is None. Once normalised they are the law of two nested
    binomials: the number of entries seen, and the number of those that are positive. `rough` skips
    some values of a wide binomial.
    """
    low, high = cubes.log_laws(sampling.link)
    roots = (low + high) / 2
    log_affinity = np.logaddexp(*roots)
    entries = sampling.grouped * sampling.free
    density = sampling.samples / entries
    log_seen = math.log(sampling.samples) - math.log(entries) + log_affinity
    log_entry = np.logaddexp(math.log1p(-density) if density < 1 else -math.inf, log_seen)
    seen, positive = np.exp(log_seen - log_entry), np.exp(roots[0] - log_affinity)

    smaller, larger_classes = np.divmod(sampling.grouped, cubes.classes)
    total = np.zeros_like(cubes.step)
    for size, count in (smaller, cubes.classes - larger_classes), (smaller + 1, larger_classes):
        part = size * count / sampling.grouped * np.exp(size * np.minimum(log_entry, 0))
        if weighting is not None and count.any():
            part *= _mean_weighting(weighting, size, seen, positive, high - low, rough)
        total += part
    return cubes.step**2 * total


def _mean_weighting(
    weighting: Weighting,
    size: Floats,
    seen: Floats,
    positive: Floats,
    evidence: Floats,
    rough: bool,
) -> Floats:
    """`evidence` holds the log-likelihood ratios of a positive label and of a negative one."""
    counts, masses = _binomial(size, seen, rough)
    cube, node = np.nonzero(masses)
    width = _SEARCH_NODES if rough else 32 + 8 * math.isqrt(int(counts.max()))
    block = max(_BLOCK_TERMS // width, 1)
    mean = np.zeros_like(size)
    for start in range(0, len(cube), block):
        i, j = cube[start : start + block], node[start : start + block]
        ones, weights = _binomial(counts[i, j], positive[i], rough)
        log_ratio = ones * evidence[0, i, None] + (counts[i, j, None] - ones) * evidence[1, i, None]
        inner = (weights * weighting(np.exp(-np.abs(log_ratio) / 2))).sum(axis=1)
        mean += np.bincount(i, masses[i, j] * inner, len(size))
    return mean


def _binomial(trials: Floats, chance: Floats, rough: bool) -> tuple[Floats, Floats]:
    """A row of values and a row of their masses for each law, without its negligible tails."""
    from scipy.special import gammaln, xlog1py, xlogy

    trials, chance = trials[:, None], chance[:, None]
    reach = (4 if rough else 8) * (np.sqrt(trials * chance * (1 - chance)) + 1.5)
    first = np.maximum(np.floor(trials * chance - reach), 0)
    last = np.minimum(np.ceil(trials * chance + reach), trials)
    # An odd stride takes both parities, on which a tie between the labels depends.
    stride = 2 * np.ceil(((last - first + 1) / _SEARCH_NODES - 1) / 2) + 1 if rough else 1
    nodes = first + stride * np.arange(((last - first) // stride).max() + 1)
    values = np.minimum(nodes, last)
    logs = xlogy(values, chance) - gammaln(values + 1)
    logs += xlog1py(trials - values, -chance) - gammaln(trials - values + 1)
    masses = np.exp(logs - logs.max(axis=1, keepdims=True)) * (nodes <= last)
    return values, masses / masses.sum(axis=1, keepdims=True)


def _code_distance(length: Floats, log_size: Floats) -> Floats:
    """The largest distance whose Gilbert-Varshamov size reaches exp(log_size); 0 if none does."""
    from scipy.special import ndtri_exp

    # The binomial's tail at k lies between the normal tails at the signed roots of the deviances
    # of k and k + 1, so inverting the deviance leaves two candidates, and a third for rounding.
    deviance = ndtri_exp(-log_size) ** 2 / length
    # The deviance is convex and at least skew^2, so Newton's steps come down to the root.
    skew = np.minimum(np.sqrt(deviance), _MOST_SKEW)
    for _ in range(_NEWTON_STEPS):
        slope = 2 * np.arctanh(skew)
        excess = np.log1p(-(skew**2)) + skew * slope - deviance
        skew = np.minimum(skew - excess / slope, _MOST_SKEW)
    distance = np.floor(length * (1 - skew) / 2) + 1
    for _ in range(3):
        short = distance > 0
        short[short] = log_code_size(length[short], distance[short]) < log_size[short]
        if not short.any():
            return np.asarray(distance)
        distance -= short
    return np.where(short, 0, distance)
