"""Inputs that other finite-field packages have refused or got wrong."""

import numpy as np
import pytest

from fewbits import GF
from reference import linalg


def test_rectangular_system():
    F = GF(2)
    assert np.linalg.solve(F([[1], [0]]), F([1, 0])).tolist() == [1]
    with pytest.raises(np.linalg.LinAlgError):
        np.linalg.solve(F([[1], [0]]), F([1, 1]))


def test_stacked_product_and_inverse(reference_of):
    F = GF(256)
    ref = reference_of(F)
    stack, b = F.Random((15, 4, 4), seed=1), F.Random((4, 4), seed=2)
    assert (stack @ b).tolist() == [linalg.matmul(ref, a, b.tolist()) for a in stack.tolist()]
    stack = F.Range(1, 13).reshape(3, 2, 2)
    assert np.linalg.inv(stack).tolist() == [linalg.inverse(ref, a) for a in stack.tolist()]


def test_bit_vector_times_matrix_with_out_and_packing():
    F = GF(2)
    data = bytes(range(32))
    bits, matrix = F(np.unpackbits(np.frombuffer(data, np.uint8))), F.Random((256, 8), seed=1)
    expected = np.asarray(bits, int) @ np.asarray(matrix, int) % 2
    out = F.Zeros(8)
    assert np.dot(bits, matrix, out=out) is out
    assert (bits @ matrix).tolist() == out.tolist() == expected.tolist()
    assert np.packbits(bits).tobytes() == data


def test_product_depends_on_the_polynomial():
    AES = GF(256, irreducible_poly=0x11B)
    assert GF(256)(0x80) * GF(256)(2) == 0x1D
    assert AES(0x80) * AES(2) == 0x1B
    assert not AES.is_primitive_poly
    assert AES.primitive_element == 3


def test_null_space_of_a_single_row_or_column():
    column = GF(7)([[1], [2], [3], [4]])
    assert column.null_space().shape == (0, 1)
    assert column.T.null_space().shape == (3, 4)


def test_largest_prime():
    p = 2**64 - 59
    assert GF(p)(1).multiplicative_order() == 1
    assert GF(p)(p - 1) ** 2 == 1
    assert GF(p)(p - 1).dtype == np.uint64


def test_huge_exponent():
    assert GF(256)(3) ** 2**70 == 94


def test_in_place_product_leaves_other_references_to_a_scalar():
    F = GF(7)
    a = F(1)
    b = [a]
    a *= F(2)
    assert (a, b) == (2, [1])


def test_ring_is_not_a_field():
    with pytest.raises(ValueError, match="composite"):
        GF(10)


def test_degree_63():
    F = GF(2**63)
    assert (F([2**62]) * F([2])).tolist() == [0x1C38B1F]


def test_contractions_never_use_integer_arithmetic():
    a, b = GF(256)([3, 3]), GF(256)([3, 2])
    assert np.tensordot(a, b, 1) == 3
    with pytest.raises(TypeError, match="einsum is not supported"):
        np.einsum("i,i", a, b)
