import numpy as np
import pytest

from fewbits import GF, FieldArray

VALUES = [[1, 0, 6], [5, 2, 3]]


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned(array):
    storage = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    storage[...] = array
    return storage


FORMS = {
    "list": lambda dtype: VALUES,
    "tuples": lambda dtype: tuple(map(tuple, VALUES)),
    "float list": lambda dtype: np.array(VALUES, float).tolist(),
    "float32": lambda dtype: np.array(VALUES, np.float32),
    "int8": lambda dtype: np.array(VALUES, np.int8),
    "int64": lambda dtype: np.array(VALUES),
    "object": lambda dtype: np.array(VALUES, object),
    "rows": lambda dtype: list(np.array(VALUES, dtype)),
    "strided": lambda dtype: np.repeat(np.array(VALUES, dtype), 2, axis=1)[:, ::2],
    "fortran": lambda dtype: np.asfortranarray(np.array(VALUES, dtype)),
    "read-only": lambda dtype: read_only(np.array(VALUES, dtype)),
    "unaligned": lambda dtype: unaligned(np.array(VALUES, dtype)),
    "byte-swapped": lambda dtype: np.array(VALUES, np.dtype(dtype).newbyteorder()),
    "unmasked": lambda dtype: np.ma.array(VALUES, dtype, mask=False),
    "long long": lambda dtype: np.array(VALUES, np.ulonglong),
}


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("order", [7, 2**16, 2**64 - 59])
@pytest.mark.parametrize("form", FORMS)
def test_input_forms(form, order, copy, reference_of, lift):
    F = GF(order)
    ref = reference_of(F)
    x = F(FORMS[form](F.dtypes[0]), copy=copy)
    assert (type(x), x.dtype, x.tolist()) == (F, F.dtypes[0], VALUES)
    assert (x * x).tolist() == lift(ref.multiply, VALUES, VALUES)
    assert x.sum() == ref.sum(np.ravel(VALUES).tolist())
    assert np.array_equal(x @ x.T, F(VALUES) @ F(VALUES).T)


def test_memory_mapped_input(tmp_path):
    np.save(tmp_path / "x.npy", np.array(VALUES, np.uint8))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for x in GF(7)(mapped), mapped.view(GF(7)):
        assert (-x).tolist() == [[6, 0, 1], [2, 5, 4]]


def test_input_is_copied_unless_asked():
    F, source = GF(7), np.array([1, 2], np.uint8)
    assert not np.shares_memory(F(source), source)
    assert np.shares_memory(F(source, copy=False), source)
    x = F(source)
    assert not np.shares_memory(F(x), x)
    assert F(VALUES, order="F").flags.f_contiguous
    assert F(3, ndmin=2).shape == (1, 1)


def test_large_integers_stay_exact():
    F, values = GF(2**64), [2**64 - 1, 2**63 + 1, 1]
    assert F(values).tolist() == values
    assert F([F(values[0]), values[1], 1.0]).tolist() == values


def test_strings_and_bytes():
    assert GF(16)("x^2 + 1") == 5
    assert GF(16)([["x", 7], ["x^3", "1"]]).tolist() == [[2, 7], [8, 1]]
    data = bytearray(b"\x01\xff")
    x = GF(256)(data)
    data[0] = 9
    assert x.tolist() == GF(256)(b"\x01\xff").tolist() == [1, 255]
    with pytest.raises(TypeError, match="frombuffer"):
        GF(2**16)(b"ab")


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        (16, ValueError, r"GF\(2\^4\) must lie in \[0, 16\), got 16"),
        (-1, ValueError, "got -1"),
        ([1, 256], ValueError, "got 256"),
        (np.array([16], np.uint8), ValueError, "got 16"),
        ([2**70], ValueError, "must lie in"),
        (b"\x10", ValueError, "got 16"),
        ("x^4", ValueError, "got 16"),
        (1.5, ValueError, "whole"),
        ([np.nan], ValueError, "whole"),
        (1j, TypeError, "integers"),
        (None, TypeError, "integer"),
        ([[1], [1, 2]], ValueError, "rectangular"),
        (np.ma.array([1, 2], mask=[0, 1]), ValueError, "masked"),
        (GF(7)([1]), TypeError, "cannot mix"),
        ([[1, GF(7)(1)]], TypeError, "cannot mix"),
        (GF(16, 0b11001)([1]), TypeError, "cannot mix"),
    ],
)
def test_bad_values(values, error, message):
    with pytest.raises(error, match=message):
        GF(16)(values)


