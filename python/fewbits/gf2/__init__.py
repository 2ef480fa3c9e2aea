"""Linear algebra over GF(2), at one bit per entry."""

from fewbits._pickling import publish
from fewbits.gf2._blocks import hstack, kron, vstack
from fewbits.gf2._matrix import BitMatrix
from fewbits.gf2._row_space import RowSpace

__all__ = ["BitMatrix", "RowSpace", "hstack", "kron", "vstack"]

publish(__name__)
