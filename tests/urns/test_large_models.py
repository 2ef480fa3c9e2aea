"""Precision where the textbook formulas cancel, against mpmath with as many digits as they need."""

import math
from fractions import Fraction
from itertools import combinations

import mpmath
import numpy as np
import pytest
from mpmath import mpf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from fewbits.urns import Birthday, Collector, Occupancy, Polya

MILLION = 10**6
LEVELS = [1e-300, 1e-100, 1e-40, 1e-12, 1e-3, 0.13, 0.36, 0.37]


def functions(model, x):
    return [model.pmf(x), model.cdf(x), model.sf(x)]


def across(model, levels=LEVELS):
    """Values from the far end of one tail to the far end of the other."""
    return sorted({int(x) for x in [*model.ppf(levels), *model.isf(levels)]})


def by_exclusion(types, draws, group=1, distinct=None, digits=None):
    """The equal collector's (pmf, cdf, sf)."""
    least = types - (distinct or types) + 1
    missing = types * (1 - group / types) ** draws
    with mpmath.workdps(digits or 40 + int(1.3 * missing)):
        subsets = mpf(math.comb(types, least))
        avoided, pmf, sf = math.comb(types - group, least) / subsets, 0, 0
        for size in range(least, types - group + 1):
            term = subsets * avoided ** (draws - 1)
            pmf, sf = pmf + term * (1 - avoided), sf + term * avoided
            if abs(term) < mpmath.eps * min(abs(sf), 1):
                break
            subsets *= -mpf(size) / (size + 1 - least) * (types - size) / (size + 1)
            avoided *= mpf(types - group - size) / (types - size)
        return pmf, 1 - sf, sf


def floats(values):
    return [float(value) for value in values]


@pytest.mark.parametrize("types", [1000, MILLION])
def test_classic_collector_over_its_whole_range(types):
    collector = Collector(types)
    for draws in across(collector):
        exact = by_exclusion(types, draws, digits=800 if types == 1000 else None)
        assert_allclose(functions(collector, draws), floats(exact), rtol=1e-12)


@pytest.mark.parametrize("q", [1e-100, 1e-9, 0.05, 0.5, 0.95, 1 - 1e-9, 1 - 1e-15])
def test_quantiles_at_a_million_types_are_exact(q):
    draws = int(Collector(MILLION).ppf(q))
    assert by_exclusion(MILLION, draws - 1)[1] < q <= by_exclusion(MILLION, draws)[1]


def test_the_least_step_in_probability_moves_the_quantile():
    collector = Collector(MILLION)
    draws = np.linspace(7.5e6, 3e7, 50).round()
    assert_array_equal(collector.ppf(collector.cdf(draws)), draws)
    assert_array_equal(collector.ppf(np.nextafter(collector.cdf(draws), 1)), draws + 1)
    assert_array_equal(collector.isf(collector.sf(draws[15:])), draws[15:])


@pytest.mark.parametrize(
    ("types", "group", "distinct", "digits"),
    [
        (682, 5, 682, 700),
        (300, 7, 250, 500),
        (5000, 1700, 5000, 900),
        (MILLION, 5, MILLION, None),
        (500, 1, 300, 700),
        (MILLION, 1, 300, 2200),
        (MILLION, 1, MILLION - 3, 400),
    ],
)
def test_groups_and_partial_collections(types, group, distinct, digits):
    collector = Collector(types, group=group, distinct=distinct)
    for draws in across(collector, [1e-60, 1e-4, 0.4]):
        exact = by_exclusion(types, draws, group, distinct, digits)
        assert_allclose(functions(collector, draws), floats(exact), rtol=2e-12)


@pytest.mark.parametrize(
    ("types", "distinct"),
    [
        (10**12, 10**12),
        (10**12, 10**7),
        (2**62, 5),
        (MILLION, 16385),
        (20000, 19999),
        (2**62, 2**62),
    ],
)
def test_equal_collector_moments(types, distinct):
    with mpmath.workdps(80):
        mean = types * (mpmath.harmonic(types) - mpmath.harmonic(types - distinct))
        squares = types**2 * (mpmath.zeta(2, types - distinct + 1) - mpmath.zeta(2, types + 1))
        exact = floats([mean, squares - mean])
    collector = Collector(types, distinct=distinct)
    assert_allclose([collector.mean(), collector.var()], exact, rtol=1e-14)


