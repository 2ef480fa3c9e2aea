"""The hitting time, the sample bound and the hard instance."""

import functools
import math
import random
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fewbits import _core
from fewbits.tensor import complete, hard_instance, hitting_time, samples_needed
from reference import tensor_samples as reference

LEVEL = 1e-4
MEANS = {
    (2, 2): Fraction(13, 3),
    (2, 3): Fraction(63, 10),
    (3, 3): Fraction(541, 70),
    (2, 2, 2): Fraction(115, 21),
    (2, 2, 2, 2): Fraction(229, 35),
}
shapes = st.lists(st.integers(1, 40), min_size=1, max_size=6).map(tuple)


def has_mean(draws, mean, slack=0.0):
    return abs(draws.mean() - float(mean)) < 4 * stats.sem(draws) + slack


def cover_times(shape, size, rng):
    """When every index has been seen: a lower bound on the hitting time, and the control."""
    waits = [rng.geometric(np.arange(1, d + 1) / d, (size, d)).sum(axis=1) for d in shape]
    return np.max(waits, axis=0)


@pytest.mark.parametrize(("shape", "mean"), MEANS.items())
def test_exact_means(shape, mean):
    assert float(sum(1 - p for p in reference.hitting_time_cdf(shape, 60))) == pytest.approx(mean)
    assert has_mean(hitting_time(shape, 100_000, rng=1), mean)
    assert not has_mean(cover_times(shape, 100_000, np.random.default_rng(1)), mean)


@pytest.mark.parametrize("shape", [(3, 3), (2, 1, 3), (2, 2, 3), (2, 2, 2, 2)])
def test_exact_law(shape):
    rank = reference.full_rank(shape)
    cdf = np.array(reference.hitting_time_cdf(shape, rank + 9), dtype=float)
    chances = np.diff([*cdf[rank - 1 :], 1])

    def pvalue(draws):
        counts = np.bincount(np.minimum(draws - rank, 10), minlength=11)
        return stats.chisquare(counts, chances * len(draws)).pvalue

    assert pvalue(hitting_time(shape, 100_000, rng=2)) > LEVEL
    control = np.maximum(cover_times(shape, 100_000, np.random.default_rng(2)), rank)
    assert pvalue(control) < LEVEL


@pytest.mark.parametrize("shape", [(4, 4), (4, 5), (8, 8), (2, 15), (16, 16), (2,) * 16, (3,) * 11])
def test_law_on_both_sides_of_each_width_of_lane(shape):
    source = random.Random(3)
    expected = [reference.hitting_time(shape, source) for _ in range(1500)]
    draws = hitting_time(shape, 20_000, rng=3)
    assert stats.mannwhitneyu(draws, expected).pvalue > LEVEL
    assert stats.mannwhitneyu(draws + np.ceil(draws.std() / 4), expected).pvalue < LEVEL
    # A run does not depend on the others in its vector.
    assert np.array_equal(hitting_time(shape, 19, rng=3), draws[:19])


