"""The links, in NumPy and in the kernels, against arbitrary precision."""

import mpmath
import numpy as np
import pytest

from fewbits._core import onebit as core
from fewbits.onebit._links import LINKS

POINTS = [-1e4, -150.0, -99.0, -40.0, -9.0, -2.5, -0.75, -1e-3, 0.0, 0.3, 1.0, 4.0, 6.5, 30.0]


def exact(link, point):
    """f, log f, its slope, and the curvature of -log f."""
    with mpmath.workdps(300):
        x = mpmath.mpf(point)
        cdf = 1 / (1 + mpmath.exp(-x)) if link == "logistic" else mpmath.ncdf(x)
        score = 1 - cdf if link == "logistic" else mpmath.npdf(x) / cdf
        curvature = score * cdf if link == "logistic" else score * (score + x)
        return [float(value) for value in (cdf, mpmath.log(cdf), score, curvature)]


@pytest.mark.parametrize("name", LINKS)
def test_relative_accuracy_in_both_tails(name):
    link = LINKS[name]
    found = [f(POINTS) for f in (link.cdf, link.log_cdf, link.score, link.curvature)]
    np.testing.assert_allclose(np.transpose(found), [exact(name, x) for x in POINTS], rtol=1e-10)
    assert link.curvature(POINTS).max() == pytest.approx(link.curvature_bound)
    assert link.cdf(link.quantile(0.01)) == pytest.approx(0.01)


@pytest.mark.parametrize(("name", "error"), [("logistic", 0.005), ("probit", 1e-9)])
def test_moderation_gives_the_mean_probability(name, error):
    link = LINKS[name]
    means, variances = np.meshgrid(np.linspace(-30, 30, 61), [0, 0.1, 1, 4, 20, 100])
    nodes = np.linspace(-9, 9, 601)
    weights = np.exp(-(nodes**2) / 2)
    logits = means[..., None] + np.sqrt(variances)[..., None] * nodes
    expected = link.cdf(logits) @ weights / weights.sum()
    np.testing.assert_allclose(link.cdf(means, variances), expected, atol=error)


def test_known_values():
    assert -LINKS["probit"].log_cdf(-40) == pytest.approx(804.6084420137538, rel=1e-14)
    assert -LINKS["probit"].score(-40) == pytest.approx(-40.02496884720726, rel=1e-14)


@pytest.mark.parametrize("name", LINKS)
@pytest.mark.parametrize("positive", [False, True])
def test_kernels_on_one_observation(tier, name, positive):
    """With one bias of precision 1, a Newton step from zero is score / (1 + curvature)."""
    index = np.zeros(1, np.uint32)
    side, _ = core.make_sides(index, index, np.array([positive]), 1, 1)
    sign, one = (1 if positive else -1), np.ones(1, np.float32)
    for x in POINTS:
        own, other = np.zeros((2, 1, 1, 4), np.float32)
        model = 0, name == "probit", sign * x
        _, log_cdf, score, curvature = exact(name, x)
        assert side.loss(own, other, model) == pytest.approx(-log_cdf, rel=2e-6, abs=3e-7)
        side.update(own, other, model, one, one, 1.0, np.inf, 1.0)
        assert sign * own[0, 0, 0] == pytest.approx(score / (1 + curvature), rel=2e-5, abs=1e-10)
