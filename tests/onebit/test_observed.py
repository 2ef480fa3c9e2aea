"""Every form of `observed` gives the same cells, and bad ones name their fault."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fewbits.onebit._observed import read_observed

NAN = np.nan
TABLE = np.array([[1, NAN, 0], [NAN, 0, 1]])
ROWS, COLUMNS, LABELS = np.array([[0, 0, 1, 1], [0, 2, 1, 2], [1, 0, 0, 1]])
CELLS = [(0, 0, True), (0, 2, False), (1, 1, False), (1, 2, True)]
COO = sparse.coo_array((LABELS, (ROWS, COLUMNS)))


def cells_of(*arguments):
    read = read_observed(*arguments)
    return sorted(zip(*(x.tolist() for x in (read.rows, read.columns, read.positive)), strict=True))


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype)


FORMS = {
    "arrays": (ROWS, COLUMNS, LABELS),
    "lists": (ROWS.tolist(), COLUMNS.tolist(), LABELS.tolist()),
    "tuples": (tuple(ROWS), tuple(COLUMNS), tuple(LABELS)),
    "booleans": (ROWS, COLUMNS, LABELS > 0),
    "list of NumPy booleans": (ROWS, COLUMNS, list(LABELS > 0)),
    "signs": (ROWS, COLUMNS, (2 * LABELS - 1).astype(np.int8)),
    "floats": (ROWS.astype(float), COLUMNS.astype(np.float32), LABELS.astype(np.float16)),
    "byte-swapped": (ROWS.astype(">u4"), COLUMNS.astype(">i2"), LABELS.astype(">f8")),
    "strided": tuple(np.repeat(x.astype(np.uint32), 2)[::2] for x in (ROWS, COLUMNS, LABELS)),
    "read-only": tuple(read_only(x.astype(np.uint32)) for x in (ROWS, COLUMNS, LABELS)),
    "masked labels": ([*ROWS, 0], [*COLUMNS, 1], np.ma.masked_equal([*LABELS, 7], 7)),
    "NaN labels": ([*ROWS, 0], [*COLUMNS, 1], [*LABELS.tolist(), NAN]),
    "None labels": ([*ROWS, 0], [*COLUMNS, 1], [*LABELS.tolist(), None]),
    "shuffled Series": (pd.Series(ROWS), pd.Series(COLUMNS)[::-1], pd.Series(LABELS).sort_values()),
    "table": TABLE,
    "table of signs": 2 * TABLE - 1,
    "Fortran order": np.asfortranarray(TABLE),
    "nested lists": [[True, None, False], [None, False, True]],
    "masked table": np.ma.masked_equal([[1, 9, 0], [9, 0, 1]], 9),
    "masked booleans": np.ma.array(TABLE == 1, mask=np.isnan(TABLE)),
    "masked rows": list(np.ma.array(TABLE == 1, mask=np.isnan(TABLE))),
    "DataFrame": pd.DataFrame(TABLE),
    "nullable DataFrame": pd.DataFrame(TABLE).astype("boolean"),
    "object DataFrame": pd.DataFrame(TABLE).astype("boolean").astype(object),
    "stacked Series": pd.Series(LABELS, index=[ROWS * 10, COLUMNS + 5]),
    "COO": COO,
    "CSR": COO.tocsr(),
    "CSC matrix": sparse.csc_matrix(COO),
    "LIL of signs": sparse.coo_array((2 * LABELS - 1, (ROWS, COLUMNS))).tolil(),
    "DOK of signs": sparse.coo_array((2 * LABELS - 1, (ROWS, COLUMNS))).todok(),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_agree(form):
    assert cells_of(FORMS[form]) == CELLS
    assert read_observed(FORMS[form]).shape == (2, 3)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2), st.booleans()), min_size=1))
def test_repeats_and_stored_zeros_all_count(cells):
    cells = [*cells, (0, 0, False)]
    rows, columns, labels = zip(*cells, strict=True)
    assert cells_of((rows, columns, labels)) == sorted(cells)
    assert cells_of(sparse.coo_array((labels, (rows, columns)))) == sorted(cells)


def test_shape_gives_counts_or_labels():
    assert read_observed((ROWS, COLUMNS, LABELS), (5, 7)).shape == (5, 7)
    assert read_observed(TABLE, (2, 3)).shape == (2, 3)
    by_label = ([10**15, 3], ["b", "a"], [1, 0]), ([3, 4, 10**15], pd.Index(["a", "b"]))
    assert cells_of(*by_label) == [(0, 0, False), (2, 1, True)]


@pytest.mark.parametrize("shape", [None, (700, 9)])
def test_many_indices(threads, shape):
    threads(3)
    rows, columns = np.random.default_rng(0).integers([[600], [9]], size=(2, 500_001))
    rows[-1] = 699
    read = read_observed((rows, columns, rows > 5), shape)
    assert read.shape == (700, 9)
    np.testing.assert_array_equal([read.rows, read.columns], [rows, columns])
    for bad in (-1, 2**32 + 1, -(2**32)):
        rows[300_000] = bad
        with pytest.raises(ValueError, match=f"rows must .*got {bad}"):
            read_observed((rows, columns, rows > 5), shape)


@pytest.mark.parametrize("unit", ["D", "ns"])
def test_numpy_times_are_labels(unit):
    days = np.array(["2020-01-02", "2020-01-01"], f"datetime64[{unit}]")
    axis = read_observed((days, [0, 0], [1, 0])).axes.rows
    assert axis.positions(days[1]) == 1
    for keys in (days[::-1], list(days[::-1])):
        assert axis.positions(keys, allow_unknown=True).tolist() == [1, 0]


@pytest.mark.parametrize("labels", [[1, 0], pd.Index([1, 0])])
@pytest.mark.parametrize("keys", [iter([0, 1]), {0, 1}, slice(None), [True, False]])
def test_what_is_not_a_label_is_not_an_unknown_one(labels, keys):
    axis = read_observed(([0], [0], [1]), (labels, 1)).axes.rows
    with pytest.raises(TypeError, match=r"rows must be .*labels, got"):
        axis.positions(keys, allow_unknown=True)


def test_categories_without_observations_are_kept():
    rows = pd.Categorical([30, 10], categories=[30, 20, 10])
    assert cells_of((rows, [0, 0], [1, 0])) == [(0, 0, True), (2, 0, False)]


@pytest.mark.parametrize(
    ("observed", "shape", "error", "message"),
    [
        (([0, 1], [0, 1], [1, 4]), None, ValueError, r"binary.*got 4 at \(1, 1\).*threshold"),
        ([[1, 0.5]], None, ValueError, r"binary.*got 0.5 at \(0, 1\)"),
        ([[1, np.inf]], None, ValueError, "binary.*got inf"),
        (pd.DataFrame({"x": [1, 5]}, ["a", "b"]), None, ValueError, r"at \('b', 'x'\)"),
        (np.array([[1, 255]], np.uint8), None, ValueError, "got 255"),
        ([[1, 0, -1]], None, ValueError, "mixture of -1 and 0"),
        ([[0, -1]], None, ValueError, "mixture of -1 and 0"),
        (sparse.coo_array(([1, 0, -1], ([0, 0, 0], [0, 1, 2]))), None, ValueError, "mixture"),
        (sparse.csr_array(([1, 1, 0], ([0, 0, 0], [0, 0, 1]))), None, ValueError, "add up"),
        (sparse.csr_array(np.eye(2)), None, ValueError, "store its negative labels"),
        (sparse.coo_array(([1, 1], ([0, 0], [1, 1]))), None, ValueError, "store its negative"),
        (sparse.dia_array(np.eye(2)), None, TypeError, "DIA"),
        (sparse.bsr_array(np.eye(2)), None, TypeError, "BSR"),
        (([0, 2], [0, 1], [1, 0]), (2, 2), ValueError, r"rows must lie in \[0, 2\), got 2"),
        (([0, 1], [0, -1], [1, 0]), None, ValueError, "columns must lie in .*got -1"),
        (([0, 2**32], [0, 1], [1, 0]), None, ValueError, "rows must be indices below"),
        (([0, 0.5], [0, 1], [1, 0]), None, ValueError, "rows must hold whole numbers"),
        (([0, NAN], [0, 1], [1, 0]), None, ValueError, "rows must hold whole numbers"),
        (([0, None], [0, 1], [1, 0]), None, ValueError, "rows must not have missing"),
        ((pd.Series(["a", None]), [0, 1], [1, 0]), None, ValueError, "rows must not have missing"),
        ((["a", pd.NA], [0, 1], [1, 0]), None, ValueError, "rows must not have missing"),
        (([True, False], [0, 1], [1, 0]), None, TypeError, "got booleans"),
        ((np.ma.masked_equal([0, 1], 1), [0, 1], [1, 0]), None, ValueError, "masked"),
        ((np.ma.masked_equal(["a", "b"], "b"), [0, 1], [1, 0]), None, ValueError, "rows must not"),
        ((["a"], [0], [1]), (["b"], 1), ValueError, "labels of the table's rows, got 'a'"),
        (([], [], []), (2, 2), ValueError, "empty"),
        ([], None, ValueError, "empty"),
        (np.empty((0, 3)), None, ValueError, "empty"),
        (pd.DataFrame(), None, ValueError, "empty"),
        (np.full((2, 2), NAN), None, ValueError, "empty"),
        (np.ma.masked_all((2, 2)), None, ValueError, "empty"),
        (([0], [0], [NAN]), None, ValueError, "empty"),
        (sparse.csr_array((2, 2)), None, ValueError, "empty"),
        (([0], [0, 1], [1, 0]), None, ValueError, r"one length, got \[1, 2, 2\]"),
        (([0], [0]), None, ValueError, "got 2 items"),
        (([[0]], [0], [1]), None, ValueError, "rows must be one-dimensional"),
        ((0, 0, 1), None, TypeError, "rows must be a sequence"),
        (([0], [0], ["yes"]), None, TypeError, "labels must hold real numbers"),
        ([["Y", "N"]], None, TypeError, "observed must hold real numbers"),
        ([1, 0], None, ValueError, "two axes"),
        (pd.Series([1, 0]), None, ValueError, "two axes"),
        (np.ones((2, 2, 2)), None, ValueError, "two axes"),
        ([[1, 0], [1]], None, ValueError, "rectangular"),
        ("votes.csv", None, TypeError, "got str"),
        (pd.DataFrame(TABLE, ["a", "a"]), None, ValueError, "unique, got 'a' more than once"),
        ((pd.Series([0], [5]), [0], pd.Series([1])), None, ValueError, "same row labels"),
        (TABLE, (3, 2), ValueError, r"table's own shape, \(2, 3\)"),
        (TABLE, 6, TypeError, "shape must be a pair"),
        (TABLE, (2, 3, 1), ValueError, "shape must be a pair"),
        (([0], [0], [1]), (0, 1), ValueError, "number of rows must be at least 1"),
        (([0], [0], [1]), (1, 10**12), ValueError, "number of columns must be at most"),
    ],
)
def test_bad_input(observed, shape, error, message):
    with pytest.raises(error, match=message):
        read_observed(observed, shape)


def test_a_full_table_past_the_limit_is_refused_at_once():
    with pytest.raises(ValueError, match="the number of observations must be at most"):
        read_observed(np.broadcast_to(np.uint8(1), (2**24, 2**24)))
