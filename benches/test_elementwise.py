"""Elementwise products and inverses against galois, or against the cost of moving the memory."""

import operator

import numpy as np
import pytest

from fields import P31, P61, binary, field_id, prime, require_equal
from harness import Contender, Target, on_any_simd, optional, over_peer
from peers.matrix_packages import galois_array

FIELDS = [*map(binary, [1, 4, 8, 12, 16, 18, 32, 64]), *map(prime, [251, 65521, 65537]), P31, P61]
SIZES = {"1e3": 10**3, "1e7": 10**7}
CHECKED_ENTRIES = 1000
# Operation: (function, operands, goal against galois).
OPERATIONS = {"multiply": (operator.mul, 2, 5), "inverse": (np.reciprocal, 1, 3)}
# galois needs from several seconds to hours for 1e7 elements here, so it is timed on this many.
GALOIS_SLICES = {
    (binary(32), "inverse"): 50_000,
    (binary(64), "multiply"): 10_000,
    (binary(64), "inverse"): 100,
    (P61, "multiply"): 500_000,
    (P61, "inverse"): 20_000,
}


def check_sample(field, operation, operands, answer):
    spread = np.linspace(0, len(answer) - 1, CHECKED_ENTRIES).round().astype(int)
    a, b, results = (array[spread].tolist() for array in (operands[0], operands[-1], answer))
    if operation == "multiply":
        require_equal(results, list(map(field.reference.multiply, a, b, strict=True)))
    else:
        require_equal(list(map(field.reference.multiply, a, results, strict=True)), [1] * len(a))
    assert answer.max() < field.order


def contender(name, run, load, inputs, answer, count=None):
    """Works on the first `count` elements."""
    return Contender(
        name,
        run,
        (tuple(load(operand[:count]) for operand in operands) for operands in inputs),
        lambda result: require_equal(result, answer[:count]),
        scale=len(answer) / len(answer[:count]),
    )


@optional
def galois(field, operation, inputs, answer):
    def load(values):
        return galois_array(field, values)

    run = OPERATIONS[operation][0]
    run(*(load(operand[:2]) for operand in inputs[0]))  # It compiles on first use.
    count = GALOIS_SLICES.get((field, operation)) if len(answer) > SIZES["1e3"] else None
    return [contender("galois", run, load, inputs, answer, count)]


def reference(field, operation, inputs, answer):
    function = getattr(field.reference, operation)

    def run(*operands):
        return list(map(function, *operands, strict=True))

    return contender("reference", run, np.ndarray.tolist, inputs, answer)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("field", FIELDS, ids=field_id)
def test_elementwise(gate, field, operation, size):
    run, arity, goal = OPERATIONS[operation]
    small = size == "1e3"
    rng = np.random.default_rng(field.order)
    low = int(operation == "inverse")
    pairs = [
        (field.random(rng, SIZES[size], low), field.random(rng, SIZES[size], low))
        for _ in range(8 if small else 2)
    ]
    inputs = [pair[:arity] for pair in pairs]
    answer = np.asarray(run(*map(field.ours, inputs[0])))
    check_sample(field, operation, inputs[0], answer)

    quick = small and field in (binary(8), P31)
    xor = Contender("XOR", operator.xor, pairs, check=None)
    gate(
        f"{field.label} {operation}, {size} elements",
        contender("fewbits", run, field.ours, inputs, answer),
        Target(
            galois(field, operation, inputs, answer) if gate.timed or quick else [],
            over_peer(goal),
            alternative=Target([xor], on_any_simd(1 / 1.5)),
        ),
        reference=reference(field, operation, inputs, answer) if small else None,
        budget=0.3,
    )
