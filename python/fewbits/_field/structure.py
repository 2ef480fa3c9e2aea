"""Square roots, orders and traces: where an element sits in its field."""

import collections
import functools
from collections.abc import Callable

import numpy as np

from fewbits._field.domain import Array, Domain, UndefinedError
from fewbits._field.elementwise import apply
from fewbits._field.powers import geometric, scalar_power
from fewbits._field.primes import split_twos

# Answers about fields up to this order are worked out once and kept.
_MEMO_ORDER = 1 << 17
_ORDERS_AT_ONCE = 1 << 15

type _Map = Callable[[Domain, Array], Array]


def _tabulated(compute: _Map) -> _Map:
    """In a small field, evaluate `compute` once on every element and look the answers up."""
    table = functools.cache(lambda domain: compute(domain, domain.elements()))

    @functools.wraps(compute)
    def look_up(domain: Domain, elements: Array) -> Array:
        if domain.order <= _MEMO_ORDER:
            return np.asarray(table(domain)[elements])
        return compute(domain, elements.ravel()).reshape(elements.shape)

    return look_up


def count_dtype(domain: Domain) -> type[np.integer]:
    """For orders and logarithms: signed, unless they might not fit."""
    return np.int64 if domain.order <= 1 << 63 else np.uint64


def is_square(domain: Domain, elements: Array) -> Array:
    if domain.characteristic == 2:
        squares = np.empty(elements.shape, bool)
        squares.fill(True)
        return squares
    return _euler_criterion(domain, elements)


@_tabulated
def _euler_criterion(domain: Domain, elements: Array) -> Array:
    return scalar_power(domain, elements, domain.order // 2) <= 1


def sqrt(domain: Domain, elements: Array) -> Array:
    """The square root; of two, the smaller as an integer."""
    if domain.order == 2:
        return elements.copy()
    roots = _root_if_square(domain, elements)
    if domain.characteristic != 2:
        wrong = apply(domain.core.multiply, roots, roots) != elements
        if wrong.any():
            raise UndefinedError(f"{elements[wrong][0]} is not a square in {domain}")
    return roots


@_tabulated
def _root_if_square(domain: Domain, elements: Array) -> Array:
    if domain.characteristic == 2:
        return scalar_power(domain, elements, domain.order // 2)
    roots = _tonelli_shanks(domain, elements)
    return np.asarray(np.minimum(roots, apply(domain.core.negative, roots)))


def _tonelli_shanks(domain: Domain, elements: Array) -> Array:
    prime, multiply = domain.order, domain.core.multiply
    twos, odd = split_twos(prime - 1)
    non_square = next(n for n in range(2, prime) if pow(n, prime // 2, prime) != 1)
    correction = pow(non_square, odd, prime)
    # Throughout, roots^2 = elements * excess, and each round halves the bound on excess's order.
    half = scalar_power(domain, elements, odd // 2)
    roots = apply(multiply, half, elements)
    excess = apply(multiply, half, roots)
    for level in reversed(range(twos - 1)):
        (late,) = (scalar_power(domain, excess, 1 << level) > 1).nonzero()
        roots[late] = apply(multiply, roots[late], domain.scalar(correction))
        correction = correction * correction % prime
        excess[late] = apply(multiply, excess[late], domain.scalar(correction))
    return roots


def multiplicative_order(domain: Domain, elements: Array) -> Array:
    if not elements.all():
        raise UndefinedError("0 has no multiplicative order")
    return _unit_order(domain, elements)


@_tabulated
def _unit_order(domain: Domain, elements: Array) -> Array:
    orders = np.ones(len(elements), np.uint64)
    primes, cofactors, repeated = _group_structure(domain)
    for start in range(0, len(elements), _ORDERS_AT_ONCE):
        piece = slice(start, start + _ORDERS_AT_ONCE)
        # The order of each entry in row i is a power of prime i.
        parts = apply(domain.core.power, elements[piece], cofactors)
        factors = primes
        for remaining in repeated:
            orders[piece] *= np.where(parts > 1, factors, 1).prod(0)
            if remaining:
                factors = factors[:remaining]
                parts = apply(domain.core.power, parts[:remaining], factors)
    return orders.view(count_dtype(domain))


@functools.cache
def _group_structure(domain: Domain) -> tuple[Array, Array, list[int]]:
    """Columns of the primes of order - 1, the most repeated first, and of what their powers leave.

    The list counts the primes that divide it more than once, more than twice, and so on to none.
    """
    factors = collections.Counter(domain.group_factors).most_common()
    primes = np.array([prime for prime, _ in factors], np.uint64)
    cofactors = np.array([(domain.order - 1) // prime**n for prime, n in factors], np.uint64)
    most = max((n for _, n in factors), default=0)
    repeated = [sum(n > times for _, n in factors) for times in range(1, most + 1)]
    return primes[:, None], cofactors[:, None], repeated


def additive_order(domain: Domain, elements: Array) -> Array:
    orders = np.asarray(elements != 0, count_dtype(domain))
    orders *= domain.characteristic - 1
    orders += 1
    return orders


def primitive_roots_of_unity(domain: Domain, n: int) -> Array:
    """All the elements of order `n`, ascending."""
    return _kept_roots(domain, n).copy() if n < _MEMO_ORDER else _find_roots(domain, n)


def _find_roots(domain: Domain, n: int) -> Array:
    powers = geometric(domain, domain.root_of_unity(n), n)
    coprime = np.ones(n, bool)
    for prime in set(domain.group_factors):
        if n % prime == 0:
            coprime[::prime] = False
    return np.sort(powers[coprime])


_kept_roots = functools.lru_cache(maxsize=16)(_find_roots)


def trace(domain: Domain, elements: Array) -> Array:
    """The sum of the conjugates, in GF(2), of elements of an extension field."""
    return np.asarray(np.bitwise_count(elements & _trace_mask(domain)) & 1)


@functools.cache
def _trace_mask(domain: Domain) -> int:
    """The trace is linear, so it is the parity of the bits whose own trace is 1."""
    basis = np.array([1 << i for i in range(domain.degree)], domain.dtype)
    conjugates, traces = basis, basis
    for _ in range(domain.degree - 1):
        conjugates = apply(domain.core.multiply, conjugates, conjugates)
        traces = traces ^ conjugates
    return int(basis[traces == 1].sum())


def norm(elements: Array) -> Array:
    """The product of the conjugates, in GF(2), of elements of an extension field."""
    return np.asarray(elements != 0).view(np.uint8)
