"""The packed GF(2) kernels."""

import itertools
from functools import cache

import numpy as np
import pytest
from numpy.linalg import LinAlgError

from fewbits import _core
from kernels.cases import around, assert_same, layouts, seeded, shifted
from reference import gf2
from reference.linalg import NoSolutionError

SIDES = [0, 1, *around(8, 32, 64, 128, 256, 512)]
PRODUCT_SHAPES = [
    *[(rows, 70, 130) for rows in [*range(14), *around(16, 32, 64, 128, 256, 512, 2048)]],
    *[(19, depth, 70) for depth in [0, *around(2, 8, 32, 64, 128, 256, 512, 1024, 2048, 4096)]],
    *[(19, 70, columns) for columns in [0, *around(2, 8, 64, 128, 256, 384, 512, 2048, 4096)]],
    *[(19, 1030, 8200), (16400, 130, 70)],
    *[(n, n, n) for n in (1, 8, 63, 64, 65, 128, 200)],
    *[(1, 2100, 2100), (600, 1100, 1), (130, 2100, 4200), (600, 600, 600)],
    *[(rows, 1100, columns) for rows in (1, 4, 5) for columns in (1, 8, 9, 64)],
]
ELIMINATION_SHAPES = [
    *[(n, n) for n in around(2, 8, 64, 128, 256)],
    *[(0, 0), (0, 70), (70, 0), (1, 200), (200, 1), (64, 65), (65, 64)],
    *[(40, 1100), (1100, 40), (300, 520), (513, 513)],
]
KINDS = ["dense", "invertible", "low rank", "duplicated columns", "sparse", "permutation", "zero"]


