"""The ufuncs that field arrays allow, with all their methods and options."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fewbits._field import elementwise, logarithm, powers, products, structure
from fewbits._field.domain import ALWAYS_ALLOWED_SIZE, Array, Domain, ElementArray
from fewbits._field.elementwise import apply
from fewbits._field.folds import Fold, apply_at
from fewbits._field.operands import (
    as_element,
    as_elements,
    as_ordinary_integers,
    as_target,
    check_dtype,
    check_fields,
    deliver,
    is_field_array,
    operand,
    plain,
    plain_output,
    selector,
)
from fewbits._validation import as_array

KERNEL_NAMES: dict[np.ufunc, str] = {
    np.add: "add",
    np.subtract: "subtract",
    np.multiply: "multiply",
    np.divide: "divide",
    np.floor_divide: "divide",
    np.negative: "negative",
    np.reciprocal: "reciprocal",
}

_BITWISE = frozenset({np.bitwise_and, np.bitwise_or, np.bitwise_xor})
_SHIFTS = frozenset({np.left_shift, np.right_shift})
_BINARY_FIELDS_ONLY = _BITWISE | _SHIFTS

# On the integers that represent elements, these give elements again.
_CLOSED = _BITWISE | {np.maximum, np.minimum}

# These cannot fail, so it does no harm to compute entries that `where` leaves out.
_TOTAL = frozenset({np.add, np.subtract, np.multiply, np.negative, np.square})
# Nor can these, once the divisors that it leaves out are replaced.
_DIVIDING = frozenset({np.divide, np.floor_divide, np.reciprocal, np.remainder})

_PREDICATES = frozenset(
    {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
    | {np.logical_and, np.logical_or, np.logical_xor, np.logical_not}
    | {np.isfinite, np.isinf, np.isnan}
)

_STORAGE_HINTS = frozenset({"casting", "dtype", "order", "subok"})

_PRODUCTS: dict[np.ufunc, Callable[..., Array]] = {
    getattr(np, name): getattr(products, name) for name in ("matmul", "vecdot", "matvec", "vecmat")
}


_fold_of = functools.cache(Fold)


def _run_kernel(name: str, domain: Domain, *operands: Array) -> Array:
    return apply(getattr(domain.core, name), *operands)


def _run_on_integers(ufunc: np.ufunc, domain: Domain, *operands: Array) -> Array:
    if operands[0].size * operands[1].size > ALWAYS_ALLOWED_SIZE:
        domain.check_result(np.broadcast(*operands).shape)
    return np.asarray(ufunc(*operands))


_ELEMENTWISE: dict[np.ufunc, Callable[..., Array]] = {
    **{ufunc: functools.partial(_run_kernel, name) for ufunc, name in KERNEL_NAMES.items()},
    **{ufunc: functools.partial(_run_on_integers, ufunc) for ufunc in _CLOSED},
    np.positive: lambda domain, x: x.copy(),
    np.conjugate: lambda domain, x: x.copy(),
    np.square: lambda domain, x: apply(domain.core.multiply, x, x),
    np.sqrt: structure.sqrt,
    np.power: powers.power,
    np.remainder: elementwise.remainder,
    np.left_shift: elementwise.shift_left,
    np.right_shift: elementwise.shift_right,
}


def unsupported(name: str, domain: Domain) -> TypeError:
    return TypeError(
        f"{name} is not supported on {domain} arrays; "
        "to treat the elements as ordinary integers, pass np.asarray(x)"
    )


def unbox(result: Array) -> Any:
    """Counts and truths about a single element are Python scalars, as in galois."""
    return result if result.ndim else result.item()


def dispatch(ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    # Our reduceat reads its own indices.
    if method == "at" or (method == "reduceat" and not isinstance(inputs[0], ElementArray)):
        inputs = (inputs[0], selector(inputs[1]), *inputs[2:])
    if (where := options.pop("where", True)) is not True:
        options["where"] = _as_mask(where)
    for value in (*inputs, *options.get("out", ())):
        if isinstance(value, ElementArray):
            domain = value._domain
            break
    else:
        # Only the indices were field arrays.
        return getattr(ufunc, method)(*inputs, **options)
    if ufunc in _PREDICATES and method != "at":
        return _predicate(domain, ufunc, method, inputs, options)
    if ufunc is np.log and method == "__call__":
        if options:
            raise unsupported(f"numpy.log with {', '.join(options)}", domain)
        return unbox(logarithm.log(domain, operand(domain, inputs[0], "x")))
    if ufunc is np.divmod and method in ("__call__", "outer"):
        return _divmod(domain, method, inputs, options)
    return _arithmetic(domain, ufunc, method, inputs, options)


def _arithmetic(
    domain: Domain, ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]
) -> Any:
    out = options.pop("out", [None])[0]
    if options:
        check_dtype(domain, options.get("dtype"))
        options = {key: value for key, value in options.items() if key not in _STORAGE_HINTS}
    if ufunc in _PRODUCTS and set(options) <= ({"axis"} if ufunc is np.vecdot else set()):
        a, b = _operands(domain, ufunc, inputs)
        return deliver(domain, _PRODUCTS[ufunc](domain, a, b, **options), out)
    if ufunc not in _ELEMENTWISE or (ufunc in _BINARY_FIELDS_ONLY and domain.characteristic != 2):
        detail = f" with {', '.join(options)}" if ufunc in _PRODUCTS else ""
        raise unsupported(f"numpy.{ufunc.__name__}{detail}", domain)
    if method == "at":
        return _at(domain, ufunc, *inputs)
    if method not in ("__call__", "outer"):
        return deliver(domain, _fold(domain, ufunc, method, inputs, options), out)
    if "signature" in options:
        raise unsupported(f"numpy.{ufunc.__name__} with signature", domain)
    operands = _operands(domain, ufunc, inputs)
    if method == "outer":
        operands[0] = operands[0].reshape(operands[0].shape + (1,) * operands[1].ndim)
    return _call(domain, ufunc, operands, out, **options)


def _as_mask(where: Any) -> Array:
    mask = as_array(where, "where")
    if mask.dtype != bool:
        raise TypeError(f"where must be boolean, got dtype {mask.dtype}")
    return mask


def _operands(domain: Domain, ufunc: np.ufunc, inputs: Sequence[Any]) -> list[Array]:
    if ufunc is np.power or ufunc in _SHIFTS:
        first = operand(domain, inputs[0], f"the first operand of {ufunc.__name__}")
        return [first, as_ordinary_integers(inputs[1], "exponents and shift counts")]
    if type(inputs[0]) is domain.array_type is type(inputs[-1]):
        return [np.asarray(x, domain.dtype) for x in inputs]
    name = f"each operand of {ufunc.__name__}"
    if ufunc in _CLOSED:
        return [as_elements(domain, x, name) for x in inputs]
    if ufunc is np.multiply and any(map(is_field_array, inputs)):
        return [_factor(domain, x) for x in inputs]
    return [operand(domain, x, name) for x in inputs]


def _factor(domain: Domain, value: Any) -> Array:
    if is_field_array(value):
        return operand(domain, value, "a factor")
    integers = as_ordinary_integers(value, "a factor that is not a field array")
    return elementwise.multiplier(domain, integers)


def _call(
    domain: Domain,
    ufunc: np.ufunc,
    operands: list[Array],
    out: Any,
    where: Array | None = None,
) -> Any:
    """Neither an error nor an overlap with the operands spoils `out`."""
    compute = _ELEMENTWISE[ufunc]
    if out is None and where is None:
        return domain.wrap(compute(domain, *operands))
    target = None if out is None else as_target(domain, out)
    shape = np.broadcast(*operands, *(x for x in (where, target) if x is not None)).shape
    if target is None:
        target = domain.zeros(shape)
    elif target.shape != shape:
        raise ValueError(f"the output must have shape {shape}, got {target.shape}")
    if ufunc in _CLOSED:
        first, second = operands
        ufunc(first, second, out=target, where=True if where is None else where, casting="unsafe")
    elif where is None:
        target[...] = compute(domain, *operands)
    elif ufunc in _TOTAL or ufunc in _DIVIDING:
        if ufunc in _DIVIDING:
            operands[-1] = np.where(where, operands[-1], 1)
        np.copyto(target, compute(domain, *operands), "unsafe", where)
    else:
        chosen = np.broadcast_to(where, shape)
        target[chosen] = compute(domain, *(np.broadcast_to(x, shape)[chosen] for x in operands))
    return domain.wrap(target) if out is None else out


def _fold(
    domain: Domain, ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]
) -> Array:
    terms = operand(domain, inputs[0], "the array")
    if options.get("initial") is not None:
        options["initial"] = domain.scalar(as_element(domain, options["initial"], "initial"))
    if ufunc in Fold.UFUNCS:
        result: Array = getattr(_fold_of(domain, ufunc), method)(terms, *inputs[1:], **options)
        return result
    if ufunc not in _CLOSED:
        raise unsupported(f"numpy.{ufunc.__name__}.{method}", domain)
    if ufunc is np.bitwise_and and method == "reduce":
        # NumPy's identity sets every bit of the dtype.
        options.setdefault("initial", domain.order - 1)
    return np.asarray(getattr(ufunc, method)(terms, *inputs[1:], **options))


def _at(domain: Domain, ufunc: np.ufunc, array: Any, indices: Any, *others: Any) -> None:
    target = as_target(domain, array)
    operands = _operands(domain, ufunc, (array, *others))[1:]
    if ufunc in _CLOSED:
        ufunc.at(target, indices, operands[0].astype(target.dtype, copy=False))
    elif ufunc in Fold.UFUNCS:
        _fold_of(domain, ufunc).at(target, indices, *operands)
    elif ufunc is np.negative:
        minus_one = domain.scalar(domain.characteristic - 1)
        _fold_of(domain, np.multiply).at(target, indices, minus_one)
    else:
        apply_at(domain, _ELEMENTWISE[ufunc], target, indices, *operands)


def _predicate(
    domain: Domain, ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]
) -> Any:
    plain_output(options.get("out"), ufunc.__name__)
    for value in inputs:
        check_fields(domain, value)
    return getattr(ufunc, method)(*map(plain, inputs), **options)


def _divmod(domain: Domain, method: str, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    if "out" in options:
        raise unsupported("numpy.divmod with out", domain)
    quotient = dispatch(np.divide, method, inputs, options)
    return quotient, domain.wrap(domain.zeros(quotient.shape))
