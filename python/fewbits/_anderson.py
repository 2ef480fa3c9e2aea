"""Anderson acceleration of a fixed-point iteration. When to retreat is the caller's decision."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fewbits._typing import Floats


class Anderson:
    """Extrapolates from the changes between the last few steps.

    Args:
        size: The number of unknowns.
        depth: How many changes are kept.
        ridge: The share by which the Gram matrix of the residuals' changes gains on its diagonal.
        floor: What it gains besides, which holds back a step that hardly changes the residual.
        dtype: Of the changes.
    """

    def __init__(
        self, size: int, depth: int, ridge: float, floor: float, dtype: DTypeLike = np.float64
    ) -> None:
        self._images: NDArray[Any] = np.empty((depth, size), dtype)
        self._residuals = np.empty_like(self._images)
        self._gram = np.zeros((depth, depth))
        self._ridge, self._floor = ridge, floor
        self.forget()

    def forget(self) -> None:
        self._changes = 0
        self._last: tuple[Floats, Floats] | None = None

    def retreat(self) -> Floats | None:
        """If the last step was extrapolated, starts afresh and returns that step's plain image."""
        if not self._changes or self._last is None:
            return None
        image = self._last[0]
        self.forget()
        return image

    def correction(
        self, image: Floats, residual: Floats, unit: float = 1, metric: Floats | None = None
    ) -> Floats | None:
        """What to subtract from `image`, where the plain iteration goes; None at the first step.

        Changes are kept in multiples of `unit`. `metric` weights the residual's squares, and is
        given at every step or at none.
        """
        last, self._last = self._last, (image, residual)
        if last is None or unit == 0:
            return None
        slot, dtype = self._changes % len(self._gram), self._images.dtype
        np.divide((image - last[0]).ravel(), unit, out=self._images[slot])
        np.divide((residual - last[1]).ravel(), unit, out=self._residuals[slot])
        self._changes += 1
        weighted = changes = self._residuals[: self._changes]
        gram = self._gram[: len(changes), : len(changes)]
        if metric is None:
            gram[slot] = gram[:, slot] = changes @ changes[slot]
        else:
            weighted = changes * metric
            gram[:] = weighted @ changes.T
        target = weighted @ (residual.ravel() / unit).astype(dtype, copy=False)
        shares = np.linalg.solve(
            gram + np.diag(self._ridge * gram.diagonal() + self._floor), target
        )
        combined = shares.astype(dtype) @ self._images[: len(changes)]
        correction: Floats = np.multiply(combined, unit, dtype=np.float64)
        return correction.reshape(image.shape)
