"""Exact scaling, and the Gaussian mechanism on real values."""

import collections
import gc
import math
import weakref
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from fewbits import _core, privacy
from fewbits.privacy import _grid, gaussian_release
from reference import privacy as reference
from simulation.goodness import assert_follows

BUDGET = {"epsilon": 1, "delta": 1e-6}
MULTIPLIER = privacy.noise_multiplier(**BUDGET)


def scale_of(count, sensitivity=1):
    return _grid.scale_for(sensitivity, MULTIPLIER, _grid.root_above(count))


@given(st.floats(-1e9, 1e9), st.floats(1e-300, 1e9))
@example(0.5, 1.0)
@example(-2.5, 1.0)
@example(0.49999999999999994, 1.0)
@example(5e-324, 1e9)
def test_products_are_rounded_exactly(value, scale):
    assert _grid.quantize(value, scale, "x") == reference.round_product(value, scale)


@given(st.lists(st.floats(-(2.0**53), 2.0**53), min_size=1, max_size=19))
@example([(k + 0.5) / scale_of(19) for k in range(19)])
def test_a_release_depends_on_the_noisy_integer_alone(tier, values):
    scale = scale_of(len(values))
    noise = privacy.discrete_gaussian(len(values), insecure_rng=3).tolist()
    integers = [reference.round_product(v, scale) + n for v, n in zip(values, noise, strict=True)]
    expected = [float(integer) / scale for integer in integers]
    assert gaussian_release(values, 1, **BUDGET, insecure_rng=3).tolist() == expected


def test_counts_0_and_1_land_on_one_grid():
    def distance_from_grid(noisy):
        scaled = noisy * scale_of(1000)
        return np.abs(scaled - np.rint(scaled)).max()

    for count in 0, 1:
        assert distance_from_grid(gaussian_release(np.full(1000, count), 1, **BUDGET)) < 1e-4
    assert distance_from_grid(np.random.default_rng(0).normal(0, MULTIPLIER, 1000)) > 0.4


@pytest.mark.parametrize("base", [0, 0.3, 1e10, 1e15])
def test_neighbours_stay_within_the_allowed_distance(base):
    allowed, scale = _grid.allowed_sensitivity(MULTIPLIER), scale_of(4, sensitivity=2)
    values = base + np.arange(200) / 8
    pairs = [(v, v + 1) for v in values.tolist() if Fraction(v + 1) - Fraction(v) <= 1]
    exact = [
        reference.round_product(b, scale) - reference.round_product(a, scale) for a, b in pairs
    ]
    assert 0.999999 * allowed < 2 * max(exact) <= allowed
    if base == 1e15:
        assert 2 * max(b * scale - a * scale for a, b in pairs) > 1.01 * allowed


@pytest.mark.parametrize(("budget", "multiplier"), [(BUDGET, MULTIPLIER), ({"rho": 0.125}, 2)])
def test_errors_are_normal_with_the_calibrated_deviation(budget, multiplier):
    values = np.linspace(-1e6, 1e6, 200_000)
    errors = gaussian_release(values, 0.37, **budget, insecure_rng=0) - values
    assert_follows(errors, stats.norm(0, 0.37 * multiplier).cdf)


def test_kinds_of_input_give_one_result():
    clean = np.arange(6.0).reshape(2, 3)
    expected = gaussian_release(clean, 1, **BUDGET, insecure_rng=0)
    frozen = clean.copy()
    frozen.flags.writeable = False
    for values in (
        clean.tolist(),
        clean.astype(">i2"),
        clean.astype(np.float16),
        clean.astype(np.longdouble),
        np.asfortranarray(clean),
        np.repeat(clean, 2, axis=1)[:, ::2],
        np.ma.array(clean),
        frozen,
        [[0, Fraction(1), Decimal(2)], [3, 4.0, np.int64(5)]],
    ):
        assert np.array_equal(gaussian_release(values, 1, **BUDGET, insecure_rng=0), expected)
    assert type(gaussian_release(3, 1, **BUDGET)) is float
    assert gaussian_release([], 1, **BUDGET).shape == (0,)


def seeded(values, **labels):
    return gaussian_release(values, 1, **BUDGET, **labels, insecure_rng=0)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("people", ["", "b", "ccb", "abbccc"])
def test_nothing_of_the_datas_labels_reaches_the_result(people, dtype):
    labels = list("bac")
    expected = seeded([people.count(label) for label in labels])
    counts = pd.Series(list(people), dtype=dtype, name="secret").value_counts()
    pd.testing.assert_series_equal(seeded(counts, labels=labels), pd.Series(expected, labels))
    released = seeded(collections.Counter(people), labels=labels)
    assert list(released.items()) == list(zip(labels, expected, strict=True))


