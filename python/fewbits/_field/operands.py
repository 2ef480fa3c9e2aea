"""Turns arguments into plain arrays: of elements of one field, or of ordinary integers."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fewbits._field import polynomials
from fewbits._field.domain import Array, Domain, ElementArray
from fewbits._validation import PLAIN_REALS, as_integers, as_unsigned, require_unmasked

_NUMBERS = frozenset(
    {int, bool, float, *(np.dtype(code).type for code in np.typecodes["AllInteger"])}
)
# These neither are field arrays nor hold any, unless as objects in a plain array.
_INERT = _NUMBERS | {str, slice, type(None), np.ndarray}


def plain(value: Any) -> Any:
    """`value` with each field array in it, nested lists included, viewed as a plain array."""
    if type(value) in _INERT:
        return value
    if isinstance(value, ElementArray):
        return np.asarray(value)
    if _may_hold_arrays(value):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    return np.asarray(value) if is_field_array(value) else value


def selector(value: Any) -> Any:
    """Indices, a condition or an option, for a call that would ignore a mask."""
    if type(value) in _INERT or (type(value) is list and PLAIN_REALS.issuperset(map(type, value))):
        return value
    require_unmasked(value, "indices and conditions")
    return plain(value)


def is_field_array(value: object) -> bool:
    """Whether `value` is a field array of this package or of galois."""
    if type(value) is np.ndarray or not isinstance(value, np.ndarray):
        return False
    return isinstance(value, ElementArray) or hasattr(type(value), "irreducible_poly")


def domain_among(values: Iterable[Any]) -> Domain | None:
    """The field of the first of our arrays in `values`, which may be nested lists."""
    for value in values:
        if isinstance(value, ElementArray):
            return value._domain
        if _may_hold_arrays(value) and (domain := domain_among(value)):
            return domain
    return None


def check_fields(domain: Domain, value: Any) -> None:
    """Refuse a `value` that is, or contains, an array of another field."""
    if type(value) is domain.array_type or type(value) in _NUMBERS:
        return
    for array in _field_arrays(value):
        if isinstance(array, ElementArray):
            other = array._domain
            order, polynomial, name = other.order, other.polynomial, str(other)
        else:
            peer: Any = type(array)
            order = peer.order
            polynomial = int(peer.irreducible_poly) if peer.characteristic == 2 else None
            name = f"galois's {peer.name} modulo {peer.irreducible_poly}"
        if (order, polynomial) != (domain.order, domain.polynomial):
            raise TypeError(
                f"cannot mix arrays of {domain} and {name}; "
                "np.asarray(x) gives integers that another field can take"
            )


def operand(domain: Domain, value: Any, name: str) -> Array:
    """The elements of `value`, which has to be a field array already."""
    if type(value) is domain.array_type:
        return np.asarray(value, domain.dtype)
    if not is_field_array(value):
        raise TypeError(
            f"{name} must be a {domain} array, got {type(value).__name__}; "
            "convert it by calling the field"
        )
    return as_elements(domain, value, name)


def as_elements(domain: Domain, values: Any, name: str) -> Array:
    """`values` as elements, which may share their memory."""
    if type(values) is domain.array_type or (type(values) is int and 0 <= values < domain.order):
        return np.asarray(values, domain.dtype)
    if isinstance(values, (list, tuple, np.integer)):
        # The core declines all that needs a conversion or an explanation.
        elements = domain.core.read(values, domain.array_type)
        if elements is not None:
            return elements
    if type(values) is np.ndarray and values.dtype is domain.dtype and domain.fills_dtype:
        return values
    if type(values) is not np.ndarray or values.dtype.kind == "O":
        check_fields(domain, values)
        if isinstance(values, bytes | bytearray):
            values = _from_bytes(domain, values, name)
        elif domain.polynomial is not None and isinstance(_first_leaf(values), str):
            values = _from_text(values, name)
            if (elements := domain.core.read(values, domain.array_type)) is not None:
                return elements
    return as_unsigned(values, f"{name} in {domain.name}", domain.order, domain.dtype)


def as_element(domain: Domain, value: Any, name: str) -> int:
    if type(value) is int and 0 <= value < domain.order:
        return value
    element = as_elements(domain, value, name)
    if element.ndim:
        raise ValueError(f"{name} must be a single element, got shape {element.shape}")
    return int(element)


def as_ordinary_integers(values: Any, name: str) -> Array:
    """Exponents, multipliers and shifts, for which an element would be a mistake."""
    if type(values) is not int and any(True for _ in _field_arrays(values)):
        raise TypeError(f"{name} must be ordinary integers, got field elements")
    return as_integers(values, name)


def as_target(domain: Domain, out: Any, shape: tuple[int, ...] | None = None) -> Array:
    """The memory of `out`, once it is known that a result of `shape` can be stored there."""
    if not isinstance(out, ElementArray):
        raise TypeError(f"the output must be a {domain} array, got {type(out).__name__}")
    check_fields(domain, out)
    if not out.flags.writeable:
        raise ValueError("the output is read-only")
    if shape is not None and out.shape != shape:
        raise ValueError(f"the output must have shape {shape}, got {out.shape}")
    return np.asarray(out)


def deliver(domain: Domain, result: Array, out: Any) -> Any:
    """`result` as a field array: in `out`, if there is one."""
    if out is None:
        return domain.wrap(result)
    as_target(domain, out, result.shape)[...] = result
    return out


def plain_output(out: Any, name: str) -> Any:
    """The `out` of a call that gives indices or truths."""
    if out is not None and domain_among([out]):
        raise TypeError(f"numpy.{name} does not give elements, so out must be a plain array")
    return out


def check_dtype(domain: Domain, dtype: Any) -> None:
    """Accept a `dtype=` that could hold the field. It does not change how elements are stored."""
    if dtype is None:
        return
    try:
        dtype = np.dtype(dtype)
    except TypeError, ValueError:
        raise TypeError(f"dtype must be a NumPy data type, got {dtype!r}") from None
    if dtype.kind != "O" and not domain.fits(dtype):
        raise TypeError(f"dtype must be an integer type that holds {domain}, got {dtype}")


def _may_hold_arrays(value: object) -> bool:
    return isinstance(value, (list, tuple)) and not _NUMBERS.issuperset(map(type, value))


def _field_arrays(value: Any) -> Iterator[Array]:
    if is_field_array(value):
        yield value
    elif isinstance(value, np.ndarray):
        if value.dtype.kind == "O":
            yield from _field_arrays(np.asarray(value).ravel().tolist())
    elif _may_hold_arrays(value):
        for item in value:
            yield from _field_arrays(item)


def _from_bytes(domain: Domain, data: bytes | bytearray, name: str) -> Array:
    if domain.dtype.itemsize > 1:
        raise TypeError(
            f"{name} cannot be bytes in {domain}, whose elements are wider; "
            "choose a width and byte order with np.frombuffer"
        )
    return np.frombuffer(data, np.uint8)


def _first_leaf(values: Any) -> Any:
    while isinstance(values, list | tuple) and values:
        values = values[0]
    return values


def _from_text(values: Any, name: str) -> Any:
    if isinstance(values, list | tuple):
        return [_from_text(item, name) for item in values]
    return polynomials.parse(values, name) if isinstance(values, str) else values
