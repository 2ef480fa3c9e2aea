"""Discrete logarithms: a table in small fields, else Pohlig-Hellman with baby and giant steps."""

import functools
import math
from typing import Any

import numpy as np

from fewbits._field.domain import Array, Domain, UndefinedError
from fewbits._field.elementwise import apply
from fewbits._field.powers import TABLE_ORDER, geometric, tables
from fewbits._field.primes import merge_factors
from fewbits._field.structure import count_dtype
from fewbits._validation import check_size

MAX_FACTOR_BITS = 44
"""The limit on a prime factor of order - 1. A logarithm costs about its square root."""

_MAX_BABY_STEPS = 1 << MAX_FACTOR_BITS // 2
_MAX_MERGED_RADIX = 1 << 16
_PROBES_AT_ONCE = 1 << 16


def log(domain: Domain, elements: Array, base: Array | None = None) -> Array:
    """The exponents in [0, order - 1) that raise a primitive `base` to `elements`."""
    if np.count_nonzero(elements) < elements.size:
        raise UndefinedError("0 has no logarithm")
    if base is None or (base.ndim == 0 and base.item() == domain.generator):
        return _generator_log(domain, elements)
    check_size(np.broadcast(elements, base).shape, 8, "the result")
    group_order = domain.order - 1
    bases, which = np.unique(base, return_inverse=True)
    for candidate in bases.tolist():
        if not domain.is_primitive(candidate):
            raise ValueError(f"base must be a primitive element of {domain}, got {candidate}")
    inverses = [pow(e, -1, group_order) for e in _generator_log(domain, bases).tolist()]
    exact = np.uint64 if group_order < 1 << 32 else object
    scale = np.array(inverses, exact)[which.ravel()].reshape(base.shape)
    scaled = _generator_log(domain, elements).astype(exact) * scale
    return np.asarray(scaled % group_order, count_dtype(domain))


def _generator_log(domain: Domain, units: Array) -> Array:
    if domain.order <= TABLE_ORDER:
        return np.asarray(tables(domain)[1].take(units))
    if (largest := domain.group_factors[-1]) >> MAX_FACTOR_BITS:
        raise ValueError(
            f"logarithms in {domain} are out of reach: order - 1 has the prime factor {largest}, "
            f"and the limit is 2^{MAX_FACTOR_BITS}"
        )
    return _pohlig_hellman(domain, units.ravel()).astype(count_dtype(domain)).reshape(units.shape)


def _pohlig_hellman(domain: Domain, units: Array) -> Array:
    """Find the logarithms digit by digit, in a mixed radix made of the factors of order - 1."""
    if not len(units):
        return np.zeros(0, np.uint64)
    core: Any = domain.core  # These operands always fit, so no result is None.
    logs: Any = None
    for radix, place, cofactor, unit_step in _digit_places(domain):
        # With the lower digits divided out, this power depends on the next digit alone.
        targets = units if cofactor is None else core.power(units, cofactor)
        digits = _subgroup_log(domain, targets, radix)
        logs = digits if logs is None else logs + digits * place
        if cofactor is not None:
            units = core.multiply(units, core.power(unit_step, digits))
    return np.asarray(logs)


@functools.cache
def _digit_places(domain: Domain) -> list[tuple[int, Array, Array | None, Array]]:
    """Each digit's radix and place value, the product of any later radices, and the generator to
    the power of minus that place value."""
    places, place = [], 1
    for radix in merge_factors(domain.group_factors, _MAX_MERGED_RADIX):
        later = (domain.order - 1) // (place * radix)
        cofactor = np.array(later, np.uint64) if later > 1 else None
        unit_step = domain.scalar(domain.scalar_power(domain.generator, -place))
        places.append((radix, np.array(place, np.uint64), cofactor, unit_step))
        place *= radix
    return places


def _subgroup_log(domain: Domain, targets: Array, size: int) -> Array:
    """Logarithms to the base of the root of unity of order `size`."""
    if size <= _MAX_MERGED_RADIX:
        return _whole_subgroup(domain, size).index(targets)
    root = domain.root_of_unity(size)
    # All the targets share the baby steps, so more targets deserve more of them.
    baby_count = min(size, math.isqrt(size * len(targets)) + 1, _MAX_BABY_STEPS)
    babies = _SearchTable(geometric(domain, root, baby_count))
    giant_count = -(-size // baby_count)
    giants = geometric(domain, domain.scalar_power(root, -baby_count), giant_count)
    logs = np.zeros(len(targets), np.uint64)
    pending = np.arange(len(targets))
    taken = 0
    while pending.size:
        steps = giants[taken : taken + max(1, _PROBES_AT_ONCE // pending.size)]
        probes = apply(domain.core.multiply, targets[pending, None], steps)
        hits, baby = babies.find(probes.ravel())
        found, giant = np.divmod(hits, len(steps))
        logs[pending[found]] = ((taken + giant) * baby_count + baby) % size
        pending = np.delete(pending, found)
        taken += len(steps)
        assert taken < giant_count or not pending.size
    return logs


class _SearchTable:
    """Distinct values. Most probes miss, so a bitmap of low bits guards the binary search."""

    def __init__(self, values: Array) -> None:
        self._order = values.argsort()
        self._sorted = values[self._order]
        self._low_bits = (8 << len(values).bit_length()) - 1
        self._seen = np.zeros(self._low_bits + 1, bool)
        self._seen[values & self._low_bits] = True

    def find(self, probes: Array) -> tuple[Array, Array]:
        """The indices of the probes that are among the values, and of those values."""
        (likely,) = self._seen[probes & self._low_bits].nonzero()
        slots = self._sorted[:-1].searchsorted(probes[likely])
        present = self._sorted[slots] == probes[likely]
        return likely[present], self._order[slots[present]]

    def index(self, members: Array) -> Array:
        return self._order[self._sorted.searchsorted(members)].view(np.uint64)


@functools.lru_cache(maxsize=16)
def _whole_subgroup(domain: Domain, size: int) -> _SearchTable:
    return _SearchTable(geometric(domain, domain.root_of_unity(size), size))
