"""Input, errors, limits and the conventions that all the models share."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fewbits.urns import Birthday, Collector, NoExactMethodError, Occupancy, Polya

FRIEDMAN = [[0, 1], [1, 0]]
DISTRIBUTIONS = [
    Collector(100),
    Collector(300, distinct=250),
    Collector([5, 0, 1, 2], distinct=3),
    Collector([5, 1, 2, 2], copies=[1, 0, 1, 1], distinct=3),
    Collector([1, 99], copies=[1, 0]),
    Collector(30, group=4, urns=3),
    Polya([1, 2], 3 * np.eye(2), 40).marginal(),
    Polya([900, 4000, 100], -np.eye(3), 4500).marginal(),
    Occupancy(200, 150),
    Birthday(5000),
    Polya([2, 1], [[3, 0], [1, 1]], 30).marginal(1),
]
every_distribution = pytest.mark.parametrize("model", DISTRIBUTIONS, ids=repr)


def ramp(count):
    return np.arange(1.0, count + 1)


@every_distribution
def test_arrays_give_what_numbers_give(model):
    x = model.ppf([[1e-6, 0.3, 0.5], [0.5, 0.9, 1 - 1e-6]])
    for function in (model.pmf, model.cdf, model.sf):
        assert_array_equal(function(x), [[function(value) for value in row] for row in x])
        assert type(function(x[0, 0])) is float
        assert function(np.empty((0, 2))).shape == (0, 2)
    assert model.median() == x[0, 2]
    assert model.interval(0.8) == (model.ppf(0.1), x[1, 1])


@every_distribution
def test_quantiles_are_the_least_values_that_reach_their_level(model):
    levels = np.linspace(0.001, 0.999, 7)
    x, y = model.ppf(levels), model.isf(levels)
    assert (model.cdf(x - 1) < levels).all()
    assert (levels <= model.cdf(x)).all()
    assert (model.sf(y) <= levels).all()
    assert (levels < model.sf(y - 1)).all()
    assert_array_equal(model.ppf(model.cdf(x)), x)
    assert_array_equal(model.isf(model.sf(y)), y)


@every_distribution
def test_long_arrays_with_repeats_give_what_numbers_give(model):
    rng = np.random.default_rng(0)
    levels = rng.uniform(0.2, 0.8, 3000)
    x = model.ppf(levels)
    assert_array_equal(x[:20], [model.ppf(q) for q in levels[:20].tolist()])
    assert_array_equal(model.isf(levels)[:20], [model.isf(q) for q in levels[:20].tolist()])
    for function in (model.pmf, model.cdf, model.sf):
        alone = {value: function(value) for value in set(x.tolist())}
        for points in (x, x.astype(np.int64)):
            assert_array_equal(function(points), [alone[value] for value in x])


@every_distribution
def test_threads_share_a_model(model):
    x = np.repeat(model.ppf([0.1, 0.5, 0.9]), 100)
    fresh = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as executor:
        for tails in executor.map(fresh.cdf, [x] * 8):
            assert_array_equal(tails, model.cdf(x))


@every_distribution
def test_values_off_the_support(model):
    low, high = model.support()
    x = [-np.inf, -1, low - 1, 1e300, np.inf, np.nan]
    assert_array_equal(model.cdf(x), [0, 0, 0, 1, 1, np.nan])
    assert_array_equal(model.sf(x), [1, 1, 1, 0, 0, np.nan])
    assert_array_equal(model.pmf([*x, low + 0.5]), [0, 0, 0, 0, 0, np.nan, 0])
    assert model.cdf(low + 0.9) == model.cdf(low)
    assert_array_equal(model.ppf([0, 1, np.nan]), [low - 1, high, np.nan])
    assert_array_equal(model.isf([0, 1]), [high, low - 1])


def largest_gap(model, draws):
    """Kolmogorov's statistic, scaled so that it exceeds 2 with probability below 0.001."""
    x = np.unique(model.ppf(np.linspace(0.01, 0.99, 25)))
    return np.abs((draws[:, None] <= x).mean(axis=0) - model.cdf(x)).max() * len(draws) ** 0.5


@every_distribution
def test_draws_follow_the_exact_law(model):
    draws = model.rvs(40_000, rng=1)
    assert largest_gap(model, draws) < 2
    assert largest_gap(model, draws + np.ceil(model.std() / 10)) > 2


@pytest.mark.parametrize("model", [*DISTRIBUTIONS, Polya([1, 1], FRIEDMAN, 9)], ids=repr)
def test_models_are_frozen_and_pickle(model):
    with pytest.raises(AttributeError, match="frozen"):
        model.types = 3
    copy = pickle.loads(pickle.dumps(model))
    assert repr(copy) == repr(model)
    assert_array_equal(copy.mean(), model.mean())
    with ThreadPoolExecutor(2) as executor:
        draws = copy.rvs((2, 3), rng=5, executor=executor, progress=False)
    assert draws.dtype == np.int64
    assert_array_equal(draws, model.rvs((2, 3), rng=5))
    assert_array_equal(model.rvs(rng=5), draws[0, 0])


