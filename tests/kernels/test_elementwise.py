"""Elementwise arithmetic and reductions."""

import itertools
from functools import cache

import numpy as np
import pytest

from kernels.cases import (
    CASES,
    around,
    assert_same,
    every_field,
    layouts,
    prime,
    seeded,
    shifted,
    typical_fields,
)

LENGTHS = [0, *around(2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096), 10_007]
BINARY_OPERATIONS = ["add", "subtract", "multiply", "divide"]
UNARY_OPERATIONS = {"negative": "negative", "reciprocal": "inverse"}


@cache
def table(case, operation):
    """Operands and the reference's results, as rows. Its columns are drawn to make long inputs."""
    rng = seeded(case, operation)
    divides = operation in ("divide", "reciprocal")
    arity = 1 if operation in UNARY_OPERATIONS else 2
    operands = list(itertools.product(case.extremes(), repeat=arity))
    operands += case.random(rng, (40 if divides else 1000, arity)).tolist()
    function = getattr(case.reference, UNARY_OPERATIONS.get(operation, operation))
    return case.array([[*x, function(*x)] for x in operands if x[-1] or not divides]).T


def draw(case, operation, length):
    columns = table(case, operation)
    return columns.take(seeded(length).integers(columns.shape[1], size=length), axis=1)


@every_field
def test_every_length_and_alignment(case):
    for operation in [*BINARY_OPERATIONS, *UNARY_OPERATIONS]:
        for length in LENGTHS:
            *operands, expected = draw(case, operation, length)
            offset = length % 7 * case.dtype.itemsize
            operands[0] = shifted(operands[0], offset)
            assert_same(getattr(case.core, operation)(*operands), expected, (operation, length))


@typical_fields
def test_out_is_written_exactly_and_may_be_an_operand(case):
    for operation in [*BINARY_OPERATIONS, *UNARY_OPERATIONS]:
        function = getattr(case.core, operation)
        for length in (1, 7, 63, 65, 1500):
            *operands, expected = draw(case, operation, length)
            buffer = np.ones(length + 130, case.dtype)
            out = buffer[65:-65]
            assert function(*operands, out) is out
            assert_same(buffer, np.pad(expected, 65, constant_values=1), (operation, length))
            for target in range(len(operands)):
                copies = [operand.copy() for operand in operands]
                function(*copies, copies[target])
                assert_same(copies[target], expected, (operation, length, target))


@cache
def scalar_table(case, operation):
    values = [*case.extremes()[1:], *case.random(seeded(case), 3, low=1).tolist()][-5:]
    function = getattr(case.reference, operation)
    return case.array(values), case.array([[function(a, b) for b in values] for a in values])


@every_field
def test_a_scalar_on_either_side(case):
    for operation in BINARY_OPERATIONS:
        function = getattr(case.core, operation)
        values, results = scalar_table(case, operation)
        for length, i in itertools.product((1, 67, 1100), range(len(values))):
            chosen = np.arange(length) % len(values)
            scalar, note = values[i, ...], (operation, length, values[i])
            assert_same(function(scalar, values[chosen]), results[i, chosen], note)
            assert_same(function(values[chosen], scalar), results[chosen, i], note)
        assert_same(function(values[0, ...], values[-1, ...]), results[0, -1, ...], operation)


@cache
def multiplication_table(case):
    elements = range(case.order)
    return case.array([[case.reference.multiply(a, b) for b in elements] for a in elements])


@pytest.mark.parametrize("case", [case for case in CASES if case.order <= 257], ids=repr)
def test_every_product_and_quotient_of_a_small_field(case):
    a, b = np.indices((case.order, case.order), case.dtype)
    products = multiplication_table(case)
    assert_same(case.core.multiply(a, b), products)
    assert_same(case.core.divide(products[1:], a[1:]), b[1:])


@pytest.mark.parametrize("order", [65537, 2**17 - 1, 2**30 - 35, 2**30 + 3, 1518500213, 2**31 - 19])
def test_products_on_either_side_of_a_multiple_of_the_prime(order):
    """An estimate of the quotient is most easily wrong where the remainder is extreme."""
    case = prime(order)
    a = [*range(order - 500, order), *case.random(seeded(case), 500, low=1).tolist()]
    for product in 1, order - 1:
        b = [product * pow(x, -1, order) % order for x in a]
        assert_same(case.core.multiply(case.array(a), case.array(b)), case.array([product] * 1000))


