"""The square root of the prefix sums, with its columns scaled to norm 1."""

import numpy as np

from fewbits._validation import as_count
from fewbits.factorization._buffered import BufferedMechanism
from fewbits.factorization._exponentials import exponential_sums
from fewbits.factorization._factorization import Factorization, Parts, assemble
from fewbits.factorization._input import as_neighbours
from fewbits.factorization._nodes import series_nodes

LONGEST = 1 << 20


def normalized_root(T: int, *, neighbours: str = "add-remove") -> Factorization:
    """Prefix sums of up to 2**20 cells, by `toeplitz_root`'s M with each column scaled to norm 1.

    Its errors lie between the root's and the optimum. It streams in up to 54 buffers, of 16 T bytes
    each, which reproduce the root to about 12 digits.
    """
    steps, relation = as_count(T, "T", minimum=1, maximum=LONGEST), as_neighbours(neighbours)
    spectrum, count = series_nodes(steps)
    shifts, weights = spectrum.nodes(count)
    poles = 1 / (1 + shifts)
    column = exponential_sums(weights * poles, -np.log(poles), steps)
    scale = 1 / np.sqrt(np.cumsum(column**2)[::-1])
    decay, readout = np.tile(poles, (steps, 1)), np.tile(weights * poles, (steps, 1))
    return assemble(Parts("normalised root", BufferedMechanism(decay, scale, readout), relation))