def test_parameters_are_private_copies():
    weights, start = np.array([1.0, 2.0]), np.array([1, 1])
    collector, urn = Collector(weights), Polya(start, FRIEDMAN, 2)
    weights[0] = start[0] = 50
    urn.mean()[0] = 0
    assert collector.mean() == pytest.approx(3.5)
    assert_array_equal(urn.mean(), [2, 2])
    for array in (collector.types, pickle.loads(pickle.dumps(urn)).replacement):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


def test_repr():
    assert repr(Collector(6, urns=2)) == "Collector(types=6, urns=2)"
    assert repr(Collector(ramp(99))) == "Collector(types=[1, 2, ..., 98, 99])"
    assert repr(Polya([1, 1], FRIEDMAN, 2).marginal(1)) == (
        "Polya(start=[1, 1], replacement=[[0, 1], [1, 0]], steps=2).marginal(1)"
    )


@pytest.mark.parametrize(
    "weights",
    [
        (3, 2, 1),
        [Fraction(1, 2), Fraction(1, 3), Fraction(1, 6)],
        np.array([3, 2, 1], ">u2"),
        np.array([1, 0, 2, 0, 3], np.float16)[::-2],
        np.ma.array([3, 2, 1]),
        np.array([3, 2, 1]) * 5e307,
        np.array([3, 2, 1]) * 5e-324,
        pd.Series(list("aaabbc")).value_counts(),
        pd.Series([3, 2, 1], dtype="Int64"),
        {"a": 3, "b": 2, "c": 1},
    ],
    ids=lambda weights: type(weights).__name__,
)
def test_weights_in_any_form(weights):
    collector = Collector(weights)
    assert collector.mean() == pytest.approx(7.3, rel=1e-13)
    assert_array_equal(collector.rvs(20, rng=0), Collector([3, 2, 1]).rvs(20, rng=0))


def test_equal_weights_have_the_methods_of_a_count():
    assert Collector(np.full(500, 0.1), group=3).cdf(1200) == Collector(500, group=3).cdf(1200)
    assert Collector([0, *[2] * 500], distinct=400).cdf(800) == Collector(500, 1, 400).cdf(800)


def test_float_arguments_stay_the_callers_own():
    weights, points = np.array([1.0, 2.0]), np.array([0.5, np.nan, 1.0])
    collector = Collector(weights)
    weights[0] = 2
    assert collector.mean() == pytest.approx(3.5)
    for function in (collector.pmf, collector.cdf, collector.sf, collector.ppf, collector.isf):
        assert not np.shares_memory(function(points), points)
        assert_array_equal(points, [0.5, np.nan, 1.0])


def test_copies_are_aligned_by_label():
    weights = pd.Series({"common": 9, "rare": 1})
    for copies in (pd.Series({"rare": 3, "common": 1}), {"rare": 3, "common": 1}):
        assert Collector(weights, copies).mean() == Collector([9, 1], [1, 3]).mean()


def test_a_labelled_urn_is_aligned_and_answers_by_label():
    start = pd.Series({"red": 3, "blue": 1})
    replacement = pd.DataFrame([[5, 1], [2, 0]], index=["blue", "red"], columns=["red", "blue"])
    urn, plain = Polya(start, replacement, 4), Polya([3, 1], [[2, 0], [5, 1]], 4)
    assert urn.mean().to_dict() == dict(zip(["red", "blue"], plain.mean(), strict=True))
    assert urn.cov().loc["blue", "red"] == plain.cov()[1, 0]
    assert urn.std()["blue"] == plain.std()[1]
    assert urn.sf(1, "blue") == plain.sf(1, 1)
    assert urn.pmf(pd.Series({"blue": 1, "red": 11})) == plain.pmf([11, 1]) > 0
    assert_array_equal(urn.rvs(5, rng=0), plain.rvs(5, rng=0))
    assert_allclose(Polya(start, np.eye(2), 4).mean()["red"], 6)
    with pytest.raises(ValueError, match="colour must be one of"):
        urn.marginal(0)


def test_a_labelled_urn_does_not_guess_the_colour():
    """`value_counts` puts the commonest first, so the first label means nothing."""
    urn = Polya(pd.Series(list("abb")).value_counts(), np.eye(2), 3)
    with pytest.raises(ValueError, match="colour must be one of"):
        urn.cdf(2)
    assert urn.cdf(2, "a") == pytest.approx(Polya({"a": 1, "b": 2}, np.eye(2), 3).cdf(2, "a"))


def test_a_size_past_a_limit_is_shown_briefly():
    with pytest.raises(NoExactMethodError, match=r"got 1e\+200;"):
        Collector([1, 1e-200]).mean()


