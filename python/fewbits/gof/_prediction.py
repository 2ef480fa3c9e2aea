"""The chi-square approximation to power. It plans and searches; no p-value rests on it."""

import math
from functools import cached_property

import numpy as np

from fewbits._typing import Floats
from fewbits._validation import as_positive

POWER = 0.8
LEVEL = 0.05
_NEARLY_SURE = 1 - 1e-9
_GRID_POINTS = 1024


def as_targets(power: object, level: object) -> tuple[float, float]:
    least, wanted = as_positive(level, "level", 1), as_positive(power, "power", _NEARLY_SURE)
    if wanted <= least:
        raise ValueError(f"power must be above the level {least}, got {wanted}")
    return wanted, least


class PowerCurve:
    """The power of a chi-square test against its noncentrality."""

    def __init__(self, degrees: int, level: float) -> None:
        from scipy.special import chdtri

        self._degrees = degrees
        self._critical = float(chdtri(degrees, level))

    def noncentrality(self, power: float) -> float:
        from scipy.special import chndtrinc

        return float(chndtrinc(self._critical, self._degrees, 1 - power))

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        from scipy.special import chndtr

        grid = np.linspace(0, self.noncentrality(_NEARLY_SURE), _GRID_POINTS)
        return grid, 1 - chndtr(self._critical, self._degrees, grid)

    def power(self, noncentralities: Floats) -> float:
        """The mean over equally likely noncentralities."""
        return float(np.interp(noncentralities, *self._table).mean())

    def slopes(self, noncentralities: Floats) -> Floats:
        grid, powers = self._table
        return np.interp(noncentralities, grid, np.gradient(powers, grid), right=0)

    def factor(self, energies: Floats, power: float) -> float:
        """The multiple of `energies` that has this mean power; inf if too many are nil."""
        from scipy.optimize import brentq

        if not energies.any():
            return math.inf
        typical = self.noncentrality(power) / float(energies.mean())

        def surplus(doublings: float) -> float:
            return self.power(typical * 2**doublings * energies) - power

        # Past this, the energies that would count are rounding errors.
        reach = 50
        if surplus(reach) <= 0:
            return math.inf
        return float(typical * 2 ** brentq(surplus, -reach, reach, xtol=1e-9))
