"""The fields, sizes and layouts on which every tier's kernels are tried."""

import zlib

import numpy as np
import pytest

from fewbits import _core
from reference.field import BinaryField, PrimeField

CONWAY_POLYNOMIALS = [
    *(0x3, 0x7, 0x25, 0x11D),
    *(0x211, 0x201B, 0x1002D),
    *(0x20009, 0x1006F3, 0x101E6A9, 0x100008299),
    *(0x200003D49, 0x8000000001C38B1F, 0x10000000247F43CB7),
]
# Nearly all ones, so that a reduction which assumes few or low terms fails.
DENSE_POLYNOMIALS = [0x1F9, 0x1FFED, 0x1FFFFFFF5, 0x1FFFFFFFFFFFFFFBB]
# Both sides of each change of storage or of accumulator.
PRIMES = [
    *(3, 251, 257, 4093, 4099, 65521, 65537, 2**23 - 15, 2**23 + 9),
    *(2**28 + 3, 2**31 - 1, 2**32 - 5, 2**32 + 15),
    *(2**48 - 59, 2**48 + 21, 2**52 - 47, 2**61 - 1, 2**64 - 59),
]


class Case:
    """One field, in the core and in the reference."""

    def __init__(self, reference, core):
        self.reference = reference
        self.core = core
        self.order = reference.order
        self.dtype = np.min_scalar_type(self.order - 1)

    def __repr__(self):
        return repr(self.reference)

    @property
    def is_costly(self):
        """Wide carry-less products are slow on a processor that has no instruction for them."""
        return self.reference.degree > 16

    def array(self, values):
        return np.array(values, self.dtype)

    def random(self, rng, shape, low=0):
        return rng.integers(low, self.order, shape, self.dtype)

    def extremes(self):
        """Where carries, signs and conditional subtractions change."""
        half = self.order // 2
        values = [0, 1, 2, half - 1, half, half + 1, self.order - 2, self.order - 1]
        return sorted({value % self.order for value in values})


def binary(polynomial):
    field = BinaryField(polynomial)
    return Case(field, _core.Field.binary(field.degree, polynomial ^ field.order))


def prime(order):
    return Case(PrimeField(order), _core.Field.prime(order))


BINARY_CASES = [binary(polynomial) for polynomial in CONWAY_POLYNOMIALS + DENSE_POLYNOMIALS]
PRIME_CASES = [prime(order) for order in PRIMES]
CASES = BINARY_CASES + PRIME_CASES

# For large sizes: one field for each storage width and kind of multiplication.
_TYPICAL_ORDERS = {
    2,
    2**8,
    2**16,
    2**32,
    2**64,
    251,
    65521,
    65537,
    2**31 - 1,
    2**48 - 59,
    2**64 - 59,
}
TYPICAL_CASES = list({c.order: c for c in reversed(CASES) if c.order in _TYPICAL_ORDERS}.values())

# Tiles and panels depend on an element's width, and not on the polynomial.
SIZED_CASES = [*BINARY_CASES[: len(CONWAY_POLYNOMIALS)], *PRIME_CASES]

every_size_of_field = pytest.mark.parametrize("case", SIZED_CASES, ids=repr)
every_field = pytest.mark.parametrize("case", CASES, ids=repr)
typical_fields = pytest.mark.parametrize("case", TYPICAL_CASES, ids=repr)


def seeded(*key):
    """A generator that depends on `key` alone, so that every tier meets the same input."""
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def around(*boundaries):
    return sorted({boundary + step for boundary in boundaries for step in (-1, 0, 1)})


def shifted(array, offset):
    """A contiguous copy that starts `offset` bytes past a 64-byte boundary."""
    buffer = np.empty(array.nbytes + 64 + offset, np.uint8)
    start = -buffer.ctypes.data % 64 + offset
    copy = buffer[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def layouts(array):
    """The same values, laid out in memory in every awkward way."""
    read_only = array.copy()
    read_only.flags.writeable = False
    return {
        "read-only": read_only,
        "column-major": np.asfortranarray(array),
        "reversed": np.flip(np.flip(array).copy()),
        "spaced": np.repeat(array, 3, axis=-1)[..., 1::3],
        "padded rows": np.concatenate([array, array], axis=-1)[..., : array.shape[-1]],
        "off a vector": shifted(array, array.itemsize),
        "off an element": shifted(array, 1),
    }


def assert_same(actual, expected, note=None):
    """Equal in dtype, shape and value."""
    assert actual is not None, note
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), note
    if not np.array_equal(actual, expected):
        wrong = np.argwhere(actual != expected)
        pytest.fail(f"{note}: {len(wrong)} entries differ, the first at {wrong[0].tolist()}")
