"""The central test, and the sampler that calibrates every test."""

import itertools
import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fewbits import _core
from fewbits._simulation import simulate
from fewbits.gof import identity_test, random_alternative
from gof.experiments import REFERENCES, central_level, uniform
from reference import gof as reference
from simulation.goodness import assert_follows, assert_has_law


def multinomial(chances, total, size):
    parameters = (np.array(chances, float), total)
    options = {"rng": 0, "executor": None, "progress": False, "row_shape": (len(chances),)}
    return simulate(_core.gof.sample_multinomial, parameters, size, **options).astype(np.int64)


@pytest.mark.parametrize(
    ("total", "chance"),
    [
        *[(1, 0.3), (7, 0.5), (31, 0.49), (60_000, 2e-4), (10**6, 1e-5)],
        *[(32, 0.5), (40, 0.55), (170, 0.1), (10**4, 0.002), (10**5, 0.9), (2**40, 0.3)],
        (2**50, 0.5),
    ],
)
def test_binomials_follow_their_law(total, chance):
    draws = multinomial([1 - chance, chance], total, 200_000)
    assert (draws.sum(axis=1) == total).all()
    law = stats.binom(total, chance)
    # SciPy's binomial cdf is slow for so many trials, and the normal one is as good there.
    assert_follows(draws[:, 1], law.cdf if total < 2**40 else stats.norm(law.mean(), law.std()).cdf)


def test_multinomials_follow_their_joint_law():
    chances = [0.5, 0, 0.2, 0.25, 0.05]
    outcomes = [each for each in itertools.product(range(5), repeat=5) if sum(each) == 4]
    law = {each: stats.multinomial.pmf(each, 4, chances) for each in outcomes if each[1] == 0}
    assert_has_law(multinomial(chances, 4, 100_000), law)


def test_wide_multinomials_that_mix_all_samplers():
    chances = np.geomspace(1, 1e-7, 700)
    np.random.default_rng(0).shuffle(chances)
    chances /= chances.sum()
    sums = multinomial(chances, 10**7, 2000).sum(axis=0)
    assert stats.chisquare(sums, 2e10 * chances).pvalue > 1e-3
    assert stats.chisquare(sums, 2e10 * np.roll(chances, 1)).pvalue < 1e-3


def test_known_statistics():
    assert identity_test([3, 1, 0, 0], [1 / 2, 1 / 4, 1 / 8, 1 / 8]).statistic == pytest.approx(
        -0.125
    )
    overflowing = np.array([100_000, 0], np.int32)
    assert identity_test(overflowing, [0.5, 0.5]).statistic == pytest.approx(1)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 50)), min_size=2), st.integers(0, 12))
