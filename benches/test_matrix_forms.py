"""Making and cutting a `BitMatrix`, and ranks at extreme shapes, against other libraries."""

import numpy as np
import pytest
import scipy.sparse

from fewbits.gf2 import BitMatrix, kron
from fields import P61, require_equal
from harness import Contender, Target, on_any_simd, optional
from peers.installed import package

SQUARE, WIDE = (1000, 1000), (20, 50_000)


def random_bits(shape):
    return np.random.default_rng(0).integers(2, size=shape, dtype=np.uint8)


def packbits(bits):
    return np.packbits(bits, axis=1, bitorder="little")


def race(gate, work, run, argument, expected, rivals):
    ours = Contender("ours", run, [(argument,)], lambda found: require_equal(found, expected))
    gate(work, ours, Target(rivals, on_any_simd(1)), budget=0.2)


def by_numpy(run, argument):
    return [Contender("NumPy", run, [(argument,)], None)]


@optional
def by_bitgauss(bits):
    return [Contender("bitgauss", package("bitgauss").BitMatrix.from_int_list, [(bits,)], None)]


@optional
def rows_by_bitgauss(bits):
    # Its matrices are not iterable.
    matrix = package("bitgauss").BitMatrix.from_int_list(bits.tolist())
    return [Contender("bitgauss", type(matrix).to_list, [(matrix,)], None)]


@optional
def rank_by_flint(a):
    nmod_mat = package("python-flint").nmod_mat
    return [Contender("FLINT", nmod_mat.rank, [(nmod_mat(a.tolist(), P61.order),)], None)]


def test_from_lists(gate):
    bits = random_bits(SQUARE)
    rows = bits.tolist()
    race(gate, "BitMatrix from lists, n = 1000", BitMatrix, rows, bits, by_bitgauss(rows))


def test_rows(gate):
    bits = random_bits((1000, 8))
    race(gate, "BitMatrix rows, 1000 x 8", list, BitMatrix(bits), bits, rows_by_bitgauss(bits))


def test_from_a_sparse_matrix(gate):
    bits = (np.random.default_rng(0).random((3000, 3000)) < 0.002).astype(np.uint8)
    sparse = scipy.sparse.csr_array(bits)
    rivals = by_numpy(lambda matrix: packbits(matrix.toarray()), sparse)
    race(gate, "BitMatrix from CSR, n = 3000", BitMatrix, sparse, bits, rivals)


def test_a_slice_of_columns(gate):
    bits = random_bits(WIDE)
    rivals = by_numpy(lambda a: a[:, 1:-1].copy(), bits)
    work = "BitMatrix slice of columns, 20 x 50000"
    race(gate, work, lambda a: a[:, 1:-1], BitMatrix(bits), bits[:, 1:-1], rivals)


def test_kron(gate):
    left, bits = random_bits((3, 3)), random_bits(WIDE)
    rivals = by_numpy(lambda b: np.kron(left, b), bits)
    work = "BitMatrix kron, 3 x 3 and 20 x 50000"
    race(gate, work, lambda b: kron(left, b), BitMatrix(bits), np.kron(left, bits), rivals)


@pytest.mark.parametrize("shape", [(3, 5000), (9000, 2)], ids=str)
def test_rank_of_a_long_matrix(gate, shape):
    a = P61.random(np.random.default_rng(0), shape)
    work = f"{P61.label} rank, {shape[0]} x {shape[1]}"
    race(gate, work, np.linalg.matrix_rank, P61.ours(a), min(shape), rank_by_flint(a))
