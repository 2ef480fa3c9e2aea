"""The inequalities hold on exact problems, and their values are right far into the tails."""

import dataclasses
import math
import pickle

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from fewbits import minimax
from reference import minimax as reference


def close(expected, rel=1e-12):
    return pytest.approx(expected, rel=rel, abs=0)


def random_laws(seed, count):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.full(rng.integers(2, 9), rng.choice([0.3, 1, 20])), count).tolist()


def test_known_values():
    assert minimax.kl_bernoulli(0.3, 0.5) == close(0.08228287850505185)
    assert minimax.kl_gaussian(0, 1, 1, 2) == close(0.4431471805599453)
    assert minimax.fano(1, 16) == close(0.38932623977775904)
    assert minimax.fano(1, log_hypotheses=math.log(16), sharp=True) == close(0.4052721108531201)
    assert minimax.bretagnolle_huber(1) == close(0.09196986029286058)
    assert minimax.gilbert_varshamov(24, 8) == 32
    assert minimax.log_gilbert_varshamov(96, 25) == close(14.539196080528907)


@given(st.floats(0, 1), st.floats(0, 1))
def test_kl_bernoulli_against_many_digits(p, q):
    with mpmath.workdps(700):
        pairs = [(mpmath.mpf(p), mpmath.mpf(q)), (1 - mpmath.mpf(p), 1 - mpmath.mpf(q))]
        exact = sum(a * mpmath.log(a / b) if b else mpmath.inf for a, b in pairs if a)
    assert minimax.kl_bernoulli(p, q) == pytest.approx(float(exact), rel=1e-12, abs=1e-300)


def test_nearby_laws_keep_their_digits():
    tiny = 2.0**-40
    assert minimax.kl_bernoulli(0.5 + tiny, 0.5) == close(2 * tiny**2)
    assert minimax.kl_gaussian(0, 1 + tiny, 0, 1) == close(tiny**2, 1e-11)
    assert minimax.kl_gaussian(0, 1e-200, 0, 1e200) == close(400 * math.log(10) - 0.5)
    assert minimax.kl_gaussian(0, 1e200, 0, 1e-200) == math.inf
    assert minimax.kl_gaussian(0, 1e308, 0, 1.5e308) == close(minimax.kl_gaussian(0, 2, 0, 3))


def test_kl_gaussian_is_the_integral():
    p, q = stats.norm(0.4, 1.7), stats.norm(-1, 0.6)
    exact = integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), -30, 30)[0]
    assert minimax.kl_gaussian(0.4, 1.7, -1, 0.6) == close(exact, 1e-9)


@given(st.integers(0, 2**32))
def test_two_point_bounds_hold(seed):
    p, q = random_laws(seed, 2)
    kl, distance = reference.kl(p, q), reference.total_variation(p, q)
    error = reference.least_error([p, q])
    assert distance <= minimax.total_variation_bound(kl)
    assert minimax.le_cam(total_variation=distance) == pytest.approx(error)
    assert minimax.bretagnolle_huber(kl) <= minimax.le_cam(kl=kl) + 1e-15 <= error + 2e-15


def test_total_variation_takes_the_smaller_bound():
    expected = [0, 0.5, math.sqrt(1 - math.exp(-3)), 1]
    assert_allclose(minimax.total_variation_bound([0, 0.5, 3, math.inf]), expected)


@given(st.integers(0, 2**32), st.integers(2, 30))
def test_fano_holds(seed, count):
    laws = random_laws(seed, count)
    plain, sharp = (
        minimax.fano(reference.information(laws), count, sharp=s) for s in (False, True)
    )
    assert 0 <= plain <= sharp <= reference.least_error(laws) + 1e-12


@pytest.mark.parametrize(("count", "error"), [(2, 0.1), (5, 0.3), (40, 0.9)])
def test_sharp_fano_is_attained_by_a_symmetric_channel(count, error):
    laws = np.where(np.eye(count), 1 - error, error / (count - 1)).tolist()
    assert minimax.fano(reference.information(laws), count, sharp=True) == close(error, 1e-10)


@pytest.mark.parametrize("count", [2, 3, 70])
@pytest.mark.parametrize("information", [1e-30, 1e-20, 1e-16])
def test_sharp_fano_with_little_information(count, information):
    blind = 1 - 1 / count
    expected = blind - math.sqrt(2 * information * blind / count)
    assert minimax.fano(information, count, sharp=True) == close(expected, 1e-13)


