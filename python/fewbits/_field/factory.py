"""`GF`: checks the description of a field, and makes its array type once."""

import copyreg
import functools
import sys
from typing import Any

import numpy as np

from fewbits._field import polynomials
from fewbits._field.array import FieldArray
from fewbits._field.domain import Domain
from fewbits._field.metaclass import FieldType
from fewbits._field.operands import as_element
from fewbits._field.polynomials import MAX_DEGREE
from fewbits._field.primes import is_prime, prime_factors
from fewbits._field.ufuncs import KERNEL_NAMES
from fewbits._validation import as_choice, as_count, as_flag

_SUPPORTED = f"order must be 2^m with m from 1 to {MAX_DEGREE}, or a prime below 2^64"
# Arguments of these types are equal only if they mean the same.
_REMEMBERED = frozenset({int, str, type(None)})

_fields: dict[tuple[int, int | None, int | None], type[FieldArray]] = {}


def GF(
    order: int,
    *arguments: Any,
    irreducible_poly: Any = None,
    primitive_element: Any = None,
    verify: bool = True,
    compile: str | None = None,
    repr: str | None = None,
) -> type[FieldArray]:
    """The array type of a finite field. The same field always gives the same type.

    Call it as `GF(order, irreducible_poly=None, primitive_element=None)`. As in galois, a prime
    and a degree may stand for the order: `GF(2, 8)` is `GF(256)`.

    Args:
        order: 2^m for m from 1 to 64, or a prime below 2^64.
        irreducible_poly: For GF(2^m), a polynomial of degree m over GF(2): an integer whose bit i
            is the coefficient of x^i, a string such as 'x^4 + x + 1', or coefficients from the
            highest degree down. The default is the Conway polynomial.
        primitive_element: The base of logarithms and roots of unity. The default is the smallest.
        verify, compile, repr: Accepted for galois's sake, and without effect.
    """
    if compile is not None:
        FieldArray.compile(compile)
    if repr is not None:
        as_choice(repr, "repr", ("int", "poly", "power"))
    if verify is not True:
        as_flag(verify, "verify")
    description = order, arguments, irreducible_poly, primitive_element
    if _REMEMBERED.issuperset(map(type, (order, irreducible_poly, primitive_element, *arguments))):
        return _remembered(*description)
    return _described(*description)


def _described(
    order: int, arguments: tuple[Any, ...], irreducible_poly: Any, primitive_element: Any
) -> type[FieldArray]:
    order = as_count(order, "order", minimum=2)
    if arguments and isinstance(arguments[0], int | np.integer) and is_prime(order):
        order **= as_count(arguments[0], "degree", minimum=1, maximum=MAX_DEGREE)
        arguments = arguments[1:]
    keywords = [irreducible_poly, primitive_element]
    if len(arguments) > 2 or any(value is not None for value in keywords[: len(arguments)]):
        raise TypeError("GF takes irreducible_poly and primitive_element once each")
    irreducible_poly, primitive_element = [*arguments, *keywords[len(arguments) :]]

    field = _field(order, _polynomial(order, irreducible_poly), None)
    return field if primitive_element is None else _with_generator(field._domain, primitive_element)


_remembered = functools.lru_cache(maxsize=256)(_described)


def _polynomial(order: int, given: Any) -> int | None:
    """The polynomial of a binary field; None for any other order."""
    if order > 1 << MAX_DEGREE:
        raise ValueError(f"{_SUPPORTED}, got one of {order.bit_length()} bits")
    if order.bit_count() > 1:
        if given is not None:
            _check_odd_order(order)
            raise ValueError(f"irreducible_poly does not apply to the prime field GF({order})")
        return None
    degree = order.bit_length() - 1
    if given is None:
        return polynomials.conway(degree)
    polynomial = polynomials.as_polynomial(given, "irreducible_poly")
    if polynomial >> degree != 1:
        raise ValueError(
            f"irreducible_poly must have degree {degree}, leading term included, "
            f"got {polynomial:#x}"
        )
    if (order, polynomial, None) not in _fields and not polynomials.is_irreducible(polynomial):
        raise ValueError(
            f"irreducible_poly must be irreducible, got {polynomials.to_text(polynomial)}"
        )
    # Both linear polynomials give the same GF(2).
    return polynomial if degree > 1 else polynomials.conway(1)


def _check_odd_order(order: int) -> None:
    if is_prime(order):
        return
    factors = prime_factors(order)
    if factors[0] == factors[-1]:
        raise ValueError(
            f"{_SUPPORTED}, got {factors[0]}^{len(factors)}: "
            "extension fields of odd characteristic are not supported"
        )
    raise ValueError(
        f"{_SUPPORTED}, got {order} = {' * '.join(map(str, factors))}: "
        "no field has a composite order that is not a prime power"
    )


def _with_generator(domain: Domain, given: Any) -> type[FieldArray]:
    generator = as_element(domain, given, "primitive_element")
    if not domain.is_primitive(generator):
        raise ValueError(f"primitive_element must generate all units of {domain}, got {generator}")
    chosen = None if generator == domain.generator else generator
    return _field(domain.order, domain.polynomial, chosen)


def _field(order: int, polynomial: int | None, generator: int | None) -> type[FieldArray]:
    key = order, polynomial, generator
    if key in _fields:
        return _fields[key]
    if polynomial is None:
        _check_odd_order(order)
    domain = Domain(*key)
    domain.prime_subfield = domain if domain.degree == 1 else GF(2)._domain
    unique_name = f"{domain} generated by {generator}" if generator else str(domain)
    namespace = {
        "__slots__": (),
        "__module__": "fewbits",
        "__qualname__": unique_name,
        "__doc__": FieldArray.__doc__,
        "_domain": domain,
        "_core": domain.core,
        "_kernels": {ufunc: getattr(domain.core, name) for ufunc, name in KERNEL_NAMES.items()},
    }
    domain.array_type = FieldType(domain.name, (FieldArray,), namespace)
    # If threads race, all of them get the first type stored.
    field = _fields.setdefault(key, domain.array_type)
    # cloudpickle, and so joblib and Dask, would try to copy a class that its module lacks.
    setattr(sys.modules[field.__module__], unique_name, field)
    return field


def _reduce_field(field: FieldType) -> Any:
    if "_core" not in vars(field):
        return field.__qualname__
    domain = field._domain
    polynomial = domain.polynomial if domain.degree > 1 else None
    return GF, (domain.order, polynomial, domain.chosen_generator)


# Pickles then name only the public function.
GF.__module__ = "fewbits"
copyreg.pickle(FieldType, _reduce_field)
