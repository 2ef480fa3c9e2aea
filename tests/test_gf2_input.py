"""Every form of input gives the same `BitMatrix`, or an error that names the cause."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fewbits
from fewbits.gf2 import BitMatrix, RowSpace, hstack, vstack
from kernels.cases import layouts
from reference import gf2

BITS = np.random.default_rng(0).integers(2, size=(9, 70), dtype=np.uint8)
PACKED = np.packbits(BITS, axis=1, bitorder="little")

DTYPES = ["?", "i1", "u2", ">i4", "i8", "u8", "f2", "f4", "g", ">f8", "O"]
FORMS = {
    **layouts(BITS),
    **{dtype: BITS.astype(dtype) for dtype in DTYPES},
    "lists": BITS.tolist(),
    "tuples of booleans": tuple(map(tuple, BITS.astype(bool).tolist())),
    "lists that end in floats": [*BITS[:-1].tolist(), BITS[-1].astype(float).tolist()],
    "lists of floats": np.where(BITS, 1.0, -0.0).tolist(),
    "floats and integers": [[float(row[0]), *row[1:]] for row in BITS.tolist()],
    "negative zeros": np.where(BITS, 1.0, -0.0),
    "tuples of arrays": tuple(BITS),
    "nothing masked": np.ma.array(BITS, mask=False),
    "data frame": pd.DataFrame(BITS),
    "mixed data frame": pd.DataFrame(BITS).astype({0: float, 1: bool, 2: "Int64"}),
    "true bytes above 1": (BITS * 7).view(bool),
    "BitMatrix": BitMatrix(BITS),
    **{
        f"{layout}_{kind}": getattr(sparse, f"{layout}_{kind}")(BITS)
        for layout in ("csr", "csc", "coo", "bsr", "lil", "dok", "dia")
        for kind in ("array", "matrix")
    },
    "sparse bool": sparse.csr_array(BITS.astype(bool)),
    "sparse float": sparse.csr_array(BITS.astype(float)),
}


def with_duplicates(values, dtype):
    """A 2-by-70 matrix that stores all the `values` at (1, 63)."""
    count = len(values)
    return sparse.csr_array((np.array(values, dtype), [63] * count, [0, 0, count]), shape=(2, 70))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrix(form):
    a = BitMatrix(FORMS[form])
    assert a.to_numpy().tolist() == BITS.tolist()
    assert a.rank() == gf2.rank(gf2.pack(BITS))
    assert (a + FORMS[form]).count_nonzero() == 0
    assert type(a.null_space()) is BitMatrix


def test_a_memory_map(tmp_path):
    BITS.tofile(tmp_path / "bits")
    assert BitMatrix(np.memmap(tmp_path / "bits", mode="r", shape=BITS.shape)) == BITS


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["u1", "i8", "f4"])
def test_large_arrays_in_either_order(dtype, order):
    bits = np.random.default_rng(0).integers(2, size=(700, 300)).astype(dtype, order=order)
    assert np.array_equal(BitMatrix(bits).to_numpy(), bits)
    bits[-1, -1] = 2
    with pytest.raises(ValueError, match="got 2"):
        BitMatrix(bits)


def test_field_arrays_must_be_over_gf2():
    assert BitMatrix(fewbits.GF(2)(BITS)) == BITS
    other = fewbits.GF(3)(BITS)
    for call in (BitMatrix, BitMatrix(BITS).solve, RowSpace(70).extend):
        with pytest.raises(TypeError, match=r"GF\(2\).*GF\(3\)"):
            call(other)
    with pytest.raises(TypeError, match=r"GF\(2\).*GF\(3\)"):
        BitMatrix(list(other))


@pytest.mark.parametrize("value", [2, -1, 256, 257, 2**64, 0.5, np.nan, np.inf])
@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame])
def test_entries_other_than_0_and_1(value, form):
    with pytest.raises(ValueError, match=f"bits must.*got {value}"):
        BitMatrix(form([[0, 1, value]]))


@pytest.mark.parametrize(
    ("bits", "error", "message"),
    [
        (np.array([[2]], np.uint8), ValueError, "got 2"),
        (np.array([[-1]], np.int8), ValueError, "got -1"),
        ([1, 0], ValueError, "2-D"),
        (1, ValueError, r"shape \(\)"),
        (np.zeros((2, 2, 2)), ValueError, r"shape \(2, 2, 2\)"),
        ([[1, 0], [1]], ValueError, "rectangular"),
        (np.ma.array([[1, 0]], mask=[[0, 1]]), ValueError, "masked"),
        ([[1, np.ma.array(1, mask=True)]], ValueError, "masked"),
        ([[1, 0], 2], ValueError, "rectangular"),
        ([["1", "0"]], TypeError, "integers"),
        ([[1.0, 0.5]], ValueError, "got 0.5"),
        ([[1.0, np.nan]], ValueError, "got nan"),
        ([[1.0, 2]], ValueError, "got 2"),
        (pd.DataFrame([[1, None]], dtype="Int64"), TypeError, "NA"),
        (pd.DataFrame({"a": pd.Categorical([False, None]), "b": False}), ValueError, "got nan"),
        (pd.DataFrame({"a": pd.Categorical([1, None]), "b": 0}), ValueError, "got nan"),
        ([[1, None]], TypeError, "None"),
        (np.array([[1j]]), TypeError, "complex"),
        (sparse.csr_array([[2]]), ValueError, "got 2"),
        (sparse.csr_array([[0.5]]), ValueError, "got 0.5"),
        (sparse.coo_array((10**7, 10**7)), ValueError, "limit"),
    ],
)
def test_other_bad_input(bits, error, message):
    with pytest.raises(error, match=message):
        BitMatrix(bits)


@pytest.mark.parametrize(
    ("values", "dtype", "total"),
    [
        ([1, 1], int, 2),
        ([1, 1, 1], float, 3),
        ([True, True], bool, 2),
        ([1] * 256, np.uint8, 256),
        ([255, 2], np.uint8, 257),
        ([2**63, 2**63], np.uint64, 2**64),
    ],
)
def test_sparse_duplicates_that_sum_above_1(values, dtype, total):
    matrix = with_duplicates(values, dtype)
    with pytest.raises(ValueError, match=f"summed.*got {total}$"):
        BitMatrix(matrix)
    assert matrix.data.tolist() == values


@pytest.mark.parametrize("values", [[], [0], [0, 1, 0], [1, -1], [2, -1], [1, 1, -1]])
def test_sparse_duplicates_that_sum_to_a_bit(values):
    matrix = with_duplicates(values, int)
    assert BitMatrix(matrix) == matrix.toarray()


def test_a_sparse_vector_is_a_row():
    space = RowSpace(70)
    assert space.add(sparse.coo_array(BITS[0]))
    assert space.basis() == BITS[:1]


def test_sparse_input_is_not_made_dense():
    n = 8192
    identity = sparse.eye_array(n, format="csr")
    tracemalloc.start()
    try:
        a = BitMatrix(identity)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert a == BitMatrix.identity(n)
    assert peak < 1.5 * n * n / 8


@pytest.mark.parametrize("columns", [0, 1, 8, 63, 64, 65, 70])
@pytest.mark.parametrize("rows", [0, 9])
def test_packed_bytes_are_those_of_packbits(rows, columns):
    bits = BITS[:rows, :columns]
    packed = np.packbits(bits, axis=1, bitorder="little")
    np.testing.assert_array_equal(BitMatrix(bits).to_packed(), packed, strict=True)
    forms = [packed.astype(int), packed.tolist(), list(packed), [bytes(row) for row in packed]]
    for form in [*forms, *layouts(packed).values()]:
        assert BitMatrix.from_packed(form, columns) == bits


@pytest.mark.parametrize(
    ("rows", "columns", "message"),
    [
        (PACKED, 64, "must have 8 bytes, got 9"),
        (PACKED, 73, "must have 10 bytes, got 9"),
        (np.packbits(BITS, axis=1), 70, "past their 70 columns"),
        ([[256]], 8, "got 256"),
        ([b"a", b"ab"], 8, "one length"),
        (PACKED[0], 70, "2-D"),
        (PACKED, -1, "at least 0"),
    ],
)
def test_bad_packed_bytes(rows, columns, message):
    with pytest.raises(ValueError, match=message):
        BitMatrix.from_packed(rows, columns)


def test_no_memory_is_shared_with_input_or_output():
    packed = PACKED[:, :8].copy()
    a = BitMatrix.from_packed(packed, 64)
    for array in (packed, a.to_packed(), a.to_numpy(), np.asarray(a), a[0], a[:, 0]):
        array[...] = 0
    assert a == BITS[:, :64]


@pytest.mark.parametrize(
    "shape", [3, (3,), (1, 2, 3), (-1, 2), (1.5, 2), (True, 2), {1, 2}], ids=str
)
def test_bad_shapes(shape):
    with pytest.raises((TypeError, ValueError), match="shape must"):
        BitMatrix.zeros(shape)


def test_errors_name_the_argument():
    with pytest.raises(ValueError, match="rng must"):
        BitMatrix.random((2, 2), rng=-1)
    for stack in (hstack, vstack):
        with pytest.raises(TypeError, match="blocks must"):
            stack(3)


def test_numpy_counts_and_measures_without_unpacking():
    a = BitMatrix.identity(4000)
    tracemalloc.start()
    found = np.shape(a), np.ndim(a), np.size(a), np.count_nonzero(a)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == ((4000, 4000), 2, 4000**2, 4000)
    assert peak < 4000**2 / 8
