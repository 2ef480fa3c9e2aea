"""Elementwise arithmetic on operands of any shapes and strides."""

from typing import Any

import numpy as np

from fewbits._field.domain import Array, Domain, Kernel
from fewbits._validation import check_size


def apply(kernel: Kernel, *operands: Any) -> Array:
    """Run one of the core's elementwise calls on arrays of the dtypes that it takes."""
    result = kernel(*map(np.asarray, operands))
    if result is None:
        shapes = " and ".join(str(np.shape(operand)) for operand in operands)
        raise ValueError(f"the operands must broadcast together, got shapes {shapes}")
    return result


def residues(integers: Array, modulus: int) -> Array:
    """Integers of any dtype and sign, reduced to uint64 values below `modulus`."""
    if integers.ndim == 0:
        return np.array(int(integers) % modulus, np.uint64)
    if integers.dtype.kind == "O":
        return np.asarray(integers % modulus, np.uint64)
    if integers.dtype.kind == "u":
        return modulo(integers.astype(np.uint64, copy=False), modulus)
    if modulus < 1 << 63:
        return modulo(integers.astype(np.int64, copy=False), modulus).view(np.uint64)
    # For negative n, ~n = -1 - n cannot overflow.
    negative = integers < 0
    reduced = modulo(np.where(negative, ~integers, integers).astype(np.uint64), modulus)
    return np.where(negative, np.uint64(modulus - 1) - reduced, reduced)


def modulo(integers: Array, modulus: int) -> Array:
    # NumPy vectorises a quotient by a constant, but not a remainder.
    multiples = integers // modulus
    multiples *= modulus
    return np.asarray(np.subtract(integers, multiples, out=multiples))


def multiplier(domain: Domain, integers: Array) -> Array:
    """The element 1 + 1 + ... + 1, with as many terms as each integer says."""
    if domain.characteristic == 2:
        return np.asarray(integers & 1, domain.dtype)
    return residues(integers, domain.characteristic).astype(domain.dtype, copy=False)


def remainder(domain: Domain, dividend: Array, divisor: Array) -> Array:
    """Division in a field leaves nothing over."""
    result = domain.zeros(np.broadcast(dividend, divisor).shape)
    if result.size and not divisor.all():
        raise ZeroDivisionError(f"division by zero in {domain}")
    return result


def shift_right(domain: Domain, elements: Array, counts: Array) -> Array:
    return np.asarray(elements >> _shift_counts(domain, counts))


def shift_left(domain: Domain, elements: Array, counts: Array) -> Array:
    counts = _shift_counts(domain, counts)
    if (elements >> (domain.degree - counts)).any():
        raise ValueError(f"the shift moves a bit out of {domain}; multiply to have it reduced")
    return np.asarray(elements << counts)


def _shift_counts(domain: Domain, counts: Array) -> Array:
    if counts.size and (least := counts.min() if counts.ndim else counts.item()) < 0:
        raise ValueError(f"a shift count must not be negative, got {least}")
    if counts.ndim == 0:
        return domain.scalar(min(least, domain.degree))
    return np.where(counts < domain.degree, counts, domain.degree).astype(domain.dtype)


def to_bits(domain: Domain, elements: Array) -> Array:
    """The coefficients of binary-field elements along a new last axis, highest degree first."""
    width = 8 * domain.dtype.itemsize
    check_size((*elements.shape, width), 1, "the result")
    octets = elements.astype(domain.dtype.newbyteorder(">")).ravel().view(np.uint8)
    bits = np.unpackbits(octets).reshape(*elements.shape, width)
    return np.ascontiguousarray(bits[..., width - domain.degree :])


def from_bits(domain: Domain, bits: Array) -> Array:
    padded = np.zeros((*bits.shape[:-1], 8 * domain.dtype.itemsize), np.uint8)
    padded[..., -domain.degree :] = bits
    elements = np.packbits(padded).view(domain.dtype.newbyteorder(">"))
    return elements.astype(domain.dtype).reshape(bits.shape[:-1])