@pytest.mark.parametrize(
    "weights", [[1, 2], [1e-12, 1e-6, 1, 1], list(1 / np.arange(1, 9)), [1e-9] * 3 + [1]], ids=str
)
@pytest.mark.parametrize("spare", [0, 1])
def test_weighted_collector_in_both_tails(weights, spare):
    count = len(weights)
    distinct = max(count - spare, 2)
    collector = Collector(weights, distinct=distinct)
    with mpmath.workdps(120):
        terms = [
            (
                (-1) ** (distinct - 1 - size) * math.comb(count - size - 1, count - distinct),
                mpmath.fsum(subset) / mpmath.fsum(weights),
            )
            for size in range(1, distinct)
            for subset in combinations(weights, size)
        ]
        for draws in across(collector, [1e-290, 1e-20, 1e-3, 0.4]):
            sf = mpmath.fsum(sign * chance**draws for sign, chance in terms)
            pmf = mpmath.fsum(sign * chance ** (draws - 1) for sign, chance in terms) - sf
            assert_allclose(functions(collector, draws), floats([pmf, 1 - sf, sf]), rtol=2e-12)


@pytest.mark.parametrize(("types", "distinct"), [(200, 200), (60, 35), (100, 3)])
def test_nearly_equal_weights_give_the_equal_law(types, distinct):
    # The law is symmetric in the weights, so it changes only to second order.
    weighted = Collector(1 + 1e-10 * np.arange(types) / types, distinct=distinct)
    equal = Collector(types, distinct=distinct)
    draws = across(equal, [1e-60, 1e-5, 0.4])
    assert_allclose(functions(weighted, draws), functions(equal, draws), rtol=1e-11)
    assert_allclose([weighted.mean(), weighted.var()], [equal.mean(), equal.var()], rtol=1e-11)


@pytest.mark.parametrize(("types", "distinct"), [(MILLION, MILLION), (3000, 2000)])
def test_integrated_moments_of_many_types(types, distinct):
    weighted = Collector(1 + 1e-10 * (np.arange(types) % 7), distinct=distinct)
    equal = Collector(types, distinct=distinct)
    assert_allclose([weighted.mean(), weighted.var()], [equal.mean(), equal.var()], rtol=1e-11)


@pytest.mark.parametrize("copies", [10, 10**5])
def test_many_copies_of_two_types(copies):
    # Banach's matchboxes: the first type completes after 2m (1 - C(2m, m) / 4^m) draws on average.
    tie = float(Fraction(math.comb(2 * copies, copies), 4**copies))
    assert_allclose(Collector(2, copies, distinct=1).mean(), 2 * copies * (1 - tie), rtol=1e-13)
    assert_allclose(Collector(2, copies).mean(), 2 * copies * (1 + tie), rtol=1e-13)


def test_a_rare_type_is_a_geometric_wait():
    collector = Collector([1e300, 1e200])
    assert_allclose([collector.mean(), collector.std()], 1e100, rtol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        Collector(2000, urns=3),
        Collector(300, urns=10**9),
        Collector(3000, distinct=2900, urns=4),
        Collector(682, group=5),
        Collector(500, group=40, distinct=450),
        Occupancy(MILLION, MILLION),
        Occupancy(MILLION, 3000),
        Occupancy(2**64, 10**10),
        Birthday(10**7),
    ],
    ids=repr,
)
def test_masses_sum_to_the_tails_and_the_moments(model):
    x = np.arange(model.ppf(1e-18), model.isf(1e-18) + 1)
    pmf = model.pmf(x)
    assert_allclose(np.cumsum(pmf)[::97], model.cdf(x[::97]), rtol=1e-10, atol=1e-17)
    assert_allclose(pmf.sum(), 1, rtol=1e-10)
    shift = pmf @ (x - x[0])
    assert_allclose(x[0] + shift, model.mean(), rtol=1e-11)
    assert_allclose(pmf @ (x - x[0] - shift) ** 2, model.var(), rtol=1e-10)


def test_occupancy_variance_with_few_draws():
    unseen, pairs = Fraction(MILLION - 1, MILLION) ** 10, Fraction(MILLION - 2, MILLION) ** 10
    exact = MILLION * unseen + MILLION * (MILLION - 1) * pairs - (MILLION * unseen) ** 2
    assert_allclose(Occupancy(MILLION, 10).var(), float(exact), rtol=1e-15)


@pytest.mark.parametrize("types", [365, MILLION, 2**64, 2**128])
def test_birthday_in_both_tails(types):
    birthday = Birthday(types)
    with mpmath.workdps(150):
        for draws in [100, *across(birthday, [1e-100, 1e-9, 0.4])]:
            before = mpmath.ff(types, draws - 1) / mpf(types) ** (draws - 1)
            pmf = before * (draws - 1) / types
            exact = [pmf, 1 - before + pmf, before - pmf]
            assert_allclose(functions(birthday, draws), floats(exact), rtol=1e-12)
    if types >= 2**64:
        assert_allclose(birthday.mean(), math.sqrt(math.pi * types / 2) + 2 / 3, rtol=1e-13)


