import copy
import math
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

import fewbits
from fewbits import GF, FieldArray

PRIMES = [3, 251, 257, 65521, 65537, 2**31 - 1, 2**32 - 5, 2**32 + 15, 2**61 - 1, 2**64 - 59]


@pytest.mark.parametrize("order", [2**m for m in range(1, 65)] + PRIMES)
def test_every_field_agrees_with_the_reference(order, reference_of, lift):
    F = GF(order)
    ref = reference_of(F)
    a = np.append(F.Random(4, seed=1), [0, order - 1])
    b = np.append(F.Random(4, low=1, seed=2), [1, order - 1])
    assert (F.order, F.characteristic, F.degree) == (order, ref.characteristic, ref.degree)
    assert a.dtype == np.min_scalar_type(order - 1) == F.dtypes[0]
    assert (a + b).tolist() == lift(ref.add, a, b)
    assert (a - b).tolist() == lift(ref.subtract, a, b)
    assert (a * b).tolist() == lift(ref.multiply, a, b)
    assert lift(ref.multiply, a / b, b) == a.tolist()
    assert int(a @ b) == ref.sum(lift(ref.multiply, a, b))
    assert int(a[0].field_trace()) == ref.trace(int(a[0]))


@pytest.mark.parametrize(
    ("degree", "polynomial"),
    [(8, 0x11D), (16, 0x1002D), (32, 0x100008299), (64, 0x10000000247F43CB7)],
)
def test_published_conway_polynomials(degree, polynomial):
    assert GF(2**degree).irreducible_poly == polynomial


@pytest.mark.parametrize("degree", range(2, 65))
def test_default_polynomials_are_primitive_and_compatible_with_subfields(degree):
    F = GF(2**degree)
    assert F.is_primitive_poly
    assert F.primitive_element == 2
    for sub in (d for d in range(1, degree) if degree % d == 0):
        root = F(2) ** ((F.order - 1) // (2**sub - 1))
        terms = [i for i in range(sub + 1) if GF(2**sub).irreducible_poly >> i & 1]
        assert (root ** np.array(terms)).sum() == 0


class Polynomial:
    def __int__(self):
        return 0x11B


@pytest.mark.parametrize(
    "polynomial",
    [
        0x11B,
        np.uint16(0x11B),
        "x^8 + x^4 + x^3 + x + 1",
        "1+x+x**3+1*x**4+0x^5+x**8",
        [1, 0, 0, 0, 1, 1, 0, 1, 1],
        np.array([1, 0, 0, 0, 1, 1, 0, 1, 1]),
        Polynomial(),
    ],
)
def test_polynomial_forms(polynomial):
    AES = GF(256, irreducible_poly=polynomial)
    assert AES is GF(256, 0x11B) is GF(2, 8, irreducible_poly=0x11B)
    assert AES is not GF(256)
    assert AES(0x57) * AES(0x83) == 0xC1  # FIPS 197


def test_exactly_the_irreducible_polynomials_are_accepted():
    def accepted(polynomial):
        try:
            return GF(64, polynomial).order == 64
        except ValueError:
            return False

    # Gauss's count for degree 6.
    assert sum(map(accepted, range(64, 128))) == (2**6 - 2**3 - 2**2 + 2) // 6


def test_one_type_for_each_field():
    assert GF(2, 8) is GF(256.0) is GF(np.int64(256)) is GF(256, 0x11D, 2) is GF(order=256)
    assert GF(256, verify=False, compile="jit-lookup", repr="int") is GF(256)
    assert GF(7, 1) is GF(7, primitive_element=3) is GF(7)
    assert fewbits.GF2 is GF(2) is GF(2, irreducible_poly="x") is GF(256).prime_subfield
    assert issubclass(GF(7), FieldArray)


def test_chosen_primitive_element():
    F = GF(7, primitive_element=5)
    assert F.primitive_element == 5
    assert F(5).log() == 1
    assert F(3) + GF(7)(5) == 1
    assert GF(16, primitive_element="x + 1").primitive_element == 3


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((10,), ValueError, r"10 = 2 \* 5"),
        ((3215031751,), ValueError, "composite"),
        ((3825123056546413051,), ValueError, "composite"),
        (((2**32 - 5) * (2**16 + 1),), ValueError, r"65537 \* 4294967291"),
        ((9,), ValueError, r"3\^2.*odd characteristic"),
        ((65537**2,), ValueError, "odd characteristic"),
        ((3, 5), ValueError, "odd characteristic"),
        ((2**65,), ValueError, "66 bits"),
        ((2**64 + 13,), ValueError, "below 2"),
        ((2, 10**9), ValueError, "degree must be at most 64"),
        ((1,), ValueError, "at least 2"),
        ((-7,), ValueError, "at least 2"),
        ((7.5,), ValueError, "whole"),
        (("7",), TypeError, "order"),
        ((True,), TypeError, "order"),
        ((256, 0x101), ValueError, r"irreducible, got x\^8 \+ 1"),
        ((16, "x^4 + x^2 + 1"), ValueError, "irreducible"),
        ((256, 0x1D), ValueError, "degree 8"),
        ((256, 0x211), ValueError, "degree 8"),
        ((256, 285.5), ValueError, "whole"),
        ((16, "x^4 + y"), ValueError, "such as"),
        ((16, [1, 0, 0, 2, 1]), ValueError, "coefficients"),
        ((7, "x + 1"), ValueError, "prime field"),
        ((7, None, 2), ValueError, "generate"),
        ((7, None, 0), ValueError, "generate"),
        ((256, 0x11B, 2), ValueError, "generate"),
        ((16, 19, 2, 1), TypeError, "once each"),
    ],
)
def test_bad_fields(arguments, error, message):
    with pytest.raises(error, match=message):
        GF(*arguments)


