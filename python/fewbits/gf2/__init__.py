"""Linear algebra over GF(2), at one bit per entry."""

from fewbits.gf2._blocks import hstack, kron, vstack
from fewbits.gf2._matrix import BitMatrix
from fewbits.gf2._row_space import RowSpace

__all__ = ["BitMatrix", "RowSpace", "hstack", "kron", "vstack"]

# Pickles record this name, so they outlive any rearrangement of the private modules.
BitMatrix.__module__ = RowSpace.__module__ = __name__
