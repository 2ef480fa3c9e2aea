"""The built-in kernels, and any kernel made ready for the core on a set of actions."""

import abc
import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from fewbits._core import kernel_bandits as _native
from fewbits._labels import is_labelled, positions
from fewbits._typing import Floats, Integers
from fewbits._validation import as_between, as_finite, check_size
from fewbits.kernel_bandits._input import HUGE, TINY, Labels, as_points
from fewbits.kernel_bandits._matern import Profile, matern_profile

type Function = Callable[[Floats, Floats], ArrayLike]
type KernelLike = Function | ArrayLike

# A caller's function is tabulated on up to this many actions, and checked on as many of more.
_TABULATED = 1024
_DIAGONAL_BLOCK = 64
# From these sizes a matrix product gives the distances sooner than differences do.
_MANY_COORDINATES, _MANY_POINTS = 320, 128
# Ctrl-C waits for one product, of about this many terms.
_PRODUCT_TERMS = 1 << 30
# Points are centred if the mean of some holds more than this share of their squared lengths.
_SAMPLED_POINTS, _MOST_OFFSET = 16, 0.85
_SINGLE_PRECISION = 1e-6
_DOUBLE_PRECISION = 1e-13


class Family(IntEnum):
    SQUARED_EXPONENTIAL = 0
    MATERN_1 = 1
    MATERN_3 = 2
    MATERN_5 = 3
    MATERN = 4
    LINEAR = 5
    TABLE = 6
    CALL = 7


_CLOSED_FORMS = {0.5: Family.MATERN_1, 1.5: Family.MATERN_3, 2.5: Family.MATERN_5}


class Prepared(NamedTuple):
    family: Family
    data: Floats
    blocks: Callable[[Integers, Integers], Floats] | None = None
    profile: Profile | None = None


class BuiltIn(abc.ABC):
    """A kernel that the core evaluates."""

    def __call__(self, left: ArrayLike, right: ArrayLike) -> Floats:
        """The matrix of covariances between the rows of `left` and the rows of `right`."""
        first, second = as_points(left, "left"), as_points(right, "right")
        if first.shape[1] != second.shape[1]:
            raise ValueError(
                "left and right must have equally many coordinates, "
                f"got {first.shape[1]} and {second.shape[1]}"
            )
        check_size((len(first), len(second)), 8, "the matrix")
        return self._between(first, second)

    @abc.abstractmethod
    def _between(self, left: Floats, right: Floats) -> Floats: ...

    @abc.abstractmethod
    def _prepared(self, points: Floats) -> Prepared: ...


@dataclass(frozen=True)
class Linear(BuiltIn):
    """k(x, y) = x . y, not normalised."""

    @_native.linear_shortcut
    def __call__(self, left: ArrayLike, right: ArrayLike) -> Floats:
        """The matrix of inner products between the rows of `left` and the rows of `right`."""
        return super().__call__(left, right)

    def _between(self, left: Floats, right: Floats) -> Floats:
        return left @ right.T

    def _prepared(self, points: Floats) -> Prepared:
        return Prepared(Family.LINEAR, points)


@dataclass(frozen=True)
class _Stationary(BuiltIn):
    length: float | tuple[float, ...]

    def __post_init__(self) -> None:
        if is_labelled(self.length):
            raise TypeError(
                "length must be a number or a plain sequence, since it meets the coordinates by "
                f"position, got a {type(self.length).__name__}"
            )
        lengths = as_finite(self.length, "length", HUGE)
        if lengths.ndim > 1 or not lengths.size or lengths.min() < TINY:
            raise ValueError(
                f"length must be a positive number, or one for each coordinate, got {self.length}"
            )
        object.__setattr__(
            self, "length", tuple(lengths.tolist()) if lengths.ndim else float(lengths)
        )

    @abc.abstractmethod
    def _form(self) -> tuple[Family, Profile | None]: ...

    def _prepared(self, points: Floats) -> Prepared:
        self._require_width(points.shape[1])
        family, profile = self._form()
        return Prepared(family, points / self.length, profile=profile)

    def _between(self, left: Floats, right: Floats) -> Floats:
        self._require_width(width := left.shape[1])
        family, profile = self._form()
        if width >= _MANY_COORDINATES and min(len(left), len(right)) >= _MANY_POINTS:
            x, y, unit = left, right, self.length
            if isinstance(unit, tuple):
                x, y, unit = x / unit, y / unit, 1.0
            if (distances := _distances_by_product(x, y)) is not None:
                origin, line = np.zeros((1, 1)), distances.reshape(-1, 1)
                values = _native.cross_covariances(family, profile, unit, origin, line)
                return values.reshape(distances.shape)
        return _native.cross_covariances(family, profile, self.length, left, right)

    def _require_width(self, width: int) -> None:
        if isinstance(self.length, tuple) and len(self.length) != width:
            raise ValueError(
                f"length must have one number for each of {width} coordinates, "
                f"got {len(self.length)}"
            )


