"""The NumPy functions that field arrays allow. Any other raises.

Functions are listed by name, so that listing one does not import its module or require the
NumPy release that added it.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fewbits._field import linalg, products, transforms
from fewbits._field.domain import Array, Domain, ElementArray
from fewbits._field.operands import (
    as_elements,
    check_dtype,
    check_fields,
    deliver,
    domain_among,
    operand,
    plain,
    plain_output,
    selector,
)
from fewbits._field.ufuncs import unsupported
from fewbits._validation import as_shape

type Function = Callable[..., Any]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These only move elements about or add zeros. Each lists its leading parameters, marked as:
#   >  the one array that is rearranged     =  elements that are combined or written
#   !  an array that is written to          *  a list of such elements;  #  nested lists of them
_REARRANGING = {
    **dict.fromkeys(
        _names(
            "copy repeat resize roll fft.fftshift fft.ifftshift unstack "
            "unique_values lib.stride_tricks.sliding_window_view tril triu diag diagflat tile "
            "trim_zeros real imag broadcast_to delete take_along_axis "
            "split array_split hsplit vsplit dsplit"
        ),
        # NumPy has many names for the first parameter.
        ">a|x|m|v|A|arr|ary|array|filt|val",
    ),
    "take": ">a indices axis out",
    "compress": "condition >a axis out",
    "extract": "condition >arr",
    "concatenate": "*arrays axis out",
    "stack": "*arrays axis out",
    **dict.fromkeys(["hstack", "vstack", "dstack", "column_stack"], "*tup"),
    "block": "#arrays",
    "append": "=arr =values",
    "insert": "=arr obj =values",
    "where": "condition =x =y",
    "choose": "a *choices out",
    "select": "condlist *choicelist =default",
    **dict.fromkeys(["union1d", "setdiff1d", "setxor1d"], "=ar1 =ar2"),
    "copyto": "!dst =src",
    "put": "!a ind =v",
    "putmask": "!a mask =values",
    "place": "!arr mask =vals",
    "put_along_axis": "!arr indices =values",
    "fill_diagonal": "!a =val",
}

# The first result holds elements, and any others hold indices or counts.
_SET_LIKE = {
    "unique": ">ar",
    **dict.fromkeys(["unique_all", "unique_counts", "unique_inverse"], ">x"),
    "intersect1d": "=ar1 =ar2",
    "top_k": ">a",
}

# These answer with indices, counts, truths, text or bytes.
_INSPECTING = _names(
    "argpartition argwhere flatnonzero count_nonzero bincount lexsort "
    "result_type can_cast isreal iscomplex isrealobj iscomplexobj "
    "diag_indices_from tril_indices_from triu_indices_from ix_ array2string array_str "
    "packbits unpackbits save savez savez_compressed savetxt"
)
# So do these, which take `out` third or compare elements.
_SUMMARISING = _names("all any argmax argmin")
_COMPARING = _names("array_equal array_equiv isin searchsorted")

# Result i is a view or copy of argument i.
_ARGUMENT_WISE = _names("broadcast_arrays meshgrid")

# NumPy builds these from ufuncs, methods and functions that are themselves checked.
_COMPOSED = _names(
    "sum prod cumulative_sum cumulative_prod max min amax amin diff trace astype apply_along_axis "
    "linalg.matmul linalg.multi_dot linalg.outer linalg.tensordot linalg.trace "
    "linalg.vecdot shape ndim size reshape ravel transpose matrix_transpose swapaxes moveaxis "
    "rollaxis squeeze expand_dims diagonal flip fliplr flipud rot90 atleast_1d atleast_2d "
    "atleast_3d linalg.diagonal linalg.matrix_transpose sort partition argsort nonzero "
    "shares_memory may_share_memory"
)

_COPYING_PAD_MODES = ("constant", "edge", "wrap", "reflect", "symmetric", "maximum", "minimum")


@functools.cache
def handler_of(function: Any) -> Function:
    """What runs in place of `function`. It takes a domain, then the caller's arguments."""
    name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
    if name in _IMPLEMENTED:
        return _IMPLEMENTED[name]
    if name in _REARRANGING or name in _SET_LIKE:
        parameters = _REARRANGING.get(name) or _SET_LIKE[name]
        return _Rearrangement(function.__wrapped__, parameters, wrap_all=name in _REARRANGING).run
    for names, run in (
        (_INSPECTING, _inspect),
        (_SUMMARISING, _summarise),
        (_COMPARING, _compare),
        (_ARGUMENT_WISE, _argument_wise),
        (_COMPOSED, _compose),
    ):
        if name in names:
            return functools.partial(run, function.__wrapped__)
    return functools.partial(_refuse, f"numpy.{name}")


