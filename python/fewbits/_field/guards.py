"""Closes the ways into an ndarray's memory, and out of it, that NumPy's hooks do not see."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from fewbits import _core
from fewbits._field.domain import Array, ElementArray
from fewbits._field.functions import handler_of
from fewbits._field.operands import (
    as_element,
    as_elements,
    check_fields,
    deliver,
    plain,
    plain_output,
    selector,
)
from fewbits._field.ufuncs import unsupported

NO_FIELD = "FieldArray has no field; make arrays with GF(order)(values)"

_shortcut = _core.field_array
_new_reader = _shortcut.new_reader
_get_item: Callable[[Array, Any], Any] = np.ndarray.__getitem__
_fill: Callable[[Array, int], None] = np.ndarray.fill
_view: Callable[..., Array] = np.ndarray.view


def _refused(name: str) -> Any:
    def method(self: ElementArray, /, *args: Any, **kwargs: Any) -> NoReturn:
        raise unsupported(name, self._domain)

    method.__doc__ = "Not supported: it would treat the elements as ordinary integers or bytes."
    return method


def _through(function: Callable[..., Any]) -> Any:
    def method(self: ElementArray, /, *args: Any, **kwargs: Any) -> Any:
        return handler_of(function)(self._domain, self, *args, **kwargs)

    method.__doc__ = f"The same as `numpy.{function.__name__}`."
    return method


class GuardedArray(ElementArray):
    """An ndarray that holds nothing but elements, and hands them out as field arrays."""

    __slots__ = ()

    @_shortcut.finalize
    def __array_finalize__(self, source: Any, /) -> None:
        # The shortcut accepts a source that is None, or has this type and dtype.
        if not hasattr(self, "_domain"):
            raise TypeError(NO_FIELD)
        domain = self._domain
        if type(source) is type(self):
            # NumPy is about to fill this array by a cast or a computation that we cannot see.
            if source.dtype != self.dtype:
                raise unsupported(f"an implicit conversion to {self.dtype}", domain)
        elif domain.fits(self.dtype):
            as_elements(domain, source, "values")
        else:
            raise TypeError(
                f"an array of {self.dtype} cannot be viewed as {domain}; "
                "call the field to convert it"
            )

    def __array_wrap__(
        self, array: Any, context: Any = None, return_scalar: bool = False, /
    ) -> Any:
        # Whatever was computed on the plain integers stays plain.
        return array[()] if return_scalar else array

    @_shortcut.item
    def __getitem__(self, key: Any, /) -> Any:
        item = _get_item(self, key)
        return item if type(item) is type(self) else self._domain.wrap(item)

    def __setitem__(self, key: Any, value: Any, /) -> None:
        if type(value) is type(self):
            value = np.asarray(value)
        elif type(value) is not int or not 0 <= value < self._domain.order:
            value = as_elements(self._domain, value, "values")
        np.asarray(self)[key] = value

    def __setattr__(self, name: str, value: Any, /) -> None:
        if name in ("dtype", "strides", "imag"):
            raise unsupported(f"setting {name}", self._domain)
        if name in ("real", "flat"):
            setattr(np.asarray(self), name, as_elements(self._domain, value, "values"))
        else:
            super().__setattr__(name, value)

    def _set_dtype(self, dtype: Any, /) -> None:
        # `view(dtype, field)` calls this last, after the bytes were checked under their old dtype.
        if dtype != self.dtype:
            raise unsupported(f"reinterpreting {self.dtype} as {dtype}", self._domain)

    def __hash__(self) -> int:  # type: ignore[override]
        if self.ndim:
            raise TypeError(f"only a single element is hashable, got shape {self.shape}")
        return hash(self.item())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (np.asarray(self),)

    def __reduce_ex__(self, protocol: Any, /) -> tuple[Any, ...]:
        return self.__reduce__()

    @property  # type: ignore[misc]  # __setattr__ is its setter.
    def flat(self) -> Any:
        """A flat iterator that yields field scalars and checks what is assigned."""
        return _new_reader(FlatIterator, self)

    def astype(
        self,
        dtype: Any,
        order: Any = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: Any = True,
    ) -> Any:
        """The same elements in another integer dtype; with `subok=False`, a plain array."""
        dtype = np.dtype(dtype)
        if subok and not self._domain.fits(dtype):
            raise unsupported(f"astype({dtype})", self._domain)
        integers = np.asarray(self)
        cast = integers.astype(dtype, order, casting, True, copy)
        if not subok:
            return cast
        return self if cast is integers else self._domain.wrap(cast)

    @_shortcut.view
    def view(self, /, *args: Any, **kwargs: Any) -> Any:
        """As `ndarray.view`. Under another dtype the bytes are not elements, so it is plain."""
        if not kwargs and (not args or (len(args) == 1 and args[0] is type(self))):
            return _view(self)
        requests = (*args, *kwargs.values())
        types = [x for x in requests if isinstance(x, type) and issubclass(x, np.ndarray)]
        if types and issubclass(types[0], ElementArray):
            check_fields(types[0]._domain, self)
        view = np.asarray(self).view(*args, **kwargs)
        return view if types or view.dtype != self.dtype else self._domain.wrap(view)

    def fill(self, /, value: Any) -> None:
        """Set every entry to one element."""
        _fill(self, as_element(self._domain, value, "value"))

    def put(self, indices: Any, values: Any, /, mode: Any = "raise") -> None:
        """The same as `numpy.put`."""
        elements = as_elements(self._domain, values, "values").astype(self.dtype, copy=False)
        np.asarray(self).put(selector(indices), elements, mode)

    def take(self, /, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
        """The same as `numpy.take`."""
        return deliver(
            self._domain, np.asarray(self).take(selector(indices), axis, None, mode), out
        )

    def compress(self, /, condition: Any, axis: Any = None, out: Any = None) -> Any:
        """The same as `numpy.compress`."""
        return deliver(self._domain, np.asarray(self).compress(selector(condition), axis), out)

    # NumPy would give these indices the array's own type.

    def argmax(self, /, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        """The same as `numpy.argmax`."""
        return np.asarray(self).argmax(axis, plain_output(out, "argmax"), keepdims=keepdims)

    def argmin(self, /, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
        """The same as `numpy.argmin`."""
        return np.asarray(self).argmin(axis, plain_output(out, "argmin"), keepdims=keepdims)

    def argsort(self, /, *args: Any, **kwargs: Any) -> Any:
        """The same as `numpy.argsort`."""
        return np.asarray(self).argsort(*args, **kwargs)

    def searchsorted(self, /, v: Any, side: Any = "left", sorter: Any = None) -> Any:
        """The same as `numpy.searchsorted`."""
        check_fields(self._domain, v)
        return np.asarray(self).searchsorted(plain(v), side, selector(sorter))

    def trace(self, /, *args: Any, **kwargs: Any) -> Any:
        """The sum of a diagonal, in the field."""
        return _trace(self, *args, **kwargs)

    argpartition = _through(np.argpartition)
    choose = _through(np.choose)
    cumprod = _through(np.cumprod)
    cumsum = _through(np.cumsum)
    dot = _through(np.dot)

    __setstate__ = _refused("__setstate__")
    byteswap = _refused("byteswap")
    clip = _refused("clip")
    getfield = _refused("getfield")
    mean = _refused("mean")
    round = _refused("round")
    setfield = _refused("setfield")
    std = _refused("std")
    var = _refused("var")


def _trace(
    a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Any:
    return np.add.reduce(a.diagonal(offset, axis1, axis2), -1, dtype, out)


class FlatIterator(_core.field_array.FlatReader):
    """`numpy.flatiter` for field arrays."""

    __slots__ = ()
    # NumPy would read the iterator as a sequence of ordinary integers.
    __array_ufunc__ = None

    @property
    def _integers(self) -> np.flatiter[Array]:
        return np.asarray(self.base).flat

    def __array_function__(self, function: Callable[..., Any], *_: Any) -> NoReturn:
        raise TypeError(f"numpy.{function.__name__} does not take x.flat; pass x.ravel()")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._integers, dtype)

    def __len__(self) -> int:
        return int(self.base.size)

    def _select(self, key: Any) -> Any:
        return self.base._domain.wrap(self._integers[plain(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._integers[plain(key)] = as_elements(self.base._domain, value, "values")

    def __eq__(self, other: object) -> Any:
        return self.copy() == other

    def __ne__(self, other: object) -> Any:
        return self.copy() != other

    @property
    def coords(self) -> tuple[int, ...]:
        rest, coords = self.index, []
        for extent in reversed(self.base.shape[1:]):
            rest, coordinate = divmod(rest, extent or 1)
            coords.append(coordinate)
        return (rest, *reversed(coords))[: self.base.ndim]

    def copy(self) -> Any:
        return self.base.flatten()