def test_tables_and_other_kinds_of_label():
    table = pd.crosstab(pd.Series(["y", "y"]), pd.Series([7, 9]))
    expected = pd.DataFrame(seeded([[0, 0, 0], [1, 0, 1]]), ["x", "y"], [9, 8, 7])
    pd.testing.assert_frame_equal(seeded(table, labels=["x", "y"], columns=[9, 8, 7]), expected)
    pairs = pd.DataFrame({"a": ["y", "y"], "b": [7, 7]}).value_counts()
    bins = pd.interval_range(0, 2)
    for counts, labels in (
        (pd.Series({"b": 2}), pd.Series(["a", "b"], index=[5, 3])),
        (pairs, [("x", 7), ("y", 7)]),
        (pairs, pd.MultiIndex.from_product([["x", "y"], [7]])),
        (pd.Series(pd.cut([1.5, 2], bins)).value_counts(), bins),
        (pd.Series([math.nan] * 2).value_counts(dropna=False), [1, math.nan]),
        (pd.Series([True] * 2).value_counts(), [False, True]),
    ):
        assert seeded(counts, labels=labels).tolist() == seeded([0, 2]).tolist()


@pytest.mark.parametrize(
    ("values", "labels", "error", "message"),
    [
        (pd.Series(["a"]).value_counts(), {}, TypeError, "may reveal the data; pass labels="),
        (pd.Series([1, 2]), {}, TypeError, "pass labels="),
        ({"a": 1}, {}, TypeError, "pass labels="),
        (pd.DataFrame([[1]]), {"labels": [0]}, TypeError, "pass columns="),
        ([pd.Series([1, 2])], {}, TypeError, "list of labelled objects"),
        ([1, 2], {"labels": ["a", "b"]}, TypeError, "pandas object or a mapping"),
        ({"a": 1}, {"labels": ["b"]}, ValueError, "in labels, got 'a'"),
        ({"a": 1}, {"labels": ["a", "a"]}, ValueError, "distinct, got 'a' twice"),
        ({0: 1}, {"labels": range(10**12)}, ValueError, "the limit is"),
        ({"a": 1}, {"labels": {"a"}}, TypeError, "must be a sequence"),
        ({"a": 1}, {"labels": ["a"], "columns": [0]}, ValueError, "2 labelled axes"),
        ({"a": [1]}, {"labels": ["a"]}, ValueError, "one number for each label"),
        (pd.Series([1, 2], ["a", "a"]), {"labels": ["a"]}, ValueError, "repeat a label, got 'a'"),
    ],
)
def test_labelled_values_need_public_labels(values, labels, error, message):
    with pytest.raises(error, match=message):
        seeded(values, **labels)


@pytest.mark.parametrize("bad", [math.nan, -math.nan, math.inf, -math.inf, 1e16, -1e16])
def test_a_bad_value_is_found_in_any_place(tier, bad):
    values = np.linspace(-9e15, 9e15, 71)
    seeded(values)
    for place in range(len(values)):
        with pytest.raises(ValueError, match=r"values must be (finite|at most)"):
            seeded(np.insert(values, place, bad))


@pytest.mark.parametrize(
    ("values", "sensitivity", "error", "message"),
    [
        ([math.nan, 1], 1, ValueError, "values must be finite, got nan"),
        ([1, -math.inf], 1, ValueError, "values must be finite, got -inf"),
        ([1e16], 1, ValueError, "at most 9.0072e.15 in magnitude"),
        (10**400, 1, ValueError, "within the range of float64"),
        (2**53 + 1, 1, ValueError, "float64 holds exactly, got 9007199254740993"),
        (np.array([2**60 + 1]), 1e6, ValueError, "float64 holds exactly"),
        ([0.5, np.int64(2**60 + 1)], 1e6, ValueError, "float64 holds exactly"),
        ([Fraction(1, 3)], 1, ValueError, "float64 holds exactly"),
        (np.ma.array([1, 2], mask=[0, 1]), 1, ValueError, "masked"),
        (np.broadcast_to(np.uint8(1), 2**33 + 1), 1, ValueError, "values would take"),
        ([1, {"a": 1}], 1, TypeError, "real numbers"),
        ([1, pd.Series([1])], 1, ValueError, "rectangular"),
        (["1"], 1, TypeError, "real numbers"),
        ([None], 1, TypeError, "real numbers"),
        ([1], 0, ValueError, "sensitivity must be positive"),
        ([0], 1e-300, ValueError, "sensitivity must lie between"),
    ],
)
def test_bad_input_raises_before_any_noise_is_drawn(values, sensitivity, error, message):
    rng = np.random.default_rng(0)
    with pytest.raises(error, match=message):
        gaussian_release(values, sensitivity, **BUDGET, insecure_rng=rng)
    assert rng.bytes(8) == np.random.default_rng(0).bytes(8)


def test_budgets_that_the_grid_cannot_serve():
    with pytest.raises(ValueError, match="add over 10% to the variance"):
        gaussian_release(np.zeros(10_000), 1, epsilon=0, delta=1e-7)
    with pytest.raises(ValueError, match="too large to protect anything"):
        gaussian_release(0, 1, epsilon=1e15, delta=1e-6)


