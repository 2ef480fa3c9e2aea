"""Distributions at a given distance from a reference: random ones, and the hardest found."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._seeding import Rng, as_generator
from fewbits._typing import Floats
from fewbits._validation import as_positive
from fewbits.gof._categories import Categories
from fewbits.gof._prediction import POWER, PowerCurve

# From the L2 norm, in which the problem is nearly one of eigenvalues, to the L1 norm.
_EXPONENTS = (2, 1.85, 1.7, 1.55, 1.4, 1.25, 1.1, 1)
_STEPS_PER_EXPONENT = 15
# A direction that most seeds miss needs infinitely many users; the search then assumes this factor
# over one that all seeds see.
_MOST_PENALTY = 100


def random_alternative(q: Any, distance: float, *, rng: Rng = None) -> Any:
    """A distribution at total variation `distance` from `q`, labelled as `q` is.

    Half of the symbols that q allows gain equal amounts and the rest lose them, as far as they have
    mass to lose. For uniform q this is Paninski's alternative.
    """
    categories = Categories.of_vector(q, "q")
    null = categories.distribution(q, "q")
    distance = as_distance(distance, null)
    direction = random_signs(null, as_generator(rng))
    return categories.labelled_like(q, move(null, direction, distance))


def as_distance(distance: object, null: Floats) -> float:
    value = as_positive(distance, "distance", 1)
    if value >= 1 - null.min():
        raise ValueError(f"distance must be below {1 - null.min():.6g} for this q, got {value}")
    return value


def random_signs(null: Floats, generator: np.random.Generator) -> Floats:
    """One for each symbol that `null` allows, half of them negative."""
    size = int(np.count_nonzero(null))
    signs = generator.permutation(np.resize([1.0, -1.0], size))
    # The jitter decides which gainers go on gaining once the losers have nothing left.
    return np.asarray(signs + 1e-7 * generator.random(size))


def move(null: Floats, direction: Floats, distance: float) -> Floats:
    """The distribution nearest to null + t direction, for the t that puts it at `distance`.

    `direction` has an entry for each symbol that `null` allows. If it cannot lead so far, the mass
    goes to the rarest symbol instead.
    """
    from scipy.optimize import brentq

    support = np.flatnonzero(null)
    start, descent = null[support], direction - direction.max()

    def shortfall(step: float) -> float:
        return distance - float(np.abs(_nearest_law(start + step * descent) - start).sum()) / 2

    result = np.zeros_like(null)
    if distance < 1 - start[descent.argmax()] and descent.any():
        far = distance / float(np.abs(descent).sum())
        for _ in range(64):
            if shortfall(far := 4 * far) <= 0:
                step = brentq(shortfall, 0, far, xtol=1e-14 * far)
                result[support] = _nearest_law(start + step * descent)
                return result
    result[null.argmin()] = 1
    return np.asarray(null + distance / (1 - null.min()) * (result - null))


def _nearest_law(point: Floats) -> Floats:
    """The Euclidean projection on the simplex."""
    surpluses = (np.cumsum(np.sort(point)[::-1]) - 1) / np.arange(1, len(point) + 1)
    return np.maximum(point - float(surpluses.max()), 0)


class Search:
    """Lowers the mean predicted power over every seed, among vectors that add up to 0."""

    def __init__(
        self,
        maps: NDArray[np.uint32],
        cells: int,
        curve: PowerCurve,
        neighbours: NDArray[np.uint32] | None,
    ) -> None:
        from scipy.sparse import csr_array

        seeds, symbols = maps.shape
        columns = np.ravel(maps.T + np.arange(seeds, dtype=np.uint32) * cells).astype(np.int32)
        starts = np.arange(symbols + 1, dtype=np.int32) * seeds
        weights = np.full(maps.size, (cells / (cells - 1)) ** 0.5)
        self._spread = csr_array((weights, columns, starts), shape=(symbols, seeds * cells))
        self._gather = self._spread.T
        self._cells = cells
        self._curve = curve
        self._neighbours = np.arange(seeds)[np.newaxis] if neighbours is None else neighbours

    def hardest(self, null: Floats, distance: float, starts: Iterable[Floats]) -> Floats:
        ends = [self._descend(start) for start in starts]
        candidates = [move(null, sign * end, distance) for end in ends for sign in (1, -1)]
        return max(candidates, key=lambda p: self._users((p - null)[null > 0]))

    def _energies(self, difference: Floats) -> tuple[Floats, Floats]:
        """Each seed's energy, and the sums in its cells."""
        sums = (self._gather @ difference).reshape(-1, self._cells)
        return np.einsum("ij,ij->i", sums, sums)[self._neighbours].mean(axis=0), sums

    def _users(self, difference: Floats) -> float:
        return self._curve.factor(self._energies(difference)[0], POWER)

    def _descend(self, point: Floats) -> Floats:
        from scipy.optimize import minimize

        for exponent in _EXPONENTS:
            point = point - point.mean()
            point /= np.linalg.norm(point)
            users = min(self._users(point), _MOST_PENALTY * self._curve.noncentrality(POWER))
            point = minimize(
                self._power_and_gradient,
                point,
                args=(exponent, users * np.linalg.norm(point, exponent) ** 2),
                jac=True,
                method="L-BFGS-B",
                options={"maxfun": _STEPS_PER_EXPONENT},
            ).x
        return point - float(point.mean())

    def _power_and_gradient(
        self, point: Floats, exponent: float, users: float
    ) -> tuple[float, Floats]:
        """The predicted power against `point`, once that is centred and has norm 1."""
        point = point - point.mean()
        powers = np.abs(point) ** (exponent - 1)
        total = float(np.sum(powers * np.abs(point)))
        scale = users / total ** (2 / exponent)
        energies, sums = self._energies(point)
        slopes = self._curve.slopes(scale * energies) * (2 * scale / len(energies))
        degree = len(self._neighbours)
        shares = np.bincount(self._neighbours.ravel(), np.tile(slopes / degree, degree))
        gradient = self._spread @ (sums * shares[:, np.newaxis]).ravel()
        gradient -= np.sum(slopes * energies) / total * np.sign(point) * powers
        return self._curve.power(scale * energies), gradient - gradient.mean()
