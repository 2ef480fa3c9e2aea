"""The reduce, accumulate, reduceat and at methods of the four arithmetic ufuncs."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from fewbits._field.domain import Array, Domain
from fewbits._field.elementwise import apply, modulo
from fewbits._validation import as_integers


class Fold:
    """Repeated addition, subtraction, multiplication or division in one field.

    Subtraction and division are not associative, so they combine all the later terms and then
    cancel them from the first.
    """

    UFUNCS = frozenset({np.add, np.subtract, np.multiply, np.divide, np.floor_divide})

    def __init__(self, domain: Domain, ufunc: np.ufunc) -> None:
        core = domain.core
        self._domain = domain
        self._name = ufunc.__name__
        self._additive = ufunc in (np.add, np.subtract)
        self._cancels = ufunc not in (np.add, np.multiply)
        self._identity = domain.scalar(0 if self._additive else 1)
        self._total = core.sum if self._additive else core.product
        self._running = core.running_sum if self._additive else core.running_product
        self._combine = core.add if self._additive else core.multiply
        self._cancel = core.subtract if self._additive else core.divide
        self._step = self._cancel if self._cancels else self._combine
        # Where the operation is a bitwise one, NumPy's own loops serve.
        self._bitwise: np.ufunc | None = None
        if self._additive and domain.characteristic == 2:
            self._bitwise = np.bitwise_xor
        elif ufunc is np.multiply and domain.order == 2:
            self._bitwise = np.bitwise_and

    def reduce(
        self,
        terms: Array,
        axis: Any = 0,
        keepdims: bool = False,
        initial: Array | None = None,
        where: Array | None = None,
    ) -> Array:
        axes = _as_axes(axis, terms.ndim)
        if not terms.flags.c_contiguous:
            self._domain.check_result(terms.shape)
        if where is not None:
            terms = np.where(np.broadcast_to(where, terms.shape), terms, self._identity)
        blocks = _as_blocks(terms, axes)
        if self._cancels and len(axes) > 1:
            raise ValueError(f"{self._name} can reduce only one axis at a time, got axes {axes}")
        if self._cancels and initial is None:
            if where is not None or blocks.shape[1] == 0:
                raise ValueError(f"{self._name} has no identity, so this reduction needs initial=")
            initial, blocks = blocks[:, 0], blocks[:, 1:]
        self._domain.check_result(blocks.shape[::2])
        result = self._total(blocks)
        if initial is not None:
            result = apply(self._step, initial, result)
        if keepdims:
            return result.reshape([1 if i in axes else n for i, n in enumerate(terms.shape)])
        return result.reshape([n for i, n in enumerate(terms.shape) if i not in axes])

    def accumulate(self, terms: Array, axis: int = 0) -> Array:
        self._domain.check_result(terms.shape)
        if not self._cancels:
            return self._scan(terms, normalize_axis_index(operator.index(axis), terms.ndim))
        rows = _swap_to_front(terms, axis)
        later = rows.copy()
        later[:1] = self._identity
        return apply(self._cancel, rows[:1], self._scan(later)).swapaxes(0, axis)

    def reduceat(self, terms: Array, indices: Any, axis: int = 0) -> Array:
        rows = _swap_to_front(terms, axis)
        starts = as_integers(indices, "indices")
        if starts.ndim != 1:
            raise ValueError(f"indices must be one-dimensional, got shape {starts.shape}")
        if starts.size and not 0 <= starts[starts.argmin()] <= starts[starts.argmax()] < len(rows):
            raise IndexError(f"indices must lie in [0, {len(rows)}), got {starts}")
        starts = starts.astype(np.intp, copy=False)
        self._domain.check_result((max(len(starts), len(rows)), *rows.shape[1:]))
        if self._bitwise:
            return self._bitwise.reduceat(terms, starts, axis)
        if self._additive and not self._cancels and len(rows) * self._domain.order < 1 << 64:
            sums = np.add.reduceat(terms, starts, axis, np.uint64)
            return modulo(sums, self._domain.order).astype(self._domain.dtype)
        stops = np.maximum(np.append(starts[1:], len(rows)), starts + 1)
        later = self._range_totals(rows, starts + 1, stops)
        return apply(self._step, rows[starts], later).swapaxes(0, axis)

    def at(self, target: Array, indices: Any, terms: Array) -> None:
        if self._bitwise:
            self._bitwise.at(target, indices, terms.astype(target.dtype, copy=False))
            return
        cells, starts, stops, (terms,) = _group_by_cell(target, indices, [terms])
        current = target.flat[cells].astype(terms.dtype)
        target.flat[cells] = apply(self._step, current, self._range_totals(terms, starts, stops))

    def _scan(self, terms: Array, axis: int = 0) -> Array:
        return self._running(_as_blocks(terms, (axis,))).reshape(terms.shape)

    def _range_totals(self, rows: Array, starts: Array, stops: Array) -> Array:
        """The total of each rows[start:stop], as the difference of two running totals."""
        padded = np.empty((len(rows) + 1, *rows.shape[1:]), rows.dtype)
        padded[0], padded[1:] = self._identity, rows
        # A zero factor cannot be divided out again, so zeros are counted instead.
        zeros = None if self._additive or rows.all() else padded == 0
        if zeros is not None:
            padded[zeros] = 1
        running = self._scan(padded)
        totals = apply(self._cancel, running[stops], running[starts])
        if zeros is not None:
            counts = zeros.cumsum(0)
            totals[counts[stops] != counts[starts]] = 0
        return totals


def apply_at(
    domain: Domain, function: Callable[..., Array], target: Array, indices: Any, *others: Array
) -> None:
    """`ufunc.at` for operations whose repeats do not combine: one round for each repeat."""
    cells, starts, stops, operands = _group_by_cell(target, indices, list(others))
    values = target.flat[cells].astype(domain.dtype)
    pending = np.arange(len(cells))
    while pending.size:
        values[pending] = function(domain, values[pending], *(x[starts[pending]] for x in operands))
        starts[pending] += 1
        pending = pending[starts[pending] < stops[pending]]
    target.flat[cells] = values


def _as_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    if axis is None or (ndim == 0 and axis in (0, -1)):
        return tuple(range(ndim))
    if type(axis) is int:
        return (normalize_axis_index(axis, ndim),)
    return tuple(sorted(normalize_axis_tuple(axis, ndim)))


def _as_blocks(terms: Array, axes: tuple[int, ...]) -> Array:
    """Reshape to (outer, n, inner), with `axes` in the middle."""
    first = axes[0] if axes else 0
    stop = first + len(axes)
    if axes and axes[-1] != stop - 1:
        terms = np.moveaxis(terms, axes, range(first, stop))
    shape = terms.shape
    return terms.reshape(
        math.prod(shape[:first]), math.prod(shape[first:stop]), math.prod(shape[stop:])
    )


def _swap_to_front(terms: Array, axis: int) -> Array:
    return terms.swapaxes(0, normalize_axis_index(operator.index(axis), terms.ndim))


def _group_by_cell(
    target: Array, indices: Any, operands: list[Array]
) -> tuple[Array, Array, Array, list[Array]]:
    """The distinct flat positions in target[indices], and each one's range of sorted operands."""
    positions = np.zeros(np.shape(target[indices]), np.intp)
    grids: Any = np.indices(target.shape, sparse=True)
    for length, grid in zip(target.shape, grids, strict=True):
        positions = positions * length + np.broadcast_to(grid, target.shape)[indices]
    # Narrow keys get NumPy's radix sort.
    keys = positions.ravel().astype(np.min_scalar_type(target.size))
    order = keys.argsort(kind="stable")
    keys = keys[order]
    is_boundary = np.ones(len(keys) + 1, bool)
    is_boundary[1:-1] = keys[1:] != keys[:-1]
    (bounds,) = is_boundary.nonzero()
    spread = [np.broadcast_to(x, positions.shape).ravel()[order] for x in operands]
    return keys[bounds[:-1]].astype(np.intp), bounds[:-1].copy(), bounds[1:], spread
