"""Elimination and what follows from it, for matrices and stacks of them.

These take and return field arrays: the core keeps its operand's type, which saves two views on
calls that take a few microseconds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from fewbits._field.domain import ALWAYS_ALLOWED_SIZE, Array, Domain
from fewbits._field.elementwise import apply
from fewbits._field.operands import operand
from fewbits._field.products import broadcast_stacks
from fewbits._validation import as_choice, as_count, as_integers


def row_reduce(domain: Domain, a: Array, ncols: int | None, eye: str) -> Any:
    a = _matrices(domain, a)
    columns = a.shape[-1]
    ncols = columns if ncols is None else as_count(ncols, "ncols", maximum=columns)
    if as_choice(eye, "eye", ("left", "right")) == "left":
        return domain.core.row_reduce(a, ncols)
    return domain.core.row_reduce(a[..., ::-1, ::-1], ncols)[..., ::-1, ::-1].copy()


def _either_way(matrices: Array) -> Array:
    """The matrices, or their transposes if that saves the core a copy."""
    row_step, step = matrices.strides[-2:]
    return matrices.mT if row_step == matrices.itemsize != step else matrices


def matrix_rank(domain: Domain, A: Array) -> Any:
    ranks = domain.core.rank(_either_way(_matrices(domain, A if A.ndim >= 2 else A.reshape(1, -1))))
    return ranks if A.ndim > 2 else int(ranks)


def det(domain: Domain, a: Array) -> Any:
    return domain.core.determinant(_either_way(_square_matrices(domain, a)))


def inv(domain: Domain, a: Array) -> Any:
    return domain.core.inverse(_square_matrices(domain, a))


def solve(domain: Domain, a: Array, b: Array) -> Any:
    a, b = np.asarray(_matrices(domain, a)), operand(domain, b, "b")
    sides = b[:, None] if b.ndim == 1 else b
    if sides.ndim == 0 or sides.shape[-2] != a.shape[-2]:
        raise ValueError(f"b must have as many rows as a, got shapes {a.shape} and {b.shape}")
    if a.ndim > 2 or sides.ndim > 2:
        a, sides = broadcast_stacks(a, sides)
    domain.check_result((*a.shape[:-2], a.shape[-1], sides.shape[-1]))
    solution = domain.core.solve(a, sides)
    return domain.wrap(solution[..., 0] if b.ndim == 1 else solution)


def matrix_power(domain: Domain, a: Array, n: int) -> Any:
    a, n = _square_matrices(domain, a), _as_exponent(n)
    if n == 0:
        return domain.wrap(np.broadcast_to(domain.identity(a.shape[-1]), a.shape).copy())
    result = base = a.copy() if n > 0 else domain.core.inverse(a)
    for bit in f"{abs(n):b}"[1:]:
        result = domain.core.matmul(result, result)
        if bit == "1":
            result = domain.core.matmul(result, base)
    return result


def _as_exponent(n: Any) -> int:
    exponent = as_integers(n, "n")
    if exponent.ndim:
        raise TypeError(f"n must be one integer, got shape {exponent.shape}")
    return int(exponent)


def plu_decompose(domain: Domain, a: Array) -> tuple[Any, Any, Any]:
    order, lower, upper = _plu(domain, _matrices(domain, a))
    permutation = order[..., None, :] == np.arange(order.shape[-1])[:, None]
    return domain.wrap(permutation.astype(domain.dtype)), lower, upper


def lu_decompose(domain: Domain, a: Array) -> tuple[Any, Any]:
    a = _matrices(domain, a)
    order, lower, upper = _plu(domain, a)
    swapped = (order != np.arange(order.shape[-1])).any(axis=-1)
    for index in map(tuple, np.argwhere(swapped)):
        lower[index], upper[index] = _lu_along_diagonal(domain, np.array(a[index]))
    return lower, upper


def _plu(domain: Domain, a: Array) -> tuple[Array, Array, Array]:
    domain.check_result((*a.shape[:-1], a.shape[-2]))
    return domain.core.plu(a)


def _lu_along_diagonal(domain: Domain, upper: Array) -> tuple[Array, Array]:
    """A singular matrix can be triangular without the swaps that its echelon form needs."""
    core = domain.core
    lower = domain.identity(len(upper))
    for i in range(min(upper.shape)):
        below = upper[i + 1 :, i:]
        if not below[:, 0].any():
            continue
        if upper[i, i] == 0:
            raise LinAlgError(f"elimination needs a row swap in column {i}; use plu_decompose")
        lower[i + 1 :, i] = factors = apply(core.divide, below[:, 0], upper[i, i])
        multiples = apply(core.multiply, factors[:, None], upper[i, i:])
        below[...] = apply(core.subtract, below, multiples)
    return lower, upper


def row_space(domain: Domain, a: Array, *, transposed: bool) -> Any:
    def nonzero_rows(reduced: Array) -> Array:
        return reduced[: np.count_nonzero(np.asarray(reduced).any(axis=1))]

    a = _matrices(domain, a).mT if transposed else _matrices(domain, a)
    return _for_each_matrix(nonzero_rows, domain.core.row_reduce(a, a.shape[-1]))


def null_space(domain: Domain, a: Array, *, transposed: bool) -> Any:
    a = _matrices(domain, a).mT if transposed else _matrices(domain, a)
    *stack, rows, columns = a.shape
    domain.check_result((*stack, max(columns - rows, 0), columns))
    return _for_each_matrix(domain.core.null_space, a)


def _for_each_matrix(function: Callable[[Array], Array], stack: Array) -> Any:
    if stack.ndim == 2:
        return function(stack)
    return [_for_each_matrix(function, item) for item in stack]


def _matrices(domain: Domain, a: Any) -> Array:
    if type(a) is not domain.array_type or a.dtype != domain.dtype:
        a = domain.wrap(operand(domain, a, "a"))
    matrices: Array = a
    if matrices.ndim < 2:
        raise LinAlgError(f"a must be a matrix or a stack of them, got shape {matrices.shape}")
    if matrices.size > ALWAYS_ALLOWED_SIZE:
        domain.check_result(matrices.shape)
    return matrices


def _square_matrices(domain: Domain, a: Any) -> Array:
    matrices = _matrices(domain, a)
    shape = matrices.shape
    if shape[-1] != shape[-2]:
        raise LinAlgError(f"a must be square, got shape {shape}")
    return matrices
