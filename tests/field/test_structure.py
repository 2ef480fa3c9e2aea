import numpy as np
import pytest

from fewbits import GF

GOLDILOCKS = 2**64 - 2**32 + 1


@pytest.mark.parametrize("order", [2, 3, 17, 256, 65537, 2**40, 998244353, 2**61 - 1, GOLDILOCKS])
def test_square_roots(order, reference_of, lift):
    F = GF(order)
    ref = reference_of(F)
    x = np.append(F.Random(10, seed=1), [0, 1]).reshape(3, 4).T
    assert x.is_square().tolist() == lift(ref.is_square, x)
    assert np.sqrt(x * x).tolist() == lift(ref.sqrt, x * x)
    assert np.sqrt(F(1)) == 1
    assert F(1).is_square() is True


@pytest.mark.parametrize("order", [7, GOLDILOCKS])
@pytest.mark.parametrize("error", [ValueError, ArithmeticError])
def test_undefined_results(order, error):
    F = GF(order)
    g = F.primitive_element
    with pytest.raises(error, match=f"{g} is not a square"):
        np.sqrt(F([4, g]))
    with pytest.raises(error, match="not a square"):
        np.sqrt(g)
    with pytest.raises(error, match="0 has no logarithm"):
        np.log(F([1, 0]))
    with pytest.raises(error, match="0 has no multiplicative order"):
        F([1, 0]).multiplicative_order()


@pytest.mark.parametrize("F", [GF(2), GF(3), GF(64), GF(97), GF(16, 0b11111)])
def test_logarithms_and_orders_in_small_fields(F, ref, lift):
    x, bases = F.units, F.primitive_elements[:3, None]
    assert np.log(x).tolist() == lift(ref.log, x, F.primitive_element)
    assert x.log(bases).tolist() == lift(ref.log, x, bases)
    assert x.multiplicative_order().tolist() == lift(ref.multiplicative_order, x)
    assert type(np.log(F(1))) is type(F(1).multiplicative_order()) is int


@pytest.mark.parametrize("order", [2**20, 2**21, 2**31, 2**62, 2**64, 2**61 - 1, GOLDILOCKS])
def test_logarithms_in_large_fields(order, reference_of):
    F = GF(order)
    ref, g = reference_of(F), int(F.primitive_element)
    exponents = [0, 1, order - 2, order // 3, 0x9E3779B97F4A7C15 % (order - 1)]
    x = F([ref.power(g, e) for e in exponents])
    assert x.log().tolist() == exponents
    assert x[3].log() == exponents[3]
    assert x.log(ref.inverse(g)).tolist() == [-e % (order - 1) for e in exponents]
    assert x[:0].log().shape == (0,)


def test_many_logarithms_at_once():
    F = GF(2**23)
    x = F.Random((300, 300), low=1, seed=1)
    assert np.array_equal(F.primitive_element ** x.log(), x)


def test_logarithms_out_of_reach_or_to_a_bad_base():
    with pytest.raises(ValueError, match=r"prime factor 2305843009213693951.*2\^44"):
        GF(2**61)(3).log()
    for base in 0, 2:
        with pytest.raises(ValueError, match="primitive"):
            GF(7)(4).log(base)


@pytest.mark.parametrize("order", [2**64, GOLDILOCKS, 2**31 - 1])
def test_orders_in_large_fields(order, reference_of):
    F = GF(order)
    ref, g = reference_of(F), int(F.primitive_element)
    orders = [n for n in (1, 2, 3, 9, 15, 2**32, 65537, order - 1) if (order - 1) % n == 0]
    x = F([ref.power(g, (order - 1) // n) for n in orders])
    assert x.multiplicative_order().tolist() == orders


def test_many_orders_at_once():
    F = GF(998244353)
    exponents = np.arange(70_000).reshape(2, -1)
    orders = (F.primitive_element**exponents).multiplicative_order()
    assert np.array_equal(orders, (F.order - 1) // np.gcd(exponents, F.order - 1))


def test_additive_order_trace_and_norm(F, ref, lift):
    x = np.append(F.Random(3, low=1, seed=1), 0)
    assert x.additive_order().tolist() == [F.characteristic] * 3 + [1]
    assert x.field_trace().tolist() == lift(ref.trace, x)
    assert x.field_norm().tolist() == lift(ref.norm, x)
    assert type(x.field_trace()) is type(x[0].field_norm()) is F.prime_subfield


@pytest.mark.parametrize("method", ["minimal_poly", "characteristic_poly"])
def test_polynomial_methods_say_why_they_are_missing(method):
    with pytest.raises(NotImplementedError, match="polynomial"):
        getattr(GF(16)(2), method)()
