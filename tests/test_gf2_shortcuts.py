"""The calls of `BitMatrix` that the core answers by itself, on both sides of their limits."""

import copy
import itertools
import pickle
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.linalg import LinAlgError

from fewbits.gf2 import BitMatrix
from reference import gf2

SIDES = [0, 1, 5, 31, 32, 33, 64, 65, 256, 257]


def rows_of(matrix):
    return gf2.pack(matrix.to_numpy().tolist())


@pytest.mark.parametrize("rows", SIDES)
def test_each_method(rows):
    rng = np.random.default_rng(rows)
    for columns, density in itertools.product(SIDES, (0.05, 0.5)):
        x, y = (rng.random((2, rows, columns)) < density).astype(np.uint8)
        a, b, reference = BitMatrix(x), BitMatrix(y), gf2.pack(x.tolist())
        assert a == BitMatrix(x.astype(object)) == a.T.T
        assert (a == b) is np.array_equal(x, y)
        assert a + b == BitMatrix(x ^ y)
        assert a @ b.T == BitMatrix(x.astype(float) @ y.T % 2)
        assert [row.tobytes() for row in a] == [row.tobytes() for row in x]
        assert a.rank() == gf2.rank(reference)
        assert rows_of(a.row_reduce()) == gf2.row_reduce(reference)
        assert rows_of(a.null_space()) == gf2.null_space(reference, columns)
        assert hash(a + a) == hash(BitMatrix.zeros((rows, columns))) == hash(BitMatrix(0 * x))
        if x.size:
            assert (a[-1, -1], a[-1].tolist()) == (x[-1, -1], x[-1].tolist())


@pytest.mark.parametrize("n", SIDES[1:])
def test_inverses(n):
    bits = np.tri(n, dtype=int)[::-1]
    assert BitMatrix(bits).inv() @ BitMatrix(bits) == BitMatrix.identity(n) == np.eye(n)
    bits[0] = 0
    with pytest.raises(LinAlgError, match=f"its rank is {n - 1}"):
        BitMatrix(bits).inv()


def test_equal_words_in_other_shapes_differ():
    assert BitMatrix.zeros((2, 3)) != BitMatrix.zeros((2, 4))
    assert BitMatrix.zeros((2, 64)) != BitMatrix.zeros((1, 128))


def test_arrays_of_objects():
    bits = np.array([[0, True, 1.0], [False, 1, np.int8(1)]], object)
    for view in (bits, bits[:, :2], bits[::-1, 1::-1], bits.T):
        assert BitMatrix(view) == view.astype(int)
    bits[0, 0] = 2
    with pytest.raises(ValueError, match="only 0 and 1, got 2"):
        BitMatrix(bits)


def test_a_copy_is_the_matrix_itself():
    a = BitMatrix.identity(3)
    assert copy.copy(a) is copy.deepcopy(a) is a


class Labelled(BitMatrix):
    pass


def test_a_subclass_computes_plain_matrices():
    a = Labelled([[1, 1], [0, 1]])
    results = [a.T.T, a.inv(), a @ Labelled.identity(2), Labelled.zeros((2, 2)) + a]
    assert {type(result) for result in results} == {BitMatrix}
    assert all(result == a for result in results)
    assert (a.shape, a.rank(), a[0, 1]) == ((2, 2), 2, 1)
    assert type(pickle.loads(pickle.dumps(a))) is Labelled


@pytest.mark.parametrize("n", [3, 40])
def test_what_a_matrix_gave_out_outlives_it(n):
    a = BitMatrix.identity(n)
    rows, twin, reference = iter(a), BitMatrix(a), weakref.ref(a)
    a.__init__([[0]])
    assert a == BitMatrix.zeros((1, 1))
    del a
    assert reference() is None
    assert twin == np.array(list(rows)) == BitMatrix.identity(n)


@pytest.mark.parametrize("shape", [(0, 3), (70_000, 0), (257, 1), (2100, 65), (3, 70_000)])
def test_rows_come_from_one_block_after_another(shape):
    bits = np.random.default_rng(0).integers(2, size=shape, dtype=np.uint8)
    rows = iter(BitMatrix(bits))
    assert [row.tolist() for row in rows] == bits.tolist()
    assert next(rows, None) is None


def test_threads_that_share_an_iterator_get_each_row_once():
    rows = iter(BitMatrix(np.eye(24, 1 << 20, dtype=np.uint8)))
    with ThreadPoolExecutor(3) as pool:
        shares = pool.map(lambda _: [row[:24].argmax() for row in rows], range(3))
    assert sorted(itertools.chain(*shares)) == list(range(24))


def test_a_matrix_that_was_never_initialised_is_refused():
    blank = BitMatrix.__new__(BitMatrix)
    for call in (blank.rank, blank.inv, lambda: blank[0], lambda: BitMatrix.identity(1) @ blank):
        with pytest.raises(AttributeError, match="not initialised"):
            call()


def test_results_are_freed():
    def count_after_calls():
        for n in (2, 40):
            a = BitMatrix.identity(n)
            _ = list(a @ a.T), (a + a).to_numpy(), BitMatrix(a.to_numpy()).inv(), a[0]
        return [sys.getrefcount(x) for x in (BitMatrix, np.dtype(np.uint64), np.dtype(np.uint8))]

    assert count_after_calls() == count_after_calls()
