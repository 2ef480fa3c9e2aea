"""The moments of the greatest of independent waiting times, by summing its masses."""

import numpy as np

from fewbits._core.urns import Law, table
from fewbits._typing import Floats

_NODES = 24
_SHORTEST_PANEL = 256
_NEGLIGIBLE = 1e-22


def summed_moments(law: Law) -> tuple[float, float]:
    first, risen, last = law.ppf(_NEGLIGIBLE / 100), law.ppf(_NEGLIGIBLE), law.isf(_NEGLIGIBLE) + 1
    values, weights = _summation_rule(first, risen, last)
    return table(values, weights * law.pmf(values)).moments()


def _summation_rule(first: float, risen: float, last: float) -> tuple[Floats, Floats]:
    """Integers and weights that sum a mass function from `first` to at least `last`.

    The first terms are taken one by one. Then come panels that grow as the function smooths out,
    each with a rule that sums polynomials exactly. The mass before `risen` is negligible, so if
    that is far on, the panels start there.
    """
    # Offsets from `first` stay whole and distinct, even where the values are past 2^53.
    start, end = max(2.0 * _SHORTEST_PANEL, risen - first), last - first
    singles = np.arange(min(start, end + 1) if start > risen - first else 0.0)
    panels = []
    while start <= end:
        panels.append((start, start // 2))
        start += start // 2
    if not panels:
        return first + singles, np.ones(len(singles))
    starts, lengths = np.array(panels).T[..., None]
    nodes = np.round((lengths - 1) * np.sin(np.linspace(0, np.pi / 2, _NODES)) ** 2)
    doubled = 2 * (2 * nodes - (lengths - 1)) / lengths
    # Gram's polynomials are orthogonal on a panel, so all but the first sum to zero.
    orders = np.arange(1, _NODES - 1)[:, None, None]
    gram = [np.ones(nodes.shape), doubled]
    for factor in (1 - (orders / lengths) ** 2) / (1 - 0.25 / orders**2):
        gram.append(doubled * gram[-1] - factor * gram[-2])
    weights = lengths * np.linalg.solve(np.stack(gram, axis=1), np.eye(_NODES)[0])
    return first + np.append(singles, starts + nodes), np.append(np.ones(len(singles)), weights)