def test_long_runs_of_urns():
    steps = 3000
    uniform = Polya([1, 1], np.eye(2), steps)
    assert_allclose(uniform.marginal().pmf(np.arange(1, steps + 2)), 1 / (steps + 1), rtol=1e-11)
    # Friedman's urn counts the ascents of a permutation.
    friedman = Polya([1, 1], [[0, 1], [1, 0]], steps)
    assert_allclose(friedman.var(), (steps + 2) / 12, rtol=1e-12)
    endless = Polya([1, 1], np.eye(2), 10**15)
    assert_allclose(endless.var(), ((10**15 + 1) ** 2 - 1) / 12, rtol=1e-14)
    # One colour of many is Beta-binomial.
    many = Polya([1] * 10, np.eye(10), steps)
    assert_allclose(many.cdf(1, colour=7), 9 / (steps + 9), rtol=1e-12)


@pytest.mark.parametrize("copies", [1, 4, np.arange(20_000) % 3 + 1], ids=["1", "4", "mixed"])
def test_moments_of_many_different_weights(copies):
    chances = np.random.default_rng(0).uniform(1, 3, 20_000)
    chances /= chances.sum()
    unit = 1 / chances.min()

    def waiting(time):
        tail = -np.expm1(np.log1p(-special.gammaincc(copies, chances * unit * time)).sum())
        return np.array([tail, 2 * time * tail])

    # Before 3 units the collection is incomplete, to within rounding.
    mean, square = integrate.fixed_quad(
        lambda times: np.transpose([waiting(3 + time**2) * 2 * time for time in times]), 0, 7, n=160
    )[0] + np.array([3, 9])
    collector = Collector(chances, copies)
    assert_allclose(collector.mean(), mean * unit, rtol=1e-12)
    assert_allclose(collector.var(), (square - mean**2) * unit**2 - mean * unit, rtol=1e-10)


def test_the_slowest_of_waits_past_exact_floats():
    # The number of rounds is Gumbel, and the larger of two is later by ln 2 of its scale.
    types = 2**62
    expected = types / 2 * (math.log(2 * types) + np.euler_gamma)
    assert_allclose(Collector(types, group=2, urns=2).mean(), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("urn", "peer"),
    [
        (Polya([2, 3], np.eye(2), 10**5), stats.betabinom(10**5, 2, 3, loc=2)),
        (Polya([5000, 1000, 6000], -np.eye(3), 2000), stats.hypergeom(12_000, 5000, 10_000)),
    ],
    ids=["beta-binomial", "hypergeometric"],
)
def test_reinforced_marginals_match_scipy(urn, peer):
    levels = [0.001, 0.3, 0.99]
    x = urn.ppf(levels)
    assert_array_equal(x, peer.ppf(levels))
    assert_allclose(functions(urn.marginal(), x), functions(peer, x), rtol=1e-6)


@pytest.mark.parametrize(
    ("start", "c", "support"),
    [([9000, 7000], 3, (9000, 24_000)), ([9000, 4000], -1, (4000, 8000))],
)
def test_a_reinforced_marginal_is_the_joint_law_as_far_as_floats_reach(start, c, support):
    urn = Polya(start, c * np.eye(2), 5000)
    counts = np.arange(support[0], support[1] + 1)
    joint = urn.pmf(np.c_[counts, sum(start) + 5000 * c - counts])
    assert joint[0] == joint[-1] == 0
    assert urn.marginal().support() == support
    assert_allclose(urn.marginal().pmf(counts), joint, rtol=1e-12, atol=1e-320)
    assert_allclose(urn.cdf(counts), joint.cumsum(), rtol=1e-12, atol=1e-318)


def test_the_slowest_of_long_geometric_waits():
    # The least of k such waits is geometric too, and inclusion and exclusion give the greatest.
    urns, miss = 20, 1 - Fraction(1, 10**9)
    terms = [(-((-1) ** k) * math.comb(urns, k), 1 - miss**k) for k in range(1, urns + 1)]
    mean = sum(sign / chance for sign, chance in terms)
    variance = sum(sign * (2 - chance) / chance**2 for sign, chance in terms) - mean**2
    model = Collector([1, 10**9 - 1], copies=[1, 0], urns=urns)
    assert_allclose([model.mean(), model.var()], [float(mean), float(variance)], rtol=1e-12)


