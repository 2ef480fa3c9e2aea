"""The greatest of independent copies of a waiting time."""

from functools import cached_property

import numpy as np

from fewbits._typing import Floats
from fewbits.urns._law import Law, Tails, from_smaller, weighted_moments

_NODES = 24
_SHORTEST_PANEL = 256
_NEGLIGIBLE = 1e-22


class Slowest(Law):
    def __init__(self, each: Law, count: int) -> None:
        self._each, self._count = each, float(count)

    @cached_property
    def moments(self) -> tuple[float, float]:
        first, risen = self.quantile(np.array([_NEGLIGIBLE / 100, _NEGLIGIBLE])).tolist()
        last = float(self.quantile(np.array(_NEGLIGIBLE), upper=True)) + 1
        values, weights = _summation_rule(first, risen, last)
        return weighted_moments(values, weights * self.mass(values))

    @cached_property
    def support(self) -> tuple[float, float]:
        return self._each.support

    def quantile_floor(self, log_levels: Floats) -> Floats:
        return self._each.quantile_floor(log_levels / self._count)

    def _mass(self, values: Floats) -> Floats:
        # All have finished by now, and not all of them earlier.
        below, above = self._each.tails(values)
        just_now = np.minimum(self._each.mass(values) / np.where(below > 0, below, 1), 1)
        not_all_earlier = -np.expm1(self._count * np.log1p(-just_now))
        return np.asarray(np.exp(self._log_all(below, above)) * not_all_earlier)

    def _tails(self, values: Floats) -> Tails:
        logarithm = self._log_all(*self._each.tails(values))
        return from_smaller(np.exp(logarithm), -np.expm1(logarithm))

    def _log_all(self, below: Floats, above: Floats) -> Floats:
        return self._count * np.where(below < above, np.log(below), np.log1p(-above))


def _summation_rule(first: float, risen: float, last: float) -> tuple[Floats, Floats]:
    """Integers and weights that sum a mass function from `first` to at least `last`.

    The first terms are taken one by one. Then come panels that grow as the function smooths out,
    each with a rule that sums polynomials exactly. The mass before `risen` is negligible, so if
    that is far on, the panels start there.
    """
    # Offsets from `first` stay whole and distinct, even where the values are past 2^53.
    start, end = max(2.0 * _SHORTEST_PANEL, risen - first), last - first
    offsets = [np.arange(min(start, end + 1) if start > risen - first else 0.0)]
    weights = [np.ones(len(offsets[0]))]
    while start <= end:
        length = start // 2
        nodes = np.round((length - 1) * np.sin(np.linspace(0, np.pi / 2, _NODES)) ** 2)
        x = (2 * nodes - (length - 1)) / length
        # Gram's polynomials are orthogonal on the panel, so all but the first sum to zero.
        gram = [np.ones(_NODES), 2 * x]
        for k in range(1, _NODES - 1):
            gram.append(2 * x * gram[k] - (1 - (k / length) ** 2) / (1 - 0.25 / k**2) * gram[k - 1])
        offsets.append(start + nodes)
        weights.append(np.linalg.solve(gram, length * np.eye(_NODES)[0]))
        start += length
    return first + np.concatenate(offsets), np.concatenate(weights)
