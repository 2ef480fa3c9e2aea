"""The properties of a field, which belong to its array type and not to the arrays."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from fewbits._field import polynomials, structure
from fewbits._field.domain import Domain

if TYPE_CHECKING:
    from fewbits._field.array import FieldArray


class FieldType(type):
    """The type of the classes that `GF` returns."""

    _domain: Domain

    def __repr__(cls) -> str:
        if "_core" not in vars(cls):
            return super().__repr__()
        return f"<class 'fewbits.{cls._domain}'>"

    def __dir__(cls) -> list[str]:
        properties = [name for name in vars(FieldType) if not name.startswith("_")]
        return [*super().__dir__(), *(properties if hasattr(cls, "_domain") else [])]

    @property
    def name(cls) -> str:
        """Such as 'GF(7)' or 'GF(2^8)'."""
        return cls._domain.name

    @property
    def order(cls) -> int:
        """The number of elements, p^m."""
        return cls._domain.order

    @property
    def characteristic(cls) -> int:
        """The prime p."""
        return cls._domain.characteristic

    @property
    def degree(cls) -> int:
        """The exponent m."""
        return cls._domain.degree

    @property
    def is_prime_field(cls) -> bool:
        return cls._domain.degree == 1

    @property
    def is_extension_field(cls) -> bool:
        return cls._domain.degree > 1

    @property
    def prime_subfield(cls) -> type[FieldArray]:
        """GF(p)."""
        return cls._domain.prime_subfield.array_type

    @property
    def irreducible_poly(cls) -> int:
        """The defining polynomial, evaluated at p. For GF(p) it is x - primitive_element."""
        domain = cls._domain
        return domain.polynomial or 2 * domain.order - domain.generator

    @property
    def is_primitive_poly(cls) -> bool:
        """Whether the root of the defining polynomial generates the multiplicative group."""
        return cls._domain.has_primitive_polynomial

    @property
    def dtypes(cls) -> list[type[np.integer[Any]]]:
        """The integer types that hold every element. Results are stored in the first."""
        return list(cls._domain.integer_types)

    @property
    def elements(cls) -> FieldArray:
        """All the elements, ascending."""
        return cls._wrap(cls._domain.elements())

    @property
    def units(cls) -> FieldArray:
        """All the elements but 0, ascending."""
        return cls._wrap(cls._domain.elements()[1:])

    @property
    def primitive_element(cls) -> FieldArray:
        """The generator given to `GF`, else the smallest."""
        return cls._wrap(cls._domain.scalar(cls._domain.generator))

    @property
    def primitive_elements(cls) -> FieldArray:
        """All the generators of the multiplicative group, ascending."""
        return cls._wrap(structure.primitive_roots_of_unity(cls._domain, cls.order - 1))

    @property
    def squares(cls) -> FieldArray:
        """The elements that have a square root, ascending."""
        elements = cls._domain.elements()
        return cls._wrap(elements[structure.is_square(cls._domain, elements)])

    @property
    def non_squares(cls) -> FieldArray:
        """The elements that have no square root, ascending."""
        elements = cls._domain.elements()
        return cls._wrap(elements[~structure.is_square(cls._domain, elements)])

    @property
    def properties(cls) -> str:
        """A description of the field, one property to a line."""
        return _describe(cls._domain)

    def _wrap(cls, elements: Any) -> FieldArray:
        array: FieldArray = cls._domain.wrap(elements)
        return array


@functools.cache
def _describe(domain: Domain) -> str:
    polynomial, generator = domain.polynomial, domain.generator
    shown = {
        "name": domain.name,
        "characteristic": domain.characteristic,
        "degree": domain.degree,
        "order": domain.order,
        "irreducible_poly": (
            polynomials.to_text(polynomial) if polynomial else f"x + {domain.order - generator}"
        ),
        "is_primitive_poly": domain.has_primitive_polynomial,
        "primitive_element": polynomials.to_text(generator) if polynomial else generator,
    }
    return "\n  ".join(["Galois Field:", *(f"{key}: {value}" for key, value in shown.items())])
