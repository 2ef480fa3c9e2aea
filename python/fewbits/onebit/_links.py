"""The links f, which turn a logit x into the probability of a positive label.

Both are symmetric, f(-x) = 1 - f(x), so a label y in {-1, 1} has the loss -log f(y x). Every
function works elementwise and keeps its relative accuracy in both tails.
"""

import abc
import math
import statistics
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewbits._core import onebit as _core
from fewbits._typing import Floats
from fewbits._validation import as_choice

# Below this, x + f'/f cancels, and the probit's curvature comes from its series.
_FAR_TAIL = -100.0


class Link(abc.ABC):
    name: str
    curvature_bound: float
    """The supremum of `curvature`."""

    @abc.abstractmethod
    def cdf(self, x: ArrayLike, variances: ArrayLike = 0.0) -> Floats:
        """f(x), or its mean over a normal law around x, which for the logistic is approximate."""

    @abc.abstractmethod
    def quantile(self, probability: float) -> float:
        """The x at which f is `probability`."""

    @abc.abstractmethod
    def log_cdf(self, x: ArrayLike) -> Floats:
        """log f(x)."""

    @abc.abstractmethod
    def score(self, x: ArrayLike) -> Floats:
        """The derivative of log f, which is positive."""

    @abc.abstractmethod
    def curvature(self, x: ArrayLike) -> Floats:
        """The second derivative of -log f, which is positive."""


class _Logistic(Link):
    name = "logistic"
    curvature_bound = 0.25

    def cdf(self, x: ArrayLike, variances: ArrayLike = 0.0) -> Floats:
        return _core.logistic_probability(x, variances)

    def quantile(self, probability: float) -> float:
        return math.log(probability / (1 - probability))

    def log_cdf(self, x: ArrayLike) -> Floats:
        x = _floats(x)
        return _floats(np.minimum(x, 0) - np.log1p(_tail(x)))

    def score(self, x: ArrayLike) -> Floats:
        return self.cdf(-_floats(x))

    def curvature(self, x: ArrayLike) -> Floats:
        tail = _tail(_floats(x))
        return _floats(tail / (1 + tail) ** 2)


class _Probit(Link):
    name = "probit"
    curvature_bound = 1.0

    def cdf(self, x: ArrayLike, variances: ArrayLike = 0.0) -> Floats:
        return _core.probit_probability(x, variances)

    def quantile(self, probability: float) -> float:
        return statistics.NormalDist().inv_cdf(probability)

    def log_cdf(self, x: ArrayLike) -> Floats:
        return _floats(_special().log_ndtr(_floats(x)))

    def score(self, x: ArrayLike) -> Floats:
        return _floats(math.sqrt(2 / math.pi) / _special().erfcx(_floats(x) / -math.sqrt(2)))

    def curvature(self, x: ArrayLike) -> Floats:
        x = _floats(x)
        near = np.maximum(x, _FAR_TAIL)
        score = self.score(near)
        t = (1 / np.minimum(x, _FAR_TAIL)) ** 2
        return np.where(x < _FAR_TAIL, 1 - t * (1 - t * (6 - 50 * t)), score * (near + score))


LINKS = {link.name: link for link in (_Logistic(), _Probit())}


def as_link(link: object) -> Link:
    return LINKS[as_choice(link, "link", LINKS)]


def _floats(x: ArrayLike) -> Floats:
    return np.asarray(x, dtype=np.float64)


def _tail(x: Floats) -> Floats:
    with np.errstate(under="ignore"):
        return _floats(np.exp(-np.abs(x)))


def _special() -> Any:
    import scipy.special

    return scipy.special
