"""The constant of the lower bound on regret."""

from typing import Self

from fewbits import _core
from fewbits.probe_bandits._input import Values, as_instance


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
    instance = as_instance(means, variances)
    return LowerBound(*_core.probe_bandits.bound_parts(instance.means, instance.variances))