def _distances_by_product(x: Floats, y: Floats) -> Floats | None:
    """From |x|^2 + |y|^2 - 2 x . y, except where that cancels; None if it often does."""
    sample = x[:: len(x) // _SAMPLED_POINTS]
    centre = sample.mean(axis=0)
    if centre @ centre > _MOST_OFFSET * np.vecdot(sample, sample).mean():
        x, y = x - centre, y - centre
    sizes = np.vecdot(x, x)[:, None]
    squares = np.empty((len(x), len(y)))
    height = max(_PRODUCT_TERMS // y.size, _MANY_POINTS)
    for first in range(0, len(x), height):
        np.matmul(x[first : first + height], y.T, out=squares[first : first + height])
    squares *= -2
    squares += sizes
    squares += np.vecdot(y, y)
    # Elsewhere |y| is at most |x| plus the distance, so at most five bits cancel.
    is_close = squares <= sizes / 8
    if np.count_nonzero(is_close) > 2 * max(is_close.shape):
        return None
    rows, columns = np.divmod(np.flatnonzero(is_close), len(y))
    differences = x[rows] - y[columns]
    squares[rows, columns] = np.vecdot(differences, differences)
    if np.array_equal(x[0], y[0]) and np.array_equal(x, y):
        squares = np.minimum(squares, squares.T)  # The two halves were rounded differently.
    return np.sqrt(squares, out=squares)


@dataclass(frozen=True)
class SquaredExponential(_Stationary):
    """k(x, y) = exp(-r^2 / 2), where r = |(x - y) / length|."""

    def _form(self) -> tuple[Family, Profile | None]:
        return Family.SQUARED_EXPONENTIAL, None


@dataclass(frozen=True)
class Matern(_Stationary):
    """The Matern kernel of smoothness `nu`, from 0.1 to 30."""

    nu: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "nu", as_between(self.nu, "nu", 0.1, 30))

    def _form(self) -> tuple[Family, Profile | None]:
        if self.nu in _CLOSED_FORMS:
            return _CLOSED_FORMS[self.nu], None
        return Family.MATERN, matern_profile(self.nu)


BUILT_IN: dict[str, Any] = {kind.__name__: kind for kind in (Linear, Matern, SquaredExponential)}


def prepare(kernel: Any, points: Floats, labels: Labels) -> Prepared:
    """`kernel` on these actions. What the caller supplies is checked to be a covariance."""
    if isinstance(kernel, type | str):
        raise TypeError(
            "kernel must be an object such as SquaredExponential(0.2), a function of two "
            f"matrices of points, or a matrix, got {kernel!r}"
        )
    if type(kernel) in BUILT_IN.values():
        return cast(BuiltIn, kernel)._prepared(points)
    count = len(points)
    if not callable(kernel):
        return Prepared(Family.TABLE, _as_covariance(_as_table(kernel, count, labels)))
    blocks, everyone = _Blocks(kernel, points), np.arange(count)
    if count <= _TABULATED:
        return Prepared(Family.TABLE, _as_covariance(blocks(everyone, everyone)))
    sample = everyone[:: -(-count // _TABULATED)]
    _as_covariance(blocks(sample, sample), precision=_DOUBLE_PRECISION * _TABULATED)
    groups = np.array_split(everyone, count // _DIAGONAL_BLOCK)
    variances = np.concatenate([blocks(group, group).diagonal().copy() for group in groups])
    if variances.min() < 0:
        raise ValueError(f"kernel must be positive semidefinite, got variance {variances.min():g}")
    return Prepared(Family.CALL, variances[:, None].copy(), blocks)


@dataclass(frozen=True)
class _Blocks:
    function: Function
    points: Floats

    def __call__(self, rows: Integers, columns: Integers) -> Floats:
        block = self.function(self.points[rows], self.points[columns])
        values = as_finite(block, "the kernel's values", HUGE**2)
        if values.shape != (len(rows), len(columns)):
            raise ValueError(
                f"kernel must return shape {len(rows), len(columns)} for {len(rows)} and "
                f"{len(columns)} points, got {values.shape}"
            )
        return values


def _as_table(matrix: Any, count: int, labels: Labels) -> Floats:
    table = as_finite(matrix, "kernel", HUGE**2)
    if table.shape != (count, count):
        raise ValueError(
            f"kernel must be a function, or a matrix of shape {count, count}, "
            f"got shape {table.shape}"
        )
    if not is_labelled(matrix):
        return table
    rows, columns = (
        positions(list(axis), "kernel", labels or range(count)) for axis in matrix.axes
    )
    return table[np.ix_(rows, columns)]


def _as_covariance(table: Floats, precision: float = _SINGLE_PRECISION) -> Floats:
    """A new matrix that is symmetric, and lifted past a negative eigenvalue of rounding's size."""
    scale = float(np.abs(table).max())
    tolerance = precision * math.sqrt(len(table)) * scale
    if (skew := np.abs(table - table.T).max()) > tolerance:
        raise ValueError(f"kernel must be symmetric, but k(x, y) - k(y, x) reaches {skew:.3g}")
    table = np.ascontiguousarray((table + table.T) / 2)
    try:
        np.linalg.cholesky(table + np.diag(_DOUBLE_PRECISION * table.diagonal()))
    except np.linalg.LinAlgError:
        least = np.linalg.eigvalsh(table)[0]
        if least < -tolerance:
            raise ValueError(
                f"kernel must be positive semidefinite, got the eigenvalue {least:.3g}"
            ) from None
        table += 2 * max(-least, 0) * np.eye(len(table))
    return table
