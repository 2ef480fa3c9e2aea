"""The interface that the urn models share, after SciPy's frozen distributions."""

import math
from abc import ABC, abstractmethod
from concurrent.futures import Executor
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from fewbits._core import urns as laws
from fewbits._pickling import unversioned
from fewbits._results import frozen
from fewbits._seeding import Rng
from fewbits._simulation import simulate
from fewbits._typing import Floats, Integers
from fewbits._validation import Size, as_reals
from fewbits.urns._sampling import Prepared

type Reals = Any
"""A float for a number, and an array of floats for an array."""

_PICKLE_VERSION = 1


class Model(ABC):
    """Immutable parameters, which a constructor puts straight into `__dict__`, and a sampler."""

    _fields: ClassVar[tuple[str, ...]]
    _defaults: ClassVar[dict[str, object]] = {}

    @laws.rvs_shortcut
    def rvs(
        self,
        size: Size = None,
        *,
        rng: Rng = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> Any:
        """Independent draws, exact in law, as int64 of shape `size`; one draw if it is None.

        A seed `rng` gives the same draws for any thread count and any `executor`. `progress` forces
        or forbids the bar that a long run shows on a terminal.
        """
        draws = simulate(
            *self._sampler,
            size,
            rng=rng,
            executor=executor,
            progress=progress,
            row_shape=self._row_shape,
        )
        return draws if draws.ndim else draws.item()

    @property
    @abstractmethod
    def _sampler(self) -> Prepared:
        """What `rvs` runs."""

    @property
    def _row_shape(self) -> tuple[int, ...]:
        """The shape of one draw."""
        return ()

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is frozen, so {name} cannot change")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __getstate__(self) -> tuple[Any, ...]:
        return (_PICKLE_VERSION, *(getattr(self, name) for name in self._fields))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        values = unversioned(state, _PICKLE_VERSION, type(self).__name__)
        for name, value in zip(self._fields, values, strict=True):
            self.__dict__[name] = frozen(value) if isinstance(value, np.ndarray) else value

    def __repr__(self) -> str:
        shown = {name: _brief(getattr(self, name)) for name in self._fields}
        for name, default in self._defaults.items():
            if shown[name] == repr(default):
                del shown[name]
        return f"{type(self).__name__}({', '.join(f'{k}={v}' for k, v in shown.items())})"


class Distribution(Model):
    """The distribution of an integer. Its functions take a number or an array of any shape.

    What has no exact method for the given parameters raises `NoExactMethodError`.
    """

    quantity: ClassVar[str]
    """What is counted, in a few words: the label of a plot's axis."""

    @property
    @abstractmethod
    def _law(self) -> laws.Law:
        """The exact method for these parameters."""

    @laws.mean_shortcut
    def mean(self) -> float:
        return self._law.moments()[0]

    @laws.var_shortcut
    def var(self) -> float:
        return self._law.moments()[1]

    def std(self) -> float:
        return math.sqrt(self.var())

    def support(self) -> tuple[float, float]:
        """The least and the greatest possible value; the greatest may be infinite."""
        return self._law.support()

    @laws.pmf_shortcut
    def pmf(self, x: ArrayLike) -> Reals:
        """P(X = x)."""
        return self._law.pmf(_as_points(x))

    @laws.cdf_shortcut
    def cdf(self, x: ArrayLike) -> Reals:
        """P(X <= x)."""
        return self._law.cdf(_as_points(x))

    @laws.sf_shortcut
    def sf(self, x: ArrayLike) -> Reals:
        """P(X > x), with all its digits however small it is."""
        return self._law.sf(_as_points(x))

    @laws.ppf_shortcut
    def ppf(self, q: ArrayLike) -> Reals:
        """The least integer x with P(X <= x) >= q, as a float. At 0 it is one below the support."""
        return self._law.ppf(_as_probabilities(q, "q"))

    @laws.isf_shortcut
    def isf(self, q: ArrayLike) -> Reals:
        """The least integer x with P(X > x) <= q, as a float. At 1 it is one below the support."""
        return self._law.isf(_as_probabilities(q, "q"))

    def median(self) -> float:
        return float(self.ppf(0.5))

    def interval(self, confidence: ArrayLike) -> tuple[Reals, Reals]:
        """The ends of a range that holds at least `confidence`, with equal tails left out."""
        is_level = type(confidence) is float and 0 <= confidence <= 1
        level: Reals = confidence if is_level else _as_probabilities(confidence, "confidence")
        tail = (1 - level) / 2
        return self.ppf(tail), self.isf(tail)


def _as_points(x: ArrayLike) -> Floats | Integers:
    """The core reads these forms as they are."""
    if type(x) is np.ndarray and x.dtype == np.int64 and x.flags.c_contiguous and x.flags.aligned:
        return x
    return as_reals(x, "x")


def _as_probabilities(values: ArrayLike, name: str) -> Floats:
    q = as_reals(values, name)
    if np.count_nonzero(outside := (q < 0) | (q > 1)):
        raise ValueError(f"{name} must lie in [0, 1], got {q[outside].flat[0]}")
    return q


def _brief(value: object) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    text = np.array2string(
        value, separator=", ", threshold=16, edgeitems=2, formatter={"float": "{:g}".format}
    )
    return " ".join(text.split()).replace("[ ", "[")
