"""The inequalities behind minimax lower bounds, as numbers.

Logarithms are natural. Real arguments may be arrays, which broadcast; scalars give a float.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewbits._core import minimax as _core
from fewbits._labels import is_labelled, is_pandas, rows_by_label
from fewbits._typing import Floats
from fewbits._validation import as_count, as_flag, as_positive, as_reals, check_size

__all__ = [
    "GaussianMean",
    "assouad",
    "bretagnolle_huber",
    "fano",
    "gaussian_mean",
    "gilbert_varshamov",
    "kl_bernoulli",
    "kl_gaussian",
    "le_cam",
    "log_gilbert_varshamov",
    "total_variation_bound",
]


MAX_EXACT_LENGTH = 100_000
MAX_LENGTH = 1 << 53

_LARGEST = float(np.finfo(np.float64).max)
_SMALLEST = math.ulp(0.0)
_RANGES = {
    "lie in [0, 1]": (0.0, 1.0),
    "be at least 0": (0.0, math.inf),
    "be finite": (-_LARGEST, _LARGEST),
    "be positive and finite": (_SMALLEST, _LARGEST),
}
_PROBABILITY, _NON_NEGATIVE, _FINITE, _POSITIVE = _RANGES
# Where 2 t^2 Phi(-t) peaks: the root of t phi(t) = 2 Phi(-t).
_ASSOUAD_STEP = 1.1906012483427704


@_core.kl_bernoulli_shortcut
def kl_bernoulli(p: ArrayLike, q: ArrayLike) -> Any:
    """KL(Bernoulli(p) || Bernoulli(q)), which is infinite if q rules out what p allows.

    >>> round(kl_bernoulli(0.3, 0.5), 6)
    0.082283
    """
    arguments = _Arguments(p=(p, _PROBABILITY), q=(q, _PROBABILITY))
    return arguments.answer(_core.kl_bernoulli(*arguments.arrays))


@_core.kl_gaussian_shortcut
def kl_gaussian(mean0: ArrayLike, sd0: ArrayLike, mean1: ArrayLike, sd1: ArrayLike) -> Any:
    """KL(N(mean0, sd0^2) || N(mean1, sd1^2))."""
    arguments = _Arguments(
        mean0=(mean0, _FINITE), sd0=(sd0, _POSITIVE), mean1=(mean1, _FINITE), sd1=(sd1, _POSITIVE)
    )
    return arguments.answer(_core.kl_gaussian(*arguments.arrays))


def total_variation_bound(kl: ArrayLike) -> Any:
    """The most total variation that a KL divergence allows.

    It is the smaller of Pinsker's sqrt(kl / 2) and Bretagnolle and Huber's sqrt(1 - exp(-kl)).
    """
    arguments = _Arguments(kl=(kl, _NON_NEGATIVE))
    (kl,) = arguments.arrays
    return arguments.answer(np.sqrt(np.minimum(kl / 2, -np.expm1(-kl))))


def le_cam(*, total_variation: ArrayLike | None = None, kl: ArrayLike | None = None) -> Any:
    """A bound on the chance of confusing two equally likely laws: (1 - total variation) / 2.

    Give their total variation, for which the bound is exact, or else their KL divergence.
    """
    if (total_variation is None) == (kl is None):
        given = "neither" if kl is None else "both"
        raise TypeError(f"give exactly one of total_variation and kl, got {given}")
    distance = total_variation if kl is None else total_variation_bound(kl)
    arguments = _Arguments(total_variation=(distance, _PROBABILITY))
    return arguments.answer((1 - arguments.arrays[0]) / 2)


def bretagnolle_huber(kl: ArrayLike) -> Any:
    """A bound on the chance of confusing two equally likely laws: exp(-kl) / 4."""
    arguments = _Arguments(kl=(kl, _NON_NEGATIVE))
    return arguments.answer(np.exp(-arguments.arrays[0]) / 4)


def fano(
    information: ArrayLike,
    hypotheses: int | None = None,
    *,
    log_hypotheses: ArrayLike | None = None,
    sharp: bool = False,
) -> Any:
    """A bound on the chance of misidentifying one of N equally likely laws.

    Args:
        information: The mutual information I between the law and the data, or a bound on it.
        hypotheses: N, an integer of any size from 2.
        log_hypotheses: log N, in place of `hypotheses`.
        sharp: Solve h(P) + P log(N - 1) = log N - I for P, where h is the binary entropy.
            Otherwise the bound is 1 - (I + log 2) / log N. Neither is taken below 0.

    >>> round(fano(1, 16), 4), round(fano(1, 16, sharp=True), 4)
    (0.3893, 0.4053)
    """
    if (hypotheses is None) == (log_hypotheses is None):
        given = "neither" if hypotheses is None else "both"
        raise TypeError(f"give exactly one of hypotheses and log_hypotheses, got {given}")
    sharp = as_flag(sharp, "sharp")
    if log_hypotheses is None:
        log_hypotheses = math.log(as_count(hypotheses, "hypotheses", minimum=2))
    arguments = _Arguments(
        information=(information, _NON_NEGATIVE), log_hypotheses=(log_hypotheses, _FINITE)
    )
    information, log_count = arguments.arrays
    if (log_count < math.log(2)).any():
        raise ValueError(f"log_hypotheses must be at least log 2, got {log_count.min()}")
    bound = np.maximum(1 - (np.minimum(information, log_count) + math.log(2)) / log_count, 0)
    return arguments.answer(_core.sharp_fano(information, log_count, bound) if sharp else bound)


def assouad(step: ArrayLike, total_variations: ArrayLike) -> float:
    """A bound on the expected squared distance to a corner of a hypercube.

    Coordinate j is +step or -step from its centre, and `total_variations[j]` bounds the distance
    between the data's laws under its two signs. The bound is the sum of step^2 (1 - that distance).
    `step` is one number, or one for each coordinate.
    """
    steps, distances = _Arguments(
        step=(step, _POSITIVE), total_variations=(total_variations, _PROBABILITY)
    ).arrays
    with np.errstate(over="ignore"):
        return _representable(float((steps * (1 - distances) * steps).sum()), "step", steps)


def gilbert_varshamov(length: int, distance: int) -> int:
    """A number of binary words that can be kept at pairwise Hamming distance `distance` or more.

    It is 2^length over the volume of a ball of radius distance - 1, rounded up, and is computed
    exactly for a length of up to 100,000.

    >>> gilbert_varshamov(24, 8)
    32
    """
    length, distance = _as_code(length, distance)
    if length > MAX_EXACT_LENGTH:
        raise ValueError(
            f"length must be at most {MAX_EXACT_LENGTH}, got {length}; "
            "log_gilbert_varshamov takes longer words"
        )
    volume, shell = 0, 1
    for radius in range(distance):
        volume += shell
        shell = shell * (length - radius) // (radius + 1)
    return -(-(1 << length) // volume)


@_core.log_code_size_shortcut
def log_gilbert_varshamov(length: int, distance: int) -> float:
    """The logarithm of `gilbert_varshamov` before it is rounded up, for a length of up to 2^53."""
    length, distance = _as_code(length, distance)
    return float(_core.log_code_size(np.array(length, float), np.array(distance, float)))


@dataclasses.dataclass(frozen=True)
class GaussianMean:
    """The least worst-case expected squared error for a Gaussian mean, and two bounds on it."""

    exact: float
    """d sigma^2 / n, which the sample mean attains."""
    assouad: float
    fano: float
    assouad_step: float
    """The hypercube behind `assouad` has coordinates of plus or minus this."""


def gaussian_mean(dimension: int, samples: int = 1, sigma: float = 1.0) -> GaussianMean:
    """The textbook example: estimate the mean of N(mean, sigma^2 I) from independent samples.

    In units of d sigma^2 / n the truth is 1, Assouad's bound is max 2 t^2 Phi(-t) = 0.3314, and
    Fano's, on 2^d points of a ball, is (1 - 1 / d)^2 log(2) / 32.
    """
    dimension = as_count(dimension, "dimension", minimum=1, maximum=MAX_LENGTH)
    samples = as_count(samples, "samples", minimum=1, maximum=MAX_LENGTH)
    sigma = as_positive(sigma, "sigma")
    error = sigma / math.sqrt(samples)
    exact = _representable(dimension * error * error, "sigma", sigma)
    return GaussianMean(
        exact=exact,
        assouad=exact * _ASSOUAD_STEP**2 * math.erfc(_ASSOUAD_STEP / math.sqrt(2)),
        fano=exact * (1 - 1 / dimension) ** 2 * math.log(2) / 32,
        assouad_step=_ASSOUAD_STEP * error,
    )


def _representable(bound: float, name: str, scales: Floats | float) -> float:
    """A lower bound may not round up to infinity."""
    if math.isinf(bound):
        raise ValueError(f"{name} must give an error within float64's range, got {np.max(scales)}")
    return bound


def _as_code(length: object, distance: object) -> tuple[int, int]:
    bits = as_count(length, "length", minimum=1, maximum=MAX_LENGTH)
    return bits, as_count(distance, "distance", minimum=1, maximum=bits)


class _Arguments:
    """Named arguments, each with its rule, as arrays of one shape. pandas is matched by label."""

    def __init__(self, **arguments: tuple[Any, str]) -> None:
        names = " and ".join(arguments)
        self._labelled: Any = None
        arrays = []
        for name, (value, rule) in arguments.items():
            if type(value) is not float and is_labelled(value):
                if is_pandas(value, "DataFrame"):
                    raise TypeError(
                        f"{name} must be a number, an array or a Series, got a DataFrame"
                    )
                if self._labelled is None:
                    self._labelled = value
                value = rows_by_label(value, self._labelled.index, names)
            array = as_reals(value, name)
            low, high = _RANGES[rule]
            # NaN is both the least and the greatest.
            ends = (array.argmin(), array.argmax()) if array.size > 1 else (0, 0)
            if array.size and not (low <= array.item(ends[0]) and array.item(ends[1]) <= high):
                within = (low <= array) & (array <= high)
                raise ValueError(f"{name} must {rule}, got {array[~within].flat[0]}")
            arrays.append(array)
        self.arrays: Sequence[Floats] = arrays
        if len({array.shape for array in arrays}) == 1:
            return
        try:
            self.arrays = np.broadcast_arrays(*arrays)
        except ValueError:
            shapes = [array.shape for array in arrays]
            raise ValueError(f"{names} must broadcast together, got shapes {shapes}") from None
        check_size(self.arrays[0].shape, 8, names)

    def answer(self, values: Any) -> Any:
        if self._labelled is not None and values.shape == self._labelled.shape:
            return type(self._labelled)(values, index=self._labelled.index)
        return values if values.ndim else float(values)
