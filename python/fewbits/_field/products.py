"""Matrix and tensor products, all on the core's matmul and multiply."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from fewbits._field.domain import Array, Domain
from fewbits._field.elementwise import apply
from fewbits._validation import as_count


def broadcast_stacks(a: Array, b: Array) -> tuple[Array, Array]:
    """Views of two stacks of matrices with the same leading axes."""
    if a.shape[:-2] == b.shape[:-2]:
        return a, b
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return np.broadcast_to(a, stack + a.shape[-2:]), np.broadcast_to(b, stack + b.shape[-2:])


def matmul(domain: Domain, a: Array, b: Array) -> Array:
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError(f"matmul does not take scalars, got shapes {a.shape} and {b.shape}")
    right = b[:, None] if b.ndim == 1 else b
    if a.shape[-1] != right.shape[-2]:
        raise ValueError(f"matmul needs equal inner dimensions, got shapes {a.shape} and {b.shape}")
    if a.ndim == 1 == b.ndim:
        return _sum_of_products(domain, a, b)
    # A vector can change sides, which saves copying a transposed matrix.
    if b.ndim == 1 and _is_transposed(a):
        return matmul(domain, b, a.T)
    if a.ndim == 1 and _is_transposed(b):
        return matmul(domain, b.T, a)
    columns = b.shape[-1:] if b.ndim > 1 else ()
    if right.ndim == 2 and (a.ndim <= 2 or a.flags.c_contiguous):
        # One tall product prepares `b` once for the whole stack.
        left = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
        shape = a.shape[:-1] + columns
    else:
        left, right = broadcast_stacks(np.atleast_2d(a), right)
        shape = left.shape[:-2] + a.shape[-2:-1] + columns
    domain.check_result(shape)
    return domain.core.matmul(left, right).reshape(shape)


def matvec(domain: Domain, a: Array, b: Array) -> Array:
    _require_axes("matvec", a, 2, b, 1)
    return matmul(domain, a, b[..., None])[..., 0]


def vecmat(domain: Domain, a: Array, b: Array) -> Array:
    _require_axes("vecmat", a, 1, b, 2)
    return matmul(domain, a[..., None, :], b)[..., 0, :]


def vecdot(domain: Domain, a: Array, b: Array, axis: int = -1) -> Array:
    _require_axes("vecdot", a, 1, b, 1)
    a, b = np.moveaxis(a, axis, -1), np.moveaxis(b, axis, -1)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vectors must have one length, got {a.shape[-1]} and {b.shape[-1]}")
    return _sum_of_products(domain, a, b)


def vdot(domain: Domain, a: Array, b: Array) -> Array:
    if a.size != b.size:
        raise ValueError(f"vdot needs arrays of one size, got shapes {a.shape} and {b.shape}")
    return _sum_of_products(domain, a.ravel(), b.ravel())


def dot(domain: Domain, a: Array, b: Array) -> Array:
    if a.ndim == 0 or b.ndim == 0:
        return apply(domain.core.multiply, a, b)
    return matmul(domain, a, b) if b.ndim <= 2 else tensordot(domain, a, b, (-1, -2))


def inner(domain: Domain, a: Array, b: Array) -> Array:
    return dot(domain, a, b.swapaxes(-1, -2) if b.ndim >= 2 and a.ndim else b)


def outer(domain: Domain, a: Array, b: Array) -> Array:
    return apply(domain.core.multiply, a.reshape(-1, 1), b.reshape(1, -1))


def kron(domain: Domain, a: Array, b: Array) -> Array:
    ndim = max(a.ndim, b.ndim)
    a_shape, b_shape = ((1,) * (ndim - x.ndim) + x.shape for x in (a, b))
    blocks = apply(
        domain.core.multiply,
        a.reshape([length for n in a_shape for length in (n, 1)]),
        b.reshape([length for n in b_shape for length in (1, n)]),
    )
    return blocks.reshape([m * n for m, n in zip(a_shape, b_shape, strict=True)])


def tensordot(domain: Domain, a: Array, b: Array, axes: Any = 2) -> Array:
    if type(axes) is int or not np.iterable(axes):
        count = as_count(axes, "axes", maximum=min(a.ndim, b.ndim))
        a_axes, b_axes = tuple(range(a.ndim - count, a.ndim)), tuple(range(count))
    else:
        a_axes, b_axes = axes
        a_axes, b_axes = normalize_axis_tuple(a_axes, a.ndim), normalize_axis_tuple(b_axes, b.ndim)
    summed = [a.shape[i] for i in a_axes]
    if summed != [b.shape[i] for i in b_axes]:
        raise ValueError(
            f"axes {a_axes} of shape {a.shape} do not match axes {b_axes} of shape {b.shape}"
        )
    a = a.transpose([i for i in range(a.ndim) if i not in a_axes] + list(a_axes))
    b = b.transpose(list(b_axes) + [i for i in range(b.ndim) if i not in b_axes])
    rows, columns = a.shape[: a.ndim - len(summed)], b.shape[len(summed) :]
    left = a.reshape(math.prod(rows), math.prod(summed))
    right = b.reshape(math.prod(summed), math.prod(columns))
    return matmul(domain, left, right).reshape(rows + columns)


def _is_transposed(matrix: Array) -> bool:
    return matrix.ndim == 2 and matrix.flags.f_contiguous and not matrix.flags.c_contiguous


def _sum_of_products(domain: Domain, a: Array, b: Array) -> Array:
    terms = apply(domain.core.multiply, a, b)
    stack = terms.shape[:-1]
    return domain.core.sum(terms.reshape(math.prod(stack), terms.shape[-1], 1)).reshape(stack)


def _require_axes(name: str, a: Array, a_ndim: int, b: Array, b_ndim: int) -> None:
    if a.ndim < a_ndim or b.ndim < b_ndim:
        raise ValueError(
            f"{name} needs at least {a_ndim} and {b_ndim} axes, got shapes {a.shape} and {b.shape}"
        )