LABELLED = pd.Series({"a": 1, "b": 2})
BAD_VALUES = {
    r"types must be at least 1, got 0": lambda: Collector(0),
    r"types must be a whole number, got 2.5": lambda: Collector(2.5),
    r"vector of weights, got shape \(0,\)": lambda: Collector([]),
    r"vector of weights, got shape \(1, 2\)": lambda: Collector([[1, 2]]),
    r"not negative, got -1.0 for type 1": lambda: Collector([1, -1]),
    r"not negative, got nan for type 'b'": lambda: Collector({"a": 1, "b": np.nan}),
    r"not negative, got inf": lambda: Collector([1, np.inf]),
    r"must not all be 0": lambda: Collector([0, 0]),
    r"types must not have masked": lambda: Collector(np.ma.array([1, 2], mask=[0, 1])),
    r"unreachable: type 1 has weight 0.*distinct=2": lambda: Collector([1, 0, 2]),
    r"distinct must be at most 3, got 4": lambda: Collector(3, distinct=4),
    r"group must be at most 3, got 4": lambda: Collector(3, group=4),
    r"group must be 1 unless": lambda: Collector([1, 2, 3], group=2),
    r"urns must be at least 1": lambda: Collector(3, urns=0),
    r"copies must lie in .* got -1": lambda: Collector(2, [1, -1]),
    r"or 3 counts, got shape \(2,\)": lambda: Collector(3, [1, 2]),
    r"labels only on types": lambda: Collector(LABELLED, [1, 2]),
    r"labels only on copies": lambda: Collector([1, 2], LABELLED),
    r"copies must have every label, and lacks 'b'": lambda: Collector(LABELLED, {"a": 1}),
    r"only known labels, got 'c'": lambda: Collector(LABELLED, dict.fromkeys("abc", 1)),
    r"unique, got 'a' twice": lambda: Collector(pd.Series([1, 2], ["a", "a"])),
    r"q must lie in \[0, 1\], got 95": lambda: Collector(3).ppf(95),
    r"draws must be at least 0": lambda: Occupancy(3, -1),
    r"types must be at most 2\*\*512": lambda: Birthday(2**513),
    r"types, for rvs, must be at most": lambda: Birthday(2**64).rvs(),
    r"start must lie in .* got -1": lambda: Polya([1, -1], FRIEDMAN, 1),
    r"replacement must have shape \(3, 3\)": lambda: Polya([1, 1, 1], FRIEDMAN, 1),
    r"replacement must hold whole numbers": lambda: Polya([1, 1], np.eye(2) / 2, 1),
    r"labels only on start": lambda: Polya(LABELLED, [[1, 0], [0, 2]], 1),
    r"would be empty": lambda: Polya([3, 2], -np.eye(2), 6),
    r"go negative: it could hold \[-1, 4\]": lambda: Polya([3, 0], [[-2, 2], [2, -2]], 10**9),
    r"go negative: it could hold \[.*, -1\]": lambda: Polya([1, 10**6], [[2, -1], [0, 1]], 10**7),
    r"must hold at most \d+ balls": lambda: Polya([1, 1], 4 * np.eye(2), 2**62),
    r"last axis of 2 colours": lambda: Polya([1, 1], FRIEDMAN, 1).pmf(1),
    r"colour must be at most 1": lambda: Polya([1, 1], FRIEDMAN, 1).cdf(1, 2),
}


@pytest.mark.parametrize("message", BAD_VALUES)
def test_bad_values(message):
    with pytest.raises(ValueError, match=message):
        BAD_VALUES[message]()


@pytest.mark.parametrize(
    "call",
    [
        lambda: Collector("6"),
        lambda: Collector(True),
        lambda: Collector([1, None]),
        lambda: Collector([1j, 2]),
        lambda: Collector(3).cdf("4"),
        lambda: Birthday([1, 2]),
    ],
)
def test_bad_types(call):
    with pytest.raises(TypeError, match=r"^(types|x) must"):
        call()


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (Collector(6, copies=2), "median"),
        (Collector(6, copies=2, urns=2), "mean"),
        (Collector(6, copies=2, group=2), "mean"),
        (Collector(6, copies=10**5 + 1), "var"),
        (Collector(10**12 + 1), "median"),
        (Collector(10**10, distinct=5 * 10**9), "median"),
        (Collector(10**7, group=3), "mean"),
        (Collector(5000, group=3, distinct=4097), "median"),
        (Collector(ramp(10**4 + 1)), "median"),
        (Collector(ramp(101), distinct=50), "median"),
        (Collector(ramp(10**5 + 1), distinct=50), "mean"),
        (Collector([1, 1e-16]), "median"),
        (Collector([1e200, 1e-200]), "mean"),
        (Occupancy(10**10, 10**10), "median"),
        (Polya([1, 1], FRIEDMAN, 20_001).marginal(), "median"),
        (Polya([1, 1], FRIEDMAN, 200_001), "mean"),
        (Polya([1, 1], [[2, 0], [1, 0]], 20_001), "cov"),
        (Polya([1, 1, 1], np.diag([1, 2, 3]), 300).marginal(), "median"),
    ],
    ids=str,
)
def test_what_has_no_exact_method_points_to_rvs(model, method):
    with pytest.raises(NoExactMethodError, match=r"^no exact .*rvs"):
        getattr(model, method)()


@pytest.mark.spawns
def test_sampling_loads_neither_scipy_nor_matplotlib():
    script = (
        "import sys, fewbits.plot, fewbits.urns; fewbits.urns.Collector([1, 2]).rvs(3); "
        "print({'scipy', 'matplotlib', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
