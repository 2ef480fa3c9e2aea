"""The four schemes. Each picks the held indices that help with a partition, or else sends MDS."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Protocol

import numpy as np

from fewbits._core import pir as core
from fewbits._secure import ByteSource
from fewbits._typing import Flags, Floats, Integers
from fewbits.pir._wire import mds_rows


class Scheme(Protocol):
    downloads: dict[int, float]
    """The probability of each number of rows in the answer."""

    def draw_helpers(self, wanted: int, held: Integers, source: ByteSource) -> Integers | None:
        """None stands for the MDS query."""


def partition_rows(count: int, helpers: int) -> int:
    return -(-count // (helpers + 1))


def expected_download(scheme: Scheme) -> float:
    # Counting from the least keeps the probabilities' rounding from taking the mean below it.
    least = min(scheme.downloads)
    return least + sum((rows - least) * chance for rows, chance in scheme.downloads.items())


class Mds:
    def __init__(self, count: int, held: int) -> None:
        self.downloads = {mds_rows(count, held): 1.0}

    def draw_helpers(self, wanted: int, held: Integers, source: ByteSource) -> None:
        return None


class Partition:
    def __init__(self, count: int, held: int) -> None:
        self.downloads = {partition_rows(count, held): 1.0}

    def draw_helpers(self, wanted: int, held: Integers, source: ByteSource) -> Integers:
        return held


class ConditionalDemand:
    """The client holds a uniform set, and wants one of the others by its popularity."""

    def __init__(self, popularity: Floats, held: int) -> None:
        self.count, self.held = len(popularity), held
        # A power of two scales exactly, and keeps sums from overflowing.
        with np.errstate(under="ignore"):
            self.weights: Floats = np.ldexp(popularity, -np.frexp(popularity.max())[1])
        in_order = np.sort(self.weights)
        self.least_weight = float(in_order[0])
        self.marks = core.Marks(self.weights, in_order, held)
        self.mean_reciprocals, self.least_cdf = self.marks.summarise()
        # The most popularity that can be unheld while an item is wanted.
        self.most_unheld: Floats = in_order[held + 1 :].sum() + np.minimum(
            self.weights, in_order[held]
        )

    def marginals(self) -> Floats:
        return self.weights * self.mean_reciprocals * ((self.count - self.held) / self.count)

    def unheld(self, held: Integers) -> float:
        """The popularity outside `held`. Subtracting it from the total would cancel."""
        return float(np.delete(self.weights, held).sum())


class Mix:
    """A partition, with a probability that leaves the held set uniform given the wanted index."""

    def __init__(self, demand: ConditionalDemand) -> None:
        self._demand = demand
        worst = float((demand.mean_reciprocals * demand.most_unheld).max())
        self.partition_chance = min(1.0, 1 / worst)
        self.downloads = _tally(
            [
                (partition_rows(demand.count, demand.held), self.partition_chance),
                (mds_rows(demand.count, demand.held), 1 - self.partition_chance),
            ]
        )

    def bias(self, wanted: int, held: Integers) -> float:
        ratio = float(self._demand.mean_reciprocals[wanted]) * self._demand.unheld(held)
        return min(1.0, self.partition_chance * ratio)

    def draw_helpers(self, wanted: int, held: Integers, source: ByteSource) -> Integers | None:
        return held if _uniforms(source, 1)[0] < self.bias(wanted, held) else None


class Shrink:
    """Marks the few held items that make the set non-uniform, and gives up that many helpers."""

    def __init__(self, demand: ConditionalDemand) -> None:
        self._demand = demand
        self._mds_rows = mds_rows(demand.count, demand.held)
        self.downloads = _tally(
            (min(partition_rows(demand.count, demand.held - dropped), self._mds_rows), chance)
            for dropped, chance in enumerate(np.diff(demand.least_cdf, prepend=0).tolist())
        )

    def draw_helpers(self, wanted: int, held: Integers, source: ByteSource) -> Integers | None:
        count = self._demand.count
        is_marked = self._draw_marks(held, source)
        size = len(held) - self._draw_dropped(wanted, int(is_marked.sum()), source)
        if size < 0 or partition_rows(count, size) >= self._mds_rows:
            return None
        drawn = core.draw_subset(source, count - 1, size)
        drawn += drawn >= wanted
        kept = np.intersect1d(drawn, held[is_marked], assume_unique=True)
        unmarked = held[~is_marked]
        refill = unmarked[core.draw_subset(source, len(unmarked), size - len(kept))]
        return np.concatenate([kept, refill])

    def _draw_marks(self, held: Integers, source: ByteSource) -> Flags:
        """The time is a node of the quadrature, so the computed law of marks is the true one."""
        demand = self._demand
        times, weights = demand.marks.nodes()
        uniforms = _uniforms(source, len(held) + 1)
        with np.errstate(under="ignore"):
            levels = np.cumsum(weights * np.exp(-times * demand.unheld(held)))
            time = times[np.searchsorted(levels[:-1], uniforms[0] * levels[-1], side="right")]
            chances: Floats = -np.expm1(-time * (demand.weights[held] - demand.least_weight))
        return uniforms[1:] < chances

    def _draw_dropped(self, wanted: int, marks: int, source: ByteSource) -> int:
        """At least `marks`, with one law whatever is wanted; more than all held means MDS."""
        demand = self._demand
        levels = np.r_[0, demand.marks.cdf(wanted)]
        if marks < len(demand.least_cdf):
            level = levels[marks] + _uniforms(source, 1)[0] * (levels[marks + 1] - levels[marks])
            if level < 1:
                return max(marks, int(np.searchsorted(demand.least_cdf, level, side="right")))
        return demand.held + 1


def _uniforms(source: ByteSource, count: int) -> Floats:
    """Multiples of 2**-53 in [0, 1)."""
    return (np.frombuffer(source(8 * count), np.uint64) >> 11).astype(np.float64) / 2.0**53


def _tally(outcomes: Iterable[tuple[int, float]]) -> dict[int, float]:
    law: dict[int, float] = defaultdict(float)
    for rows, chance in outcomes:
        if chance > 0:
            law[rows] += chance
    return dict(law)