class _Rearrangement:
    """Runs a NumPy function on checked integers, and gives the result its field back."""

    def __init__(self, function: Function, parameters: str, *, wrap_all: bool) -> None:
        self._function = function
        self._wrap_all = wrap_all
        self._writes = parameters.startswith("!")
        self._roles: dict[int | str, str] = {}
        for position, parameter in enumerate(parameters.split()):
            names = parameter.lstrip(">!=*#")
            if role := "out" if names == "out" else parameter.removesuffix(names):
                self._roles.update(dict.fromkeys([position, *names.split("|")], role))
        # Conditions and indices may be field arrays too, and do not decide the result's field.
        deciding = {"!"} if self._writes else {">", "=", "*", "#", "out"}
        self._deciding = [key for key, role in self._roles.items() if role in deciding]

    def run(self, domain: Domain, /, *args: Any, **kwargs: Any) -> Any:
        leader: Any = self._deciding[0]
        leader = args[leader] if leader < len(args) else None
        while type(leader) in (list, tuple) and leader and not self._writes:
            leader = leader[0]
        if type(leader) is not domain.array_type:
            given: dict[Any, Any] = dict(enumerate(args)) | kwargs
            deciding = [given[key] for key in self._deciding if key in given]
            if (found := domain_among(deciding)) is None:
                return _inspect(self._function, domain, *args, **kwargs)
            domain, leader = found, deciding[0]
        dtype = leader.dtype if self._writes else domain.dtype
        roles, out, positional = self._roles, None, []
        for position, value in enumerate(args):
            role = roles.get(position)
            if role == "out":
                out, value = value, None
            elif role is None:
                value = selector(value)
            elif type(value) is domain.array_type and value.dtype is dtype:
                value = np.asarray(value)
            else:
                value = _checked(domain, value, role, dtype)
            positional.append(value)
        if kwargs:
            out = kwargs.pop("out", out)
            check_dtype(domain, kwargs.pop("dtype", None))
            for key, value in kwargs.items():
                role = roles.get(key)
                kwargs[key] = _checked(domain, value, role, dtype) if role else selector(value)
        result = self._function(*positional, **kwargs)
        if result is None or (kwargs and kwargs.get("subok") is False):
            return result
        if type(result) is np.ndarray or not isinstance(result, (list, tuple)):
            return domain.wrap(result) if out is None else deliver(domain, result, out)
        if self._wrap_all:
            return type(result)(map(domain.wrap, result))
        return getattr(type(result), "_make", tuple)([domain.wrap(result[0]), *result[1:]])


def _checked(domain: Domain, value: Any, role: str, dtype: np.dtype[Any]) -> Any:
    if role in ">!" and isinstance(value, ElementArray):
        # Not converted, so that views stay views and writes reach the array.
        return np.asarray(value)
    if role == "*" and isinstance(value, (list, tuple)):
        return [as_elements(domain, item, "values") for item in value]
    if role == "#" and isinstance(value, list):
        return [_checked(domain, item, "#", dtype) for item in value]
    return np.asarray(as_elements(domain, value, "values"), dtype)