def to_words(rows, columns):
    count = -(-columns // 64)
    data = b"".join(row.to_bytes(8 * count, "little") for row in rows)
    return np.frombuffer(data, np.uint64).reshape(len(rows), count).copy()


def to_rows(bits):
    packed = np.packbits(bits, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in packed]


def words_of(bits):
    return to_words(to_rows(bits), bits.shape[1])


def random_bits(*shape):
    return seeded(shape).integers(2, size=shape, dtype=np.uint8)


def test_pack_unpack_and_transpose():
    for shape in [*itertools.product(SIDES, (1, 70)), *itertools.product((3, 70, 513), SIDES)]:
        bits = random_bits(*shape)
        words = words_of(bits)
        assert_same(_core.bits_pack(bits), words, shape)
        assert_same(_core.bits_unpack(words, shape[1]), bits, shape)
        assert_same(_core.bits_transpose(words, shape[1]), words_of(bits.T), shape)


def test_pack_reads_every_layout_and_sees_every_bad_entry():
    for shape in [(3, 5), (70, 130)]:
        bits = random_bits(*shape)
        for layout, view in layouts(bits).items():
            assert_same(_core.bits_pack(view), words_of(bits), layout)
        for position, value in itertools.product((0, 7, bits.size // 2, -1), (2, 128, 255)):
            bad = bits.copy()
            bad.flat[position] = value
            for layout, view in layouts(bad).items():
                assert _core.bits_pack(view) is None, (layout, position, value)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "f2", "f4", "f8"])
def test_pack_takes_only_the_exact_bits_of_0_and_1(dtype):
    bits = random_bits(3, 1100)
    numbers = bits.astype(dtype)
    for layout, view in layouts(numbers).items():
        assert_same(_core.bits_pack(view), words_of(bits), layout)
    for column, bit in itertools.product((0, 1023, 1099), range(8 * numbers.itemsize)):
        changed = numbers.copy()
        raw = changed.view(f"u{numbers.itemsize}")
        raw[2, column] ^= 1 << bit
        is_bit = bit == 0 and numbers.dtype.kind != "f"
        assert (_core.bits_pack(changed) is not None) is is_bit, (column, bit)


def test_pack_and_unpack_of_rows_shorter_than_a_word():
    for shape in itertools.product((63, 64, 130), range(1, 64)):
        bits = random_bits(*shape)
        assert_same(_core.bits_pack(bits), words_of(bits), shape)
        assert_same(_core.bits_unpack(words_of(bits), shape[1]), bits, shape)


def test_slice():
    bits = random_bits(3, 300)
    for start, count in itertools.product((0, 1, 63, 64, 65, 172), (0, 1, 63, 64, 65, 128)):
        part = _core.bits_slice(words_of(bits), 300, start, count)
        assert_same(part, words_of(bits[:, start : start + count]), (start, count))


def test_kron():
    widths = (0, 1, 3, 8, 9, 21, 33, 64, 65, 130)
    for rows, left, right in itertools.product((2, 4), widths, widths):
        a, b = random_bits(rows, left), random_bits(3, right)
        product = _core.bits_kron(words_of(a), left, words_of(b), right)
        assert_same(product, words_of(np.kron(a, b)), (left, right))


def test_place():
    starts, widths, margins = (0, 1, 63, 64, 65, 200), (0, 1, 63, 64, 65, 600), (0, 70)
    for start, columns, margin in itertools.product(starts, widths, margins):
        bits, expected = random_bits(3, columns), random_bits(3, start + columns + margin)
        target = words_of(expected)
        _core.bits_place(target, start, words_of(bits), columns)
        expected[:, start : start + columns] ^= bits
        assert_same(target, words_of(expected), (start, columns, margin))


def test_select():
    for rows, columns in itertools.product((0, 1, 9, 130), (1, 64, 65, 600)):
        bits, everything = random_bits(rows, columns), np.arange(columns)
        drawn = seeded(columns).integers(columns, size=333)
        runs = [everything[:0], everything, everything[3:], everything[::-1], everything[::2]]
        for chosen in [*runs, drawn, np.unique(drawn)]:
            selected = _core.bits_select(words_of(bits), columns, chosen.copy())
            assert_same(selected, words_of(bits[:, chosen]), (rows, columns, len(chosen)))


@cache
def product_case(rows, depth, columns):
    a, b = to_rows(random_bits(rows, depth)), to_rows(random_bits(depth + 1, columns)[1:])
    return to_words(a, depth), to_words(b, columns), to_words(gf2.matmul(a, b), columns)


def test_matmul():
    for shape in PRODUCT_SHAPES:
        a, b, expected = product_case(*shape)
        assert_same(_core.bits_matmul(a, b, shape[2]), expected, shape)
        assert_same(_core.bits_matmul(shifted(a, 8), shifted(b, 24), shape[2]), expected, shape)


@pytest.mark.parametrize("cutoff", [64, 256])
def test_matmul_by_strassen(strassen_cutoff, cutoff):
    strassen_cutoff(cutoff)
    for shape in [(256, 256, 256), (257, 385, 515), (600, 600, 600), (1031, 1100, 1153)]:
        a, b, expected = product_case(*shape)
        assert_same(_core.bits_matmul(a, b, shape[2]), expected, shape)


@cache
def matrix(kind, rows, columns):
    rng, dense = seeded(kind, rows, columns), random_bits(rows, columns)
    diagonal = np.eye(rows, columns, dtype=np.uint8)
    match kind:
        case "dense":
            return to_rows(dense)
        case "invertible":
            lower = np.tril(random_bits(rows, rows), -1) + np.eye(rows, dtype=np.uint8)
            return gf2.matmul(to_rows(rng.permutation(lower)), to_rows(np.triu(dense) | diagonal))
        case "low rank":
            rank = min(rows, columns) // 3
            return gf2.matmul(to_rows(dense[:, :rank]), to_rows(dense[:rank]))
        case "duplicated columns":
            return to_rows(dense[:, np.arange(columns) // 2])
        case "sparse":
            return to_rows(rng.random((rows, columns)) * columns < 3)
        case "permutation":
            return to_rows(rng.permutation(diagonal))
    return [0] * rows


@cache
def echelon(kind, rows, columns):
    space = gf2.RowSpace()
    grew = space.extend(matrix(kind, rows, columns))
    return space.pivots(), to_words(space.basis(), columns), grew


@cache
def solution(kind, rows, columns, right_side):
    """(b, the number of its columns, x), where x is None if there is no solution."""
    a = matrix(kind, rows, columns)
    count, b = {
        "identity": lambda: (rows, [1 << i for i in range(rows)]),
        "random": lambda: (1, to_rows(random_bits(rows, 1))),
        "reachable": lambda: (67, gf2.matmul(a, to_rows(random_bits(columns, 67)))),
    }[right_side]()
    try:
        return to_words(b, count), count, to_words(gf2.solve(a, columns, b), count)
    except NoSolutionError:
        return to_words(b, count), count, None


@cache
def null_space(kind, rows, columns):
    return to_words(gf2.null_space(matrix(kind, rows, columns), columns), columns)


def check_row_reduce(kind, rows, columns):
    a = to_words(matrix(kind, rows, columns), columns)
    before, note = a.copy(), (kind, rows, columns)
    pivots, basis, _ = echelon(kind, rows, columns)
    assert _core.bits_pivots(a, columns).tolist() == pivots, note
    reduced = np.pad(basis, [(0, rows - len(basis)), (0, 0)])
    assert_same(_core.bits_row_reduce(a, columns), reduced, note)
    assert_same(a, before, "the input changed")


def check_solution(expected, note, function, *arguments):
    if expected is None:
        with pytest.raises(LinAlgError):
            function(*arguments)
    else:
        assert_same(function(*arguments), expected, note)


@pytest.mark.parametrize("kind", KINDS)
def test_elimination(kind):
    for rows, columns in ELIMINATION_SHAPES:
        key = kind, rows, columns
        a = to_words(matrix(*key), columns)
        check_row_reduce(*key)
        assert_same(_core.bits_null_space(a, columns), null_space(*key), key)
        for right_side in ("random", "reachable"):
            b, count, x = solution(*key, right_side)
            check_solution(x, key, _core.bits_solve, a, columns, b, count)
        if rows == columns:
            check_solution(solution(*key, "identity")[2], key, _core.bits_inverse, a, columns)


@pytest.mark.parametrize("kind", ["dense", "duplicated columns", "sparse"])
@pytest.mark.parametrize("cutoff", [0, 256])
def test_elimination_of_many_panels(kind, cutoff, strassen_cutoff):
    strassen_cutoff(cutoff)
    for shape in [(1025, 1023), (270, 4200), (2100, 2111)]:
        check_row_reduce(kind, *shape)


@pytest.mark.parametrize("count", [1, 2, 8, 9])
def test_solving_for_a_few_columns(count):
    a, x = to_words(matrix("invertible", 1100, 1100), 1100), words_of(random_bits(1100, count))
    assert_same(_core.bits_solve(a, 1100, _core.bits_matmul(a, x, count), count), x)


@pytest.mark.parametrize("rank", [2100, 3100])
def test_threads_that_look_ahead(rank, threads):
    """Every second column is repeated, so the reduced form is known."""
    n = 3100
    mixing = to_words(matrix("invertible", n, n), n)
    chosen = np.arange(rank).repeat(np.arange(rank) % 2 + 1)
    a = _core.bits_select(mixing, n, chosen)
    identity = _core.bits_identity(n)
    threads(2)
    assert_same(_core.bits_row_reduce(a, len(chosen)), _core.bits_select(identity, n, chosen))
    assert_same(_core.bits_matmul(mixing, _core.bits_inverse(mixing, n), n), identity)


def test_a_large_inverse():
    a = to_words(matrix("invertible", 1100, 1100), 1100)
    product = _core.bits_matmul(a, _core.bits_inverse(a, 1100), 1100)
    assert_same(product, words_of(np.eye(1100, dtype=np.uint8)))


@pytest.mark.parametrize("kind", KINDS)
def test_row_space_by_single_rows_and_by_blocks(kind):
    for rows, columns in ELIMINATION_SHAPES:
        key = kind, rows, columns
        a = to_words(matrix(*key), columns)
        _, basis, grew = echelon(*key)
        for block in (1, 7, 150, rows + 1):
            space, found = _core.RowSpace(columns), []
            # Each block ends with one `add`, so that the two ways of growing interleave.
            for top in range(0, rows, block):
                last = min(top + block, rows) - 1
                found += (top + space.extend(a[top:last])).tolist()
                contained = space.contains(a[last, None])
                assert space.add(a[last, None]) is not contained, (key, block)
                found += [] if contained else [last]
            assert (found, space.rank) == (grew, len(grew)), (key, block)
            assert_same(space.basis(), basis, (key, block))


def test_operands_that_do_not_fit_are_refused():
    a = np.zeros((3, 2), np.uint64)
    for call in (
        lambda: _core.bits_unpack(a, 129),
        lambda: _core.bits_row_reduce(a, 64),
        lambda: _core.bits_matmul(a, a, 128),
        lambda: _core.bits_inverse(a, 128),
        lambda: _core.bits_solve(a, 128, a[:2], 128),
        lambda: _core.bits_select(a, 128, np.array([128])),
        lambda: _core.bits_select(a, 128, np.array([-1])),
        lambda: _core.bits_slice(a, 128, 100, 29),
        lambda: _core.bits_times_vector(a, 128, a),
        lambda: _core.bits_mark(a.copy(), 128, np.array([3]), np.array([0])),
        lambda: _core.bits_mark(a.copy(), 128, np.array([0]), np.array([-1])),
        lambda: _core.bits_place(a.copy(), 1, a, 128),
        lambda: _core.RowSpace(64).add(a[:1]),
        lambda: _core.RowSpace(64).extend(a),
    ):
        with pytest.raises((ValueError, IndexError)):
            call()
