"""Families of maps onto fewer cells that keep part of the distance between distributions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fewbits import _core
from fewbits._pickling import unversioned
from fewbits._results import FrozenArrays
from fewbits._seeding import Rng, as_generator
from fewbits._typing import Floats
from fewbits._validation import as_choice, as_count, as_positive, check_size
from fewbits.gof import _maps
from fewbits.gof._alternatives import Search, as_distance, move, random_signs
from fewbits.gof._categories import Categories
from fewbits.gof._expander import Expander
from fewbits.gof._prediction import LEVEL, POWER, PowerCurve, as_targets

_PICKLE_VERSION = 1
_ENTRIES_AT_ONCE = 2**18
# Limits on symbols times seeds, for what visits every seed.
_MOST_ENUMERATED = 2**25
_MOST_CERTIFIED = 2**28
_MOST_CERTIFIED_SYMBOLS = 2**13
_MOST_SYMBOLS_FOR_EIGENVECTOR = 2**11
_SAMPLED_SEEDS = 1024
_MOST_STARTS = 10_000


@dataclass(frozen=True, eq=False)
class Distortion(FrozenArrays):
    """What each of `seeds` keeps of the difference d = p - q."""

    seeds: Sequence[int]
    energy: Floats
    """L / (L - 1) times the sum of the squares of d's sums over the L cells, over |d|^2."""
    distance: Floats
    """The fraction of the total variation."""
    is_exhaustive: bool

    def __repr__(self) -> str:
        which = "all" if self.is_exhaustive else "a sample of"
        return (
            f"Distortion({which} {len(self.seeds)} seeds, mean energy {self.energy.mean():.3f}, "
            f"median distance {np.median(self.distance):.3f})"
        )


@dataclass(frozen=True)
class Certificate:
    """What holds for every p and q."""

    min_eigenvalue: float
    """The mean energy over the seeds is at least this. That alone does not certify power."""
    blind_seeds: int
    """Any so many seeds all miss some one difference."""
    relative_variance: float | None
    """A bound on the energy's variance over its squared mean, if one is proved."""

    def bad_seed_bound(self, fraction: float) -> float:
        """At most this share of the seeds keeps less than `fraction` of the mean energy."""
        gap = 1 - as_positive(fraction, "fraction", 1)
        if self.relative_variance is None:
            raise ValueError("no bound on bad seeds is proved for the sorted family")
        return self.relative_variance / (self.relative_variance + gap**2)


