"""Deterministic amplification: several seeds for the price of one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._results import frozen
from fewbits._validation import as_count, as_positive
from fewbits.gof._maps import as_seed, shuffled_ranks

_MOST_SHARED_BITS = 20
_MOST_EDGES = 2**26
_MOST_DENSE_SEEDS = 256
_SEEDS_AT_ONCE = 128
# Keeps the permutations apart from the sorted family's maps, whose seeds count from 0.
_FIRST_KEY = 2**63


@dataclass(frozen=True)
class Expander:
    """A fixed graph in which each seed of `shared_bits` bits has `degree` neighbours.

    Repeating an experiment under each neighbour of one uniform seed takes no further randomness.
    The graph is a union of pseudo-random permutations, so each neighbour alone is uniform.
    """

    shared_bits: int
    degree: int

    def __post_init__(self) -> None:
        bits = as_count(self.shared_bits, "shared_bits", minimum=1, maximum=_MOST_SHARED_BITS)
        degree = as_count(self.degree, "degree", minimum=1, maximum=_MOST_EDGES >> bits)
        vars(self).update(shared_bits=bits, degree=degree)

    def __reduce__(self) -> tuple[Any, ...]:
        return Expander, (self.shared_bits, self.degree)

    @cached_property
    def table(self) -> NDArray[np.uint32]:
        """Row j holds neighbour j of every seed."""
        keys = range(_FIRST_KEY, _FIRST_KEY + self.degree)
        return frozen(shuffled_ranks(1 << self.shared_bits, keys))

    def neighbours(self, seed: int) -> list[int]:
        return list(map(int, self.table[:, as_seed(seed, self.shared_bits)]))

    @cached_property
    def expansion(self) -> float:
        """The second singular value of a step to a random neighbour: about 2 / sqrt(degree)."""
        from scipy.sparse import csr_array
        from scipy.sparse.linalg import LinearOperator, eigsh

        seeds = 1 << self.shared_bits
        # In pieces, and in the index type that SciPy keeps, so that Ctrl-C is not held up.
        targets = np.empty((seeds, self.degree), np.int32)
        chances = np.empty(targets.shape)
        for first in range(0, seeds, _SEEDS_AT_ONCE):
            piece = slice(first, first + _SEEDS_AT_ONCE)
            targets[piece], chances[piece] = self.table[:, piece].T, 1 / self.degree
        starts = np.arange(seeds + 1, dtype=np.int32) * self.degree
        step = csr_array((chances.ravel(), targets.ravel(), starts))
        if seeds <= _MOST_DENSE_SEEDS:
            return min(float(np.linalg.norm(step.toarray() - 1 / seeds, 2)), 1.0)
        there_and_back = LinearOperator(
            step.shape, lambda x: step.T @ (step @ (x - x.mean())), dtype=np.float64
        )
        start = np.random.default_rng(0).standard_normal(seeds)
        (square,) = eigsh(there_and_back, 1, v0=start, tol=1e-6, return_eigenvectors=False)
        return min(float(square) ** 0.5, 1.0)

    def miss_bound(self, miss: float) -> float:
        """If a fraction `miss` of all seeds is bad, at most this fraction has only bad neighbours.

        It is Cantelli's inequality for a seed's share of bad neighbours, whose variance is at most
        expansion^2 miss (1 - miss).
        """
        miss = as_positive(miss, "miss", 1)
        spread = self.expansion**2 * miss
        return spread / (spread + 1 - miss)
