"""The law of an urn whose replacement matrix is c times the identity, in closed form.

With w(a, k) = a (a + c) ... (a + (k - 1) c) / k!, the chance of k[i] draws of each colour i is the
product of w(start[i], k[i]) over w(total, steps).
"""

import numpy as np

from fewbits import _core
from fewbits._typing import Floats, Integers
from fewbits.urns._law import Law, Table, constant, require_at_most

MAX_WEIGHTS = 3 * 10**6
"""The largest colours * steps. It also keeps a product of mantissas within range."""
MAX_MARGINAL_STEPS = 1_500_000


class ReinforcedLaw:
    """For c other than 0, and an urn that cannot go negative."""

    def __init__(self, start: Integers, c: int, steps: int) -> None:
        require_at_most(len(start) * steps, MAX_WEIGHTS, "distribution", "colours * steps")
        self._start, self._c, self._steps = start, c, steps
        self._mantissas, self._exponents = _weights(np.append(start, start.sum()), c, steps)

    def mass(self, counts: Integers) -> Floats:
        """The chance of each row of final counts."""
        draws, rests = np.divmod(counts - self._start, self._c)
        clipped = draws.clip(0, self._steps)
        is_possible = ((clipped == draws) & (rests == 0)).all(axis=1)
        is_possible &= clipped.sum(axis=1) == self._steps
        masses = np.zeros(len(counts))
        masses[is_possible] = self._mass_of_draws(draws[is_possible].T)
        return masses

    def _mass_of_draws(self, draws: Integers) -> Floats:
        """`draws` has a row for each colour."""
        places = draws + (self._steps + 1) * np.arange(len(draws))[:, None]
        mantissas = self._mantissas.take(places).prod(axis=0) / self._mantissas[-1, -1]
        with np.errstate(under="ignore"):
            masses: Floats = np.ldexp(
                mantissas, self._exponents.take(places).sum(axis=0) - self._exponents[-1, -1]
            )
        return np.minimum(masses, 1)


def marginal_law(own: int, others: int, c: int, steps: int) -> Law:
    """The law of one colour's count. The other colours act as one."""
    if not (own and others and c and steps):
        return constant(own + c * steps if own else 0)
    require_at_most(steps, MAX_MARGINAL_STEPS, "distribution", "steps")
    first, masses = _core.reinforced_masses(own, others, c, steps)
    counts = (own + c * np.arange(first, first + len(masses))).astype(float)
    with np.errstate(under="ignore"):
        masses /= masses.sum()
    if c > 0:
        return Table(counts, masses, (own, own + c * steps))
    fewest, most = max(steps - others // -c, 0), min(steps, own // -c)
    return Table(counts[::-1], masses[::-1], (own + c * most, own + c * fewest))


def _weights(starts: Integers, c: int, steps: int) -> tuple[Floats, Integers]:
    """w(start, k) for k to `steps`, as mantissas near 1 and exponents. Logarithms lose digits."""
    k = np.arange(steps)
    ratios = np.ones((len(starts), steps + 1))
    ratios[:, 1:] = np.maximum(starts[:, None] + c * k, 0) / (k + 1)
    exponents = np.rint(np.log2(np.where(ratios > 0, ratios, 1)).cumsum(axis=1)).astype(np.int64)
    ratios[:, 1:] = np.ldexp(ratios[:, 1:], exponents[:, :-1] - exponents[:, 1:])
    return ratios.cumprod(axis=1), exponents