def blind_seeds(k: int, cells: int, bits: int) -> int:
    """Each seed sees cells - 1 of the k - 1 dimensions of drifts, so this many leave one unseen."""
    return min((k - 2) // (cells - 1), 1 << bits)


class DomainCompression:
    """One map from `k` symbols to `cells` cells for each seed of `shared_bits` bits.

    Args:
        k: The number of symbols, or their labels.
        shared_bits: None gives a long seed.
        cells: From 2 up. The default is about 16 k / 2^shared_bits, and at least 16. With k cells
            or more, each symbol is its own cell.
        family: "sorted" deals a shuffle of the symbols into the cells. "cubic" is four-wise
            independent, and needs 2^m cells and 3 ceil(log2 k) bits. "auto" is cubic if it can be.
    """

    __slots__ = ("_bits", "_categories", "_cells", "_family", "_shared_bits")

    def __init__(
        self,
        k: Any,
        shared_bits: int | None,
        cells: int | None = None,
        *,
        family: Literal["auto", "sorted", "cubic"] = "auto",
    ) -> None:
        self._categories = k if isinstance(k, Categories) else Categories.of(k, "k")
        self._shared_bits = _maps.as_shared_bits(shared_bits)
        self._bits = _maps.seed_bits(self._shared_bits)
        degree = _maps.symbol_bits(self.k)
        if cells is None:
            cells = _maps.usual_cells(self.k, self._bits)
        self._cells = as_count(cells, "cells", minimum=2, maximum=1 << degree)
        as_choice(family, "family", ("auto", "sorted", "cubic"))
        can_be_cubic = self._bits >= 3 * degree and self._cells.bit_count() == 1
        if family == "cubic" and not can_be_cubic:
            raise ValueError(
                f"the cubic family needs at least {3 * degree} shared bits and 2^m cells, "
                f"got {self._bits} and {self._cells}"
            )
        chosen = "cubic" if can_be_cubic and family != "sorted" else "sorted"
        self._family = "identity" if self._cells >= self.k else chosen

    @property
    def k(self) -> int:
        return self._categories.count

    @property
    def shared_bits(self) -> int | None:
        return self._shared_bits

    @property
    def cells(self) -> int:
        return self._cells

    @property
    def family(self) -> str:
        """One of "sorted", "cubic" and "identity"."""
        return self._family

    def map(self, seed: int) -> NDArray[np.uint32]:
        """The cell of each symbol."""
        return np.ravel(self._maps_of([_maps.as_seed(seed, self._bits)]))

    def compress(self, p: Any, seed: int) -> Floats:
        """The law of the cell of a draw from `p`."""
        return self._sums(self.map(seed), self._categories.distribution(p, "p"))

    def distortion(
        self, p: Any, q: Any, *, seeds: int | None = None, rng: Rng = None
    ) -> Distortion:
        """What the seeds keep of the difference between `p` and `q`.

        Args:
            seeds: How many to draw. The default is all if k 2^shared_bits <= 2^25, or else 1024.
        """
        return self._distortion(self._difference(p, q), seeds, rng)

    def users_needed(
        self,
        p: Any,
        q: Any,
        power: float = POWER,
        level: float = LEVEL,
        *,
        amplified_by: Expander | None = None,
        rng: Rng = None,
    ) -> float:
        """The predicted number of users who tell `p` from `q` with one noiseless bit each.

        For another protocol, divide by its `efficiency`. It is inf if too many seeds are blind.

        Args:
            amplified_by: Split the users among the seed's neighbours, and add their statistics.
        """
        power, level = as_targets(power, level)
        difference = self._difference(p, q)
        neighbours = self._neighbours(amplified_by)
        energies = self._distortion(difference, None, rng).energy * np.sum(difference**2)
        if neighbours is not None:
            energies = energies[neighbours].mean(axis=0)
        return self._curve(neighbours, level).factor(energies, power)

    def certify(self) -> Certificate:
        """The sorted family's is computed from all its maps; the others' follow from theorems."""
        blind = blind_seeds(self.k, self._cells, self._bits)
        if self._family == "identity":
            return Certificate(self._cells / (self._cells - 1), 0, 0.0)
        if self._family == "cubic":
            return Certificate(1.0, blind, 2 / (self._cells - 1))
        if blind == 1 << self._bits:
            return Certificate(0.0, blind, None)
        if self.k > _MOST_CERTIFIED_SYMBOLS:
            raise ValueError(
                f"to certify, k must be at most {_MOST_CERTIFIED_SYMBOLS}, got {self.k}"
            )
        self._require_enumerable("certify", _MOST_CERTIFIED)
        least, _ = self._weakest_direction(self._all_maps(np.uint16))
        return Certificate(max(least, 0.0), blind, None)

    def hard_alternative(
        self,
        q: Any,
        distance: float,
        *,
        starts: int = 3,
        amplified_by: Expander | None = None,
        rng: Rng = None,
    ) -> Any:
        """The distribution at total variation `distance` from `q` that was found hardest to detect.

        It is a search, not a proof. The cubic family and the identity keep the same mean energy in
        every direction, so for them it is a random one of those that are shortest in L2.

        Args:
            starts: How many random directions to descend from, beside the lowest eigenvector.
            amplified_by: As for `users_needed`.
        """
        null = self._categories.distribution(q, "q")
        distance = as_distance(distance, null)
        neighbours = self._neighbours(amplified_by)
        starts = as_count(starts, "starts", minimum=1, maximum=_MOST_STARTS)
        generator = as_generator(rng)
        if self._family != "sorted" or np.count_nonzero(null) < 3:
            return self._categories.labelled_like(
                q, move(null, random_signs(null, generator), distance)
            )
        self._require_enumerable("search", _MOST_ENUMERATED)
        check_size((starts, self.k), 32, "the starts")
        points = [random_signs(null, generator) for _ in range(starts)]
        maps = self._all_maps(np.uint32)[:, null > 0]
        if self.k <= _MOST_SYMBOLS_FOR_EIGENVECTOR:
            points.append(self._weakest_direction(maps)[1])
        search = Search(maps, self._cells, self._curve(neighbours, LEVEL), neighbours)
        return self._categories.labelled_like(q, search.hardest(null, distance, points))

    def _maps_of(self, seeds: Sequence[int]) -> NDArray[np.uint32]:
        if self._family == "identity":
            return np.tile(np.arange(self.k, dtype=np.uint32), (len(seeds), 1))
        if self._family == "cubic":
            return _maps.cubic_values(self.k, seeds, self._bits) & np.uint32(self._cells - 1)
        return _maps.shuffled_ranks(self.k, seeds) % np.uint32(self._cells)

    def _pieces(self, seeds: Sequence[int]) -> Iterator[NDArray[np.uint32]]:
        size = _ENTRIES_AT_ONCE // self.k + 1
        return (self._maps_of(seeds[start : start + size]) for start in range(0, len(seeds), size))

    def _all_maps(self, dtype: type[np.integer]) -> NDArray[Any]:
        return np.concatenate([maps.astype(dtype) for maps in self._pieces(range(1 << self._bits))])

    def _cell_sums(self, seeds: Sequence[int], *vectors: Floats) -> Iterator[Floats]:
        """Arrays by vector, seed and cell, for a few seeds at a time."""
        for maps in self._pieces(seeds):
            yield np.array([[self._sums(row, vector) for row in maps] for vector in vectors])

    def _sums(self, cells: NDArray[np.uint32], vector: Floats) -> Floats:
        return np.asarray(np.bincount(cells, vector, self._cells), np.float64)

    def _difference(self, p: Any, q: Any) -> Floats:
        difference = self._categories.distribution(p, "p") - self._categories.distribution(q, "q")
        if not difference.any():
            raise ValueError("p and q must differ")
        return difference

    def _distortion(self, difference: Floats, count: int | None, rng: Rng) -> Distortion:
        generator = as_generator(rng)
        # The squares of a tiny difference would underflow.
        difference = difference / np.abs(difference).max()
        is_exhaustive = count is None and self.k << self._bits <= _MOST_ENUMERATED
        seeds: Sequence[int] = range(1 << self._bits)
        if not is_exhaustive:
            count = _SAMPLED_SEEDS if count is None else as_count(count, "seeds", minimum=1)
            check_size((count,), 128, "the seeds")
            seeds = tuple(_maps.draw_seeds(generator.bytes, count, self._bits))
        norms = [
            (np.square(sums).sum(axis=1), np.abs(sums).sum(axis=1))
            for (sums,) in self._cell_sums(seeds, difference)
        ]
        energy, distance = map(np.concatenate, zip(*norms, strict=True))
        energy *= self._cells / (self._cells - 1) / np.sum(difference**2)
        distance /= np.abs(difference).sum()
        return Distortion(seeds, energy, distance, is_exhaustive)

    def _weakest_direction(self, maps: NDArray[Any]) -> tuple[float, Floats]:
        """The least mean energy of a unit vector that adds up to 0, and that vector."""
        from scipy.linalg import eigh

        form = _core.gof.agreements(np.ascontiguousarray(maps.T, np.uint16))
        form *= self._cells / (self._cells - 1) / len(maps)
        means = form.mean(axis=0)
        form -= means
        # Centring leaves the constant vector with eigenvalue 0; this lifts it above the least.
        form -= (means - means.mean() - 8 / len(form))[:, np.newaxis]
        values, vectors = eigh(form.T, subset_by_index=(0, 0), overwrite_a=True)
        return float(values[0]), vectors[:, 0]

    def _require_enumerable(self, verb: str, limit: int) -> None:
        if self.k << self._bits > limit:
            raise ValueError(
                f"to {verb} over every seed, k 2^shared_bits must be at most "
                f"2^{limit.bit_length() - 1}, got {self.k} * 2^{self._bits}"
            )

    def _neighbours(self, expander: Expander | None) -> NDArray[np.uint32] | None:
        if expander is None:
            return None
        if not isinstance(expander, Expander):
            raise TypeError(f"amplified_by must be an Expander, got {expander!r}")
        if expander.shared_bits != self._bits:
            raise ValueError(
                f"amplified_by must have {self._bits} shared bits, got {expander.shared_bits}"
            )
        self._require_enumerable("amplify", _MOST_ENUMERATED)
        return expander.table

    def _curve(self, neighbours: NDArray[np.uint32] | None, level: float) -> PowerCurve:
        maps = 1 if neighbours is None else len(neighbours)
        return PowerCurve(maps * (min(self.k, self._cells) - 1), level)

    def _arguments(self) -> tuple[Any, ...]:
        family = "auto" if self._family == "identity" else self._family
        return self._categories.argument, self._shared_bits, self._cells, family

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DomainCompression):
            return NotImplemented
        return self._arguments() == other._arguments()

    def __hash__(self) -> int:
        return hash(self._arguments())

    def __getstate__(self) -> tuple[Any, ...]:
        return _PICKLE_VERSION, *self._arguments()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *arguments, family = unversioned(state, _PICKLE_VERSION, "DomainCompression")
        DomainCompression.__init__(self, *arguments, family=family)

    def __repr__(self) -> str:
        family = "" if self._family == "identity" else f", family={self._family!r}"
        return (
            f"DomainCompression({self._categories}, shared_bits={self._shared_bits}, "
            f"cells={self._cells}{family})"
        )