def _inspect(function: Function, _: Domain, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs:
        kwargs = {key: plain(value) for key, value in kwargs.items()}
    return function(*map(plain, args), **kwargs)


def _summarise(function: Function, domain: Domain, /, *args: Any, **kwargs: Any) -> Any:
    plain_output(args[2] if len(args) > 2 else kwargs.get("out"), function.__name__)
    return _inspect(function, domain, *args, **kwargs)


def _compare(function: Function, domain: Domain, /, *args: Any, **kwargs: Any) -> Any:
    for value in (*args, *kwargs.values()):
        check_fields(domain, value)
    return _inspect(function, domain, *args, **kwargs)


def _is_close(_: Domain, /, a: Any, b: Any, *tolerances: Any, **options: Any) -> Any:
    # Distinct elements are never close, however large their integers.
    return np.equal(a, b)


def _argument_wise(function: Function, _: Domain, /, *arrays: Any, **kwargs: Any) -> Any:
    results = function(*map(plain, arrays), **kwargs)
    return type(results)(
        array._domain.wrap(result) if isinstance(array, ElementArray) else result
        for array, result in zip(arrays, results, strict=True)
    )


def _compose(function: Function, _: Domain, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


def _refuse(name: str, domain: Domain, /, *args: Any, **kwargs: Any) -> Any:
    raise unsupported(name, domain)


def _product(compute: Callable[..., Array]) -> Function:
    def handler(domain: Domain, a: Any, b: Any, out: Any = None) -> Any:
        result = compute(domain, operand(domain, a, "a"), operand(domain, b, "b"))
        return deliver(domain, result, out)

    return handler


def _tensordot(domain: Domain, a: Any, b: Any, axes: Any = 2) -> Any:
    return _product(functools.partial(products.tensordot, axes=axes))(domain, a, b)


def _convolve(domain: Domain, a: Any, v: Any, mode: str = "full") -> Any:
    a, v = operand(domain, a, "a"), operand(domain, v, "v")
    return domain.wrap(transforms.convolve(domain, a, v, mode))


def _fourier(*, inverse: bool) -> Function:
    def handler(
        domain: Domain, a: Any, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None
    ) -> Any:
        result = transforms.fourier(domain, operand(domain, a, "a"), n, axis, norm, inverse=inverse)
        return deliver(domain, result, out)

    return handler


def _running(ufunc: np.ufunc) -> Function:
    # NumPy's own cumsum answers a TypeError by trying again on plain integers.
    def handler(_: Domain, a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        terms = np.asanyarray(a)
        if terms.ndim != 1 and (axis is None or terms.ndim == 0):
            terms = terms.ravel()
        return ufunc.accumulate(terms, axis or 0, dtype, out)

    return handler


def _full_like(
    domain: Domain,
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    if not subok or (dtype is not None and not domain.fits(np.dtype(dtype))):
        return np.full_like(plain(a), plain(fill_value), dtype, order, shape=shape, device=device)
    if type(fill_value) is not int or not 0 <= fill_value < domain.order:
        fill_value = as_elements(domain, fill_value, "fill_value")
    domain.check_result(a.shape if shape is None else as_shape(shape, "shape"))
    filled = np.empty_like(np.asarray(a), domain.dtype, order, shape=shape, device=device)
    filled[...] = fill_value
    return domain.wrap(filled)


def _constant_like(fill_value: int) -> Function:
    return lambda domain, a, *args, **kwargs: _full_like(domain, a, fill_value, *args, **kwargs)


def _pad(domain: Domain, array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    if mode not in _COPYING_PAD_MODES:
        raise unsupported(f"numpy.pad with mode {mode!r}", domain)
    if options.get("reflect_type", "even") != "even":
        raise unsupported("numpy.pad with odd reflection", domain)
    if "constant_values" in options:
        constants = as_elements(domain, options["constant_values"], "constant_values")
        options["constant_values"] = constants
    return domain.wrap(np.pad(plain(array), pad_width, mode, **options))


_IMPLEMENTED: dict[str, Function] = {
    "dot": _product(products.dot),
    "vdot": _product(products.vdot),
    "inner": _product(products.inner),
    "outer": _product(products.outer),
    "kron": _product(products.kron),
    "tensordot": _tensordot,
    "convolve": _convolve,
    "fft.fft": _fourier(inverse=False),
    "fft.ifft": _fourier(inverse=True),
    "cumsum": _running(np.add),
    "cumprod": _running(np.multiply),
    "linalg.det": linalg.det,
    "linalg.inv": linalg.inv,
    "linalg.solve": linalg.solve,
    "linalg.matrix_rank": linalg.matrix_rank,
    "linalg.matrix_power": linalg.matrix_power,
    "full_like": _full_like,
    "zeros_like": _constant_like(0),
    "ones_like": _constant_like(1),
    # Uninitialised memory need not hold elements.
    "empty_like": _constant_like(0),
    "isclose": _is_close,
    "allclose": lambda *args, **kwargs: bool(_is_close(*args, **kwargs).all()),
    "pad": _pad,
    "array_repr": lambda domain, arr, *args, **kwargs: repr(arr),
}
