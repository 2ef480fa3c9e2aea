"""The linear systems of a set of observed entries: one equation each, with a 1 per coordinate."""

import functools
import zlib
from typing import NamedTuple

from fewbits import _core
from fewbits._field.primes import is_prime
from fewbits._typing import Flags, Integers, Words
from fewbits.tensor._observations import Observations

CORE_LIMIT = 60_000
# A residue takes 64 times the memory of a bit, so the same memory holds an eighth of the unknowns.
_RESIDUE_CORE_SHARE = 8


class NullSpace(NamedTuple):
    """The changes to the factors that no observation would notice."""

    sample: Words
    """By coordinate: 64 random null vectors over GF(2), or one modulo a prime."""
    free: Flags
    """Coordinates that can be chosen at will, and then fix all the others."""


class Signs(NamedTuple):
    negative: Flags
    """By coordinate: a solution of a largest independent set of the equations."""
    contradicted: Integers
    """The observations whose sign that solution gets wrong."""
    null_space: NullSpace
    eliminations: int
    """More than one if the first choice of equations for the dense core fell short in rank."""


class Design:
    """Observations, peeled once for all the systems that are solved on them."""

    def __init__(self, observations: Observations, core_limit: int = CORE_LIMIT) -> None:
        self.observations = observations
        self.peeling = _core.Peeling(observations.coordinates, observations.layout.size)
        self._core_limit = core_limit
        self._check_core(1, "")

    @functools.cached_property
    def signs(self) -> Signs:
        """The solution over GF(2). A zero counts as positive."""
        negative, contradicted, sample, free, eliminations = self.peeling.solve_signs(
            self.observations.values < 0
        )
        return Signs(negative, contradicted, NullSpace(sample, free), eliminations)

    @functools.cached_property
    def prime(self) -> int:
        """A 61-bit prime. It varies with the design, since any fixed one divides some minor."""
        checksum = zlib.crc32(self.observations.coordinates.ravel().data)
        candidate = 1 << 60 | checksum << 27 | 1
        while not is_prime(candidate):
            candidate += 2
        return candidate

    def first_held(self, others: Observations | None) -> int | None:
        """The first of `others` in every one of whose slices this design has an entry."""
        if others is None:
            return None
        is_held = self.peeling.live[others.coordinates].all(axis=1)
        return int(is_held.argmax()) if is_held.any() else None

    def rational_null_space(self) -> NullSpace:
        """The null space of the magnitudes, modulo `prime`."""
        # Full rank over GF(2) implies full rank over the rationals.
        is_deficient = bool(self.signs.null_space.free[self.peeling.core].any())
        if is_deficient:
            self._check_core(_RESIDUE_CORE_SHARE, " modulo a prime")
        return NullSpace(*self.peeling.null_residues(self.prime, is_deficient))

    def _check_core(self, share: int, arithmetic: str) -> None:
        size = len(self.peeling.core)
        if size * share > self._core_limit:
            raise ValueError(
                f"these observations leave a dense core of {size} unknowns to eliminate"
                f"{arithmetic}, past what core_limit={self._core_limit} allows. More observations "
                f"shrink the core; core_limit={size * share} accepts it, at "
                f"{(size * share) ** 2 / 8e9:.2g} GB and a time that grows with its cube"
            )
