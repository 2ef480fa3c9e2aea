"""Short names for the array types that many modules use."""

import numpy as np
from numpy.typing import NDArray

type Bytes = NDArray[np.uint8]
type Complexes = NDArray[np.complex128]
type Flags = NDArray[np.bool_]
type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Words = NDArray[np.uint64]
