"""The core's reading of short, clean input against the general one."""

import itertools

import numpy as np
from numpy.testing import assert_array_equal, assert_equal

from fewbits import _core
from fewbits.tensor._observations import MAX_COORDINATES, MAX_MODES, observe

ROWS = np.array([[0, 2], [1, 0]])
SHAPES = [(2, 3), [2, 3], (2, 2), (2, 0), (2, True), (2, 3, 1), (), (MAX_COORDINATES, 3)]
INDICES = [
    ROWS,
    ROWS.tolist(),
    ROWS[::-1],
    ROWS * 1.0,
    ROWS / 2,
    -ROWS,
    tuple(ROWS),
    ROWS[:0],
    [0, 1],
]
VALUES = [
    [1, 2],
    (0.5, 2),
    np.arange(4.0)[::2],
    np.float32([1, 2]),
    np.array([1, np.inf]),
    [1, np.nan],
    [1],
    [[1, 2]],
    np.empty(0),
]


def outcome(arguments):
    try:
        layout, *rest = observe(*arguments)
    except (TypeError, ValueError) as error:
        return repr(error)
    return repr(layout), repr(rest)


def test_observations(monkeypatch):
    cases = list(itertools.product(SHAPES, INDICES, VALUES))
    cases += [((2**power,) * MAX_MODES, [[0] * MAX_MODES], [1]) for power in (18, 19)]
    assert _core.tensor_observe(*cases[0]) is not None
    quick = list(map(outcome, cases))
    monkeypatch.setattr(_core, "tensor_observe", lambda *_: None)
    assert_equal(quick, list(map(outcome, cases)))


def test_indices_of_flags():
    rng = np.random.default_rng(0)
    for shape in ((5,), (3, 4), (2, 1, 3, 2), (1, 1)):
        flags = rng.random(shape) < 0.6
        assert_array_equal(_core.tensor_indices(shape, flags.ravel()), np.argwhere(flags))