@pytest.mark.parametrize("scale", [2.0**126, 1e300])
def test_the_core_refuses_a_product_past_128_bits(tier, scale):
    with pytest.raises(ValueError, match="too large for 128 bits"):
        _core.privacy.release(np.ones(9), scale, np.random.default_rng(0).bytes)


@pytest.mark.parametrize("unknown", [-1, 3, 2**70, 0.5])
@pytest.mark.parametrize("form", [dict, collections.UserDict])
def test_a_range_of_labels_refuses_other_numbers(form, unknown):
    with pytest.raises(ValueError, match=f"only labels that are in labels, got {unknown}"):
        gaussian_release(form({2: 1, unknown: 1}), 1, **BUDGET, labels=range(3))


@pytest.mark.parametrize("rows", [slice(None), [2, 0]])
@pytest.mark.parametrize("columns", [slice(None), [1]])
def test_a_frame_may_share_either_axis_with_the_public_labels(rows, columns):
    index, names = pd.Index(list("abc")), pd.Index(list("xy"))
    values = np.arange(6.0).reshape(3, 2)[rows][:, columns]
    frame = pd.DataFrame(
        values,
        index if rows == slice(None) else index[rows],
        names if columns == slice(None) else names[columns],
    ).rename_axis("secret")
    found = gaussian_release(frame, 1, **BUDGET, labels=index, columns=names, insecure_rng=0)
    aligned = frame.reindex(index=index, columns=names, fill_value=0).to_numpy()
    assert np.array_equal(found, gaussian_release(aligned, 1, **BUDGET, insecure_rng=0))
    assert found.index.name is None


# -1 and -2 have one hash, and so have 0 and 2^61 - 1.
LABELS = st.sampled_from(
    [-1, -2, 0, 2**61 - 1, 1, 1.0, True, math.nan, None, "", "a", b"b", (1, 2)]
)


@given(st.lists(LABELS | st.integers(0, 300), max_size=200), st.lists(LABELS | st.integers(0, 300)))
@example(list(range(200)), list(range(300)))
def test_labels_are_matched_as_a_dicts_keys_are(labels, given):
    table = _core.privacy.LabelTable(labels)
    places = {label: place for place, label in enumerate(labels)}
    assert table.find(given).tolist() == [places.get(label, -1) for label in given]
    assert (table.repeated >= 0) == (len(places) < len(labels))


@pytest.mark.parametrize("form", [dict, collections.OrderedDict, collections.UserDict, pd.Series])
@pytest.mark.parametrize("name", [int, str, lambda k: k / 2 if k % 2 else k // 2])
def test_many_labels_in_another_order(form, name):
    numbers = np.random.default_rng(0).permutation(1000)
    labels, values = list(map(name, numbers.tolist())), {name(k): k for k in range(0, 1000, 3)}
    released = seeded(form(values), labels=labels)
    expected = seeded(numbers * (numbers % 3 == 0))
    assert list(released.items()) == list(zip(labels, expected, strict=True))
    with pytest.raises(ValueError, match="only labels that are in labels"):
        seeded(form(values | {name(1000): 1}), labels=labels)
    with pytest.raises(ValueError, match=f"distinct, got {labels[700]!r} twice"):
        seeded(form(values), labels=[*labels, labels[700]])


@pytest.mark.parametrize("dtype", [object, "str", "string"])
def test_a_missing_label_among_strings(dtype):
    counts = pd.Series(["b", None, None], dtype=dtype).value_counts(dropna=False)
    with pytest.raises(ValueError, match="only labels that are in labels"):
        seeded(counts, labels=["a", "b"])
    with pytest.raises(TypeError, match="labels must be hashable"):
        seeded(counts, labels=["a", ["b"]])


@pytest.mark.parametrize("form", [dict, collections.UserDict])
def test_numpy_labels_find_decimal_keys_as_a_dict_does(form):
    labels = list(np.arange(3))
    assert seeded(form({Decimal(2): 7}), labels=labels) == seeded({2: 7}, labels=labels)


class Label(str):
    """Its hash runs `hook`."""

    hook = None

    def __hash__(self):
        if self.hook:
            self.hook()
        return super().__hash__()


def test_hashes_may_empty_the_containers_that_are_being_read():
    labels, values = list(map(Label, range(200))), {Label(k): k + 0.5 for k in range(200)}
    keys = list(map(Label, range(200)))
    for container in labels, values, keys:
        next(iter(container)).hook = container.clear
    table = _core.privacy.LabelTable(labels)
    assert table.filled(values) == [k + 0.5 for k in range(200)]
    assert table.find(keys).tolist() == list(range(200))
    assert not any([labels, values, keys])


def test_a_label_that_refers_to_its_table_is_collected():
    label = Label("a")
    label.hook = _core.privacy.LabelTable([label])
    watched = weakref.ref(label)
    del label
    gc.collect()
    assert watched() is None
