"""Rank-1 fits of noisy entries by the textbook sweeps, and the chain-ladder method."""

import math


def predict(factors, index):
    return math.prod(factor[i] for factor, i in zip(factors, index, strict=True))


def _sweep_until_still(factors, indices, values, terms, tolerance, most_sweeps):
    """Set each factor entry in turn to a ratio of two sums of `terms` over its slice."""
    factors = [[float(entry) for entry in factor] for factor in factors]
    for _ in range(most_sweeps):
        change = 0.0
        for mode, factor in enumerate(factors):
            above, below = [0.0] * len(factor), [0.0] * len(factor)
            for index, value in zip(indices, values, strict=True):
                others = math.prod(factors[k][i] for k, i in enumerate(index) if k != mode)
                numerator, denominator = terms(value, others)
                above[index[mode]] += numerator
                below[index[mode]] += denominator
            largest = max(map(abs, factor))
            for i, old in enumerate(factor):
                if below[i]:
                    factor[i] = above[i] / below[i]
                    change = max(change, abs(factor[i] - old) / largest)
        if change <= tolerance:
            break
    return factors


def least_squares(start, indices, values, tolerance=1e-11, most_sweeps=100_000):
    """Alternating least squares from the factors `start`."""

    def terms(value, others):
        return value * others, others * others

    return _sweep_until_still(start, indices, values, terms, tolerance, most_sweeps)


def poisson(shape, indices, values, tolerance=1e-11, most_sweeps=100_000):
    """Iterative proportional fitting: rescale each slice until its sum is the observed one."""

    def terms(value, others):
        return value, others

    start = [[1.0] * size for size in shape]
    return _sweep_until_still(start, indices, values, terms, tolerance, most_sweeps)


def chain_ladder(triangle):
    """Extend rows of running totals to the longest one's length, by volume-weighted ratios."""
    filled = [list(row) for row in triangle]
    for column in range(1, max(map(len, triangle))):
        known = [row for row in triangle if len(row) > column]
        ratio = sum(row[column] for row in known) / sum(row[column - 1] for row in known)
        for row in filled:
            if len(row) == column:
                row.append(row[-1] * ratio)
    return filled
