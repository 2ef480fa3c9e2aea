"""Filling whole tables."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fewbits.tensor import NotRankOneError, fill
from reference.tensor_losses import chain_ladder

NAN = np.nan
LOSSES = ["exact", "squared", "poisson"]
HOLED = np.array([[2, 3, NAN], [8, NAN, 20]])
WHOLE = np.array([[2, 3, 5], [8, 12, 20]])
# Any keyword sets the closed form aside for the general solver.
both_solvers = pytest.mark.parametrize("settings", [{}, {"tolerance": 1e-10}])


def padded(rows):
    return [row + [None] * (max(map(len, rows)) - len(row)) for row in rows]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "table",
    [
        HOLED,
        np.asfortranarray(HOLED),
        HOLED.astype(">f8"),
        np.broadcast_to(HOLED, HOLED.shape),
        np.ma.array([[2, 3, -1], [8, 2**62 + 1, 20]], mask=np.isnan(HOLED)),
        np.ma.array([[2, 3, np.inf], [8, NAN, 20]], mask=np.isinf([[0, 0, np.inf], [0, 0, 0]])),
        [[2, 3, None], (8, NAN, 20)],
        [[2, 3, np.ma.masked], [8, pd.NA, 20]],
        [np.ma.array([2, 3, 99], mask=[0, 0, 1]), np.array([8, None, 20])],
    ],
)
def test_forms_of_a_table(table, loss):
    before = repr(table)
    filled = fill(table, loss)
    assert (type(filled), filled.dtype) == (np.ndarray, np.float64)
    assert_allclose(filled, WHOLE, rtol=1e-10)
    assert repr(table) == before


@pytest.mark.parametrize("cumulative", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.longdouble])
def test_observed_cells_come_back_bit_for_bit(dtype, loss, cumulative):
    rng = np.random.default_rng(0)
    truth = np.einsum("i,j,k", *rng.uniform(1, 2, (3, 6))).cumsum(axis=-1).astype(dtype) / 3
    table = truth * (1 + (loss != "exact") * 1e-3 * rng.random(truth.shape)).astype(dtype)
    table[0] = -0.0
    table[3:, 2:, 4:] = NAN
    filled, seen = fill(table, loss, cumulative), ~np.isnan(table)
    assert filled.dtype == dtype
    assert_array_equal(filled[seen], table[seen])
    assert np.signbit(filled[0]).all()
    assert_allclose(filled[~seen], truth[~seen], rtol=1e-2)


@pytest.mark.parametrize("loss", LOSSES)
def test_undetermined_cells_stay_nan(loss):
    table = [[1, 2, None], [3, None, None], [None, None, 7]]
    assert_allclose(fill(table, loss), [[1, 2, NAN], [3, 6, NAN], [NAN, NAN, 7]])
    assert_array_equal(fill([4, None], loss), [4, NAN])
    assert np.isnan(fill(np.full((2, 2), NAN), loss)).all()
    assert_array_equal(fill(WHOLE, loss), WHOLE)


def test_a_frame_keeps_its_labels_and_kinds_of_column():
    frame = pd.DataFrame(
        {
            "z": pd.array([1, 2, None, None], dtype="Int64"),
            "a": np.array([0.1, NAN, 0.3, NAN], dtype=np.float32),
            "m": [0.7, 1.4, None, None],
        }
    ).set_axis(pd.Index([9, 3, 3, 1], name="year"))
    expected = frame.assign(
        z=pd.array([1, 2, 3, None], dtype="Float64"),
        a=np.array([0.1, 0.2, 0.3, NAN], dtype=np.float32),
        m=[0.7, 1.4, 2.1, NAN],
    )
    pd.testing.assert_frame_equal(fill(frame), expected, rtol=1e-6)
    assert frame["z"].isna().sum() == 2


def test_repeated_columns_and_series():
    columns = pd.MultiIndex.from_tuples([("a", 1), ("a", 1), ("b", 0)], names=["x", "y"])
    expected = pd.DataFrame(WHOLE, columns=columns, dtype=float)
    pd.testing.assert_frame_equal(fill(pd.DataFrame(HOLED, columns=columns)), expected)
    series = pd.Series([1.5, NAN], index=["b", "a"], name="claims")
    pd.testing.assert_series_equal(fill(series), series)


@both_solvers
@given(st.integers(2, 12), st.integers(0, 3), st.integers(0, 2**32))
def test_poisson_on_a_triangle_is_the_chain_ladder(settings, years, older, seed):
    rng = np.random.default_rng(seed)
    increments = rng.poisson(rng.lognormal(0, 3, years), (years + older, years))
    increments[:, 0] += 1
    rows = [row[: years + older - i].tolist() for i, row in enumerate(increments.cumsum(axis=1))]
    assert_allclose(fill(padded(rows), "poisson", True, **settings), chain_ladder(rows), rtol=1e-9)


@pytest.mark.parametrize(
    "rows",
    [
        [[10, 30, 28, 35], [12, 25, 33], [9, 22], [14]],  # A negative increment.
        [[10, 30, 35, 36], [12, 25, 20], [9, 22], [14]],  # A year whose increments cancel.
        [[1, 1000.1, 1000.2, 1001], [2, 4000.3, 4000.2], [3, 5], [4]],  # Only up to rounding.
        [[10, 30, 35, 35], [12, 25, 29], [9, 22], [0]],  # Slices of zeros.
    ],
)
@both_solvers
def test_awkward_triangles(rows, settings):
    assert_allclose(fill(padded(rows), "poisson", True, **settings), chain_ladder(rows), rtol=1e-10)


def test_an_unknown_increment_leaves_later_totals_unknown():
    filled = fill([[1, 3, None], [2, None, None], [None] * 3], "squared", cumulative=True)
    assert_allclose(filled, [[1, 3, NAN], [2, 6, NAN], [NAN] * 3])


def test_gaps_in_running_totals():
    table = pd.DataFrame([[1, 3, 6], [2, None, 12], [None, 9, None]], [2001, 2002, 2003], [*"abc"])
    assert_allclose(fill(table, cumulative=True), [[1, 3, 6], [2, 6, 12], [3, 9, 18]])
    for loss in ("squared", "poisson"):
        with pytest.raises(ValueError, match=r"no gap .* cell \(2002, 'b'\)"):
            fill(table, loss, cumulative=True)


def test_settings_and_contradictions_pass_through():
    with pytest.raises(NotRankOneError, match='loss="squared"'):
        fill([[1, 2, 3], [2, 4.001, None]])
    assert fill([[1, 2, 3], [2, 4.001, None]], tolerance=0.01)[1, 2] == pytest.approx(6, rel=1e-3)


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        ([[1, np.inf], [2, None]], ValueError, r"finite.*\(0, 1\)"),
        ([[1, 2], [3]], ValueError, "rectangular"),
        ([[1, "2"]], TypeError, "real numbers, got '2'"),
        (np.ones((2, 2), complex), TypeError, "complex128"),
        (pd.DataFrame({"name": ["a"], "size": [1]}), TypeError, "real numbers"),
        ([[2**53 + 1, None]], ValueError, "keeps exactly, got 9007199254740993"),
        (pd.Series([2**53 + 1, None], dtype="Int64"), ValueError, "keeps exactly"),
        ([pd.Series([1.0])], TypeError, "pandas.concat"),
        (sparse.eye_array(2), TypeError, "dense"),
        (3.0, ValueError, "at least one mode"),
        ([], ValueError, "one cell"),
    ],
)
def test_bad_tables(table, error, message):
    with pytest.raises(error, match=message):
        fill(table)


def test_bad_options():
    with pytest.raises(TypeError, match="cumulative must be True or False, got 'no'"):
        fill(HOLED, cumulative="no")
    with pytest.raises(ValueError, match="loss must be"):
        fill(HOLED, "chain ladder", cumulative=True)


def test_a_contradiction_is_named_by_its_labels():
    table = pd.DataFrame([[1, 2], [3, 0]], index=["x", "y"], columns=["a", "b"])
    with pytest.raises(NotRankOneError) as caught:
        fill(table)
    assert "('y', 'b')" in caught.value.__notes__[0]


def test_a_stacked_table_is_not_taken_for_a_vector():
    levels = pd.MultiIndex.from_product([["x", "y"], ["a", "b"]])
    with pytest.raises(ValueError, match="unstack"):
        fill(pd.Series([1, 2, 3, NAN], levels))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([[0, 1], [1, None]], r"mean at \(2001, 'a'\) goes to zero"),
        ([[5, -3], [4, 1]], "index 'b' of mode 1 sums to -2"),
        ([[1, -1], [None, 3]], "index 'a' of mode 1 has a positive sum"),
    ],
)
def test_poisson_errors_name_labels(cells, message):
    table = pd.DataFrame(cells, [2001, 2002], ["a", "b"]).reindex([2000, 2001, 2002])
    with pytest.raises(ValueError, match=message):
        fill(table, "poisson")


def test_decimal_cells():
    table = [[Decimal("0.1"), Decimal("0.3")], [Decimal("0.7"), None]]
    assert_allclose(fill(table), [[0.1, 0.3], [0.7, 2.1]])


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize(("dtype", "size"), [("f2", 2.0**9), ("f2", 2.0**-14), ("f4", 2.0**100)])
def test_a_dtype_too_narrow_for_a_filled_cell_is_widened(dtype, size, wrap):
    filled = fill(wrap(np.array([[1, size], [size, NAN]], dtype)))
    assert_allclose(filled, [[1, size], [size, size**2]], rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_lists_of_narrow_floats_are_filled_as_their_array(dtype):
    table = np.outer([0.1, 0.7, 1.3], [0.3, 1.1, 1.7]).astype(dtype)
    table[0, 0] = NAN
    found = fill([list(row) for row in table])
    assert_array_equal(found, fill(table), strict=True)