@pytest.mark.parametrize("shape", [(12,) * 7, (2,) * 40, (24,) * 10, (16, 14, 15, 13, 16, 12)])
def test_law_where_rank_comes_after_cover(shape):
    source = random.Random(3)
    expected = [reference.hitting_time(shape, source) for _ in range(40_000 // sum(shape))]
    assert stats.mannwhitneyu(hitting_time(shape, 1000, rng=3), expected).pvalue > LEVEL
    control = cover_times(shape, 3000, np.random.default_rng(3))
    if len(shape) > 7:
        control = np.maximum(control, reference.full_rank(shape))
    assert stats.mannwhitneyu(control, expected).pvalue < LEVEL


@pytest.mark.parametrize(
    ("d", "modes", "mean", "runs"),
    [(30, 3, 153, 2000), (100, 3, 626, 1000), (1000, 3, 8450, 300), (100, 16, 1587, 100)],
)
def test_means_of_larger_tensors(d, modes, mean, runs):
    """The expected means were themselves simulated, to about 1%."""
    assert has_mean(hitting_time((d,) * modes, runs, rng=4), mean, slack=0.01 * mean)
    assert not has_mean(hitting_time((d,) * (modes - 2), runs, rng=4), mean, slack=0.01 * mean)


@given(shapes)
def test_the_walk_takes_at_least_the_rank(shape):
    assert hitting_time(shape, 5, rng=5).min() >= reference.full_rank(shape)


def test_a_single_entry_takes_one_draw():
    assert hitting_time((1, 1, 1), (2, 3)).tolist() == [[1, 1, 1]] * 2
    assert isinstance(hitting_time((1,)), np.integer)
    assert hitting_time((4, 4), 0).shape == (0,)


def test_draws_depend_on_the_seed_alone(tier, threads):
    draw = functools.partial(hitting_time, (40,) * 9, 200)
    threads(1)
    expected = draw(rng=6)
    threads(3)
    assert np.array_equal(draw(rng=6), expected)
    with ThreadPoolExecutor(2) as executor:
        assert np.array_equal(draw(rng=6, executor=executor), expected)
    assert not np.array_equal(draw(rng=7), expected)


@pytest.mark.parametrize("null_mask", [0, 0b1, 0b111])
def test_the_walk_solves_again_if_its_null_vectors_miss_a_dimension(null_mask, monkeypatch):
    """All 64 almost never miss one. With none, only solving again can reach full rank."""
    shape = (40,) * 7
    expected = hitting_time(shape, 100, rng=11)
    sampler = functools.partial(_core.sample_hitting_time, null_mask=null_mask)
    monkeypatch.setattr(_core, "sample_hitting_time", sampler)
    assert np.array_equal(hitting_time(shape, 100, rng=11), expected)


def test_oversized_walks_are_refused():
    with pytest.raises(ValueError, match="at most 268435456 indices"):
        hitting_time((10**8, 10**8), 1)
    with pytest.raises(ValueError, match="core_limit=10"):
        hitting_time((100,) * 8, 1, core_limit=10)


@pytest.mark.parametrize("failure", [0.9, 0.05, 1e-6])
@pytest.mark.parametrize("shape", [(2,), (2, 2), (30, 30), (3, 40), (8, 9, 10), (2,) * 7])
def test_bound_holds_for_the_exact_union_sum(shape, failure):
    needed = samples_needed(shape, failure)
    assert reference.union_sum(shape, needed) <= failure
    assert reference.union_sum(shape, needed // 6) > failure


@pytest.mark.parametrize("shape", [(50,), (50, 50), (30, 30, 30), (200, 3, 3), (4,) * 20])
def test_bound_holds_in_simulation(shape):
    draws, needed = hitting_time(shape, 2000, rng=8), samples_needed(shape, 0.05)
    assert np.mean(draws > needed) <= 0.05
    assert np.mean(draws > needed // 3) > 0.05


@given(shapes, st.floats(5e-324, 1, exclude_max=True))
def test_bound_exceeds_the_rank_and_grows_with_confidence(shape, failure):
    assert samples_needed(shape, failure) >= samples_needed(shape, max(failure, 0.5))
    assert samples_needed(shape, failure) >= reference.full_rank(shape)


def test_bound_is_the_stated_formula():
    assert samples_needed((100,) * 3, 0.05) == math.ceil(177 * math.log(18_000))
    assert samples_needed((2,) * 99, 0.5) == math.ceil(1.77 * 102 * math.log(2))


def test_hard_instance_has_fair_signs_and_one_size():
    factors = hard_instance((4000, 3000, 2), 2.5, rng=9)
    assert [np.unique(np.abs(factor)).tolist() for factor in factors] == [[2.5], [1], [1]]
    assert [len(factor) for factor in factors] == [4000, 3000, 2]
    for factor in factors[:2]:
        assert stats.binomtest(int(np.sum(factor > 0)), len(factor)).pvalue > LEVEL
        assert stats.binomtest(int(np.sum(factor > 0)), len(factor), 0.45).pvalue < LEVEL
    assert np.array_equal(hard_instance((4000, 3000, 2), 2.5, rng=9)[1], factors[1])


def test_hard_instance_hides_exactly_an_unseen_slice():
    truth = np.einsum("i,j,k", *hard_instance((5, 5, 5), 3, rng=10))
    seen = np.argwhere(truth[:4])
    dense = complete(truth.shape, seen, truth[tuple(seen.T)]).to_dense()
    np.testing.assert_allclose(dense[:4], truth[:4])
    assert np.isnan(dense[4]).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: hitting_time((3, 0), 1), ValueError, r"shape\[1\] must be at least 1"),
        (lambda: hitting_time(3, 1), TypeError, "shape must be a sequence"),
        (lambda: hitting_time((3, 3), -1), ValueError, "size must be at least 0"),
        (lambda: samples_needed((3, 3), 0), ValueError, "failure must be positive and below 1"),
        (lambda: samples_needed((3, 3), 1), ValueError, "failure must be positive and below 1"),
        (lambda: samples_needed((3, 3), math.nan), ValueError, "got nan"),
        (lambda: samples_needed((3, 3), "0.1"), TypeError, "failure must be one number"),
        (lambda: hard_instance((3, 3), 0), ValueError, "scale must be positive"),
        (lambda: hard_instance((3, 3), math.inf), ValueError, "scale must be positive"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
