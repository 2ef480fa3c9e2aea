"""The reduce, accumulate, reduceat and at methods of the four arithmetic ufuncs."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from fewbits._field.domain import Array, Domain
from fewbits._field.elementwise import apply
from fewbits._validation import as_integers

# The core takes one block at a time, so many blocks of up to this size are set side by side.
_SMALL_BLOCK = 16
_MANY_BLOCKS = 64
# Numbering this many cells costs less than working out where indices point.
_FEW_CELLS = 1 << 11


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
        self._range_totals = core.range_sums if self._additive else core.range_products
        self._combine_at = core.add_at if self._additive else core.multiply_at
        self._opposite = core.negative if self._additive else core.reciprocal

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
        if self._cancels and len(axes) > 1:
            raise ValueError(f"{self._name} can reduce only one axis at a time, got axes {axes}")
        has_no_first = where is not None or (axes and terms.shape[axes[0]] == 0)
        if self._cancels and initial is None and has_no_first:
            raise ValueError(f"{self._name} has no identity, so this reduction needs initial=")
        if where is not None:
            terms = np.where(np.broadcast_to(where, terms.shape), terms, self._identity)
        if terms.flags.fnc:
            # The transpose needs no copy.
            mirrored = tuple(terms.ndim - 1 - i for i in axes)
            return self.reduce(terms.T, mirrored, keepdims, initial).T
        blocks = _as_blocks(terms, axes)
        if self._cancels and initial is None:
            initial, blocks = blocks[:, 0], blocks[:, 1:]
        self._domain.check_result(blocks.shape[::2])
        if _has_many_small(blocks):
            result = self._total(_side_by_side(blocks)).reshape(blocks.shape[::2])
        else:
            result = self._total(blocks)
        if initial is not None:
            result = apply(self._step, initial, result)
        if keepdims:
            return result.reshape([1 if i in axes else n for i, n in enumerate(terms.shape)])
        return result.reshape([n for i, n in enumerate(terms.shape) if i not in axes])

    def accumulate(self, terms: Array, axis: int = 0) -> Array:
        self._domain.check_result(terms.shape)
        blocks = _as_blocks(terms, (normalize_axis_index(operator.index(axis), terms.ndim),))
        if not _has_many_small(blocks):
            return self._scan(blocks).reshape(terms.shape)
        outer, length, inner = blocks.shape
        totals = self._scan(_side_by_side(blocks)).reshape(length, outer, inner)
        return totals.swapaxes(0, 1).reshape(terms.shape)

    def reduceat(self, terms: Array, indices: Any, axis: int = 0) -> Array:
        axis = normalize_axis_index(operator.index(axis), terms.ndim)
        shape, starts = list(terms.shape), as_integers(indices, "indices")
        if starts.ndim != 1:
            raise ValueError(f"indices must be one-dimensional, got shape {starts.shape}")
        if starts.dtype.kind != "i" and not _all_below(starts, shape[axis]):
            raise IndexError(f"indices must lie in [0, {shape[axis]}), got {starts}")
        shape[axis] = len(starts)
        starts = np.ascontiguousarray(starts, np.int64)
        if not terms.flags.c_contiguous:
            self._domain.check_result(terms.shape)
        blocks = _as_blocks(terms, (axis,))
        totals = self._range_totals(blocks, starts, self._cancels)
        if self._cancels:
            totals = apply(self._cancel, blocks.take(starts, 1), totals)
        return totals.reshape(shape)

    def at(self, target: Array, indices: Any, terms: Array) -> None:
        positions = _positions(target, indices)
        if not positions.size:
            return
        if self._cancels:
            terms = apply(self._opposite, terms)
        elif np.may_share_memory(terms, target):
            terms = terms.copy()
        if terms.ndim and terms.shape != positions.shape:
            terms = np.broadcast_to(terms, positions.shape)
        if target.flags.carray and target.dtype == terms.dtype:
            self._combine_at(target, positions, terms)
            return
        cells, slots = np.unique(positions, return_inverse=True)
        values = target.flat[cells].astype(terms.dtype)
        self._combine_at(values, slots.ravel(), terms)
        target.flat[cells] = values

    def _scan(self, blocks: Array) -> Array:
        if not self._cancels:
            return self._running(blocks)
        later = blocks.copy()
        later[:, :1] = self._identity
        return apply(self._cancel, blocks[:, :1], self._running(later))


def apply_at(
    domain: Domain, function: Callable[..., Array], target: Array, indices: Any, *others: Array
) -> None:
    """`ufunc.at` for operations whose repeats do not combine: one round for each repeat."""
    positions = _positions(target, indices)
    # Narrow keys get NumPy's radix sort.
    keys = positions.ravel().astype(np.min_scalar_type(target.size))
    if any(x.ndim for x in others):
        order = keys.argsort(kind="stable")
        others = tuple(np.broadcast_to(x, positions.shape).ravel()[order] for x in others)
    keys.sort(kind="stable" if keys.itemsize <= 2 else None)
    is_boundary = np.ones(len(keys) + 1, bool)
    is_boundary[1:-1] = keys[1:] != keys[:-1]
    (bounds,) = is_boundary.nonzero()
    starts, stops = bounds[:-1].copy(), bounds[1:]
    cells = keys[starts].astype(np.intp)
    values = target.flat[cells].astype(domain.dtype)
    pending = np.arange(len(cells))
    while pending.size:
        current = (x[starts[pending]] if x.ndim else x for x in others)
        values[pending] = function(domain, values[pending], *current)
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
    if terms.ndim == 1 == len(axes):
        return terms[None, :, None]
    first = axes[0] if axes else 0
    stop = first + len(axes)
    if axes and axes[-1] != stop - 1:
        terms = np.moveaxis(terms, axes, range(first, stop))
    shape = terms.shape
    return terms.reshape(
        math.prod(shape[:first]), math.prod(shape[first:stop]), math.prod(shape[stop:])
    )


def _has_many_small(blocks: Array) -> bool:
    outer, length, inner = blocks.shape
    return bool(outer >= _MANY_BLOCKS and length * inner <= _SMALL_BLOCK)


def _side_by_side(blocks: Array) -> Array:
    outer, length, inner = blocks.shape
    return blocks.swapaxes(0, 1).reshape(1, length, outer * inner)


def _all_below(indices: Array, length: int) -> bool:
    return not indices.size or bool(
        indices.item(indices.argmin()) >= 0 and indices.item(indices.argmax()) < length
    )


def _positions(target: Array, indices: Any) -> Array:
    """Where in target.flat each element of target[indices] is."""
    if target.size <= _FEW_CELLS:
        positions = np.arange(target.size).reshape(target.shape)[indices]
    else:
        positions, *later = _coordinates(target.shape, indices)
        for length, coordinate in zip(target.shape[1:], later, strict=True):
            positions = positions * length + coordinate
    return np.array(positions, np.int64, order="C")


def _coordinates(shape: tuple[int, ...], indices: Any) -> list[Array]:
    """For each axis, the index along it of each element that `indices` picks."""
    parts = [np.asarray(part) for part in (indices if type(indices) is tuple else (indices,))]
    if len(parts) == len(shape) and all(
        part.dtype == np.int64 and _all_below(part, length)
        for part, length in zip(parts, shape, strict=True)
    ):
        return parts
    return [np.broadcast_to(grid, shape)[indices] for grid in np.indices(shape, sparse=True)]
