"""Which entries a set of observations determines, and which further ones would do the rest."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits import _core
from fewbits._typing import Flags, Floats, Integers, Words
from fewbits.tensor._design import Design
from fewbits.tensor._observations import Coordinates, Layout, Observations


class Determinacy(NamedTuple):
    """Arrays are by coordinate. A coordinate is live if a nonzero observation uses it.

    An entry of live coordinates is determined if every null vector sums to zero over them. Any
    other entry is zero or undetermined.
    """

    layout: Layout
    live: Flags
    zero: Flags
    """Whose factor must be zero."""
    suspects: tuple[tuple[Flags, NDArray[np.void]], ...]
    """Sets of several coordinates, of which one must be zero: (their modes, the sorted sets)."""
    free: Flags
    """The live coordinates that still need an equation."""
    anchor: Coordinates | None
    """A nonzero entry."""
    sign_words: Words
    """64 random null vectors over GF(2), or zeros if they would add nothing to `residues`."""
    residues: Words
    """A random null vector modulo `prime`."""
    prime: int

    @property
    def is_complete(self) -> bool:
        if self.anchor is None:
            return len(self._observed_zeros()) == math.prod(self.layout.shape)
        return bool((self.live | self.zero).all() and not self.free.any())

    def has_zero_suspect(self, coordinates: Coordinates) -> Flags:
        """Which entries hold a whole set of suspects."""
        found = np.zeros(len(coordinates), dtype=np.bool_)
        for modes, sets in self.suspects:
            parts = coordinates[:, modes]
            rows = np.flatnonzero(~self.live[parts].any(axis=1))
            keys = _as_keys(parts[rows])
            found[rows] |= sets[np.searchsorted(sets, keys) % len(sets)] == keys
        return found

    def zero_suspects(self, dense: Floats) -> None:
        """Set to zero the entries that hold a whole set of suspects."""
        for modes, sets in self.suspects:
            indices = iter((_as_rows(sets) - self.layout.offsets[modes]).T)
            dense[tuple(next(indices) if is_held else slice(None) for is_held in modes)] = 0

    def largest_sum(self, terms: Floats) -> float:
        """The largest magnitude that `terms` sum to over an entry of live coordinates."""
        return _core.tensor_largest_sum(self.layout.shape, self.live, terms)

    def within(self, layout: Layout, used: Coordinates) -> Determinacy:
        """The same in a larger tensor, of which this one has the `used` coordinates."""
        unobserved = np.random.default_rng(0).bit_generator.random_raw(layout.size)
        return Determinacy(
            layout,
            layout.spread(self.live, used),
            layout.spread(self.zero, used),
            tuple(
                (modes, np.sort(_as_keys(used[_as_rows(sets)]))) for modes, sets in self.suspects
            ),
            layout.spread(self.free, used),
            None if self.anchor is None else used[self.anchor],
            layout.spread(self.sign_words, used, unobserved),
            layout.spread(self.residues, used),
            self.prime,
        )

    def suggest(self) -> Integers:
        """Entries that differ from a nonzero one in one open coordinate each."""
        offsets = self.layout.offsets
        if self.is_complete:
            return np.empty((0, len(offsets)), dtype=np.int64)
        anchor = self._unobserved_entry() if self.anchor is None else self.anchor
        is_open = self.free | ~(self.live | self.zero)
        is_open[anchor[1:]] = False
        wanted = np.flatnonzero(is_open)
        entries = np.tile(anchor, (len(wanted), 1))
        entries[np.arange(len(wanted)), np.searchsorted(offsets, wanted, side="right") - 1] = wanted
        return (entries[~self.has_zero_suspect(entries)] - offsets).astype(np.int64)

    def _observed_zeros(self) -> NDArray[Any]:
        """The distinct entries that were observed, given that none is nonzero."""
        if not self.suspects:
            return np.flatnonzero(self.zero)[:, None]
        return _as_rows(self.suspects[0][1])

    def _unobserved_entry(self) -> Coordinates:
        offsets = self.layout.offsets
        observed = set(map(tuple, (self._observed_zeros() - offsets).tolist()))
        ranges = (range(min(length, len(observed) + 1)) for length in self.layout.shape)
        entry = next(entry for entry in itertools.product(*ranges) if entry not in observed)
        return np.array(entry, dtype=np.uint32) + offsets


def find_determinacy(
    design: Design, zeros: Observations | None = None, *, positive: bool = False
) -> Determinacy:
    """What is determined if the entries of `design` are nonzero, and those of `zeros` are zero.

    The values of neither matter. A zero whose coordinates are all live is ignored.
    """
    layout, prime = design.observations.layout, design.choose_prime()
    live, free, anchor, sign_words, residues = design.peeling.determine(prime, positive)
    zero, suspects = _blame_zeros(live, zeros)
    return Determinacy(layout, live, zero, suspects, free, anchor, sign_words, residues, prime)


def _blame_zeros(
    live: Flags, zeros: Observations | None
) -> tuple[Flags, tuple[tuple[Flags, NDArray[np.void]], ...]]:
    """The coordinates that must be zero, and the sets of suspects that hold none of those."""
    zero = np.zeros(len(live), np.bool_)
    if zeros is None or not len(zeros.values):
        return zero, ()
    coordinates = zeros.coordinates
    suspected = ~live[coordinates]
    counts = suspected.sum(axis=1)
    zero[coordinates[suspected & (counts == 1)[:, None]]] = True
    unexplained = (counts > 1) & ~zero[coordinates].any(axis=1)
    coordinates, suspected = coordinates[unexplained], suspected[unexplained]
    patterns = _as_keys(suspected)
    order = np.argsort(patterns)
    starts = np.unique(patterns[order], return_index=True)[1]
    return zero, tuple(
        (suspected[rows[0]], np.unique(_as_keys(coordinates[rows][:, suspected[rows[0]]])))
        for rows in np.split(order, starts)[1:]
    )


def _as_keys(rows: NDArray[Any]) -> NDArray[np.void]:
    """Each row as one sortable item."""
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()


def _as_rows(keys: NDArray[np.void]) -> Coordinates:
    """The inverse of `_as_keys`, for coordinates."""
    return keys.view(np.uint32).reshape(len(keys), -1)
