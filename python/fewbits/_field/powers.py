"""Powers with exponents of any size and sign."""

import functools

import numpy as np

from fewbits._field.domain import Array, Domain
from fewbits._field.elementwise import apply, modulo, residues

TABLE_ORDER = 1 << 20
"""Fields up to this order have tables of powers and logarithms, built on first use."""

# From here on, repeated squaring costs more than a look-up.
_LONG_EXPONENT = 1 << 8
# Times a logarithm from the table, a smaller exponent fits int64.
_MAX_TABLE_EXPONENT = (1 << 63) // TABLE_ORDER


def power(domain: Domain, base: Array, exponents: Array) -> Array:
    if exponents.ndim == 0:
        return scalar_power(domain, base, int(exponents))
    pairs = np.broadcast(base, exponents)
    domain.check_result(pairs.shape)
    if not pairs.size:
        return domain.zeros(pairs.shape)
    has_zero = np.count_nonzero(base) < base.size
    if has_zero and exponents.min() < 0 and ((base == 0) & (exponents < 0)).any():
        raise ZeroDivisionError("0 cannot be raised to a negative power")
    if domain.order == 2:
        return np.asarray(base | (exponents == 0))
    if domain.order <= min(TABLE_ORDER, 16 * pairs.size):
        result = _by_table(domain, base, exponents)
    else:
        result = apply(domain.core.power, base, residues(exponents, domain.order - 1))
    if has_zero:
        # Zero is outside the group, so its powers depend on the exponents as they were given.
        result *= (base != 0) | (exponents == 0)
    return result


def _by_table(domain: Domain, base: Array, exponents: Array) -> Array:
    powers, logs = tables(domain)
    if exponents.dtype != np.int64 or not (
        exponents.min() > -_MAX_TABLE_EXPONENT and exponents.max() < _MAX_TABLE_EXPONENT
    ):
        exponents = residues(exponents, domain.order - 1).view(np.int64)
    return powers.take(modulo(logs.take(base) * exponents, domain.order - 1))


def scalar_power(domain: Domain, base: Array, exponent: int) -> Array:
    """Every element to the same power."""
    if exponent < 0:
        inverse = apply(domain.core.reciprocal, base)
        return inverse if exponent == -1 else scalar_power(domain, inverse, -exponent)
    exponent = (exponent - 1) % (domain.order - 1) + 1 if exponent else 0
    if exponent >= _LONG_EXPONENT and base.size > 2 * domain.order:
        return scalar_power(domain, domain.elements(), exponent)[base]
    return apply(domain.core.power, base, np.array(exponent, np.uint64))


def geometric(domain: Domain, ratio: int, count: int) -> Array:
    """1, ratio, ratio^2, ...: `count` terms, at one product each."""
    domain.check_result((count,))
    seed = min(count, 256)
    terms = np.full(count, ratio, domain.dtype)
    domain.core.power(terms[:seed], np.arange(seed, dtype=np.uint64), terms[:seed])
    known = seed
    while known < count:
        step = min(known, count - known)
        leap = scalar_power(domain, domain.scalar(ratio), known)
        domain.core.multiply(terms[:step], leap, terms[known : known + step])
        known += step
    return terms


@functools.cache
def tables(domain: Domain) -> tuple[Array, Array]:
    """The generator's powers, and the logarithm of each element; that of 0 is a placeholder."""
    powers = geometric(domain, domain.generator, domain.order - 1)
    logs = np.zeros(domain.order, np.int64)
    logs[powers] = np.arange(domain.order - 1)
    return powers, logs