@pytest.mark.parametrize("order", [2, 3, 16, 31, 41, 64])
def test_class_properties(order, reference_of):
    F = GF(order)
    ref = reference_of(F)
    units = list(range(1, order))
    primitive = [a for a in units if ref.multiplicative_order(a) == order - 1]
    assert F.elements.tolist() == [0, *units]
    assert F.units.tolist() == units
    assert F.primitive_element == primitive[0]
    assert F.primitive_elements.tolist() == primitive
    assert F.squares.tolist() == sorted({ref.multiply(a, a) for a in range(order)})
    assert F.non_squares.tolist() == [a for a in units if not ref.is_square(a)]
    assert F.is_prime_field != F.is_extension_field == (ref.degree > 1)
    for n in {math.gcd(order - 1, k) for k in range(order)}:
        roots = [a for a in units if ref.multiplicative_order(a) == n]
        assert F.primitive_roots_of_unity(n).tolist() == roots
        assert F.primitive_root_of_unity(n) == ref.power(primitive[0], (order - 1) // n)
    with pytest.raises(ValueError, match="must divide"):
        F.primitive_root_of_unity(order)


def test_text():
    assert repr(GF(16)([1, 12])) == "GF([ 1, 12], order=2^4)"
    assert repr(GF(7)([[1, 2], [3, 4]])) == "GF([[1, 2],\n    [3, 4]], order=7)"
    assert str(GF(7)([1, 2])) == "[1 2]"
    assert (repr(GF(7)(3)), str(GF(7)(3)), f"{GF(256)(30):#x}") == ("GF(3, order=7)", "3", "0x1e")
    assert repr(GF(256, 0x11B)) == "<class 'fewbits.GF(2^8, irreducible_poly=0x11b)'>"
    assert "irreducible_poly: x + 28\n" in GF(31).properties
    assert "primitive_element" in dir(GF(7))


FIELDS = [GF(2), GF(256, 0x11B), GF(2**64), GF(2**64 - 59), GF(7, primitive_element=5)]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("F", FIELDS)
def test_pickle(F, protocol):
    assert pickle.loads(pickle.dumps(F, protocol)) is F
    assert pickle.loads(pickle.dumps(FieldArray, protocol)) is FieldArray
    for x in F.Random((3, 4), seed=0)[::2].T, F(1), F([]):
        restored = pickle.loads(pickle.dumps(x, protocol))
        assert (type(restored), restored.shape, restored.tolist()) == (F, x.shape, x.tolist())


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copy(duplicate):
    x = GF(7)([1, 2])
    y = duplicate(x)
    y[0] = 5
    assert (type(y), x.tolist(), y.tolist()) == (GF(7), [1, 2], [5, 2])
    assert duplicate(GF(7)) is GF(7)


def run_python(code, stdin=b""):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout.decode()


@pytest.mark.spawns
def test_cloudpickle_ships_fields_and_local_subclasses():
    fields = [GF(7), GF(7, primitive_element=5), GF(16), GF(16, 0x19)]

    class Symbols(GF(7)):
        pass

    a, x = Symbols([[1, 2], [3, 4]]), GF(16)(2)
    assert pickle.loads(cloudpickle.dumps(fields)) == fields
    data = cloudpickle.dumps(lambda: (type(a @ a) is Symbols, (a @ a).tolist(), x / GF(16)(3)))
    code = "import pickle, sys; print(*pickle.load(sys.stdin.buffer)())"
    assert run_python(code, data).strip() == "True [[0, 3], [1, 1]] 15"


@pytest.mark.spawns
def test_pickle_opens_in_a_fresh_process():
    data = pickle.dumps((GF(256, 0x11B), GF(256, 0x11B)([0x80])))
    code = "import pickle, sys; F, x = pickle.load(sys.stdin.buffer); print(x * F(2))"
    assert run_python(code, data).strip() == f"[{0x1B}]"


@pytest.mark.spawns
def test_first_product_imports_nothing_heavy():
    code = (
        "import sys, numpy; before = set(sys.modules); import fewbits; x = fewbits.GF(256)([[3]]);"
        "x * x @ x; print(*set(sys.modules) - before)"
    )
    heavy = {"numpy.random", "numpy.ma", "numpy.fft", "scipy", "importlib.metadata"}
    loaded = set(run_python(code).split())
    assert "fewbits._core" in loaded
    assert not loaded & {*heavy, "fewbits.gf2", "fewbits.erasure"}


def test_submodules_load_on_first_use():
    assert fewbits.gf2.BitMatrix.__name__ == "BitMatrix"
    assert "erasure" in dir(fewbits)
    with pytest.raises(AttributeError, match="no attribute 'missing'"):
        _ = fewbits.missing
