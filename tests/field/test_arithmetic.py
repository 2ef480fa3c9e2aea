import operator
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from fewbits import GF

BINARY = [
    (np.add, operator.add, operator.iadd, "add"),
    (np.subtract, operator.sub, operator.isub, "subtract"),
    (np.multiply, operator.mul, operator.imul, "multiply"),
    (np.divide, operator.truediv, operator.itruediv, "divide"),
    (np.floor_divide, operator.floordiv, operator.ifloordiv, "divide"),
]


@settings(max_examples=12)
@given(shapes=mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=3, max_dims=3))
def test_broadcasting(F, ref, lift, shapes):
    a = F.Random(shapes.input_shapes[0][::-1], seed=1).T
    b = F.Random(shapes.input_shapes[1], low=1, seed=2)
    for ufunc, symbol, _, name in BINARY[:4]:
        expected = lift(getattr(ref, name), a, b)
        for result in ufunc(a, b), symbol(a, b):
            assert (type(result), result.shape) == (F, shapes.result_shape)
            assert result.tolist() == expected


@pytest.mark.parametrize("step", [1, -2])
@pytest.mark.parametrize(("ufunc", "symbol", "in_place", "name"), BINARY)
def test_out_where_and_in_place(F, ref, lift, ufunc, symbol, in_place, name, step):
    a, b = F.Random(4, seed=1), F.Random(4, low=1, seed=2)
    expected = lift(getattr(ref, name), a, b)
    out = F.Ones(4 * abs(step))[::step]
    assert ufunc(a, b, out=out, where=[True, False, False, True]) is out
    assert out.tolist() == [expected[0], 1, 1, expected[3]]
    assert ufunc(a, b, out=out) is out
    assert out.tolist() == expected
    out[...] = a
    assert in_place(out, b) is out
    assert out.tolist() == expected
    assert ufunc(a, b, out=F.Zeros((2, 4))).tolist() == [expected] * 2
    assert ufunc.outer(a, b[:1]).tolist() == lift(getattr(ref, name), a[:, None], b[:1])


def test_unary_operations(F, ref, lift):
    for x in F.Random(6, low=1, seed=1), F.Random(6, low=1, seed=1)[::2], F(1):
        assert (-x).tolist() == np.negative(x).tolist() == lift(ref.negative, x)
        assert (x**-1).tolist() == np.reciprocal(x).tolist() == lift(ref.inverse, x)
        assert np.square(x).tolist() == lift(ref.multiply, x, x)
        assert (+x).tolist() == x.tolist()
        assert not np.shares_memory(+x, x)
        quotient, remainder = divmod(x, x)
        assert (quotient == 1).all()
        assert not remainder.any()
        assert not (x % x).any()


def test_overlapping_output(F, ref, lift):
    x = F.Random(40, seed=1)
    expected = lift(ref.multiply, x[1:], x[:-1])
    x[1:] *= x[:-1]
    assert x[1:].tolist() == expected


def test_operands_longer_than_a_buffer():
    F = GF(65521)
    a, b = F.Random((700, 1), seed=1), F.Random(600, seed=2)[::-2]
    assert np.array_equal(a * b, np.asarray(a, int) * np.asarray(b, int) % 65521)


def test_broadcasting_does_not_expand_the_operands():
    a = GF(256).Random((2000, 1), seed=1)
    tracemalloc.start()
    product = a * a.T
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * product.nbytes


