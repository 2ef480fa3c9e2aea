"""The search for the dual weights that certify a factorization.

For probability vectors u and v, let phi be the sum of the singular values of
diag(sqrt u) F diag(sqrt v). Every factorization's max error is at least phi^2, and so is its mean
error if u is uniform. Each weight is multiplied by a power of its row's or column's share of phi.
"""

import sys
from collections.abc import Sequence

import numpy as np

from fewbits._anderson import Anderson
from fewbits._results import warn_caller
from fewbits._typing import Floats
from fewbits.factorization._factorization import Certificate

_LARGEST_CORRECTION = 2.0
_RIDGE = 1e-12


class Ascent:
    """Multiplicative updates of probability vectors, with Anderson acceleration in logarithms.

    Args:
        start: The vectors, each up to a factor.
        memory: How many steps the acceleration looks back.
        mixing: The share of the uniform distribution, which lets a vanishing weight recover.
    """

    def __init__(self, start: Sequence[Floats], memory: int, mixing: float) -> None:
        self._cuts = np.cumsum([len(vector) for vector in start[:-1]], dtype=int)
        self._mixing = mixing
        self._current = self._normalised(np.concatenate(start))
        self._anderson = Anderson(len(self._current), memory, _RIDGE, sys.float_info.min)
        self._last_phi = 0.0

    @property
    def weights(self) -> list[Floats]:
        return np.split(self._current, self._cuts)

    def step(self, phi: float, factors: Floats, slack: float = 1e-13) -> None:
        """Moves on from weights that gave `phi`, to within the relative error `slack`."""
        has_fallen, self._last_phi = phi < self._last_phi * (1 - slack), phi
        if has_fallen and (logs := self._anderson.retreat()) is not None:
            self._current = np.exp(logs)
            return
        following = self._normalised(self._current * factors, self._mixing)
        logs = np.log(following)
        residual = logs - np.log(self._current)
        correction = self._anderson.correction(logs, residual, metric=self._current)
        if correction is not None:
            clipped = correction.clip(-_LARGEST_CORRECTION, _LARGEST_CORRECTION)
            following = self._normalised(following * np.exp(-clipped))
        self._current = following

    def _normalised(self, weights: Floats, mixing: float = 0) -> Floats:
        for vector in np.split(weights, self._cuts):
            vector *= (1 - mixing) / vector.sum()
            vector += mixing / len(vector)
        return weights


def warn_if_open(certificate: Certificate, tolerance: float) -> None:
    if not certificate.converged:
        warn_caller(
            f"after {certificate.iterations} iterations the {certificate.objective} error may "
            f"still be {certificate.gap:.2g} above the optimum, relatively, and tol is "
            f"{tolerance:.2g}; the factorization is valid, and so are its errors"
        )