def test_the_base_class_has_no_arrays():
    with pytest.raises(TypeError, match="no field"):
        FieldArray([1])
    with pytest.raises(TypeError, match="no field"):
        np.zeros(2, np.uint8).view(FieldArray)


def test_dtype_keyword_is_checked_but_storage_stays_smallest():
    F = GF(2**16)
    for x in F([1], np.int64), F.Zeros(1, dtype=object), F.Random(1, dtype=np.uint32):
        assert x.dtype == np.uint16
    for dtype in float, np.uint8, np.int16, bool:
        with pytest.raises(TypeError, match="dtype"):
            F([1], dtype=dtype)


def test_constant_constructors(F):
    arrays = F.Zeros((1, 2)), F.Ones(2), F.Identity(2), F.Zeros(())
    assert [x.tolist() for x in arrays] == [[[0, 0]], [1, 1], [[1, 0], [0, 1]], 0]
    assert {type(x) for x in arrays} == {F}


def test_random(F):
    x = F.Random((20, 10), seed=5)
    assert np.array_equal(x, F.Random((20, 10), seed=np.random.default_rng(5)))
    assert F.order // 2 <= int(x.max()) < F.order
    top = F.Random(64, low=F.order - 2, high=F.order, seed=1)
    assert set(top.tolist()) == {F.order - 2, F.order - 1}
    assert F.Random().shape == ()
    for bounds in {"low": 1, "high": 1}, {"high": F.order + 1}, {"low": -1}:
        with pytest.raises(ValueError, match=r"low|high"):
            F.Random(1, **bounds)


