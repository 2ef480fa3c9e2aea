"""Downloads, marginals and biases against exact values, and the choice of a scheme."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fewbits.pir import Plan
from fewbits.pir._schemes import ConditionalDemand, Mix
from pir.known_plans import INSTANCES
from pir.parties import zipf
from reference import pir as reference
from simulation.goodness import assert_has_law


def close(value):
    return pytest.approx(value, rel=1e-13, abs=1e-15)


@pytest.mark.parametrize("name", INSTANCES)
def test_exact_instances(name, tier):
    known = INSTANCES[name]
    plans = {
        scheme: Plan(known.popularity, known.held, "conditional", scheme)
        for scheme in ("mds", "mix", "shrink", "auto")
    }
    for scheme, plan in plans.items():
        expected = min(known.mix, known.shrink) if scheme == "auto" else getattr(known, scheme)
        assert plan.expected_download == close(expected)
        assert plan.lower_bound == known.lower_bound
        assert plan.marginals == close(known.marginals)
        assert sum(plan.downloads.values()) == close(1)
    wanted, held, bias = known.bias
    assert plans["mix"].bias(wanted, held) == close(bias)
    demand = ConditionalDemand(np.array(known.popularity, float), known.held)
    assert Mix(demand).partition_chance == close(known.partition_chance)
    dropped = np.diff(demand.least_cdf, prepend=0)
    assert np.pad(dropped, (0, known.held + 1 - len(dropped))) == close(known.dropped_law)


@st.composite
def small_problems(draw):
    weight = st.sampled_from([0, 1, 1, 2, 3, 10, 1000, 10**12, 10**40])
    weights = draw(st.lists(weight, min_size=1, max_size=7).filter(any))
    return [float(w) for w in weights], draw(st.integers(0, np.count_nonzero(weights) - 1))


@settings(max_examples=60)
@given(small_problems())
def test_plans_agree_with_the_reference(problem):
    model = reference.Model(*problem)
    mix, shrink, auto = (Plan(*problem, "conditional", s) for s in ("mix", "shrink", "auto"))
    assert_allclose(auto.marginals, np.array(model.marginals(), float), rtol=1e-13)
    assert mix.expected_download == close(model.mix_download())
    assert shrink.expected_download == close(model.shrink_download())
    assert auto.lower_bound <= auto.expected_download <= mix.expected_download
    for held in model.held_law(0, "conditional"):
        assert mix.bias(0, held) == close(model.bias(0, held))


def two_level_marks(light, heavy, weight, held, most):
    """The means of P(r marks) / unheld for the first `most` r, with `light` weights of 1 and
    `heavy` of `weight`, besides a wanted item of weight 1 and of `weight`."""
    results = []
    for own in (1, weight):
        masses = [0.0] * most
        for marked in range(max(0, held - light), min(heavy, held) + 1):
            chance = Fraction(
                math.comb(heavy, marked) * math.comb(light, held - marked),
                math.comb(light + heavy, held),
            )
            unheld = own + (heavy - marked) * weight + light - (held - marked)
            reached = float(chance)
            for r in range(min(marked + 1, most)):
                racing = (marked - r) * (weight - 1)
                masses[r] += reached / (unheld + racing)
                reached *= racing / (unheld + racing)
        results.append(masses)
    return np.array(results)


@pytest.mark.parametrize(
    ("count", "heavy", "weight", "held"),
    [(200_000, 100_000, 3, 60), (20_000, 5, 10**9, 200), (3001, 700, 40, 300), (700, 9, 50, 690)],
)
def test_large_plans_against_sums_over_two_weights(count, heavy, weight, held, tier):
    weights = np.random.default_rng(0).permutation(np.repeat([1.0, weight], [count - heavy, heavy]))
    demand = ConditionalDemand(weights, held)
    terms = len(demand.least_cdf)
    masses = [
        two_level_marks(count - heavy - 1, heavy, weight, held, terms + 20)[0],
        two_level_marks(count - heavy, heavy - 1, weight, held, terms + 20)[1],
    ]
    marginals = np.where(weights == 1, masses[0].sum(), weight * masses[1].sum())
    assert_allclose(demand.marginals(), marginals * (count - held) / count, rtol=1e-13)
    cdfs = [np.cumsum(mass)[:terms] / mass.sum() for mass in masses]
    assert_allclose(demand.least_cdf, np.minimum(*cdfs), rtol=0, atol=1e-13)
    for wanted in (0, count - 1, int(weights.argmax())):
        assert_allclose(demand.marks.cdf(wanted), cdfs[int(weights[wanted] > 1)], atol=1e-13)


@pytest.mark.parametrize(
    ("popularity", "held", "bound", "mix", "shrink"),
    [
        (zipf(9), 2, 3, 3.78, 3.45),
        (zipf(10, 2), 4, 2, 4.57, 3.06),
        (zipf(1000), 99, 10, 89.75, 10.09),
        (zipf(10_000, 2), 99, 100, 291.055, 100.04),
        (np.r_[999 * 9999, np.ones(9999)], 99, 100, 9009.11, 101.82),
    ],
)
def test_skewed_downloads(popularity, held, bound, mix, shrink):
    mixed = Plan(popularity, held, "conditional", "mix")
    assert mixed.expected_download == pytest.approx(mix, abs=0.005)
    plan = Plan(popularity, held, "conditional")
    assert (plan.scheme, plan.lower_bound) == ("shrink", bound)
    assert round(plan.expected_download, 2) == shrink


@settings(max_examples=40)
@given(st.integers(2, 600), st.floats(0, 0.99), st.floats(0, 8))
def test_auto_never_downloads_more_than_the_mix(count, share, skew):
    arguments = zipf(count, skew), int(share * count), "conditional"
    auto = Plan(*arguments)
    assert auto.lower_bound <= auto.expected_download <= Plan(*arguments, "mix").expected_download
    assert auto.marginals.sum() == close(1)


@pytest.mark.parametrize("skew", [0.01, 2, 40])
@pytest.mark.parametrize("held", [1, 150, 298])
def test_the_clients_times_integrate_every_unheld_popularity(held, skew):
    """Shrink is private if the chances of the nodes, given the held set, need no normalising."""
    demand = ConditionalDemand(zipf(300, skew), held)
    times, weights = demand.marks.nodes()
    rates = np.geomspace(demand.weights[held:].sum(), demand.weights[:-held].sum(), 200)
    with np.errstate(under="ignore"):
        assert_allclose(rates * (np.exp(-np.outer(rates, times)) @ weights), 1, rtol=1e-13)


def test_threads_do_not_change_a_plan(threads):
    results = []
    for count in (1, 3):
        threads(count)
        results.append(Plan(zipf(20_000), 50, "conditional"))
    assert_array_equal(results[0].marginals, results[1].marginals)
    assert results[0].downloads == results[1].downloads


@pytest.mark.parametrize(("count", "download"), [(65536, 65526), (65537, 65537)])
def test_past_the_largest_field_mds_downloads_everything(count, download):
    assert Plan(count, 10).expected_download == download
    mix = Plan(zipf(count), 10, "conditional", "mix")
    assert set(mix.downloads) == {mix.lower_bound, download}


@pytest.mark.parametrize(
    ("popularity", "held", "demand", "scheme"),
    [
        (zipf(9), 2, "unknown", "mds"),
        (9, 2, "unknown", "mds"),
        (zipf(9), 2, "independent", "partition"),
        (9, 2, "conditional", "partition"),
        ([0.1] * 9, 2, "conditional", "partition"),
        ([1, 1, 1, 2, 100, 100], 2, "conditional", "shrink"),
        (zipf(9), 0, "conditional", "mds"),
        (zipf(9), 8, "independent", "mds"),
        (zipf(100_000), 99_999, "conditional", "partition"),
    ],
)
def test_auto_takes_the_cheapest_and_among_equals_mds(popularity, held, demand, scheme):
    assert Plan(popularity, held, demand).scheme == scheme


def test_marginals_follow_the_demand():
    assert Plan([3, 1, 0, 4], 1, "independent").marginals.tolist() == [0.375, 0.125, 0, 0.5]
    assert np.isnan(Plan([3, 1, 0, 4], 1).marginals).all()


@pytest.mark.parametrize("scale", [1e-320, 1e-300, 1e307])
def test_scale_does_not_matter(scale):
    with np.errstate(all="raise"):
        plan = Plan([scale * w for w in (8, 4, 1, 2, 8, 8)], 2, "conditional")
    assert plan.marginals == close(Plan([8, 4, 1, 2, 8, 8], 2, "conditional").marginals)


@pytest.mark.parametrize(
    "popularity",
    [
        np.array([4, 1, 9, 2, 3], ">i2"),
        np.array([4, 0, 1, 0, 9, 0, 2, 0, 3], np.float32)[::2],
        np.ma.array([4, 1, 9, 2, 3]),
        pd.Series([0] * 4 + [1] + [2] * 9 + [3] * 2 + [4] * 3).value_counts(),
        {4: 3, 0: 4, 2: 9, 1: 1, 3: 2},
    ],
)
def test_forms_of_popularity(popularity):
    expected = Plan([4, 1, 9, 2, 3], 1, "conditional")
    assert Plan(popularity, 1, "conditional").to_bytes() == expected.to_bytes()


def test_a_plan_keeps_its_own_weights_and_is_frozen():
    weights = zipf(6)
    plan = Plan(weights, 1, "conditional", "mds")
    weights[:] = 1
    plan.marginals[:] = 0
    assert_array_equal(plan.marginals, Plan(zipf(6), 1, "conditional").marginals)
    with pytest.raises(AttributeError):
        plan.scheme = "partition"


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        (([1, -2, 3], 1), ValueError, "finite and not negative, got -2"),
        (([1, math.nan], 0), ValueError, "got nan"),
        (([1, math.inf], 0), ValueError, "got inf"),
        (([0, 0], 0), ValueError, "more positive weights than held = 0, got 0"),
        (([1, 0, 0, 2], 2), ValueError, "more positive weights than held = 2, got 2"),
        (([], 0), ValueError, r"got shape \(0,\)"),
        (([[1, 2]], 0), ValueError, "got shape"),
        ((["a", "b"], 0), TypeError, "popularity must be real"),
        ((np.ma.array([1, 2], mask=[0, 1]), 0), ValueError, "masked"),
        ((pd.Series([1, 2], index=["a", "b"]), 0), ValueError, "indices, 0 to 1"),
        ((pd.Series([1, 2], index=[1, 2]), 0), ValueError, "indices, 0 to 1"),
        ((pd.Series([1, 2], index=[1, 1]), 0), ValueError, "each once"),
        ((0, 0), ValueError, "at least 1"),
        ((2.5, 0), ValueError, "whole number"),
        ((2**40, 0), ValueError, "at most"),
        ((5, 5), ValueError, "held must be at most 4, got 5"),
        ((5, -1), ValueError, "held must be at least 0"),
        ((5, [1, 2]), TypeError, "held must be"),
        ((5, 1, "zipf"), ValueError, "demand must be one of"),
        ((5, 1, "unknown", None), TypeError, "scheme must be one of"),
        ((5, 1, "unknown", "partition"), ValueError, "as mds is, got 'partition'"),
        ((zipf(5), 1, "conditional", "partition"), ValueError, "must be private"),
        ((zipf(5), 1, "independent", "shrink"), ValueError, "must be private"),
        (([1e300, 1e-300, 1e-300], 1, "conditional"), ValueError, "1e-200"),
        ((zipf(100_000), 99_998, "conditional"), ValueError, "the limit is"),
    ],
)
def test_bad_arguments(arguments, error, text):
    with pytest.raises(error, match=text):
        Plan(*arguments)


@pytest.mark.parametrize(
    ("scheme", "index", "held", "text"),
    [("shrink", 0, [1, 2], "scheme='mix'"), ("mix", 1, [1, 2], "held"), ("mix", 0, [1, 1], "dist")],
)
def test_bad_biases(scheme, index, held, text):
    with pytest.raises(ValueError, match=text):
        Plan(zipf(6), 2, "conditional", scheme).bias(index, held)


@pytest.mark.parametrize("popularity", [zipf(40), 40, 2**31])
def test_bytes_and_pickles(popularity):
    plan = Plan(popularity, 3, "conditional")
    for copy in (Plan.from_bytes(plan.to_bytes()), pickle.loads(pickle.dumps(plan))):
        assert (repr(copy), copy.downloads) == (repr(plan), plan.downloads)


def test_held_sets_are_uniform():
    plan, rng = Plan(7, 3), np.random.default_rng(0)
    draws = np.array([plan.draw_held(insecure_rng=rng) for _ in range(20_000)])
    sets = reference.Model([1] * 8, 3).held_law(7, "independent")
    assert_has_law(draws, sets)


def test_a_bias_needs_a_sequence_of_held_indices():
    with pytest.raises(TypeError, match="held must be a sequence of indices, got 3"):
        Plan([4, 2, 2, 1, 1, 1], 2, "conditional", "mix").bias(1, 3)
