"""Comparing a product of factors with its workload."""

import numpy as np

from fewbits._typing import Floats


def mismatch(product: Floats, workload: Floats) -> str | None:
    """The first entry at which the two differ by more than rounding, in words."""
    sizes = np.abs(workload).max(axis=1, keepdims=True)
    wrong = np.abs(product - workload) > 1e-9 * sizes + 1e-12 * sizes.max()
    if not wrong.any():
        return None
    row, column = np.unravel_index(wrong.argmax(), wrong.shape)
    return f"{product[row, column]} for {workload[row, column]} at ({row}, {column})"
