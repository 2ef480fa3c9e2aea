"""The packing set of Davenport, Plan, van den Berg and Wootters, and a checker of its claims."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits._seeding import Rng, draw_key
from fewbits._typing import Floats
from fewbits._validation import as_flag, as_positive, as_reals
from fewbits.onebit._bounds_hypercube import Hypercube, corners
from fewbits.onebit._bounds_input import as_alpha, as_rank, as_shape, shorter_axis

MAX_SIGNS = 144
MAX_ENTRIES = 1 << 25

_ROUNDING = 1e-9
_BLOCK = 64


@dataclasses.dataclass(frozen=True)
class PackingCheck:
    """What a set of matrices measures, beside what is claimed. It is true if every claim holds."""

    failures: tuple[str, ...]
    """The claims that fail, among "count", "entries", "entry bound", "nuclear norm" and
    "separation"."""
    count: int
    required_count: int
    largest_entry: float
    nuclear_norm: float
    """The largest in the set."""
    radius: float
    separation: float
    """The least mean squared difference between two of the matrices."""
    required_separation: float

    def __bool__(self) -> bool:
        return not self.failures


def packing(
    shape: Sequence[int],
    rank: int,
    alpha: float,
    gamma: float,
    *,
    shifted: bool = False,
    rng: Rng = None,
) -> Floats:
    """Many matrices of K that are far apart, in an array of shape (count, d1, d2).

    With k = rank / gamma^2, there are ceil(exp(k max(shape) / 16)) of them. Their entries are
    +-alpha gamma, and any two differ by a mean square of more than (alpha gamma)^2 / 2.

    Args:
        shape: (d1, d2).
        rank: With `alpha`, it defines K as for `lower_bound`.
        alpha: The bound on the entries.
        gamma: sqrt(rank / k), for a whole k from `rank` to min(shape). k max(shape) is at most 144.
        shifted: Give the set that the paper's lower bound uses, with entries alpha and
            alpha (1 - gamma) and a quarter of the separation. It needs a rank of at least 4.
        rng: A seed or a NumPy generator.
    """
    shape = as_shape(shape)
    cube = _as_hypercube(shape, rank, alpha, gamma, shifted)
    if shifted:
        require_room_to_shift(rank, "a shifted packing")
    count = _required_count(cube)
    if count * math.prod(shape) > MAX_ENTRIES:
        raise ValueError(
            f"the packing must have at most {MAX_ENTRIES} entries in all, "
            f"got {count} matrices of shape {shape}"
        )
    words = _distant_words(count, cube.classes * max(shape), np.random.default_rng(draw_key(rng)))
    return corners(cube, words.reshape(count, cube.classes, max(shape)))


def check_packing(
    matrices: ArrayLike, rank: int, alpha: float, gamma: float, *, shifted: bool = False
) -> PackingCheck:
    """Measure any `matrices` against the claims of `packing`, allowing a relative 1e-9."""
    array = as_reals(matrices, "matrices")
    if array.ndim != 3 or not array.size:
        raise ValueError(f"matrices must have shape (count, rows, columns), got {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"matrices must be finite, got {array[~np.isfinite(array)][0]}")
    cube = _as_hypercube(as_shape(array.shape[1:]), rank, alpha, gamma, shifted)
    required_count, required_separation = _required_count(cube), cube.step**2 / 2
    alpha = float(alpha)
    radius = alpha * math.sqrt(int(rank) * math.prod(cube.shape))
    largest_entry = float(np.abs(array).max())
    nuclear_norm = float(np.linalg.svdvals(array).sum(axis=1).max())
    offsets = array.reshape(len(array), -1) - cube.centre
    separation = _least_squared_distance(offsets) / offsets.shape[1]
    claims = {
        "count": len(array) >= required_count,
        "entries": np.abs(np.abs(offsets) - cube.step).max() <= _ROUNDING * alpha,
        "entry bound": largest_entry <= alpha * (1 + _ROUNDING),
        "nuclear norm": nuclear_norm <= radius * (1 + _ROUNDING),
        "separation": separation > required_separation * (1 + _ROUNDING),
    }
    return PackingCheck(
        failures=tuple(claim for claim, holds in claims.items() if not holds),
        count=len(array),
        required_count=required_count,
        largest_entry=largest_entry,
        nuclear_norm=nuclear_norm,
        radius=radius,
        separation=separation,
        required_separation=required_separation,
    )


def packing_hypercube(
    shape: tuple[int, int], rank: int, alpha: float, classes: int, *, shifted: bool
) -> Hypercube:
    """The hypercube from which the packing set takes its matrices."""
    step = alpha * math.sqrt(rank / classes) / (2 if shifted else 1)
    return Hypercube(shape, classes, alpha - step if shifted else 0.0, step, shorter_axis(shape))


def require_room_to_shift(rank: int, subject: str) -> None:
    if rank < 4:
        raise ValueError(
            f"{subject} needs a rank of at least 4 to keep its matrices within the nuclear radius, "
            f"got {rank}"
        )


def _as_hypercube(
    shape: tuple[int, int], rank: int, alpha: float, gamma: float, shifted: bool
) -> Hypercube:
    rank, alpha, gamma = as_rank(rank, shape), as_alpha(alpha), as_positive(gamma, "gamma")
    shifted = as_flag(shifted, "shifted")
    quotient = rank / gamma / gamma
    classes = round(min(max(quotient, rank), min(shape)))
    if not math.isclose(quotient, classes, rel_tol=1e-6):
        raise ValueError(
            f"gamma must be sqrt(rank / k) for a whole k from {rank} to {min(shape)}, got {gamma}, "
            f"for which k is {quotient:.7g}; the nearest is sqrt({rank} / {classes})"
        )
    return packing_hypercube(shape, rank, alpha, classes, shifted=shifted)


def _required_count(cube: Hypercube) -> int:
    signs = cube.classes * max(cube.shape)
    if signs > MAX_SIGNS:
        raise ValueError(
            f"rank max(shape) / gamma^2 must be at most {MAX_SIGNS}, got {signs}: the packing "
            f"would have exp({signs} / 16) matrices"
        )
    return math.ceil(math.exp(signs / 16))


def _distant_words(count: int, length: int, generator: np.random.Generator) -> NDArray[np.float32]:
    """Rows of signs, of which any two differ in more than a quarter of their places."""
    words = np.empty((0, length), np.float32)
    while len(words) < count:
        size = min(count - len(words), _BLOCK), length
        drawn = generator.choice(np.array([-1, 1], np.float32), size)
        is_near = drawn @ np.vstack([words, drawn]).T >= length / 2
        near_earlier = np.tril(is_near, len(words) - 1).any(axis=1)
        words = np.vstack([words, drawn[~near_earlier]])
    return words


def _least_squared_distance(points: Floats) -> float:
    scale = float(np.abs(points).max()) or 1.0
    points = points / scale
    norms = np.einsum("ij,ij->i", points, points)
    least = math.inf
    for start in range(0, len(points), _BLOCK):
        block = slice(start, start + _BLOCK)
        squares = norms[block, None] + norms[start:] - 2 * (points[block] @ points[start:].T)
        np.fill_diagonal(squares, np.inf)
        least = min(least, float(squares.min()))
    return max(least, 0.0) * scale * scale
