"""Pins the reference to published values, since every other test trusts it."""

import itertools
import random

import pytest

from reference import erasure, gf2, linalg
from reference.field import BinaryField, PrimeField

AES = BinaryField(0x11B)
GF256 = BinaryField(0x11D)
GF2 = PrimeField(2)
GF7 = PrimeField(7)


def test_worked_examples_of_fips_197():
    assert AES.add(0x57, 0x83) == 0xD4
    assert AES.multiply(0x57, 0x83) == 0xC1
    assert AES.multiply(0x57, 0x13) == 0xFE
    assert AES.inverse(0x53) == 0xCA


def test_x_does_not_generate_the_aes_field():
    assert AES.multiplicative_order(2) == 51
    assert AES.multiplicative_order(3) == 255
    assert AES.log(2, 3) == 0x19


def test_mix_columns_and_its_inverse():
    def circulant(row):
        return [row[-i:] + row[:-i] for i in range(4)]

    mix = circulant([2, 3, 1, 1])
    assert linalg.inverse(AES, mix) == circulant([0x0E, 0x0B, 0x0D, 0x09])
    column = linalg.transpose([[0xDB, 0x13, 0x53, 0x45]])
    assert linalg.matmul(AES, mix, column) == linalg.transpose([[0x8E, 0x4D, 0xA1, 0xBC]])


def test_values_that_other_libraries_got_wrong():
    assert (GF256.multiply(0x80, 2), AES.multiply(0x80, 2)) == (0x1D, 0x1B)
    assert GF256.power(3, 2**70) == 94
    assert linalg.dot(GF256, [3, 3], [3, 2]) == 3
    assert BinaryField(2**63 + 0x1C38B1F).multiply(2**62, 2) == 0x1C38B1F
    large = PrimeField(2**64 - 59)
    assert large.multiply(large.order - 1, large.order - 1) == large.multiplicative_order(1) == 1
    assert linalg.solve(GF2, [[1], [0]], [[1], [0]]) == [[1]]
    with pytest.raises(linalg.NoSolutionError):
        linalg.solve(GF2, [[1], [0]], [[1], [1]])
    assert linalg.null_space(GF7, [[1], [2], [3], [4]]) == []
    assert linalg.null_space(GF7, [[1, 2, 3, 4]]) == [[1, 0, 0, 5], [0, 1, 0, 3], [0, 0, 1, 1]]


@pytest.mark.parametrize("field", [GF2, GF7, PrimeField(17), PrimeField(97), AES], ids=repr)
def test_sqrt_is_the_smallest_root(field):
    roots = {field.multiply(x, x): x for x in reversed(range(field.order))}
    assert {a: field.sqrt(a) for a in range(field.order) if field.is_square(a)} == roots


def test_trace_and_norm_of_gf4():
    field = BinaryField(0b111)
    assert [field.trace(a) for a in range(4)] == [0, 0, 1, 1]
    assert [field.norm(a) for a in range(4)] == [0, 1, 1, 1]


def test_products_of_vectors_and_matrices():
    assert linalg.convolve(GF7, [1, 2, 1], [1, 2, 1]) == [1, 4, 6, 4, 1]
    assert linalg.outer(GF7, [2, 3], [1, 4]) == [[2, 1], [3, 5]]
    assert linalg.kron(GF7, [[1, 2]], [[1, 3], [4, 0]]) == [[1, 3, 2, 6], [4, 0, 1, 0]]


def test_every_2_by_2_matrix_modulo_3():
    field = PrimeField(3)
    invertible = 0
    for a, b, c, d in itertools.product(range(3), repeat=4):
        matrix = [[a, b], [c, d]]
        assert linalg.determinant(field, matrix) == (a * d - b * c) % 3
        order, lower, upper = linalg.plu(field, matrix)
        assert linalg.matmul(field, lower, upper) == [matrix[i] for i in order]
        invertible += linalg.rank(field, matrix) == 2
    assert invertible == 48  # the order of GL(2, 3)


def test_rows_as_integers_agree_with_rows_as_lists():
    rng = random.Random(0)
    for rows, columns in itertools.product(range(1, 9), repeat=2):
        a = [rng.getrandbits(columns) for _ in range(rows)]
        x = [rng.getrandbits(3) for _ in range(columns)]
        b = gf2.matmul(a, x)
        lists, b_lists = gf2.unpack(a, columns), gf2.unpack(b, 3)
        assert b_lists == linalg.matmul(GF2, lists, gf2.unpack(x, 3))
        assert gf2.row_reduce(a) == gf2.pack(linalg.row_reduce(GF2, lists))
        assert gf2.pivots(a) == linalg.pivots(GF2, lists)
        assert gf2.null_space(a, columns) == gf2.pack(linalg.null_space(GF2, lists))
        assert gf2.solve(a, columns, b) == gf2.pack(linalg.solve(GF2, lists, b_lists))


def test_any_three_of_six_shards_give_the_data():
    data = [b"few", b"bit", b"s!!"]
    shards = data + erasure.encode(data, 3)
    for kept in itertools.combinations(range(6), 3):
        assert erasure.reconstruct(3, 3, {i: shards[i] for i in kept}) == data
