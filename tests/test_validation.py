from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewbits._core import MAX_BYTES
from fewbits._core.input import plain_array, reals_within
from fewbits._seeding import draw_key
from fewbits._tables import read_table
from fewbits._validation import (
    as_array,
    as_between,
    as_count,
    as_finite,
    as_flag,
    as_integers,
    as_number,
    as_positive,
    as_reals,
    as_shape,
    as_unsigned,
    check_size,
)


@pytest.mark.parametrize("value", [3, 3.0, np.uint8(3), np.array(3), Fraction(6, 2), Decimal(3)])
def test_counts(value):
    count = as_count(value, "n", minimum=3, maximum=3)
    assert (type(count), count) == (int, 3)


@pytest.mark.parametrize(
    ("value", "error"),
    [
        *((value, ValueError) for value in (-1, 10, np.float32(2.7), np.nan, np.inf)),
        *((value, TypeError) for value in (True, np.True_, "3", None, 3j, [3], np.ma.masked)),
    ],
)
def test_bad_counts(value, error):
    with pytest.raises(error, match=r"^n must"):
        as_count(value, "n", maximum=9)


@given(st.lists(st.integers(-(2**70), 2**70) | st.integers(-9, 9).map(float), max_size=4))
def test_lists_stay_exact(values):
    result = as_integers(values, "x").tolist()
    assert result == values
    assert all(type(value) is int for value in result)


@pytest.mark.parametrize("dtype", ["?", "i1", ">u4", "f2", ">f8", "g", "O"])
def test_any_dtype_that_holds_integers(dtype):
    result = as_integers(np.array([[1, 0, 1]], dtype).T, "x")
    assert result.tolist() == [[1], [0], [1]]
    assert result.dtype.kind in "iuO"
    assert result.dtype.isnative


@pytest.mark.parametrize("rows", [2, 2000])
@pytest.mark.parametrize("second", ["Int64", "Float64", "int64"])
def test_nullable_frames_stay_exact(rows, second):
    frame = pd.DataFrame([[2**60 + 1, 3]] * rows).astype({0: "Int64", 1: second})
    assert as_integers(frame, "x").tolist() == [[2**60 + 1, 3]] * rows
    frame.iloc[-1, 0] = pd.NA
    with pytest.raises(TypeError, match="<NA>"):
        as_integers(frame, "x")


def test_floats_past_int64():
    assert as_integers(np.array([2.0**63, -(2.0**70)]), "x").tolist() == [2**63, -(2**70)]


def test_mixed_data_frame_stays_exact():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [2**60 + 1], "b": [2.0]})
    assert as_integers(frame, "x").tolist() == [[2**60 + 1, 2]]


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ([1, 0.5], ValueError, "whole numbers, got 0.5"),
        ([2**70, 0.5], ValueError, "whole number, got 0.5"),
        (np.array([np.inf]), ValueError, "whole numbers, got inf"),
        ([[1], [2, 3]], ValueError, "rectangular"),
        (["1"], TypeError, "integers"),
        ([1, None], TypeError, "None"),
        (np.ma.array([1, 2], mask=[0, 1]), ValueError, "masked"),
        ([[1, 2], np.ma.array([1, 2], mask=[0, 1])], ValueError, "masked"),
        ([np.array([1, 2]), np.ma.array([1, 2], mask=[0, 1])], ValueError, "masked"),
        ([1, np.ma.masked], ValueError, "masked"),
        ([[1, 2], (3, np.ma.masked)], ValueError, "masked"),
        ([[[1], [np.ma.masked]]], ValueError, "masked"),
    ],
)
def test_bad_integers(values, error, message):
    with pytest.raises(error, match=f"^x must.*{message}"):
        as_integers(values, "x")


@pytest.mark.parametrize("length", [1, 5000])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "i8", "u8", "O"])
@pytest.mark.parametrize("bound", [100, 200, 2**64])
def test_bounds(length, dtype, bound):
    limits = np.iinfo("i8" if dtype == "O" else dtype)
    for value in {limits.min, -1, 0, bound - 1, bound, limits.max}:
        if not limits.min <= value <= limits.max:
            continue
        values = np.array([0] * (length - 1) + [value], dtype)
        if 0 <= value < bound:
            result = as_unsigned(values, "x", bound, np.uint64)
            assert (result.dtype, result[-1]) == (np.uint64, value)
        else:
            with pytest.raises(ValueError, match=rf"x must lie in \[0, {bound}\), got {value}$"):
                as_unsigned(values, "x", bound, np.uint64)