@every_field
def test_a_zero_divisor_raises_before_anything_is_written(case):
    for length, position in [(1, 0), (70, 0), (70, 69), (5000, 2500), (5000, 4999)]:
        divisors = case.random(seeded(case), length, low=1)
        divisors[position] = 0
        out = np.zeros_like(divisors)
        with pytest.raises(ZeroDivisionError):
            case.core.reciprocal(divisors, out)
        with pytest.raises(ZeroDivisionError):
            case.core.divide(np.ones_like(divisors), divisors, out)
        with pytest.raises(ZeroDivisionError):
            case.core.divide(divisors, case.array(0), out)
        assert not out.any()


@cache
def power_table(case):
    bases = [0, 1, case.order - 1, *case.random(seeded(case), 2).tolist()]
    exponents = [0, 1, 2, 3, 255, case.order - 2, case.order - 1, 2**63, 2**64 - 1]
    powers = [[case.reference.power(base, exponent) for exponent in exponents] for base in bases]
    return case.array(bases), np.array(exponents, np.uint64), case.array(powers)


@every_field
def test_power(case):
    bases, exponents, powers = power_table(case)
    for length in (0, 1, 65, 1100):
        i, j = seeded(length).integers(powers.shape, size=(length, 2)).T
        assert_same(case.core.power(bases[i], exponents[j]), powers[i, j], length)
        for k, exponent in enumerate(exponents):
            assert_same(case.core.power(bases[i], np.array(exponent)), powers[i, k], exponent)
        in_place = bases[i]
        assert case.core.power(in_place, exponents[j], in_place) is in_place
        assert_same(in_place, powers[i, j], length)


@typical_fields
def test_operands_that_need_conversion_or_an_explanation_are_declined(case):
    class Other(np.ndarray):
        pass

    a = np.ones(8, case.dtype)
    awkward = [a[:4], a.astype(np.int64), a.view(Other), 1]
    if case.dtype.itemsize > 1:
        awkward.append(a.astype(case.dtype.newbyteorder()))
    for b in awkward:
        assert case.core.multiply(a, b) is None
    assert case.core.add(a, a, layouts(a)["read-only"]) is None
    assert case.core.add(a, a, np.ones(7, case.dtype)) is None
    assert case.core.power(a, np.ones(8, np.int32)) is None
    assert case.core.power(a, np.ones(7, np.uint64)) is None
    assert type(case.core.multiply(a.view(Other), a.view(Other))) is Other


def dense(operation, *operands):
    """The result on contiguous copies, which the tests above compare with the reference."""
    return operation(*(np.array(x, order="C") for x in np.broadcast_arrays(*operands)))


@typical_fields
@pytest.mark.parametrize("shape", [(2, 3, 5), (3, 70, 67), (2, 2, 4100)])
def test_every_layout_and_broadcast(case, shape):
    a, b = case.random(seeded(case, shape), (2, *shape), low=1)
    exponents = (b % 3).astype(np.uint64)
    parts = [np.s_[...], np.s_[0], np.s_[:, :1], np.s_[..., :1], np.s_[0, 0, 0, ...]]
    for operation, second in ("multiply", b), ("divide", b), ("power", exponents):
        function = getattr(case.core, operation)
        for (layout, x), y, part in zip(
            layouts(a).items(), layouts(second).values(), itertools.cycle(parts)
        ):
            for pair in (x, y), (x, y[part]), (x[part], second), (x[..., :1], y[0, 0]):
                assert_same(function(*pair), dense(function, *pair), (operation, layout, part))
    for layout, x in {**layouts(a), "repeated": np.broadcast_to(a[0, 0, 0], shape)}.items():
        for function in case.core.negative, case.core.reciprocal:
            assert_same(function(x), dense(function, x), layout)
        assert_same(case.core.multiply(x, x), dense(case.core.multiply, x, x), layout)


@typical_fields
def test_out_of_any_layout_may_overlap_the_operands(case):
    square = case.random(seeded(case), (130, 130), low=1)
    for choose in (
        lambda x: (x, x.T, x),
        lambda x: (x.T, square, x.T),
        lambda x: (x, x[0], x),
        lambda x: (x[:-1], x[:-1], x[1:]),
        lambda x: (x[::-1], square, x),
        lambda x: (x[:, ::2], x[:, 1::2], x[:, ::2]),
        lambda x: (x[0, 0, ...], square, x),
    ):
        for function in case.core.add, case.core.divide:
            memory, expected = square.copy(), square.copy()
            choose(expected)[2][...] = dense(function, *choose(square)[:2])
            a, b, out = choose(memory)
            assert function(a, b, out) is out
            assert_same(memory, expected)