def test_fano_at_the_extremes():
    assert_allclose(minimax.fano([0, math.log(4), math.inf], 4, sharp=True), [0.75, 0, 0])
    assert minimax.fano(math.inf, 4) == 0
    assert minimax.fano(math.log(2), 2**5000) == close(1 - 2 / 5000)
    assert minimax.fano(5e299, log_hypotheses=1e300, sharp=True) == close(0.5)


@given(st.floats(0.01, 0.99), st.floats(0.01, 0.99))
def test_assouad_is_within_a_factor_of_two_of_the_bayes_risk(p, q):
    bayes = 3 * 0.5**2 * sum(2 * a * b / (a + b) for a, b in [(p, q), (1 - p, 1 - q)])
    assert bayes / 2 <= minimax.assouad(0.5, [abs(p - q)] * 3) <= bayes + 1e-15


def test_assouad_takes_a_step_for_each_coordinate():
    assert minimax.assouad([1, 2], [0.5, 0.25]) == 3.5


@pytest.mark.parametrize(("length", "distance"), [(1, 1), (7, 3), (8, 4), (9, 9), (10, 5)])
def test_gilbert_varshamov_words_exist(length, distance):
    size = minimax.gilbert_varshamov(length, distance)
    assert size == reference.gilbert_varshamov(length, distance)
    assert size <= len(reference.greedy_code(length, distance))


@given(st.integers(1, 900), st.floats(0, 1))
def test_log_gilbert_varshamov_against_integers(length, share):
    distance = max(round(share * length), 1)
    with mpmath.workdps(300):
        exact = mpmath.log(mpmath.mpf(2**length) / reference.ball_volume(length, distance))
    assert minimax.log_gilbert_varshamov(length, distance) == close(float(exact), 1e-11)


@pytest.mark.parametrize("length", [10**9, 10**12, 2**53])
@pytest.mark.parametrize("deviations", [1, 11, 12, 40, 1000])
def test_long_words_lie_between_the_bounds_of_zubkov_and_serov(length, deviations):
    def normal_tail(k):
        with mpmath.workdps(60):
            deviance = sum(j * mpmath.log(mpmath.mpf(2 * j) / length) for j in (k, length - k))
            return float(-mpmath.log(mpmath.ncdf(-mpmath.sqrt(2 * deviance))))

    distance = length // 2 - deviations * math.isqrt(length) // 2
    size = minimax.log_gilbert_varshamov(length, distance)
    assert normal_tail(distance) <= size <= normal_tail(distance - 1)


@pytest.mark.parametrize("length", [5001, 2**16, 2**16 + 1, 6_000_000])
@pytest.mark.parametrize("deviations", [-36.5, -12.5, -3.9, 0, 3.9, 4.1, 11.5, 12.5, 36.5, 37.5])
def test_log_gilbert_varshamov_where_its_methods_meet(length, deviations):
    distance = int(length + 1 - deviations * math.sqrt(length)) // 2
    last = min(distance - 1, length - distance)
    total, mass = 0, 1 << 100
    for k in range(last, max(last - 12_000, -1), -1):
        total, mass = total + mass, mass * k // (length - k + 1)
    with mpmath.workdps(40):
        tail = mpmath.ldexp(mpmath.binomial(length, last) * total, -length - 100)
        exact = float(-mpmath.log(tail) if last == distance - 1 else -mpmath.log1p(-tail))
    assert minimax.log_gilbert_varshamov(length, distance) == close(exact, 2e-12)
    assert minimax.log_gilbert_varshamov(np.int32(length), distance) == close(exact, 2e-12)


def test_gaussian_mean():
    result = minimax.gaussian_mean(10, samples=25, sigma=2)
    assert result.exact == close(1.6)
    assert result.assouad == close(1.6 * 0.3314332295577028)
    assert result.assouad_step == close(0.4 * 1.1906012483427704)
    steps = np.linspace(0.01, 3, 3000)
    distances = 1 - 2 * stats.norm.sf(steps / 0.4)
    bounds = [minimax.assouad(step, [d] * 10) for step, d in zip(steps, distances, strict=True)]
    assert result.assouad == close(max(bounds), 1e-5)
    # 2^10 points of a ball of this radius are half of it apart.
    information = minimax.kl_gaussian(steps, 0.4, 0, 0.4)
    assert result.fano == close(((steps / 4) ** 2 * minimax.fano(information, 2**10)).max(), 1e-5)
    assert pickle.loads(pickle.dumps(result)) == result
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.exact = 0


