"""Pearson's test of draws against an exact law, with a negative control built in."""

import numpy as np
from scipy import stats

LEVEL = 1e-4
QUANTILES = np.r_[0.0003, 0.002, 0.01, np.linspace(0.04, 0.96, 24), 0.99, 0.998, 0.9997]


def pvalue(draws, edges, cdf):
    observed = np.bincount(np.searchsorted(edges, draws), minlength=len(edges) + 1)
    expected = len(draws) * np.diff(np.r_[0, cdf, 1])
    possible = expected > 1e-9
    if observed[~possible].any():
        return 0.0
    statistic = np.sum((observed - expected)[possible] ** 2 / expected[possible])
    return stats.chi2.sf(statistic, possible.sum() - 1)


def assert_follows(draws, cdf):
    """`cdf(x)` is P(X <= x). The same test must reject the draws once they are slightly biased."""
    edges = np.unique(np.sort(draws)[(QUANTILES * len(draws)).astype(int)])
    levels = [float(cdf(edge)) for edge in edges.tolist()]
    assert pvalue(draws, edges, levels) > LEVEL

    biased = draws.copy()
    few = int(20 * len(draws) ** 0.5)
    biased[:few] = np.maximum(draws[:few], draws[-few:])
    assert pvalue(biased, edges, levels) < LEVEL


def assert_has_law(draws, law):
    """`law` maps outcomes, which may be tuples, to their probabilities."""
    ranks = {outcome: rank for rank, outcome in enumerate(sorted(law))}
    outcomes = map(tuple, draws.tolist()) if draws.ndim > 1 else draws.tolist()
    cdf = np.cumsum([float(law[outcome]) for outcome in ranks])
    assert_follows(np.array([ranks[outcome] for outcome in outcomes]), cdf.__getitem__)