@typical_fields
def test_a_late_zero_in_a_strided_divisor_leaves_out_untouched(case):
    divisors = np.ones(40_000, case.dtype)[::2]
    divisors[-1] = 0
    out = np.zeros_like(divisors)
    with pytest.raises(ZeroDivisionError):
        case.core.reciprocal(divisors, out)
    assert not out.any()


def test_a_result_is_laid_out_as_numpy_would():
    a = np.ones((3, 4, 5), np.uint8)
    for x, y in (a.T, a.T), (a.T, a.T.copy()), (a.swapaxes(0, 1), a[0, 0]), (a[::-1], a):
        assert CASES[0].core.add(x, y).strides == (x ^ y).strides


@every_field
def test_single_inverses(case):
    for operand, expected in table(case, "reciprocal").T:
        assert_same(case.core.reciprocal(case.array(operand)), case.array(expected), operand)


@typical_fields
@pytest.mark.parametrize(("method", "name"), [("range_sums", "sum"), ("range_products", "product")])
def test_totals_of_ranges(case, method, name):
    starts = seeded(case).integers(40, size=90)
    stops = np.maximum([*starts[1:], 40], starts + 1)
    for inner, skipped in itertools.product((0, 1, 3, 9), (False, True)):
        a = case.random(seeded(case, inner), (2, 40, inner), low=name == "product")
        ranges = map(slice, starts + skipped, stops, strict=True)
        expected = np.stack([getattr(case.core, name)(a[:, each]) for each in ranges], 1)
        assert_same(getattr(case.core, method)(a, starts, skipped), expected, (inner, skipped))
    for outside in -1, 40:
        with pytest.raises(IndexError):
            getattr(case.core, method)(a, np.array([0, outside]), False)


@every_field
@pytest.mark.parametrize("operation", ["add", "multiply"])
def test_updates_at_positions(case, operation):
    cells, terms, expected = draw(case, operation, 200)
    update = getattr(case.core, f"{operation}_at")
    positions = seeded(case).permutation(200)
    update(cells, positions, terms[positions])
    assert_same(cells, expected)
    for outside in -1, 200:
        with pytest.raises(IndexError):
            update(cells, np.array([outside]), terms[:1])


@cache
def reduction_cases(case, name):
    shapes = [(1, n, 1) for n in (0, 1, 2, 15, 33, 64, 129, 1027)]
    shapes += [(2, 3, inner) for inner in (0, 2, 17, 65)] + [(0, 3, 2), (2, 0, 3), (33, 2, 1)]
    arrays = [case.random(seeded(case, shape), shape, low=name == "product") for shape in shapes]
    arrays.append(np.full((1, 300, 2), case.order - 1, case.dtype))
    arrays.append(case.array([[[1], [0], [1]]]))
    reduce = getattr(case.reference, name)
    results = [[[reduce(line) for line in block.T.tolist()] for block in a] for a in arrays]
    return [(a, case.array(r).reshape(a.shape[::2])) for a, r in zip(arrays, results, strict=True)]


@every_field
@pytest.mark.parametrize("name", ["sum", "product"])
def test_reductions(case, name):
    for a, expected in reduction_cases(case, name):
        assert_same(getattr(case.core, name)(a), expected, a.shape)
        for layout, view in layouts(a).items():
            assert_same(getattr(case.core, name)(view), expected, (a.shape, layout))


@every_field
def test_a_long_sum_does_not_overflow(case):
    count = 200_001
    a = np.full((1, count, 1), case.order - 1, case.dtype)
    expected = case.reference.multiply(case.order - 1, count % case.reference.characteristic)
    assert case.core.sum(a).item() == expected


@cache
def running_totals(case, operation):
    terms = case.random(seeded(case, operation), 9000, low=1)
    totals = itertools.accumulate(terms.tolist(), getattr(case.reference, operation))
    return terms, case.array(list(totals))


@typical_fields
@pytest.mark.parametrize(
    ("method", "operation"), [("running_sum", "add"), ("running_product", "multiply")]
)
def test_running_totals_across_pieces(case, method, operation):
    terms, totals = running_totals(case, operation)
    for length, inner in [*itertools.product((0, 1, 2, 129, 9000), (1, 3)), (300, 17), (70, 130)]:
        a, expected = (np.tile(x[None, :length, None], (2, 1, inner)) for x in (terms, totals))
        assert_same(getattr(case.core, method)(a), expected, (length, inner))
