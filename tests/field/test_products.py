import numpy as np
import pytest

from fewbits import GF
from reference import linalg

# Over a small prime, NumPy's integer result modulo p is the answer, in NumPy's shape.
P = 251

SHAPES = [
    *(
        (np.matmul, a, b)
        for a, b in [
            ((3,), (3,)),
            ((2, 3), (3,)),
            ((3,), (3, 2)),
            ((3,), (4, 3, 2)),
            ((4, 2, 3), (3,)),
            ((4, 2, 3), (3, 5)),
            ((2, 3), (4, 3, 5)),
            ((2, 1, 2, 3), (4, 3, 2)),
            ((2, 0), (0, 3)),
            ((0, 2, 3), (3, 2)),
        ]
    ),
    *(
        (function, a, b)
        for function in (np.dot, np.inner)
        for a, b in [((), ()), ((2, 3), ()), ((), (2, 3)), ((3,), (3,)), ((3,), (5, 3, 3))]
    ),
    (np.dot, (4, 2, 3), (3, 5)),
    (np.inner, (4, 2, 3), (5, 3, 3)),
    (np.inner, (2, 3), (4, 3)),
    (np.vdot, (2, 3), (3, 2)),
    (np.vecdot, (4, 1, 3), (2, 3)),
    (np.outer, (2, 3), (4,)),
    (np.kron, (2, 3), (4, 2)),
    (np.kron, (3,), (2, 1, 2)),
    (np.kron, (), (2,)),
    (np.tensordot, (4, 2, 3), (2, 3, 5)),
    (lambda a, b: np.tensordot(a, b, 0), (2,), (3,)),
    (lambda a, b: np.tensordot(a, b, axes=([2, 0], [0, -1])), (4, 2, 3), (3, 5, 4)),
    (lambda a, b: np.vecdot(a, b, axis=0), (3, 2), (3, 1)),
    (lambda a, b: np.linalg.multi_dot([a, b, a]), (2, 3), (3, 2)),
    (lambda a, b: a.dot(b), (2, 3), (3, 2)),
    (lambda a, b: np.trace(a, 1, 1, 2), (2, 3, 4), ()),
    (lambda a, b: a.trace(), (3, 3), ()),
    (lambda a, b: np.diff(a, 2, prepend=b), (2, 4), ()),
    (np.linalg.matmul, (2, 3), (3, 2)),
    (np.linalg.outer, (2,), (3,)),
    (np.linalg.vecdot, (2, 3), (3,)),
    (np.linalg.tensordot, (2, 3), (2, 3)),
    (np.matvec, (4, 2, 3), (4, 3)),
    (np.vecmat, (4, 2), (2, 3)),
]


@pytest.mark.parametrize(("function", "a_shape", "b_shape"), SHAPES)
def test_shapes_follow_numpy(function, a_shape, b_shape):
    F = GF(P)
    a, b = F.Random(a_shape, seed=1), F.Random(b_shape[::-1], seed=2).T
    expected = np.asarray(function(np.asarray(a, int), np.asarray(b, int)) % P)
    for left in a, a.T.copy().T:
        result = function(left, b)
        assert (type(result), result.shape) == (F, expected.shape)
        assert result.tolist() == expected.tolist()


def test_dot_of_two_stacks_pairs_every_row_with_every_matrix():
    # NumPy deprecates this for its own arrays, so einsum gives the expected value.
    a, b = GF(P).Random((4, 2, 3), seed=1), GF(P).Random((5, 3, 6), seed=2)
    expected = np.einsum("ijk,lkm->ijlm", np.asarray(a, int), np.asarray(b, int)) % P
    assert np.dot(a, b).tolist() == expected.tolist()


def test_products_agree_with_the_reference(F, ref):
    a, b = F.Random((3, 5), seed=1), F.Random((5, 2), seed=2)
    rows, x, y = a.tolist(), a[0].tolist(), a[1].tolist()
    assert (a @ b).tolist() == np.dot(a, b).tolist() == linalg.matmul(ref, rows, b.tolist())
    assert np.vdot(a[0], a[1]) == a[0] @ a[1] == linalg.dot(ref, x, y)
    assert np.outer(a[0], a[1]).tolist() == linalg.outer(ref, x, y)
    assert np.kron(a, b).tolist() == linalg.kron(ref, rows, b.tolist())
    assert np.convolve(a[0], a[1, :3]).tolist() == linalg.convolve(ref, x, y[:3])


