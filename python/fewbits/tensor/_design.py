"""The linear systems of a set of observed entries: one equation each, with a 1 per coordinate."""

import math
import zlib
from typing import NamedTuple

from fewbits import _core
from fewbits._field.primes import is_prime
from fewbits._typing import Flags, Integers, Words
from fewbits.tensor._observations import Observations

CORE_LIMIT = 60_000
# A residue takes 64 times the memory of a bit, so the same memory holds an eighth of the unknowns.
_RESIDUE_CORE_SHARE = 8
_PRIME_BITS = 60
_ANY_PRIME = 2**61 - 1


class Signs(NamedTuple):
    negative: Flags
    """By coordinate: a solution of a largest independent set of the equations."""
    contradicted: Integers
    """The observations whose sign that solution gets wrong."""
    null_words: Words
    """By coordinate: 64 random changes to the signs that no observation would notice."""
    free: Flags
    """Coordinates that can be chosen at will, and then fix all the others."""
    eliminations: int
    """More than one if the first choice of equations for the dense core fell short in rank."""


class Design:
    """Observations, peeled once for all the systems that are solved on them."""

    def __init__(self, observations: Observations, core_limit: int = CORE_LIMIT) -> None:
        self.observations = observations
        self.peeling = _core.Peeling(observations.coordinates, observations.layout.size)
        self._core_limit = core_limit
        self._check_core(1, "")
        self._is_consistent: bool | None = None

    def solve_signs(self) -> bool:
        """Whether some factors have the observed signs. The first call eliminates the core."""
        if self._is_consistent is None:
            self._is_consistent = not self.peeling.solve_signs(self.observations.values)
        return self._is_consistent

    @property
    def signs(self) -> Signs:
        """The solution over GF(2). A zero counts as positive."""
        self.solve_signs()
        return Signs(*self.peeling.signs())

    def choose_prime(self) -> int:
        """A 61-bit prime that shows the rank over the rationals; 1 if that is known to be full."""
        self.solve_signs()
        if self.peeling.is_tied():
            return 1
        if self.peeling.has_deficient_core():
            self._check_core(_RESIDUE_CORE_SHARE, " modulo a prime")
        # A minor is 0 or a unit for a matrix, and otherwise within Hadamard's bound.
        layout = self.observations.layout
        if (modes := len(layout.shape)) <= 2 or layout.size * math.log2(modes) / 2 <= _PRIME_BITS:
            return _ANY_PRIME
        # It varies with the design, since any fixed one divides some minor.
        checksum = zlib.crc32(self.observations.coordinates.ravel().data)
        candidate = 1 << _PRIME_BITS | checksum << 27 | 1
        while not is_prime(candidate):
            candidate += 2
        return candidate

    def first_held(self, others: Observations | None) -> int | None:
        """The first of `others` in every one of whose slices this design has an entry."""
        if others is None:
            return None
        is_held = self.peeling.live()[others.coordinates].all(axis=1)
        return int(is_held.argmax()) if is_held.any() else None

    def _check_core(self, share: int, arithmetic: str) -> None:
        size = self.peeling.core_size()
        if size * share > self._core_limit:
            raise ValueError(
                f"these observations leave a dense core of {size} unknowns to eliminate"
                f"{arithmetic}, past what core_limit={self._core_limit} allows. More observations "
                f"shrink the core; core_limit={size * share} accepts it, at "
                f"{(size * share) ** 2 / 8e9:.2g} GB and a time that grows with its cube"
            )
