"""Comparing matrices, and handing out arrays that must not change."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._typing import Floats


def mismatch(product: Floats, workload: Floats) -> str | None:
    """The first entry at which the two differ by more than rounding, in words."""
    sizes = np.abs(workload).max(axis=1, keepdims=True)
    wrong = np.abs(product - workload) > 1e-9 * sizes + 1e-12 * sizes.max()
    if not wrong.any():
        return None
    row, column = np.unravel_index(wrong.argmax(), wrong.shape)
    return f"{product[row, column]} for {workload[row, column]} at ({row}, {column})"


def read_only[Array: NDArray[Any]](array: Array) -> Array:
    view = array.view() if array.flags.c_contiguous else array.copy()
    view.flags.writeable = False
    return view