def test_the_joint_law_of_many_reinforced_colours():
    start, steps = np.arange(1, 9), 5000
    urn = Polya(start, 2 * np.eye(8), steps)
    counts = urn.rvs(rng=0)
    with mpmath.workdps(40):
        draws = ((counts - start) // 2).tolist()
        ways = [mpmath.binomial(a / 2 + k - 1, k) for a, k in zip(start, draws, strict=True)]
        exact = mpmath.fprod(ways) / mpmath.binomial(start.sum() / 2 + steps - 1, steps)
    assert_allclose(urn.pmf(counts), float(exact), rtol=1e-12)
    one = np.eye(8, dtype=int)
    off = [counts + one[0] - one[1], counts + 2 * one[0], -counts, [2**70] * 8]
    assert_array_equal(urn.pmf(np.array(off, object)), 0)


@pytest.mark.parametrize("c", [3, -3])
def test_the_joint_law_of_a_very_long_reinforced_run(c):
    start, steps = [3 * 10**12 + 1, 6 * 10**12, 4 * 10**12], 10**12
    urn = Polya(start, c * np.eye(3), steps)
    draws = [a * steps // sum(start) - 500_000 for a in start[:2]]
    draws.append(steps - sum(draws))
    with mpmath.workdps(60):

        def ways(balls, k):
            lots = mpf(balls) / abs(c)
            return mpmath.binomial(lots + k - 1 if c > 0 else lots, k)

        exact = mpmath.fprod(map(ways, start, draws, strict=True)) / ways(sum(start), steps)
    assert_allclose(urn.pmf(np.add(start, np.multiply(c, draws))), float(exact), rtol=1e-13)


def test_counts_that_round_to_one_float_share_its_mass():
    marginal = Polya([2**61, 2**61], np.eye(2), 1000).marginal()
    x = 2.0**61 + np.array([0, 512, 1024])
    assert_allclose(marginal.pmf(x).cumsum(), marginal.cdf(x), rtol=1e-12)


@pytest.mark.parametrize("types", [255, 256, 513, 10**5])
def test_birthday_moments_on_both_sides_of_the_asymptotic_series(types):
    with mpmath.workdps(40):
        q, above = 0, mpf(1)
        for draws in range(1, min(types, 5000) + 1):
            q, above = q + above, above * (types - draws) / types
        exact = floats([1 + q, 2 * types - q - q * q])
    assert_allclose([Birthday(types).mean(), Birthday(types).var()], exact, rtol=3e-15)


@pytest.mark.parametrize("draws", [2, 998, 999, 1000, 1001, 30_000])
def test_occupancy_moments_on_both_sides_of_the_series(draws):
    with mpmath.workdps(60):
        unseen, pairs = 1000 * (mpf(999) / 1000) ** draws, 999_000 * (mpf(998) / 1000) ** draws
        exact = floats([1000 - unseen, unseen + pairs - unseen**2])
    model = Occupancy(1000, draws)
    assert_allclose([model.mean(), model.var()], exact, rtol=1e-14)


def test_the_chain_meets_the_summed_masses():
    collector = Collector(1500, distinct=740)
    for draws in (1024, 1025):
        exact = by_exclusion(1500, draws, distinct=740, digits=900)
        assert_allclose(functions(collector, draws), floats(exact), rtol=1e-12)
        assert_allclose(Occupancy(1500, draws).cdf(739), float(exact[2]), rtol=1e-12)


def test_groups_that_miss_one_of_very_many_types():
    types = 2**62
    collector = Collector(types, group=types - 1)
    assert_allclose(functions(collector, 2), [1, 1, 1 / types], rtol=1e-13)
    assert_allclose(collector.pmf(3), 1 / types, rtol=1e-13)


@pytest.mark.parametrize(("start", "steps"), [([1, 1], 400), ([10**15, 3 * 10**15], 520)])
def test_the_far_tails_of_a_replacement_chain(start, steps):
    # Friedman's urn: the sequences of balls, by the number of them that have the first colour.
    ways = np.ones(1, object)
    for step in range(steps):
        firsts = np.arange(step + 1).astype(object)
        to_first, to_second = ways * (start[0] + step - firsts), ways * (start[1] + firsts)
        ways = np.append([0], to_first) + np.append(to_second, [0])
    exact = (ways / ways.sum()).astype(float)
    masses = Polya(start, [[0, 1], [1, 0]], steps).marginal(1).pmf(start[1] + np.arange(steps + 1))
    assert ((exact > 1e-307) & (exact < 1e-300)).any()
    assert_allclose(masses, exact, rtol=1e-12, atol=1e-320)


def test_an_urn_that_never_changes_has_a_law_at_any_size():
    urn = Polya([3, 2], np.zeros((2, 2)), 10**18)
    assert_array_equal(urn.pmf([[3, 2], [2, 3]]), [1, 0])
