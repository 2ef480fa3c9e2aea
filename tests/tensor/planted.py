"""Rank-1 tensors with known factors, and ways to sample them."""

import math

import numpy as np


def random_factors(shape, rng):
    return [rng.standard_normal(length) for length in shape]


def random_indices(shape, count, rng):
    return rng.integers(0, shape, size=(count, len(shape)))


def entries(factors, indices):
    return math.prod(
        factor[column] for factor, column in zip(factors, np.transpose(indices), strict=True)
    )


def ample(length, modes):
    """d ln(dN) + 3d, which has full rank about 95% of the time."""
    return math.ceil(length * (math.log(length * modes) + 3))


def relative_error(fit, factors, indices):
    """NaN if one of the entries is undetermined."""
    return np.abs(fit.predict(indices) / entries(factors, indices) - 1).max()


def incidence(shape, indices):
    """The 0/1 matrix of the entries' equations."""
    matrix = np.zeros((len(indices), sum(shape)), dtype=np.uint8)
    np.put_along_axis(matrix, indices + np.cumsum((0, *shape[:-1])), 1, axis=1)
    return matrix