def test_statistic_equals_the_reference(cells, digits):
    counts = [count * 10**digits + (i < 2) for i, (count, _) in enumerate(cells)]
    q = [Fraction(weight, sum(weight for _, weight in cells)) for _, weight in cells]
    expected = float(reference.central_statistic(counts, q))
    statistic = identity_test(counts, q, replicates=1).statistic
    assert statistic == pytest.approx(expected, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("counts", [(0, 2, 1, 1), (3, 1, 3, 2), (6, 2, 2, 2)])
def test_pvalue_approaches_the_exact_one_with_its_ties(counts):
    q, n = [Fraction(1, 2), *[Fraction(1, 6)] * 3], sum(counts)
    observed = reference.central_statistic(counts, q)
    outcomes = [each for each in itertools.product(range(n + 1), repeat=4) if sum(each) == n]
    statistics = np.array([reference.central_statistic(each, q) for each in outcomes])
    masses = stats.multinomial.pmf(outcomes, n, np.array(q, float))
    pvalue = identity_test(counts, q, replicates=200_000, rng=0).pvalue
    assert pvalue == pytest.approx(masses[statistics >= observed].sum(), abs=0.004)
    assert pvalue != pytest.approx(masses[statistics > observed].sum(), abs=0.004)


def test_pitfalls_of_other_libraries():
    assert identity_test([10, 10, 10], [0.333333] * 3).pvalue == 1
    assert identity_test(np.arange(10**5) < 40, uniform(10**5), replicates=99).pvalue == 1
    assert identity_test([5, 5, 0], [0.5, 0.5, 0]).pvalue == 1
    for counts in ([5, 4, 1], [1, 0, 1]):
        verdict = identity_test(counts, [0.5, 0.5, 0])
        assert (verdict.statistic, verdict.pvalue) == (math.inf, 0)
    assert identity_test([1000, 0], [0.5, 0.5]).pvalue == 1 / 1000


@pytest.mark.parametrize("n", [10**10, 10**15])
def test_huge_samples_keep_their_power(n):
    """The statistic is then below 1e-9, so a fixed tolerance for ties would accept everything."""
    shift = round(2.5 * (n / 4) ** 0.5)
    verdict = identity_test([n // 2 + shift, n // 2 - shift], [0.5, 0.5], replicates=20_000, rng=0)
    assert verdict.pvalue == pytest.approx(2 * stats.norm.sf(2.5), rel=0.25)


@pytest.mark.parametrize("reference_of", REFERENCES)
def test_level_with_far_fewer_samples_than_symbols(reference_of):
    assert central_level(reference_of(1000), 30, 10_000, np.random.default_rng(0), 19) <= 0.06


def test_pearson_fails_that_check():
    q = REFERENCES[1](1000)
    q = q[q > 0]
    counts = np.random.default_rng(0).multinomial(30, q, size=1000)
    assert np.mean(stats.chisquare(counts, 30 * q, axis=1).pvalue <= 0.05) > 0.2


def test_power_with_fewer_samples_than_symbols():
    rng, q = np.random.default_rng(0), uniform(10_000)
    tables = rng.multinomial(1700, random_alternative(q, 0.25, rng=rng), size=200)
    pvalues = np.array([identity_test(each, q, replicates=99, rng=rng).pvalue for each in tables])
    assert np.mean(pvalues <= 0.05) > 0.78


def test_labels_align():
    expected = identity_test([1, 7, 0, 4], [0.1, 0.4, 0.2, 0.3], rng=1)
    q = pd.Series([0.1, 0.4, 0.2, 0.3], index=list("abcd"))
    samples = list("a" + 7 * "b" + 4 * "d")
    for counts in (pd.Series(samples).value_counts(), Counter(reversed(samples))):
        assert identity_test(counts, q, rng=1) == expected
        assert identity_test(counts, q.to_dict(), rng=1) == expected
    nullable = pd.Series(samples).value_counts().astype("Int64")
    assert identity_test(nullable, q.astype("Float64"), rng=1) == expected
    with pytest.raises(ValueError, match="counts must hold whole numbers"):
        identity_test(nullable.reindex(q.index), q)
    numbered = pd.Series([0] + 7 * [1] + 4 * [3]).value_counts()
    assert identity_test(numbered, q.to_numpy(), rng=1) == expected
    assert identity_test([1, 7, 0, 4], {3: 0.3, 0: 0.1, 1: 0.4, 2: 0.2}, rng=1) == expected
    assert pickle.loads(pickle.dumps(expected)) == expected


@pytest.mark.parametrize("n", [500, 50_000])
def test_a_seed_gives_one_answer_everywhere(n, threads):
    q = REFERENCES[1](1000)
    counts, before = np.random.default_rng(0).multinomial(n, q), _core.get_simd()
    with ThreadPoolExecutor(2) as pool:
        verdicts = {identity_test(counts, q, rng=3, executor=pool)}
    for count, name in enumerate(_core.available_simd(), 2):
        threads(count)
        _core.set_simd(name)
        verdicts.add(identity_test(counts, q, rng=3))
    _core.set_simd(before)
    assert len(verdicts) == 1
    assert identity_test(counts, q, rng=4) not in verdicts


@pytest.mark.parametrize(
    ("counts", "q", "message"),
    [
        ([1, 2], [0.5, 0.6], "q must add up to 1"),
        ([1, 2], [10, 20], "q must hold probabilities, got 10"),
        ([1, 2], [-0.5, 1], "q must hold probabilities, got -0.5"),
        ([1, 2], [np.nan, 1], "q must hold probabilities, got nan"),
        ([1, 2], [1], "the length of q must be at least 2"),
        ([1, 2, 3], [0.5, 0.5], "counts must have one entry for each of 2"),
        ([1, -2], [0.5, 0.5], "counts must lie in"),
        ([1, 2.5], [0.5, 0.5], "counts must hold whole numbers"),
        ([1, 0], [0.5, 0.5], "at least 2 users, got 1"),
        ([2**62, 2**62], [0.5, 0.5], r"less than 2\*\*53"),
        (np.ma.array([1, 2], mask=[0, 1]), [0.5, 0.5], "masked"),
        ({"a": 1, "z": 2}, {"a": 0.5, "b": 0.5}, "among the categories, got 'z'"),
        ([1, 2], {"a": 0.5, "b": 0.5}, "counts must have labels"),
        (pd.Series([1, 2], index=["a", "a"]), {"a": 0.5, "b": 0.5}, "unique"),
    ],
)
def test_bad_input(counts, q, message):
    with pytest.raises(ValueError, match=message):
        identity_test(counts, q)
