"""Large inputs, made only when a call needs them."""

import numpy as np

from stress.calls import On, later


def ones(*shape):
    """Of any size, in one byte of memory."""
    return later(np.broadcast_to, np.uint8(1), shape)


def uniform(k):
    return later(np.full, k, 1 / k)


def zipf(k):
    return later(lambda: 1 / np.arange(1, k + 1))


def noise(*shape):
    return later(lambda: np.random.default_rng(0).random(shape))


def indices(stop, *shape):
    return later(lambda: np.random.default_rng(0).integers(stop, size=shape))


def coins(*shape):
    return On(noise(*shape)).round()


def elements(field, *shape):
    return On(field).Random(shape, low=1, seed=0)
