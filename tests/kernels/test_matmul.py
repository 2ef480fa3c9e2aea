"""Matrix products over every field."""

import itertools
from functools import cache

import numpy as np
import pytest

from fewbits import GF
from kernels.cases import (
    BINARY_CASES,
    PRIME_CASES,
    around,
    assert_same,
    binary,
    every_field,
    every_size_of_field,
    layouts,
    prime,
    seeded,
    typical_fields,
)
from reference import linalg

# (rows, depth, columns), with one boundary crossed at a time and then all at once.
BOUNDARY_SHAPES = [
    *[(rows, 19, 35) for rows in [*range(1, 14), *around(16, 24, 64, 128, 256)]],
    *[(13, depth, 17) for depth in [*range(1, 10), *around(16, 32, 64, 128, 256, 512, 1024, 2048)]],
    *[(13, 9, columns) for columns in around(2, 8, 16, 32, 48, 64, 128, 256, 512, 1024, 4096)],
    *[(1, 1, 1), (1, 4099, 1), (1, 300, 301), (301, 300, 1), (301, 1, 300), (2, 600, 3)],
    *[(64, 64, 64), (67, 69, 131)],
]
THIN_SHAPES = [
    *[(rows, depth, 1) for rows in (1, 23, 24, 300) for depth in (3, 47, 48, 130, 257)],
    *[(131, depth, columns) for depth in (2, 5, 33, 300) for columns in (2, 3, 7, 8, 9, 32)],
    *[(5, 35, 531), (300, 4, 300), (9001, 9, 3), (2, 70_001, 2)],
    *[(rows, depth, 4) for rows in (1, 4, 5) for depth in (255, 256, 1031)],
]
LARGE_SHAPES = [(259, 517, 263), (14, 530, 4100), (1030, 70, 130)]


@cache
def small_factors(case):
    rng = seeded(case)
    return case.random(rng, (5, 16)), case.random(rng, (16, 5))


@cache
def weighted_product(case, weights):
    """The product of the small factors, with the k-th term of each sum taken weights[k] times."""
    a, b = (factor.tolist() for factor in small_factors(case))
    b = [linalg.scale(case.reference, weight, row) for weight, row in zip(weights, b, strict=True)]
    return case.array(linalg.matmul(case.reference, a, b))


def known_product(case, shape):
    """Factors of any size, made of the small ones' rows and columns in random order."""
    a, b = small_factors(case)
    rows, terms, columns = (
        seeded(axis, size).integers(choices, size=size)
        for axis, (size, choices) in enumerate(zip(shape, (5, 16, 5), strict=True))
    )
    counts = np.bincount(terms, minlength=16).tolist()
    product = weighted_product(case, tuple(n % case.reference.characteristic for n in counts))
    return a[rows].take(terms, 1), b[terms].take(columns, 1), product[rows].take(columns, 1)


@cache
def random_product(case):
    rng = seeded(case)
    a, b = case.random(rng, (13, 19)), case.random(rng, (19, 35))
    return a, b, case.array(linalg.matmul(case.reference, a.tolist(), b.tolist()))


def check_shapes(case, shapes):
    for shape in shapes:
        a, b, expected = known_product(case, shape)
        assert_same(case.core.matmul(a, b), expected, shape)


@every_field
def test_random_factors_in_every_layout(case):
    a, b, expected = random_product(case)
    assert_same(case.core.matmul(a, b), expected)
    for layout in layouts(a):
        assert_same(case.core.matmul(layouts(a)[layout], b), expected, layout)
        assert_same(case.core.matmul(a, layouts(b)[layout]), expected, layout)


@every_size_of_field
def test_sizes_around_each_boundary(case):
    check_shapes(case, BOUNDARY_SHAPES)


@typical_fields
def test_several_blocks_in_each_direction(case):
    check_shapes(case, [(70, 260, 135)] if case.is_costly else LARGE_SHAPES)


@every_size_of_field
def test_thin_shapes(case):
    check_shapes(case, THIN_SHAPES)


@pytest.mark.parametrize("case", BINARY_CASES, ids=repr)
def test_binary_fields_large_enough_to_be_sliced(case):
    check_shapes(case, [(387, 445, 507)])


@pytest.mark.parametrize("degree", range(2, 65))
def test_slices_of_every_degree(degree):
    """Each has its own plan of products."""
    check_shapes(binary(int(GF(2**degree).irreducible_poly)), [(200, 256, 512)])


def test_slices_in_several_blocks():
    check_shapes(BINARY_CASES[2], [(4099, 200, 250), (200, 4099, 250), (200, 250, 4099)])


@pytest.mark.parametrize("count", [2, 3])
def test_slices_shared_among_threads(count, threads):
    threads(count)
    check_shapes(BINARY_CASES[3], [(701, 300, 521), (131, 400, 1601)])


