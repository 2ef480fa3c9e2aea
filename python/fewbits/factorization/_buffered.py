"""A strategy for prefix sums whose buffers have their own coefficients at each step."""

import functools
import math

import numpy as np

from fewbits._core import factorization as _native
from fewbits._results import frozen
from fewbits._seeding import Rng
from fewbits._typing import Floats, Integers
from fewbits.factorization._dense import Measured
from fewbits.factorization._forms import Buffered
from fewbits.factorization._input import check_dense
from fewbits.factorization._mechanism import Structured
from fewbits.factorization._stream import histogram_plan, release_prefix_sums

# Up to here all pairs of columns are compared. Beyond, the least product of two is taken as 0.
_MOST_COMPARED_STEPS = 2048


class BufferedMechanism(Structured):
    """The columns of M have norm 1, and no two have a negative product."""

    def __init__(self, decay: Floats, scale: Floats, readout: Floats) -> None:
        super().__init__(len(scale), len(scale), len(scale))
        self._coefficients = decay, scale, readout

    def sensitivity(self, replace: bool) -> float:
        if self._compares_columns(replace):
            return self._measured.sensitivity(replace)
        return math.sqrt(2) if replace else 1.0

    def strategy(self) -> Floats:
        check_dense(self.cells, self.cells, "M")
        decay, scale, readout = self._coefficients
        matrix, buffers = np.zeros((self.cells, self.cells)), np.empty_like(decay)
        for step in range(self.cells):
            live = buffers[: step + 1]
            live[-1] = scale[step]
            matrix[step, : step + 1] = live @ readout[step]
            live *= decay[step]
        return matrix

    def pull_back(self, rows: Floats) -> Floats:
        return _native.pull_back(*self._coefficients, rows)

    def streaming(self) -> Buffered:
        return Buffered(*map(frozen, self._coefficients))

    def grid_scale(self, multiplier: float, replace: bool) -> float:
        if self._compares_columns(replace):
            return self._measured.grid_scale(multiplier, replace)
        return histogram_plan(self.streaming(), multiplier, replace).scale

    def release(self, counts: Integers, multiplier: float, replace: bool, rng: Rng) -> Floats:
        if self._compares_columns(replace):
            from scipy.linalg import solve_triangular

            noisy = self._measured.release(counts, multiplier, replace, rng)
            return np.cumsum(solve_triangular(self._measured.strategy(), noisy, lower=True))
        plan = histogram_plan(self.streaming(), multiplier, replace)
        return release_prefix_sums(plan, counts, rng)

    def unit_covariances(self, earlier: Integers, later: Integers) -> Floats:
        order, covariances = np.argsort(earlier, kind="stable"), np.empty(len(earlier))
        pairs = earlier[order], later[order]
        covariances[order] = _native.buffered_covariances(*self._coefficients, *pairs)
        return covariances

    def _unit_variances(self) -> Floats:
        return _native.buffered_variances(*self._coefficients)

    def _compares_columns(self, replace: bool) -> bool:
        return replace and self.cells <= _MOST_COMPARED_STEPS

    @functools.cached_property
    def _measured(self) -> Measured:
        return Measured(self.strategy())