@pytest.mark.parametrize("step", [1, 2])
def test_zero_divisor_leaves_the_output_untouched(step):
    F = GF(2**32)
    divisor, out = F.Ones(200_000)[::step], F.Zeros(200_000 // step)
    divisor[-1] = 0
    jobs = [
        lambda: np.divide(F(1), divisor, out=out),
        lambda: np.reciprocal(divisor, out=out),
        lambda: np.power(divisor, -3, out=out),
        lambda: np.power(divisor, np.full(len(out), -1), out=out),
        lambda: np.remainder(F(1), divisor, out=out),
        lambda: np.divide.accumulate(divisor, out=out),
        lambda: divisor**-1,
    ]
    for job in jobs:
        with pytest.raises(ZeroDivisionError):
            job()
        assert not out.any()
    assert np.reciprocal(divisor, where=divisor != 0, out=out)[-2:].tolist() == [1, 0]


@pytest.mark.parametrize(("ufunc", "last"), [(np.divide, 5), (np.remainder, 0)])
def test_only_a_chosen_zero_divisor_is_an_error(ufunc, last):
    F = GF(7)
    out = F([2, 2])
    with pytest.raises(ZeroDivisionError):
        ufunc(F(1), F([0, 3]), out=out, where=[True, False])
    assert out.tolist() == [2, 2]
    assert ufunc(F(1), F([0, 3]), out=out, where=[False, True]).tolist() == [2, last]


@settings(max_examples=15)
@given(n=st.integers(-(2**80), 2**80) | st.integers(-3, 3))
def test_python_integers_as_multipliers_and_exponents(F, ref, lift, n):
    x = F.Random(2, low=1, seed=1)
    multiples = lift(ref.multiply, x, n % F.characteristic)
    assert (x * n).tolist() == (n * x).tolist() == (x * [n, n]).tolist() == multiples
    powers = lift(ref.power, x, n)
    assert (x**n).tolist() == np.power(x, n).tolist() == (x ** [n, n]).tolist() == powers


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
def test_integer_arrays_as_multipliers_and_exponents(F, ref, lift, dtype):
    n = np.array([np.iinfo(dtype).min, 0, 1, np.iinfo(dtype).max], dtype)
    x = F.Random((2, 1), low=1, seed=1)
    multiples = lift(ref.multiply, x, n.astype(object) % F.characteristic)
    assert (n * x).tolist() == np.multiply.outer(x[:, 0], n).tolist() == multiples
    assert (x**n).tolist() == lift(ref.power, x, n)
    assert (x[0, 0] ** n).tolist() == lift(ref.power, x[0, 0], n)
    assert (n[-1] * x).tolist() == [row[-1:] for row in multiples]


@pytest.mark.parametrize("F", [GF(2**9), GF(521)])
def test_powers_of_arrays_larger_than_the_field(F, ref, lift):
    x, exponents = np.tile(F.elements, (3, 1)), np.array([[0], [F.order - 1], [300]])
    expected = lift(ref.power, x, exponents)
    assert (x**exponents).tolist() == expected
    assert (x**300).tolist() == [expected[2]] * 3


def test_powers_of_zero(F):
    exponents = [0, 1, F.order - 1, 5 * (F.order - 1)]
    assert [F(0) ** n for n in exponents] == (F(0) ** exponents).tolist() == [1, 0, 0, 0]
    assert (F([0, 1]) ** [2, -1]).tolist() == [0, 1]
    with pytest.raises(ZeroDivisionError):
        F(0) ** (1 - F.order)


def test_in_place_power_and_multiple():
    x = alias = GF(7)([2, 3])
    x **= -1
    x **= 2
    x *= 10
    assert alias.tolist() == [6, 5]


@pytest.mark.parametrize(
    "in_place", [row[2] for row in BINARY] + [operator.imod, operator.ixor, operator.iand]
)
def test_in_place_operators_rebind_a_scalar(in_place):
    F = GF(16)
    a = F(3)
    assert in_place(a, F(6)) != 3
    assert a == 3


def test_bit_operations_in_binary_fields():
    F = GF(32)
    x = F([1, 6, 15])
    results = x ^ F(3), x & 5, 16 | x, x >> 1, x << 1, x >> 200, np.bitwise_and.reduce(x[:0])
    expected = [[2, 5, 12], [1, 4, 5], [17, 22, 31], [0, 3, 7], [2, 12, 30], [0, 0, 0], 31]
    assert [result.tolist() for result in results] == expected
    assert {type(result) for result in results} == {F}
    for bad in lambda: x << 2, lambda: x << 200, lambda: x ^ 32, lambda: x >> -1:
        with pytest.raises(ValueError, match=r"shift|must lie"):
            bad()
    with pytest.raises(TypeError, match="not supported"):
        GF(7)(3) ^ GF(7)(4)


def test_comparisons_are_plain():
    x = GF(7)([0, 3, 6])
    results = x == 3, x != x[::-1], x < [1, 1, 300], np.logical_not(x), x == -1
    assert {type(result) for result in results} == {np.ndarray}
    assert np.array(results, int).tolist() == [[0, 1, 0], [1, 0, 1], [1, 0, 1], [1, 0, 0], [0] * 3]
    assert 3 in x
    assert 4 not in x


@pytest.mark.parametrize(
    ("job", "error", "message"),
    [
        (lambda x: x + 1, TypeError, r"must be a GF\(7\) array, got int"),
        (lambda x: np.ones(2, np.uint8) - x, TypeError, "got ndarray"),
        (lambda x: x / 2, TypeError, "must be a"),
        (lambda x: x**x, TypeError, "ordinary integers"),
        (lambda x: 2**x, TypeError, "first operand"),
        (lambda x: pow(x, 2, 5), TypeError, "unsupported"),
        (lambda x: x * [x[0], x[1]], TypeError, "ordinary integers"),
        (lambda x: x * 0.5, ValueError, "whole"),
        (lambda x: x**0.5, ValueError, "whole"),
        (lambda x: x * np.ma.array([1, 2], mask=[0, 1]), ValueError, "masked"),
        (lambda x: x + GF(5)([1, 2]), TypeError, r"cannot mix arrays of GF\(7\) and GF\(5\)"),
        (lambda x: x * GF(8)(1), TypeError, "cannot mix"),
        (lambda x: x == GF(5)(1), TypeError, "cannot mix"),
        (lambda x: x + GF(7)([1, 2, 3]), ValueError, "broadcast"),
        (lambda x: np.add(x, x, out=np.zeros(2, np.uint8)), TypeError, "output must be"),
        (lambda x: np.add(x, x, out=GF(5)([0, 0])), TypeError, "cannot mix"),
        (lambda x: np.add(x, x, out=x[:1]), ValueError, "shape"),
        (lambda x: np.add(x, x, out=np.broadcast_to(x, 2)), ValueError, "read-only"),
        (lambda x: np.add(x, x, where=[1, 0]), TypeError, "boolean"),
        (lambda x: np.add(x, x, dtype=float), TypeError, "dtype"),
        (lambda x: np.multiply([5, 5], [5, 5], out=x), TypeError, "must be a"),
        (lambda x: np.equal(x, x, out=x), TypeError, "plain"),
    ],
)
def test_bad_operands(job, error, message):
    x = GF(7)([1, 2])
    with pytest.raises(error, match=message):
        job(x)
    assert x.tolist() == [1, 2]


@pytest.mark.parametrize(
    "exponent", [0, 1, -1, 2**43 - 1, -(2**43) + 1, 2**43, 2**63 - 1, -(2**63)]
)
def test_arrays_of_exponents_at_the_limits_of_the_tables(exponent):
    order = 2**20 - 3
    x = GF(order).Random(2**16, low=1, seed=1)
    powers = x ** np.full(x.shape, exponent)
    assert powers[:50].tolist() == [pow(base, exponent, order) for base in x[:50].tolist()]
