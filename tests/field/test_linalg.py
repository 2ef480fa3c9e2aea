import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import LinAlgError

from fewbits import GF
from reference import linalg

SUBSPACES = ["row_space", "column_space", "null_space", "left_null_space"]

sides = st.integers(1, 4)


def sparse_matrix(F, shape, seed):
    """Zeros force row swaps and lost rank even in a large field."""
    return F.Random(shape, seed=seed) * np.random.default_rng(seed).integers(0, 2, shape)


def invertible(F, shape):
    n = shape[-1]
    lower = np.tril(F.Random(shape, seed=1), -1) + F.Identity(n)
    return (lower @ np.triu(F.Random(shape, low=1, seed=2)))[..., ::-1, :]


@settings(max_examples=12)
@given(rows=sides, columns=sides, seed=st.integers(0, 99))
def test_elimination(F, ref, rows, columns, seed):
    a = sparse_matrix(F, (rows, columns), seed)
    entries = a.tolist()
    assert a.row_reduce().tolist() == linalg.row_reduce(ref, entries)
    assert np.linalg.matrix_rank(a) == linalg.rank(ref, entries)
    for name in SUBSPACES:
        basis = getattr(a, name)()
        assert type(basis) is F
        assert basis.tolist() == getattr(linalg, name)(ref, entries)
    p, lower, upper = a.plu_decompose()
    assert (lower.tolist(), upper.tolist()) == linalg.plu(ref, entries)[1:]
    assert (p @ lower @ upper).tolist() == entries == a.tolist()


def test_row_reduce_options(F, ref):
    a = np.hstack([invertible(F, (3, 3)), F.Random((3, 2), seed=3)])
    assert a.row_reduce(ncols=3).tolist() == linalg.row_reduce(ref, a.tolist(), 3)
    assert a.row_reduce(ncols=0).tolist() == a.tolist()
    flipped = np.flip(F(linalg.row_reduce(ref, np.flip(a).tolist())))
    assert a.row_reduce(eye="right").tolist() == flipped.tolist()


def test_square_matrices(F, ref):
    a, b = invertible(F, (4, 4)), F.Random((4, 2), seed=3)
    inverse = linalg.inverse(ref, a.tolist())
    assert np.linalg.inv(a).tolist() == inverse
    assert type(np.linalg.det(a)) is F
    assert np.linalg.det(a) == linalg.determinant(ref, a.tolist())
    assert np.linalg.solve(a, b).tolist() == linalg.matmul(ref, inverse, b.tolist())
    expected = linalg.identity(4)
    for n in range(7):
        assert np.linalg.matrix_power(a, -n).tolist() == expected
        expected = linalg.matmul(ref, expected, inverse)


def test_matrix_power_of_any_size():
    shear, n = GF(2**61 - 1)([[1, 1], [0, 1]]), 10**30
    assert np.linalg.matrix_power(shear, n).tolist() == [[1, n % (2**61 - 1)], [0, 1]]
    assert not np.shares_memory(np.linalg.matrix_power(shear, 1), shear)


@pytest.mark.parametrize("shape", [(2, 5), (5, 2), (4, 4)])
def test_solve_any_consistent_system(F, ref, shape):
    a = sparse_matrix(F, shape, 4)
    b = a @ F.Random(shape[1], seed=5)
    expected = linalg.solve(ref, a.tolist(), b[:, None].tolist())
    assert np.linalg.solve(a, b)[:, None].tolist() == expected


def test_lu_decompose(F):
    lower = np.tril(F.Random((2, 3, 3), seed=1), -1) + F.Identity(3)
    upper = np.triu(F.Random((2, 3, 4), low=1, seed=2))
    assert [x.tolist() for x in (lower @ upper).lu_decompose()] == [lower.tolist(), upper.tolist()]
    with pytest.raises(LinAlgError, match="plu_decompose"):
        F([[0, 1], [1, 0]]).lu_decompose()


def test_lu_of_a_singular_matrix_whose_echelon_form_needs_a_swap():
    a = GF(7)([[0, 0, 1], [0, 2, 3], [0, 4, 1]])
    lower, upper = a.lu_decompose()
    assert np.array_equal(lower @ upper, a)
    assert np.array_equal(np.triu(upper), upper)
    assert np.array_equal(np.triu(lower), np.eye(3))


def test_stacks_give_each_matrix_its_own_result(F):
    square, loose = invertible(F, (2, 3, 3, 3)), sparse_matrix(F, (2, 3, 3, 4), 1)
    b = F.Random((3, 2), seed=6)
    jobs = [
        (square, np.linalg.inv),
        (square, np.linalg.det),
        (square, lambda a: np.linalg.solve(a, b)),
        (square, lambda a: np.linalg.solve(a, b[:, 0])),
        (square, lambda a: np.linalg.matrix_power(a, 0)),
        (square, lambda a: np.linalg.matrix_power(a, 5)),
        (loose, np.linalg.matrix_rank),
        (loose, F.row_reduce),
        (loose, lambda a: a.row_reduce(eye="right")),
        *((loose, lambda a, i=i: a.plu_decompose()[i]) for i in range(3)),
        *((loose, getattr(F, name)) for name in SUBSPACES),
    ]
    for stack, job in jobs:
        results = job(stack)
        for i, j in np.ndindex(2, 3):
            assert np.array_equal(results[i][j], job(stack[i, j]))


def test_empty_matrices():
    F = GF(7)
    assert np.linalg.det(F.Zeros((0, 0))) == 1
    assert np.linalg.inv(F.Zeros((0, 2, 2))).shape == (0, 2, 2)
    assert F.Zeros((0, 2)).null_space().tolist() == [[1, 0], [0, 1]]
    assert F.Zeros((2, 0)).row_space().shape == (0, 0)
    assert [x.shape for x in F.Zeros((2, 0)).lu_decompose()] == [(2, 2), (2, 0)]
    assert np.linalg.matrix_rank(F([0, 3])) == 1


@pytest.mark.parametrize(
    ("job", "error", "message"),
    [
        (np.linalg.inv, LinAlgError, "[Ss]ingular"),
        (lambda a: np.linalg.matrix_power(a, -1), LinAlgError, "[Ss]ingular"),
        (lambda a: np.linalg.solve(a, a[0] * [1, 0]), LinAlgError, "inconsistent"),
        (lambda a: np.linalg.inv(a[:1]), LinAlgError, "square"),
        (lambda a: np.linalg.det(a[0]), LinAlgError, "matrix"),
        (lambda a: a[0].row_reduce(), ValueError, "matrix"),
        (lambda a: a.row_reduce(ncols=3), ValueError, "ncols"),
        (lambda a: a.row_reduce(eye="up"), ValueError, "eye"),
        (lambda a: np.linalg.solve(a, a[:1]), ValueError, "as many rows"),
        (lambda a: np.linalg.solve(a, [1, 1]), TypeError, "must be a"),
        (lambda a: np.linalg.solve(np.eye(2), a), TypeError, "must be a"),
        (lambda a: np.linalg.solve(a, GF(5)([1, 1])), TypeError, "cannot mix"),
    ],
)
def test_bad_matrices(job, error, message):
    with pytest.raises(error, match=message):
        job(GF(7).Ones((2, 2)))
