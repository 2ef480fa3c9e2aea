"""What defines one field, and the link between it and its array type."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from fewbits import _core
from fewbits._field import polynomials
from fewbits._field.primes import prime_factors
from fewbits._validation import check_size

type Array = np.ndarray[Any, Any]
type Kernel = Callable[..., Array | None]

ALWAYS_ALLOWED_SIZE = _core.MAX_BYTES // 8
"""This many elements fit the size limit in any field, so short calls need not ask."""

_wrap = _core.field_array.wrap
_INTEGER_TYPES = (np.uint8, np.uint16, np.uint32, np.uint64, np.int8, np.int16, np.int32, np.int64)


class UndefinedError(ValueError, ArithmeticError):
    """An element has no root, logarithm or order. Code written for galois catches the latter."""


class ElementArray(_core.field_array.Operators):
    """The base of all field types, for the modules that those are built on."""

    __slots__ = ()
    _domain: ClassVar[Domain]


class Domain:
    """One field. The modules that compute take a domain and plain arrays of its dtype."""

    array_type: type[Any]
    prime_subfield: Domain

    def __init__(self, order: int, polynomial: int | None, chosen_generator: int | None) -> None:
        """`polynomial` is None for an odd prime. `chosen_generator` replaces the smallest."""
        self.order = order
        self.polynomial = polynomial
        self.chosen_generator = chosen_generator
        self.dtype = np.dtype(np.min_scalar_type(order - 1).str)
        self.fills_dtype = order == 1 << 8 * self.dtype.itemsize
        if polynomial is None:
            self.characteristic, self.degree = order, 1
            self.core = _core.Field.prime(order)
        else:
            self.characteristic, self.degree = 2, order.bit_length() - 1
            self.core = _core.Field.binary(self.degree, polynomial ^ order)
        self.order_text = str(order) if self.degree == 1 else f"2^{self.degree}"
        self.name = f"GF({self.order_text})"
        self._full_name = self.name
        if polynomial is not None and polynomial != polynomials.conway(self.degree):
            self._full_name = f"GF({self.order_text}, irreducible_poly={polynomial:#x})"

    def __str__(self) -> str:
        """The name, with the polynomial if that is not the default."""
        return self._full_name

    def for_subclass(self, array_type: type[Any]) -> Domain:
        """The same field, with results of another type."""
        domain = object.__new__(Domain)
        vars(domain).update(vars(self), array_type=array_type)
        return domain

    def __reduce__(self) -> tuple[Any, ...]:
        # cloudpickle copies the attributes of a script's subclass, having made that class anew.
        return getattr, (self.array_type, "_domain")

    def wrap(self, elements: Any) -> Any:
        """A field array on the memory of `elements`, which are trusted to lie in the field."""
        return _wrap(self.array_type, elements)

    def scalar(self, element: int) -> Array:
        return np.array(element, self.dtype)

    def zeros(self, shape: tuple[int, ...]) -> Array:
        self.check_result(shape)
        return np.zeros(shape, self.dtype)

    def identity(self, size: int) -> Array:
        self.check_result((size, size))
        return np.eye(size, dtype=self.dtype)

    def elements(self) -> Array:
        self.check_result((self.order,))
        return np.arange(self.order, dtype=self.dtype)

    def check_result(self, shape: tuple[int, ...]) -> None:
        if math.prod(shape) > ALWAYS_ALLOWED_SIZE:
            check_size(shape, self.dtype.itemsize, "the result")

    def fits(self, dtype: np.dtype[Any]) -> bool:
        """Whether `dtype` is an integer type that holds every element."""
        kind = dtype.kind
        return kind in "iu" and self.order <= 1 << 8 * dtype.itemsize - (kind == "i")

    def scalar_power(self, element: int, exponent: int) -> int:
        """A power of a non-zero element."""
        power = self.core.power(self.scalar(element), np.array(exponent % (self.order - 1), "u8"))
        assert power is not None
        return int(power)

    @functools.cached_property
    def group_factors(self) -> list[int]:
        """The prime factors, with repeats, of the order of the multiplicative group."""
        return prime_factors(self.order - 1)

    @functools.cached_property
    def generator(self) -> int:
        """The primitive element to which logarithms and roots of unity refer."""
        return self.chosen_generator or next(filter(self.is_primitive, range(1, self.order)))

    @functools.cached_property
    def has_primitive_polynomial(self) -> bool:
        return self.degree == 1 or self.is_primitive(0b10)

    @functools.cached_property
    def integer_types(self) -> tuple[type[np.integer[Any]], ...]:
        return tuple(kind for kind in _INTEGER_TYPES if self.fits(np.dtype(kind)))

    def is_primitive(self, element: int) -> bool:
        cofactors = ((self.order - 1) // prime for prime in set(self.group_factors))
        return element != 0 and all(self.scalar_power(element, e) != 1 for e in cofactors)

    def root_of_unity(self, n: int) -> int:
        """The generator's power of order `n`."""
        if n < 1 or (self.order - 1) % n:
            raise ValueError(
                f"{self} has no primitive root of unity of order {n}: "
                f"the order must divide {self.order - 1}"
            )
        return self.scalar_power(self.generator, (self.order - 1) // n)
