"""Calls on field arrays in which handling the arguments can outweigh the arithmetic."""

from functools import partial

import numpy as np
import pytest

from fields import P31, binary, prime, require_equal
from harness import Contender, Target, on_any_simd, optional
from peers.matrix_packages import galois_array

DIAGONAL = np.eye(4, dtype=bool)


def from_lists(a):
    rows = a.tolist()
    return lambda: type(a)(rows)


def from_scalars(a):
    scalars = list(np.asarray(a).ravel())
    return lambda: type(a)(scalars)


def powers(a):
    exponents = np.arange(a.size).reshape(a.shape) % 1000
    return lambda: a**exponents


def add_at(a):
    indices = np.arange(a.size) ** 2 % a.size

    def run():
        totals = type(a).Zeros(a.size)
        np.add.at(totals, indices, a.ravel())
        return totals

    return run


# Name: (field, side of the square operand, what makes the call from the operand).
CALLS = {
    "from nested lists": (prime(251), 200, from_lists),
    "from a list of NumPy integers": (prime(251), 50, from_scalars),
    "add a row": (binary(8), 4, lambda a: lambda: a + a[0]),
    "multiply by the transpose": (binary(1), 4, lambda a: lambda: a * a.T),
    "array of exponents": (binary(1), 200, powers),
    "add.at": (prime(251), 200, add_at),
    "multiply.reduceat": (P31, 4, lambda a: lambda: np.multiply.reduceat(a, [0, 2])),
    "np.where": (prime(251), 4, lambda a: lambda: np.where(DIAGONAL, a, a.T)),
    "equality": (prime(251), 4, lambda a: lambda: a == a.T),
    "np.array_equal": (prime(7), 2, lambda a: partial(np.array_equal, a, a.copy())),
    "one row": (prime(251), 4, lambda a: lambda: a[1]),
    "np.reshape": (binary(8), 4, lambda a: lambda: np.reshape(a, -1)),
}


def contender(name, run, answer):
    return Contender(name, run, [()], lambda result: require_equal(result, answer))


@optional
def galois(field, values, prepare, answer):
    run = prepare(galois_array(field, values))
    run()  # It compiles on first use.
    return [contender("galois", run, answer)]


@pytest.mark.parametrize("call", CALLS)
def test_array_calls(gate, call):
    field, side, prepare = CALLS[call]
    values = field.random(np.random.default_rng(side), (side, side))
    run = prepare(field.ours(values))
    # galois has to give the same answer.
    answer = np.asarray(run())
    gate(
        f"{field.label} {call}, {side} x {side}",
        contender("fewbits", run, answer),
        Target(galois(field, values, prepare, answer), on_any_simd(1)),
        budget=0.2,
    )
