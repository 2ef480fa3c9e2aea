"""The core's entries for clean input against the Python functions behind them."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

from fewbits import _core
from fewbits.urns import Birthday, Collector, Occupancy, Polya

COUNTS = [-1, 0, 1, 2, 7, 2**53 + 1, 2**63 - 1, 2**63, True, 3.0, np.int64(3), None]
WEIGHTS = [
    [3, 1, 2],
    (0.5, 0.25, 4),
    np.arange(1.0, 9)[::-2],
    [2, 2, 2],
    [0, 1, 2],
    [1, -1, 2],
    [1, np.nan],
    np.array([1, np.inf]),
    [[1, 2]],
    [],
    np.array(3),
]
MATRICES = [
    np.eye(2),
    -np.eye(2, dtype=int),
    np.eye(2) / 2,
    np.zeros((2, 2), int),
    np.array([[0, 1], [2, 0]]).T,
    [[-2, 1], [1, -2]],
    [[1, 0], [-9, 2]],
    [[2**62, 2**62], [0, 1]],
    [[-(2**63), 0], [0, 1]],
    [1, 0, 0, 1],
]
STARTS = [[4, 6], (3, 0), np.array([2.0, 1]), [0, 0], [-1, 3], [2**62, 2**62], [[4, 6]]]
PARAMETERS = {
    Birthday: list(zip(COUNTS, strict=True)),
    Occupancy: list(itertools.product(COUNTS, COUNTS)),
    Collector: list(
        itertools.product([0, 1, 4, *WEIGHTS], [-1, 0, 1, 2], [None, 2, 5], [0, 1, 2], [0, 1])
    ),
    Polya: list(itertools.product(STARTS, MATRICES, [-1, 0, 3, 11])),
}


def outcome(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except (TypeError, ValueError) as error:
        return repr(error)


def behaviour(kind, initialise, parameters):
    initialise(model := kind.__new__(kind), *parameters)
    fields = model.__getstate__()
    assert not any(field.flags.writeable for field in fields if isinstance(field, np.ndarray))
    return repr(fields), outcome(model.mean), outcome(model.var), outcome(model.rvs, 3, rng=1)


@pytest.mark.parametrize("kind", PARAMETERS)
def test_constructors(kind):
    for parameters in PARAMETERS[kind]:
        quick, general = (
            outcome(behaviour, kind, initialise, parameters)
            for initialise in (kind.__init__, kind.__init__.__wrapped__)
        )
        assert_equal(quick, general, err_msg=repr(parameters))


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_a_model_neither_shares_nor_freezes_the_callers_arrays(dtype):
    counts, matrix = np.array([3, 1], dtype), np.eye(2, dtype=dtype)
    collector, urn = Collector(counts), Polya(counts, matrix, 4)
    counts[:] = matrix[:] = 9
    assert collector.types.tolist() == urn.start.tolist() == [3, 1]
    assert urn.replacement.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "model",
    [
        Birthday(365),
        Occupancy(20, 30),
        Collector(6),
        Collector(9, copies=2, group=3),
        Collector([3, 1, 2], urns=2),
        Collector(np.arange(1, 200)),
        Polya([3, 5], np.eye(2), 20),
        Polya([3, 5, 1], np.tri(3), 20),
    ],
    ids=repr,
)
def test_draws(model):
    for size in (None, (), 1, 70, np.int64(2), (2, 3), [1], (0, 2), (1,) * 9, -1, True, 2**60):
        first, second = np.random.default_rng(5), np.random.default_rng(5)
        expected = outcome(type(model).rvs.__wrapped__, model, size, rng=first)
        for rng in (second, 5):
            draws = outcome(model.rvs, size, rng=rng)
            assert type(draws) is type(expected)
            assert_array_equal(draws, expected, strict=True)
        assert first.random() == second.random()
    assert not np.array_equal(model.rvs(50), model.rvs(50))
    assert_array_equal(pickle.loads(pickle.dumps(model)).rvs(5, rng=0), model.rvs(5, rng=0))


@pytest.mark.parametrize("name", ["pmf", "cdf", "sf", "ppf", "isf"])
def test_functions_of_one_number(name):
    model, function = Occupancy(20, 30), getattr(Occupancy, name)
    for x in (*COUNTS, 15, 0.3, np.float64(0.9), np.nan, -np.inf, 1e300):
        assert_equal(outcome(function, model, x), outcome(function.__wrapped__, model, x))


def test_moments():
    for model in (Occupancy(20, 30), Occupancy(2**80, 9), Occupancy(1, 4), Birthday(365)):
        assert model.mean() == Occupancy.mean.__wrapped__(model)
        assert model.var() == Occupancy.var.__wrapped__(model)


@pytest.mark.parametrize("name", ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"])
def test_a_key_is_the_next_four_words_of_any_generator(name):
    ours, theirs = (np.random.Generator(getattr(np.random, name)(3)) for _ in range(2))
    for _ in range(2):
        assert list(_core.key_of(ours)) == theirs.integers(2**64, size=4, dtype=np.uint64).tolist()
        assert ours.random(dtype=np.float32) == theirs.random(dtype=np.float32)