def test_products_into_an_output():
    F = GF(7)
    a = alias = F([[1, 2], [3, 4]])
    assert np.matmul(a, a, out=F.Zeros((2, 2))).tolist() == [[0, 3], [1, 1]]
    a @= a
    assert alias.tolist() == [[0, 3], [1, 1]]
    with pytest.raises(ValueError, match="shape"):
        a @= F([1, 1])


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(("n", "m"), [(1, 1), (5, 2), (4, 7), (300, 33), (4200, 4100)])
def test_convolve(mode, n, m):
    F = GF(P)
    a, v = F.Random(2 * n, seed=1)[::2], F.Random(m, seed=2)
    expected = np.convolve(np.asarray(a, float), np.asarray(v, float), mode) % P
    assert np.convolve(a, v, mode).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("order", "n"),
    [
        (2, 1),
        (31, 30),
        (256, 255),
        (257, 128),
        (2**16, 771),
        (2**64, 641),
        (2**11, 2047),
        (2063, 1031),
        (65537, 4096),
        (2**64 - 2**32 + 1, 960),
    ],
)
def test_fft(order, n, reference_of):
    F = GF(order)
    ref = reference_of(F)
    x = F.Random(n, seed=1)
    spectrum = np.fft.fft(x)
    root = ref.power(int(F.primitive_element), (order - 1) // n)
    for k in {0, 1 % n, n // 3, n - 1}:
        point, value = ref.power(root, k), 0
        for coefficient in x[::-1].tolist():
            value = ref.add(ref.multiply(value, point), coefficient)
        assert spectrum[k] == value
    assert np.array_equal(np.fft.ifft(spectrum), x)


def test_fft_options():
    F = GF(31)
    x = F.Random((6, 4), seed=1)
    matrix = F.Vandermonde(F.primitive_root_of_unity(6), 6, 6)
    assert np.array_equal(np.fft.fft(x, axis=0), matrix @ x)
    assert np.array_equal(np.fft.fft(x, n=6), x @ matrix[:4])
    assert np.array_equal(np.fft.fft(x, n=3), np.fft.fft(x[:, :3]))
    forward = np.fft.fft(x.T, norm="forward")
    assert np.array_equal(forward * 6, x.T @ matrix)
    assert np.array_equal(np.fft.ifft(forward, norm="forward"), x.T)


@pytest.mark.parametrize(
    ("job", "error", "message"),
    [
        (lambda a: a @ a, ValueError, r"\(2, 3\) and \(2, 3\)"),
        (lambda a: a @ a[0, 0], ValueError, "scalars"),
        (lambda a: a @ np.ones((3, 1), np.uint8), TypeError, "must be a"),
        (lambda a: a @ GF(5).Ones((3, 1)), TypeError, "cannot mix"),
        (lambda a: np.dot(a, 2), TypeError, "must be a"),
        (lambda a: np.dot(a, a.T, out=a), ValueError, "shape"),
        (lambda a: np.matmul(a, a, axes=[(0, 1), (1, 0), (0, 1)]), TypeError, "axes"),
        (lambda a: np.vdot(a, a[0, :1]), ValueError, "one size"),
        (lambda a: np.vecdot(a, a[:, :1]), ValueError, "one length"),
        (lambda a: np.tensordot(a, a.T), ValueError, "do not match"),
        (lambda a: np.convolve(a, a), ValueError, "vectors"),
        (lambda a: np.convolve(a[0], a[0], "circular"), ValueError, "mode"),
        (lambda a: np.fft.fft(a, 4), ValueError, "must divide 6"),
        (lambda a: np.fft.fft(a, norm="ortho"), ValueError, "norm"),
    ],
)
def test_bad_products(job, error, message):
    with pytest.raises(error, match=message):
        job(GF(7).Ones((2, 3)))


def test_a_vector_and_a_transposed_matrix(F):
    matrix, vector = F.Random((5, 3), seed=1), F.Random(5, seed=2)
    columns = matrix.T.copy()
    assert np.array_equal(matrix.T @ vector, columns @ vector)
    assert np.array_equal(vector @ columns.T, vector @ matrix)
