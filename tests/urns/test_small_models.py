"""Every exact method against the reference's Markov chains, on models small enough for them."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fewbits.urns import Birthday, Collector, Occupancy, Polya
from reference import urns as reference

weights = st.lists(st.sampled_from([0, 1, 2, 3, 7, 1000, 10**9]), min_size=1, max_size=5).filter(
    any
)


def floats(values):
    return np.array(values, dtype=float)


def check_moments(model, exact):
    mean, variance = exact
    assert_allclose(model.mean(), float(mean), rtol=1e-12)
    assert_allclose(model.var(), float(variance), rtol=1e-10, atol=1e-13 * float(mean))


def check_functions(model, cdf):
    """`cdf` holds the exact values at 0, 1, and so on."""
    x, cdf = np.arange(len(cdf)), np.array(cdf)
    assert_allclose(model.cdf(x), floats(cdf), rtol=1e-12)
    assert_allclose(model.sf(x), floats(1 - cdf), rtol=1e-12)
    pmf = np.diff(cdf, prepend=0)
    assert_allclose(model.pmf(x), floats(pmf), rtol=1e-12)
    steps = (floats(pmf) > 1e-9 * np.minimum(floats(cdf) + (floats(cdf) > 0.5), 1)) & (cdf < 1)
    assert_array_equal(model.ppf(floats(cdf - pmf / 2)[steps]), x[steps])
    assert_array_equal(model.ppf(model.cdf(x[steps])), x[steps])
    if cdf[-1]:
        assert model.support()[0] == np.argmax(cdf > 0)


def check_waiting_time(model, chain, last):
    check_moments(model, chain.moments())
    check_functions(model, chain.cdf(last))


@settings(max_examples=40)
@given(st.integers(1, 9), st.data())
def test_equal_types_in_groups(types, data):
    distinct = data.draw(st.integers(0, types))
    parameters = {"distinct": distinct, "group": data.draw(st.integers(1, min(types, 4)))}
    chain = reference.collector(types, **parameters)
    check_waiting_time(Collector(types, **parameters), chain, 75)


@pytest.mark.parametrize("distinct", [2, 20, 39, 40])
def test_equal_types_beyond_the_counted_draws(distinct):
    chain = reference.collector(40, distinct=distinct)
    check_waiting_time(Collector(40, distinct=distinct), chain, 180)


@settings(max_examples=50)
@given(weights, st.data())
def test_weighted_types(types, data):
    wanted = st.lists(st.integers(0, 1), min_size=len(types), max_size=len(types))
    copies = data.draw(st.just([1] * len(types)) | wanted)
    reachable = sum(weight > 0 or need == 0 for weight, need in zip(types, copies, strict=True))
    distinct = reachable - data.draw(st.integers(0, reachable - 1))
    chain = reference.collector(types, copies, distinct)
    check_waiting_time(Collector(types, copies, distinct), chain, 25)


@settings(max_examples=40)
@given(weights.filter(lambda types: len(types) < 5), st.data())
def test_moments_with_copies(types, data):
    each = st.lists(st.integers(0, 3), min_size=len(types), max_size=len(types))
    copies = data.draw(st.integers(2, 3) | each)
    distinct = data.draw(st.integers(1, np.count_nonzero(types)))
    chain = reference.collector(types, copies, distinct)
    check_moments(Collector(types, copies, distinct), chain.moments())


@pytest.mark.parametrize("ratio", [10**power for power in range(1, 8)])
def test_moments_with_two_time_scales(ratio):
    for parameters in [([1, ratio], 1), ([1, ratio], [1, 40]), ([1, ratio, ratio], [1, 9, 9], 2)]:
        check_moments(Collector(*parameters), reference.collector(*parameters).moments())


@pytest.mark.parametrize(
    "parameters",
    [
        {"types": 4, "urns": 3},
        {"types": 5, "distinct": 3, "urns": 2},
        {"types": 5, "group": 2, "urns": 2},
        {"types": 3, "group": 3, "copies": [1, 4, 2], "distinct": 2, "urns": 2},
        {"types": [1, 2, 4], "urns": 2},
        {"types": [1, 10**6], "copies": [0, 1], "urns": 2},
        {"types": [1, 10**6, 10**6], "copies": [0, 1, 1]},
        {"types": [1, 10**9], "urns": 3},
        {"types": [1, 300, 400], "distinct": 2, "urns": 2},
        {"types": [0, 5], "copies": 3, "distinct": 1, "urns": 2},
    ],
    ids=str,
)
def test_parallel_urns_and_other_mixtures(parameters):
    check_waiting_time(Collector(**parameters), reference.collector(**parameters), 40)


@settings(max_examples=30)
@given(st.integers(1, 90) | st.sampled_from([10**4, 10**9]), st.integers(0, 70))
@example(10**4, 10)
@example(2**64, 66)
def test_occupancy(types, draws):
    law, model = reference.occupancy(types, draws), Occupancy(types, draws)
    check_moments(model, reference.moments(law))
    # Below the least float, only an absolute comparison makes sense.
    pmf = [law.get(seen, Fraction(0)) for seen in range(draws + 2)]
    if float(min(law.values())) > 1e-300:
        check_functions(model, np.cumsum(pmf))
    assert_allclose(model.pmf(range(draws + 2)), floats(pmf), rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("types", [1, 2, 3, 15, 16, 64, 65, 150])
def test_birthday(types):
    check_waiting_time(Birthday(types), reference.birthday(types), types + 3)


@st.composite
def urns(draw):
    colours = draw(st.integers(1, 3))
    start = draw(st.lists(st.integers(0, 6), min_size=colours, max_size=colours))
    row = st.lists(st.integers(-2, 3), min_size=colours, max_size=colours)
    rows = np.array(draw(st.lists(row, min_size=colours, max_size=colours)))
    kind = draw(st.sampled_from(["any", "balanced", "diagonal", "removes only the drawn"]))
    if kind == "balanced":
        rows = np.abs(rows)
        rows[np.diag_indices(colours)] += draw(st.integers(0, 4)) - rows.sum(axis=1)
    elif kind == "diagonal":
        rows = rows[0, 0] * np.eye(colours, dtype=int)
    elif kind == "removes only the drawn":
        rows = np.where(np.eye(colours), rows, np.abs(rows))
    return start, rows.tolist(), draw(st.integers(0, 7))


@settings(max_examples=400)
@given(urns())
def test_polya(parameters):
    try:
        law = reference.polya(*parameters)
    except reference.UntenableError:
        with pytest.raises(ValueError, match=r"go negative|be empty"):
            Polya(*parameters)
        return
    urn = Polya(*parameters)
    mean, covariance = reference.vector_moments(law)
    assert_allclose(urn.pmf(list(law)), floats(list(law.values())), rtol=1e-13)
    assert_allclose(urn.mean(), floats(mean), rtol=1e-13, atol=1e-14)
    assert_allclose(urn.cov(), floats(covariance), rtol=1e-12, atol=1e-13)
    assert_allclose(urn.std() ** 2, urn.cov().diagonal())
    for colour in range(len(mean)):
        last = max(counts[colour] for counts in law)
        cdf = [sum(p for counts, p in law.items() if counts[colour] <= x) for x in range(last + 2)]
        check_functions(urn.marginal(colour), np.array(cdf) * Fraction(1))
        check_moments(urn.marginal(colour), (mean[colour], covariance[colour][colour]))


@pytest.mark.parametrize(
    ("model", "q", "expected"),
    [
        (Collector(2), [0.5, 0.75, 0.875], [2, 3, 4]),
        (Collector(3), [2 / 9, 4 / 9, 20 / 27], [3, 4, 6]),
        (Collector(10, distinct=2), [0.9, 0.99], [2, 3]),
        (Collector([1, 3]), [3 / 8, 9 / 16], [2, 3]),
        (Collector(2, urns=2), [1 / 4, 49 / 64], [2, 4]),
        (Collector(3, group=2), [2 / 3, 26 / 27], [2, 4]),
        (Birthday(10), [0.1, 0.28], [2, 3]),
        (Occupancy(2, 2), [0.5], [1]),
        (Polya([1, 1], [[1, 0], [0, 1]], 4), [0.2, 0.4, 0.6, 0.8], [1, 2, 3, 4]),
    ],
    ids=repr,
)
def test_a_probability_on_a_step_of_the_cdf(model, q, expected):
    assert_array_equal(model.ppf(q), expected)
    assert_array_equal(model.ppf(np.add(q, 1e-12)), np.add(expected, 1))
