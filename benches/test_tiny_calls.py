"""Calls so small that checking the arguments is most of their time. They have no goal."""

import functools

import numpy as np
import pytest

from fewbits import GF, erasure, gf2, kernel_bandits, urns
from harness import Contender, Target, optional
from peers.installed import package
from reference import erasure as reference

ENTRIES = [[1, 2], [3, 4]]
BITS = np.eye(4, dtype=int).tolist()
SHARDS = (bytes(range(64)), bytes(range(64, 128)))
POINTS = np.array([[1.0, 2.0], [3.0, 4.0]])


def race(gate, work, run, expected, rivals):
    def check(found):
        np.testing.assert_allclose(np.asarray(found, float), expected, rtol=1e-12)

    gate(work, Contender("ours", run, [()], check), Target(rivals, None), budget=0.2)


def rival(name, run):
    return [Contender(name, run, [()], None)]


@optional
def by_flint(action):
    a = package("python-flint").nmod_mat(ENTRIES, 7)
    return rival("FLINT", a.rank if action == "rank" else lambda: a * a)


@optional
def by_bitgauss():
    a, b = map(package("bitgauss").BitMatrix.from_int_list, (BITS, BITS))
    return rival("bitgauss", lambda: a == b)


@optional
def by_zfec():
    encoder = package("zfec").Encoder(2, 3)
    return rival("zfec", lambda: encoder.encode(SHARDS, (2,)))


def test_rank(gate):
    # FLINT's method is called with no Python frame around it, so ours is too.
    run = functools.partial(np.linalg.matrix_rank, GF(7)(ENTRIES))
    race(gate, "GF(7) rank, 2 x 2", run, 2, by_flint("rank"))


def test_product(gate):
    a, expected = GF(7)(ENTRIES), np.dot(ENTRIES, ENTRIES) % 7
    race(gate, "GF(7) matmul, 2 x 2", lambda: a @ a, expected, by_flint("product"))


def test_equality(gate):
    a, b = gf2.BitMatrix(BITS), gf2.BitMatrix(BITS)
    race(gate, "BitMatrix equality, 4 x 4", lambda: a == b, True, by_bitgauss())


def test_encode(gate):
    code, expected = erasure.ReedSolomon(2, 1), list(map(list, reference.encode(SHARDS, 1)))
    race(gate, "2+1 code, encode 64-byte shards", lambda: code.encode(SHARDS), expected, by_zfec())


def test_linear_kernel(gate):
    kernel, plain = kernel_bandits.Linear(), lambda: POINTS @ POINTS.T
    race(
        gate, "Linear kernel, 2 x 2", lambda: kernel(POINTS, POINTS), plain(), rival("NumPy", plain)
    )


URNS = {
    "a new Collector(1000) and its mean": (
        lambda: urns.Collector(1000).mean(),
        lambda: (1000 / np.arange(1, 1001)).sum(),
    ),
    "a new Birthday(365) and one cdf": (
        lambda: urns.Birthday(365).cdf(23),
        lambda: 1 - np.prod(1 - np.arange(23) / 365),
    ),
}


@pytest.mark.parametrize("work", URNS)
def test_urn(gate, work):
    ours, formula = URNS[work]
    race(gate, work, ours, formula(), rival("NumPy", formula))
