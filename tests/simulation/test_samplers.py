"""The streams and the scalar samplers, against their exact laws."""

import math

import numpy as np
import pytest
from scipy import special, stats

from fewbits import _core
from fewbits._seeding import draw_key
from fewbits._simulation import Batch
from simulation.goodness import assert_follows
from simulation.words import WORD, words_of

KEY = draw_key(1)


def integers(law, *counts, real=0.0, size=200_000):
    return _core.sample_integers(law, counts, real, Batch(KEY, 0, size))


def reals(law, shape=1.0, size=200_000, key=KEY):
    return _core.sample_reals(law, shape, Batch(key, 0, size))


def test_streams_are_xoshiro_and_bounded_integers_reject_exactly():
    bound, start = 3 * 2**61 + 1, 2**40
    expected = [
        next(w * bound >> 64 for w in words_of(KEY, i) if w * bound & WORD >= 2**64 % bound)
        for i in range(start, start + 2000)
    ]
    draws = _core.sample_integers("below", [bound], 0, Batch(KEY, start, start + 2000))
    assert draws.tolist() == expected


def test_neighbouring_replicates_and_keys_are_independent():
    draws = reals("uniform")
    neighbour = reals("uniform", key=(KEY[0] ^ 1, *KEY[1:]))
    for a, b in [(draws[::2], draws[1::2]), (draws, neighbour)]:
        assert_follows((a - b) % 1, lambda x: x)
        assert_follows(np.maximum(a, b), lambda x: x * x)


@pytest.mark.parametrize(
    ("law", "shape", "exact"),
    [
        ("uniform", 1, stats.uniform()),
        ("exponential", 1, stats.expon()),
        ("normal", 1, stats.norm()),
        *(("gamma", shape, stats.gamma(shape)) for shape in (0.05, 0.7, 1, 1.01, 2, 30, 5000)),
        # These are normal to within 1e-7.
        *(("gamma", shape, stats.norm(shape, shape**0.5)) for shape in (1e15, 9e18)),
        *(("log gamma", shape, stats.loggamma(shape)) for shape in (1e-9, 0.5, 3)),
    ],
)
def test_real_laws(law, shape, exact):
    assert_follows(reals(law, shape), exact.cdf)


def test_tails_are_resolved_by_further_words():
    draws = reals("exponential", size=8_000_000)
    edge = 12 * math.log(2)
    for tail in (draws[draws > edge] - edge, -np.log(draws[draws < 2**-12]) - edge):
        assert_follows(tail, stats.expon.cdf)
    # One word would give multiples of 2^-53, and so nothing smaller.
    small = np.sort(reals("uniform"))[:20] * 2.0**53
    assert np.all(small != np.floor(small))


def test_vector_exponentials_are_the_scalar_ones_to_rounding(tier):
    vector = reals("vector exponential")
    np.testing.assert_allclose(vector, reals("exponential"), rtol=1e-15, atol=0)
    assert vector.max() > 12 * math.log(2)
    _core.set_simd("portable")
    np.testing.assert_array_equal(vector, reals("vector exponential"))


@pytest.mark.parametrize("mean", [0.3, 4, 9.99, 10, 14.5, 33.3, 1000.7, 1e5])
def test_poisson(mean):
    assert_follows(integers("poisson", real=mean), stats.poisson(mean).cdf)


@pytest.mark.parametrize(
    ("trials", "chance"),
    [(1, 0.3), (19, 0.5), (20, 0.5), (25, 0.55), (400, 0.03), (10**4, 0.9), (10**6, 0.37)],
)
def test_binomial(trials, chance):
    assert_follows(integers("binomial", trials, real=chance), stats.binom(trials, chance).cdf)


@pytest.mark.parametrize("mean", [3, 50, 4000])
def test_rare_successes_in_huge_trials_are_poisson(mean):
    assert_follows(integers("binomial", 2**62, real=mean / 2**62), stats.poisson(mean).cdf)


@pytest.mark.parametrize(
    ("good", "bad", "draws"), [(5, 9, 4), (60, 40, 70), (30, 10**5, 4000), (3000, 5000, 2500)]
)
def test_hypergeometric(good, bad, draws):
    exact = stats.hypergeom(good + bad, good, draws)
    assert_follows(integers("hypergeometric", good, bad, draws), exact.cdf)


@pytest.mark.parametrize("chance", [0.6, 1e-3, 1e-10, 1e-17])
def test_geometric(chance):
    draws = integers("geometric", real=chance)
    assert_follows(draws, lambda k: -math.expm1(k * math.log1p(-chance)))


@pytest.mark.parametrize(
    ("law", "counts", "real", "mean", "variance"),
    [
        ("poisson", [], 1e15, 10**15, 1e15),
        ("poisson", [], 9e18, 9 * 10**18, 9e18),
        ("binomial", [2**63 - 1], 0.25, 2**61, 3 * 2**59),
        ("hypergeometric", [2**61, 2**61, 2**61], 0, 2**60, 2**58),
    ],
)
def test_huge_means_keep_their_spread_and_their_last_digits(law, counts, real, mean, variance):
    draws = integers(law, *counts, real=real)
    # The exact laws are normal to within 1e-7.
    assert_follows(draws - mean, lambda k: special.ndtr(k / variance**0.5))
    assert_follows(draws % 16, lambda k: (k + 1) / 16)


def test_long_geometric_waits_keep_their_last_digits():
    assert_follows(integers("geometric", real=1e-17) % 16, lambda k: (k + 1) / 16)


@pytest.mark.parametrize(
    ("law", "counts", "real", "value"),
    [
        ("poisson", [], 0, 0),
        ("binomial", [0], 0.5, 0),
        ("binomial", [7], 0, 0),
        ("binomial", [7], 1, 7),
        ("geometric", [], 1, 1),
        ("hypergeometric", [0, 90, 50], 0, 0),
        ("hypergeometric", [90, 0, 50], 0, 50),
        ("hypergeometric", [40, 60, 100], 0, 40),
    ],
)
def test_certain_outcomes(law, counts, real, value):
    assert set(integers(law, *counts, real=real, size=100)) == {value}


@pytest.mark.parametrize(("law", "real"), [("poisson", 1e19), ("geometric", 1e-30)])
def test_counts_past_int64_raise(law, real):
    with pytest.raises(ValueError, match="int64"):
        integers(law, real=real)
