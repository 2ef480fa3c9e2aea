"""Projection onto a ball of the nuclear norm, for a sequence of nearby wide matrices."""

import math

import numpy as np

from fewbits._typing import Floats

_SPARE_DIRECTIONS = 8


class NuclearBall:
    """Projects within the last call's leading singular subspace, refined once, while that is small.

    Such a projection is approximate until the matrices settle, but is always in the ball: it is a
    sum of rank-1 terms whose norms add up to at most the radius.
    """

    def __init__(self, radius: float) -> None:
        self._radius = radius
        self._basis: Floats | None = None
        self._noise = 0.0

    def project(self, matrix: Floats) -> Floats:
        if self._basis is not None:
            basis = self._refined(self._basis, matrix)
            within = basis.T @ matrix
            rotation = _left_vectors(within)
            left, right = basis @ rotation, rotation.T @ within
            values, shrunk = self._shrink(right)
            if not shrunk[-_SPARE_DIRECTIONS // 2 :].any():
                return self._assemble(left, right, values, shrunk)
        left = _left_vectors(matrix)
        right = left.T @ matrix
        return self._assemble(left, right, *self._shrink(right))

    def _refined(self, basis: Floats, matrix: Floats) -> Floats:
        """Applies the Chebyshev quadratic that damps squared singular values up to the noise."""

        def damp(block: Floats) -> Floats:
            return matrix @ (matrix.T @ block) * (2 / self._noise) - block

        return np.asarray(np.linalg.qr(2 * damp(damp(basis)) - basis)[0])

    def _shrink(self, right: Floats) -> tuple[Floats, Floats]:
        """The norms of the rows, and their projection onto the ball of the sum norm."""
        values = np.sqrt(np.einsum("ij,ij->i", right, right))
        excess = np.sort(values)[::-1].cumsum() - self._radius
        threshold = max((excess / np.arange(1, len(values) + 1)).max(), 0)
        shrunk = np.maximum(values - threshold, 0)
        # Rounding overshoots a radius that is far below the values.
        return values, shrunk * (self._radius / max(shrunk.sum(), self._radius))

    def _assemble(self, left: Floats, right: Floats, values: Floats, shrunk: Floats) -> Floats:
        kept = np.flatnonzero(shrunk)
        tracked = min(len(kept) + len(kept) // 8 + _SPARE_DIRECTIONS, len(values))
        is_worthwhile = len(kept) > 0 and _SPARE_DIRECTIONS < tracked <= len(left) / 2
        self._basis = np.ascontiguousarray(left[:, :tracked]) if is_worthwhile else None
        self._noise = max(values[tracked - 1], 1e-3 * values[0]) ** 2
        return (left[:, kept] * (shrunk[kept] / values[kept])) @ right[kept]


def spectral_norm(matrix: Floats) -> float:
    scale = float(np.abs(matrix).max()) or 1.0
    scaled = matrix / scale
    return scale * math.sqrt(np.linalg.eigvalsh(scaled @ scaled.T)[-1])


def _left_vectors(matrix: Floats) -> Floats:
    """The left singular vectors, largest first. The Gram matrix is twice as fast as an SVD."""
    return np.ascontiguousarray(np.linalg.eigh(matrix @ matrix.T)[1][:, ::-1])