def test_arrays_broadcast_and_series_go_by_label():
    p = np.array([0.25, 9, 0.5], ">f4")[::2]
    table = minimax.kl_bernoulli(p[:, None], [0.5, 0.25])
    assert_allclose(
        table, [[reference.kl([a, 1 - a], [b, 1 - b]) for b in (0.5, 0.25)] for a in (0.25, 0.5)]
    )
    labelled = minimax.kl_bernoulli(
        pd.Series({"a": 0.1, "b": 0.7}), pd.Series({"b": 0.7, "a": 0.1})
    )
    assert list(labelled.index) == ["a", "b"]
    assert_array_equal(labelled, 0)
    assert type(minimax.le_cam(kl=np.float32(1))) is float


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: minimax.kl_bernoulli(1.5, 0.5), ValueError, r"p must lie in \[0, 1\], got 1.5"),
        (lambda: minimax.kl_bernoulli(0.5, math.nan), ValueError, "q must lie .* got nan"),
        (lambda: minimax.kl_bernoulli("0.5", 0.5), TypeError, "p must be real"),
        (lambda: minimax.kl_bernoulli([0, 1], [0] * 3), ValueError, "p and q must broadcast"),
        (lambda: minimax.kl_bernoulli(np.ma.array([0], mask=True), 0), ValueError, "masked"),
        (lambda: minimax.kl_bernoulli(pd.DataFrame([0]), 0), TypeError, "got a DataFrame"),
        (lambda: minimax.kl_gaussian(0, 0, 0, 1), ValueError, "sd0 must be positive"),
        (lambda: minimax.le_cam(), TypeError, "got neither"),
        (lambda: minimax.le_cam(kl=1, total_variation=1), TypeError, "got both"),
        (lambda: minimax.bretagnolle_huber(-1), ValueError, "kl must be at least 0, got -1"),
        (lambda: minimax.fano(1), TypeError, "got neither"),
        (lambda: minimax.fano(1, 1), ValueError, "hypotheses must be at least 2"),
        (lambda: minimax.fano(1, log_hypotheses=0.5), ValueError, "at least log 2, got 0.5"),
        (lambda: minimax.fano(1, 4, sharp="no"), TypeError, "sharp must be"),
        (lambda: minimax.assouad(1, [2]), ValueError, "total_variations must lie"),
        (lambda: minimax.gilbert_varshamov(8, 9), ValueError, "distance must be at most 8"),
        (lambda: minimax.gilbert_varshamov(10**6, 9), ValueError, "log_gilbert_varshamov takes"),
        (lambda: minimax.log_gilbert_varshamov(8, 9), ValueError, "distance must be at most 8"),
        (lambda: minimax.log_gilbert_varshamov(8, 2.5), ValueError, "distance must be a whole"),
        (lambda: minimax.gaussian_mean(0), ValueError, "dimension must be at least 1"),
        (lambda: minimax.gaussian_mean(2, sigma=[1, 2]), TypeError, "sigma must be one number"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_numbers_and_arrays_agree():
    p, q = np.random.default_rng(0).random((2, 5000))
    assert_array_equal(
        minimax.kl_bernoulli(p, q), list(map(minimax.kl_bernoulli, p, q, strict=True))
    )
    assert_array_equal(
        minimax.kl_gaussian(0, p, 1, q),
        [minimax.kl_gaussian(0, a, 1, b) for a, b in zip(p, q, strict=True)],
    )


@given(st.floats(1e-6, 1 - 1e-6), st.integers(2, 10**30))
def test_sharp_fano_solves_its_equation(share, count):
    information = share * math.log(count)
    error = minimax.fano(information, count, sharp=True)
    entropy = stats.entropy([error, 1 - error])
    assert entropy + error * math.log(count - 1) == close(math.log(count) - information, 1e-8)
    assert error < 1 - 1 / count


def test_near_the_largest_float():
    assert minimax.kl_gaussian(0, 1.5e308, 0, 0.5e308) == close(4 - math.log(3))
    assert minimax.kl_gaussian(1e308, 1, -1e308, 1e308) == pytest.approx(math.log(1e308) + 1.5)
    with pytest.raises(ValueError, match="step must give an error within"):
        minimax.assouad(1e200, [0, 1])
    with pytest.raises(ValueError, match="sigma must give an error within"):
        minimax.gaussian_mean(1, sigma=1e200)