def test_range(F):
    q = F.order
    for bounds in (max(q - 3, 0), q), (q - 1, -1, -(q // 2)), (0, q, q // 3 + 1), (1, 0), (1, q, q):
        assert F.Range(*bounds).tolist() == list(range(*bounds))
    with pytest.raises(ValueError, match="stop"):
        F.Range(0, q + 1)
    with pytest.raises(ValueError, match="step"):
        F.Range(0, 1, 0)


@pytest.mark.parametrize(("rows", "cols"), [(1, 1), (3, 6), (5, 2), (2, 9)])
def test_vandermonde(F, ref, rows, cols):
    for a in 0, int(F.Random(low=1, seed=3)):
        expected = [[ref.power(a, i * j) for j in range(cols)] for i in range(rows)]
        assert F.Vandermonde(a, rows, cols).tolist() == expected


def test_vector(F):
    x = F.Random((2, 3), seed=1).T
    p = F.characteristic
    digits = [[[a // p**i % p for i in range(F.degree)][::-1] for a in row] for row in x.tolist()]
    assert type(x.vector()) is F.prime_subfield
    assert x.vector().tolist() == digits
    assert F.Vector(digits).tolist() == x.tolist()
    assert F.Vector(x[0, 0].vector()) == x[0, 0]
    with pytest.raises(ValueError, match="last axis"):
        F.Vector([0] * (F.degree + 1))


@pytest.mark.parametrize(
    "job",
    [
        lambda F, wide: F.Zeros((10**6, 10**6)),
        lambda F, wide: F.Ones((10**6, 10**6)),
        lambda F, wide: F.Random((10**6, 10**6)),
        lambda F, wide: F.Identity(10**6),
        lambda F, wide: F.Vandermonde(2, 10**6, 10**6),
        lambda F, wide: F.Range(0, 2**40),
        lambda F, wide: F.elements,
        lambda F, wide: F.primitive_elements,
        lambda F, wide: F(np.broadcast_to(1, (10**6, 10**6))),
        lambda F, wide: wide * wide.T,
        lambda F, wide: wide ** np.asarray(wide.T),
        lambda F, wide: wide.T @ wide,
        lambda F, wide: np.outer(wide, wide),
        lambda F, wide: np.kron(wide, wide),
        lambda F, wide: np.zeros_like(wide, shape=(10**6, 10**6)),
        lambda F, wide: wide.null_space(),
        lambda F, wide: wide.T.plu_decompose(),
        lambda F, wide: np.linalg.solve(wide, wide),
        lambda F, wide: np.broadcast_to(wide, (10**6, 10**6)).row_reduce(),
        lambda F, wide: np.fft.fft(wide, n=(2**64 - 1) // 641),
    ],
)
def test_huge_results_are_refused(job):
    F = GF(2**64)
    with pytest.raises(ValueError, match="the limit is 64 GiB"):
        job(F, np.broadcast_to(F(1), (1, 10**6)))


def test_an_empty_vandermonde_matrix_may_be_long():
    assert GF(16).Vandermonde(2, 2**50, 0).shape == (2**50, 0)
    with pytest.raises(ValueError, match=r"\(rows, cols\) must"):
        GF(16).Vandermonde(2, 0, 2**63)


def test_lists_may_mix_every_kind_of_integer(F):
    top = F.order - 1
    row = F([top, 0])
    values = [(np.uint64(top), False), [row[0], np.int8(0)], row, np.asarray(row)]
    assert F(values).tolist() == [[top, 0]] * 4
    assert F([[], []]).shape == (2, 0)
    assert F(np.uint64(top)).shape == ()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1, 2], [1]], "rectangular"),
        ([1, [1]], "rectangular"),
        ([[1], 1], "rectangular"),
        ([np.ones(2, np.uint8), np.ones(3, np.uint8)], "rectangular"),
        ([np.array([1, 16], np.uint8)], "got 16"),
        ([1, np.int8(-1)], "got -1"),
        ([np.ma.array([1], np.uint8, mask=True)], "masked"),
        ([np.timedelta64(1, "s")], "integers"),
        ([[[0] * 10**4] * 10**4] * 10**4, "GiB"),
    ],
    ids=range(9),
)
def test_bad_lists(values, message):
    with pytest.raises((ValueError, TypeError), match=message):
        GF(16)(values)


@pytest.mark.parametrize("order", [2, 2**31 - 1, 2**64 - 59])
def test_random_in_pieces_keeps_numpys_draws(order, monkeypatch):
    monkeypatch.setattr("fewbits._field.constructors._BYTES_AT_ONCE", 64)
    x = GF(order).Random((3, 50), seed=1)
    assert np.array_equal(x, np.random.default_rng(1).integers(0, order, (3, 50), x.dtype))


@pytest.mark.parametrize(
    ("job", "name"),
    [
        (lambda F: F.Zeros({3, 2}), "shape"),
        (lambda F: F.Random(3, seed=-1), "seed"),
        (lambda F: F.Ones(3, dtype="text"), "dtype"),
        (lambda F: F.compile(np.ones(2)), "mode"),
        (lambda F: GF(16, repr=np.ones(2)), "repr"),
        (lambda F: GF(16, verify="no"), "verify"),
        (lambda F: GF(16, np.datetime64("2020")), "irreducible_poly"),
        (lambda F: F.Identity(2).row_reduce(eye=np.ones(2)), "eye"),
        (lambda F: np.linalg.matrix_power(F.Identity(2), np.ma.array(3, mask=True)), "n"),
        (lambda F: np.tensordot(F.Identity(2), F.Identity(2), 3), "axes"),
    ],
)
def test_errors_name_the_argument(job, name):
    with pytest.raises((ValueError, TypeError), match=f"^{name} must"):
        job(GF(16))
