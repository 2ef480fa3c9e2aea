from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Integers: TypeAlias = NDArray[np.int64]

MOST_NODES: int
MOST_BUFFERS: int

def gram_diagonal(
    shifts: _Floats, weights: _Floats, rows: _Floats, columns: _Floats
) -> _Floats: ...
def factor_gram(
    shifts: _Floats, weights: _Floats, rows: _Floats, columns: _Floats
) -> tuple[_Floats, _Floats, _Floats]: ...
def buffered_variances(decay: _Floats, scale: _Floats, readout: _Floats) -> _Floats: ...
def buffered_covariances(
    decay: _Floats, scale: _Floats, readout: _Floats, earlier: _Integers, later: _Integers
) -> _Floats: ...
def pull_back(decay: _Floats, scale: _Floats, readout: _Floats, rows: _Floats) -> _Floats: ...
def noisy_products(
    matrix: _Integers, vector: _Integers, shift: int, noise: _Integers
) -> _Floats: ...
