"""Queries of a fitted model, by position and by label."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest

from fewbits import onebit
from onebit.planted import CDFS, Planted

SHAPE = (42, 31)
CELLS = Planted((40, 30), 2, bias=1).sample(3000).cells


@pytest.fixture(scope="module", params=[None, 1.0])
def model(request):
    """The last two rows and the last column are never observed."""
    return onebit.fit(CELLS, SHAPE, ridge=request.param)


@pytest.fixture(scope="module")
def frame():
    cells = np.full((40, 30), np.nan)
    cells[CELLS[:2]] = CELLS[2]
    # Numbers out of order show any reading of labels as positions.
    voters = pd.Index([f"voter {i}" for i in range(40)], name="voter")
    return pd.DataFrame(cells, voters, pd.Index(np.arange(30)[::-1], name="bill"))


def test_pairs_table_and_factors_agree(model):
    (u, v), (a, b) = model.factors, model.biases
    assert (u.shape, v.shape) == ((42, 10), (31, 10))
    assert not u[:, model.effective_rank :].any()
    np.testing.assert_allclose(model.logits(), model.intercept + a[:, None] + b + u @ v.T)
    rows, columns = np.ogrid[:42, :31]
    for query in (model.logits, model.predict_proba):
        np.testing.assert_allclose(query(rows, columns), query())
        np.testing.assert_allclose(query(3, range(31)), query()[3])
        assert query(3, 4) == pytest.approx(query()[3, 4])
        assert type(query(3, 4)) is float
        assert query([], []).shape == (0,)


def test_plain_keys_are_read_as_any_others(model):
    convex = onebit.fit_convex(CELLS, SHAPE, radius=20, tol=0.1)
    many = np.arange(65) % 31
    for query in (model.logits, model.predict_proba, convex.logits, convex.predict_proba):
        for keys in [(41, 30), (np.int64(0), many), (many, 2), (many, many), ([[1], [2]], [3, 4])]:
            expected = query(*(np.array(each, np.int32) for each in keys))
            np.testing.assert_array_equal(query(*keys), expected, strict=True)
        for keys in [(42, 0), (0, 31), (-1, 0), ([0, 42], 0), (many, many[1:]), (2**64, 0)]:
            with pytest.raises(ValueError, match="must"):
                query(*keys)
        with pytest.raises(TypeError, match="got booleans"):
            query(True, 0)


@pytest.mark.parametrize("link", CDFS)
def test_probabilities_follow_from_the_logits(link):
    learned = onebit.fit(CELLS, link=link)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    logits = learned.logits()[..., None] + learned.logit_std()[..., None] * nodes
    averaged = CDFS[link](logits) @ weights / weights.sum()
    np.testing.assert_allclose(learned.predict_proba(), averaged, atol=0.005)
    assert np.abs(CDFS[link](learned.logits()) - averaged).max() > 0.02
    fixed = onebit.fit(CELLS, link=link, ridge=2)
    np.testing.assert_allclose(fixed.predict_proba(), CDFS[link](fixed.logits()))
    with pytest.raises(ValueError, match="ridge=None"):
        fixed.logit_std()


def test_many_queries(model):
    rows, columns = (np.random.default_rng(0).integers(n, size=150_000) for n in SHAPE)
    np.testing.assert_allclose(model.logits(rows, columns), model.logits()[rows, columns])


def test_rows_and_columns_never_seen_get_the_prior(model):
    logits = model.logits()
    np.testing.assert_array_equal(logits[40], logits[41])
    if model.ridge is None:
        np.testing.assert_allclose(logits[40], logits[:40].mean(axis=0), atol=1e-5)
        np.testing.assert_allclose(logits[:, 30], logits[:, :30].mean(axis=1), atol=1e-5)
        assert model.logit_std()[40].mean() > 2 * model.logit_std()[:40].mean()
    else:
        np.testing.assert_allclose(logits[40], model.intercept + model.biases[1])
    beyond = model.logits([10**30, 42, 0], [0, 1, 99], unknown="prior")
    np.testing.assert_allclose(beyond, logits[[40, 40, 0], [0, 1, 30]])
    assert model.logits(np.uint8(200), 0, unknown="prior") == pytest.approx(logits[40, 0])
    assert model.logits(10**30, 0, unknown="prior") == pytest.approx(logits[40, 0])


def test_a_frame_keeps_its_labels(frame):
    model, plain = onebit.fit(frame), onebit.fit(frame.to_numpy())
    expected = pd.DataFrame(plain.predict_proba(), frame.index, frame.columns)
    pd.testing.assert_frame_equal(model.predict_proba(), expected)
    assert model.predict_proba("voter 3", 0) == pytest.approx(expected.loc["voter 3", 0])
    np.testing.assert_allclose(model.predict_proba("voter 3", frame.columns), expected.iloc[3])
    for side, labels in enumerate(frame.axes):
        for found in (model.factors[side].index, model.biases[side].index, model.labels[side]):
            pd.testing.assert_index_equal(found, labels)

    voters = pd.Series(["voter 1", "voter 2"], ["p", "q"])
    answer = model.predict_proba(voters, pd.Series([7, 5], ["q", "p"]))
    values = [expected.loc["voter 1", 5], expected.loc["voter 2", 7]]
    pd.testing.assert_series_equal(answer, pd.Series(values, ["p", "q"]))

    for rows, columns, culprit in [("nobody", 0, "'nobody'"), (0, 0, "0"), ("voter 1", 30, "30")]:
        with pytest.raises(ValueError, match=f"must be labels of the table's .*, got {culprit}"):
            model.predict_proba(rows, columns)
    typical = model.logits().mean()[4]
    assert model.logits("nobody", 4, unknown="prior") == pytest.approx(typical, abs=1e-5)


def test_labels_of_other_kinds(frame):
    expected = onebit.fit(frame.to_numpy()).logits()
    pairs = pd.MultiIndex.from_product([["a", "b"], range(20)])
    days = pd.date_range("2024-01-01", periods=30)
    model = onebit.fit(pd.DataFrame(frame.to_numpy(), pairs, days))
    assert model.logits(("b", 1), days[2]) == pytest.approx(expected[21, 2])
    np.testing.assert_allclose(model.logits(pairs[:30], days), expected.diagonal())
    np.testing.assert_allclose(model.logits([("a", 0), ("b", 0)], days[0]), expected[[0, 20], 0])


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
def test_records_with_names(container):
    rows, columns, labels = CELLS
    names = [f"{row:03}" for row in rows]
    model = onebit.fit((container(names), columns, labels))
    expected = onebit.fit(CELLS).predict_proba(rows, columns)
    np.testing.assert_allclose(model.predict_proba(container(names), columns), expected, atol=0.01)
    assert sorted(model.labels[0]) == sorted(set(names))
    assert model.labels[1] is None


def test_models_are_frozen_and_pickle(model, frame):
    for original in (model, onebit.fit(frame), onebit.fit((["a", "b"], [0, 1], [1, 0]))):
        stored = pickle.dumps(original)
        assert b"onebit._" not in stored
        copy = pickle.loads(stored)
        np.testing.assert_array_equal(copy.predict_proba(), original.predict_proba())
        assert repr(copy) == repr(original)
    assert repr(model).startswith("Model(shape=(42, 31), link='logistic', rank=10, ")
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.intercept = 0
    model.factors[0][:] = 0
    assert model.factors[0].any()


def test_a_huge_table_with_few_observations():
    model = onebit.fit(([0, 2_999_999], [5, 7], [1, 0]), (3_000_000, 3_000_000))
    assert model.predict_proba(12345, 678) == pytest.approx(0.5, abs=0.01)
    with pytest.raises(ValueError, match="the whole table would take"):
        model.predict_proba()
    with pytest.raises(ValueError, match="the predictions would take"):
        model.predict_proba(*np.ogrid[:1_000_000, :1_000_000])


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "message"),
    [
        ((42, 0), {}, ValueError, r"rows must lie in \[0, 42\), got 42"),
        ((0, -1), {}, ValueError, "columns must lie in"),
        ((-1, 0), {"unknown": "prior"}, ValueError, "rows must lie in"),
        ((0.5, 0), {}, ValueError, "whole numbers"),
        (("a", 0), {}, TypeError, "rows must hold integers"),
        (([True], [0]), {}, TypeError, "booleans"),
        (([0, 1], [0, 1, 2]), {}, ValueError, r"got shapes \(2,\) and \(3,\)"),
        ((np.ma.masked_equal([0, 1], 1), 0), {}, ValueError, "masked"),
        (([0],), {}, TypeError, "together"),
        ((0, 0), {"unknown": "ignore"}, ValueError, "unknown must be"),
    ],
)
def test_bad_queries(model, arguments, keywords, error, message):
    with pytest.raises(error, match=message):
        model.predict_proba(*arguments, **keywords)