WIDE_PRIMES = [2**32 + 15, 2**62 - 57, 2**63 - 25, 2**64 - 59]


@pytest.mark.parametrize("order", WIDE_PRIMES)
def test_thin_products_of_the_largest_residues(order):
    case = prime(order)
    sides = [(1, 1), (3, 3), (1, 9), (13, 1), (13, 6), (2, 65)]
    for (rows, columns), depth in itertools.product(sides, (8, 128, 512, 1003, 4099)):
        a = np.full((rows, depth), order - 1, case.dtype)
        b = np.full((depth, columns), order - 1, case.dtype)
        assert_same(case.core.matmul(a, b), np.full((rows, columns), depth, case.dtype), depth)


@pytest.mark.parametrize("order", WIDE_PRIMES)
def test_each_short_side_of_wide_primes(order):
    for short, depth in itertools.product(range(1, 14), (1, 4, 9, 17, 32, 33, 129, 513)):
        shapes = [(short, depth, 7), (short, depth, 29), (29, depth, short)]
        check_shapes(prime(order), shapes)
    check_shapes(prime(order), [(2, 515, 1601), (1601, 515, 2), (3, 17, 32), (12, 32, 257)])


def test_every_residue_of_the_fermat_prime():
    """Two of them, 128 and 2^15, do not fit the kernel's 16-bit lanes."""
    case = prime(65537)
    rng = seeded(case)
    a = case.random(rng, (9, 257))
    awkward = [128, 2**15, 65537 - 128, 65537 - 2**15, 32640, 65537 - 32640]
    a[: len(awkward)] = case.array(awkward)[:, None]
    every = np.resize(np.arange(65537, dtype=case.dtype), (257, 256))
    for b in (every, rng.choice(case.array(awkward), (257, 40)), np.tile(a.T, 4)):
        assert_same(case.core.matmul(a, b), (a.astype(np.int64) @ b % 65537).astype(case.dtype))


@every_size_of_field
def test_strassen_on_odd_shapes(case, strassen_cutoff):
    strassen_cutoff(32)
    check_shapes(case, [(64, 64, 64), (65, 67, 69), (100, 33, 90)])


@typical_fields
def test_strassen_with_several_levels(case, strassen_cutoff):
    strassen_cutoff(32)
    check_shapes(case, [(131, 133, 135) if case.is_costly else (259, 261, 263)])


@pytest.mark.parametrize("case", PRIME_CASES + BINARY_CASES[3::3], ids=repr)
def test_accumulators_hold_the_largest_sums(case):
    """Each entry adds one product many times. Every pair of extreme values meets in one."""
    field = case.reference
    # Ones in the low bits are the worst for an element that is split into limbs.
    low_ones = [(1 << bits) - 1 for bits in (case.order.bit_length() - 1, 52, 32, 16)]
    values = case.extremes() + [value for value in low_ones if value < case.order]
    products = linalg.outer(field, values, values)
    for depth, copies in [(1025, 3), (4099, 3), (70_001, 1)]:
        a = np.repeat(case.array(values * copies)[:, None], depth, axis=1)
        sums = [linalg.scale(field, depth % field.characteristic, row) for row in products]
        expected = np.tile(case.array(sums), (copies, copies))
        assert_same(case.core.matmul(a, a.T), expected, depth)
        assert_same(case.core.matmul(a[-1:], a.T), expected[-1:], depth)
        assert_same(case.core.matmul(a, a[-1:].T), expected[:, -1:], depth)


@every_field
def test_empty_shapes(case):
    for rows, depth, columns in itertools.product((0, 3), repeat=3):
        if 0 in (rows, depth, columns):
            a, b = np.ones((rows, depth), case.dtype), np.ones((depth, columns), case.dtype)
            assert_same(case.core.matmul(a, b), np.zeros((rows, columns), case.dtype))


@typical_fields
def test_stacks_and_broadcast_views(case):
    a, b, expected = random_product(case)
    rows = np.arange(12).reshape(2, 3, 2)
    repeated = np.broadcast_to(b, (2, 3, *b.shape))
    assert_same(case.core.matmul(a[rows], repeated), expected[rows])
    assert_same(case.core.matmul(a[rows][:0], repeated[:0]), expected[rows][:0])
    assert_same(case.core.matmul(repeated.mT, a[rows].mT), expected[rows].mT)


@typical_fields
def test_operands_that_do_not_fit_are_refused(case):
    a = np.ones((2, 3, 3), case.dtype)
    with pytest.raises(TypeError):
        case.core.matmul(a, a.astype(np.int64))
    for b in (a[:, :2], a[:1], a[0, 0]):
        with pytest.raises(ValueError, match=r"."):
            case.core.matmul(a, b)
