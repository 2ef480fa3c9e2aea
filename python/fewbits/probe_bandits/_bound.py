"""The constant of the lower bound on regret."""

from typing import Self

import numpy as np

from fewbits._typing import Floats
from fewbits.probe_bandits._input import Values, as_instance

# Below this relative gap x, a series replaces 1 - ln(1 + x) / x, which would cancel.
_SMALL_GAP = 0.01
_SERIES = [0, *((-1) ** (power + 1) / (power + 1) for power in range(1, 10))]
_HUGE_GAP = 1e300


class LowerBound(float):
    """The constant C, as a float that also knows its two terms."""

    __slots__ = ("_parts",)
    _parts: tuple[float, float]

    def __new__(cls, action_part: float, probe_part: float) -> Self:
        bound = super().__new__(cls, action_part + probe_part)
        bound._parts = (action_part, probe_part)
        return bound

    @property
    def action_part(self) -> float:
        """The cost of ruling out the worse actions."""
        return self._parts[0]

    @property
    def probe_part(self) -> float:
        """The cost of ruling out the noisier probes."""
        return self._parts[1]

    def __reduce__(self) -> tuple[type[Self], tuple[float, float]]:
        return type(self), self._parts

    def __repr__(self) -> str:
        return (
            f"LowerBound({self:g}, action_part={self._parts[0]:g}, probe_part={self._parts[1]:g})"
        )

    def __str__(self) -> str:
        return str(float(self))


def lower_bound(means: Values, variances: Values) -> LowerBound:
    """The C for which every consistent policy has liminf regret / ln(horizon) >= C.

    With v the least variance and k(r) = (r - 1 - ln r) / 2, it is the sum of 2 v / gap over the
    worse actions and of gap / k(variance / v) over the noisier probes. It is 0 if v is.
    """
    return _bound(*as_instance(means, variances)[:2])


def _bound(means: Floats, variances: Floats) -> LowerBound:
    least = variances.min()
    if least == 0:
        return LowerBound(0.0, 0.0)
    with np.errstate(over="ignore", under="ignore"):
        action_terms = 2 * least / (means.max() - means[means < means.max()])
        gaps = np.minimum((variances[variances > least] - least) / least, _HUGE_GAP)
        series = np.polynomial.polynomial.polyval(np.minimum(gaps, _SMALL_GAP), _SERIES)
        probe_terms = 2 * least / np.where(gaps < _SMALL_GAP, series, 1 - np.log1p(gaps) / gaps)
        return LowerBound(float(action_terms.sum()), float(probe_terms.sum()))