def test_size_limit():
    check_size((MAX_BYTES // 8,), 8, "x")
    with pytest.raises(ValueError, match=f"x would take {MAX_BYTES + 8} bytes"):
        check_size((MAX_BYTES // 8 + 1,), 8, "x")


@pytest.mark.parametrize("value", [2, 2.0, np.float32(2), np.array(2), Fraction(2), Decimal(2)])
def test_one_number_comes_in_any_type(value):
    assert type(number := as_number(value, "x")) is float
    assert number == 2


@pytest.mark.parametrize("value", [True, np.True_, "2", None, [2], np.ones(1), 2j])
def test_what_is_not_one_number_is_refused(value):
    with pytest.raises(TypeError, match="x must be"):
        as_number(value, "x")


@pytest.mark.parametrize("value", [-1, 2, np.nan, np.inf])
def test_a_number_out_of_range_is_refused(value):
    with pytest.raises(ValueError, match=f"x must be positive and below 2, got {value}"):
        as_positive(value, "x", below=2)
    with pytest.raises(ValueError, match=rf"x must lie in \[0, 1\], got {value}"):
        as_between(value, "x", 0, 1)


@pytest.mark.parametrize("value", [Fraction(10**400, 3), Decimal("sNaN"), Decimal("1e999999")])
def test_counts_that_no_float_holds(value):
    with pytest.raises(ValueError, match="n must be a whole number"):
        as_count(value, "n")


def test_flags():
    assert as_flag(np.True_, "x") is True
    for value in (1, "no", None, np.ones(2, bool)):
        with pytest.raises(TypeError, match="x must be True or False"):
            as_flag(value, "x")


@pytest.mark.parametrize("value", [3, np.array(3), (3,), [3.0], np.array([3]), range(3, 4)])
def test_shapes(value):
    assert as_shape(value, "shape", minimum=3) == (3,)


@pytest.mark.parametrize("value", [{2, 3}, {2: 3}, b"ab", "", None, [[2]], (True,)])
def test_what_has_no_order_or_no_sizes_is_no_shape(value):
    with pytest.raises(TypeError, match="shape must be"):
        as_shape(value, "shape")


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", ">f8", "f8", "g", "O"])
@pytest.mark.parametrize("order", "CF")
def test_reals_are_plain_whatever_they_came_as(dtype, order):
    reals = as_reals(np.array([[1, 0], [1, 1]], dtype, order=order), "x")
    assert reals.tolist() == [[1, 0], [1, 1]]
    assert reals.dtype == np.float64
    assert reals.flags.c_contiguous


def test_a_hole_among_categories_is_no_integer():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": pandas.Categorical([1, None]), "b": [2, 3]})
    assert np.array_equal(as_reals(frame, "x"), [[1, 2], [np.nan, 3]], equal_nan=True)
    with pytest.raises(ValueError, match="x must be a whole number, got nan"):
        as_integers(frame, "x")


@pytest.mark.parametrize("rows", [1, 2000])
@pytest.mark.parametrize("dtype", ["bool", "int64", "uint8", "float32", "boolean", "Int64"])
@pytest.mark.parametrize("is_categorical", [False, True])
def test_a_hole_in_a_frame_stays_a_hole(rows, dtype, is_categorical):
    whole = pd.Series([0, 1] * rows).astype(dtype)
    holed = (whole.astype("category") if is_categorical else whole.convert_dtypes()).shift()
    for columns in ([holed], [holed, holed], [holed, whole], [whole, holed]):
        frame = pd.concat(columns, axis=1)
        assert np.array_equal(pd.isna(as_array(frame, "x")), frame.isna())
        with pytest.raises((TypeError, ValueError), match=r"got (nan|<NA>)"):
            as_integers(frame, "x")


@pytest.mark.parametrize("rows", [2, 128, 129])
@pytest.mark.parametrize("value", [3, 2**70])
def test_nullable_floats_as_integers(rows, value):
    frame = pd.DataFrame(np.full((rows, 20), float(value)), dtype="Float64")
    assert as_integers(frame, "x").tolist() == [[value] * 20] * rows
    frame.iloc[-1, -1] = 0.5
    with pytest.raises(ValueError, match=r"x must hold whole numbers, got 0\.5"):
        as_integers(frame, "x")


@pytest.mark.parametrize("read", [as_reals, as_integers, read_table])
@pytest.mark.parametrize("duration", ["NaT", 3])
def test_a_duration_is_no_number(read, duration):
    with pytest.raises(TypeError, match=r"^x must .*, got np\.timedelta64"):
        read(np.array([1.0, np.timedelta64(duration, "ns")], object), "x")


def test_reals_are_aligned():
    reals = as_reals(np.frombuffer(bytes(17), np.float64, offset=1), "x")
    assert reals.flags.aligned


@pytest.mark.parametrize(
    ("values", "error"),
    [
        ([10**400], ValueError),
        ([1.0, np.ma.masked], ValueError),
        ([1.0, None], TypeError),
        ([Fraction(1), 1j], TypeError),
        (["1"], TypeError),
    ],
)
def test_bad_reals(values, error):
    with pytest.raises(error, match=r"^x must"):
        as_reals(values, "x")


@pytest.mark.parametrize("convert", [as_integers, as_reals])
def test_series_are_not_stacked_against_their_labels(convert):
    row = pytest.importorskip("pandas").Series({"a": 1, "b": 2})
    assert convert([row, row], "x").tolist() == [[1, 2], [1, 2]]
    with pytest.raises(ValueError, match="x must not be a list of Series whose labels differ"):
        convert([row, row[::-1]], "x")


@pytest.mark.parametrize("shape", [(0, 10**30), (0, 2**62, 2**62), (2**60, 0)])
def test_an_empty_shape_has_a_limit_too(shape):
    assert np.empty(as_shape((0, 2**60 - 1), "shape")).size == 0
    with pytest.raises(ValueError, match="shape must have lengths whose product"):
        as_shape(shape, "shape")


@pytest.mark.parametrize(
    ("value", "rule"), [(np.nan, "finite"), (-np.inf, "finite"), (-3, "at most 2 in magnitude")]
)
def test_finite_values(value, rule):
    assert as_finite([[2, -2]], "x", 2).tolist() == [[2, -2]]
    assert as_finite([], "x", 2).size == 0
    with pytest.raises(ValueError, match=f"x must be {rule}, got {value}"):
        as_finite([1, value, 2], "x", 2)


NUMBERS = st.integers(-9, 9).map(np.int64) | st.floats().map(np.float64)
NUMBERS |= st.integers(-(2**65), 2**65) | st.integers(-9, 9) | st.floats() | st.floats(-9, 9)
ROWS = st.lists(NUMBERS, min_size=2, max_size=2)


@given(st.recursive(NUMBERS | ROWS | ROWS.map(tuple) | ROWS.map(np.array), st.lists, max_leaves=4))
def test_the_core_converts_as_numpy_does(values):
    if (array := plain_array(values)) is not None:
        np.testing.assert_array_equal(array, np.array(values), strict=True)
        assert array.dtype == np.int64 or not (np.abs(array) >= 2**53).any()


@pytest.mark.parametrize("values", [-(2**63), 0.5, [1, 0.5], [(1, 2), [3, 4]], [np.ones(2)] * 3])
def test_the_core_takes_clean_input(values):
    np.testing.assert_array_equal(plain_array(values), np.array(values), strict=True)


def test_the_core_leaves_the_rest():
    endless = []
    endless.append(endless)
    masked = np.ma.array([1.0], mask=True)
    for values in ([], [True], [1, "2"], [[1], 2], [[1], [2, 3]], [np.ones(1), masked], endless):
        assert plain_array(values) is None


@pytest.mark.parametrize("size", [1, 512, 513])
@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", ">i2", "u1", "u8"])
def test_the_last_entry_is_checked(dtype, size):
    values = np.zeros(size, dtype)
    values[-1] = 9
    assert as_unsigned(values, "x", 10, np.uint8)[-1] == 9
    with pytest.raises(ValueError, match="got 9"):
        as_unsigned(values, "x", 9, np.uint8)
    if values.dtype.kind == "i":
        with pytest.raises(ValueError, match="got -9"):
            as_unsigned(-values, "x", 2**64, np.uint64)


@given(st.lists(st.floats(), min_size=1, max_size=9), st.floats(0))
def test_magnitudes_are_compared_as_floats(values, limit):
    assert reals_within(np.array(values), limit) == all(abs(value) <= limit for value in values)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_a_key_is_four_whole_words(bits):
    words = np.random.Generator(bits(1)).integers(2**64, size=4, dtype=np.uint64)
    assert draw_key(bits(1)) == tuple(words)
