"""The array type of a finite field: constructors, operators and methods."""

import operator
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from fewbits import _core as core
from fewbits._field import constructors, elementwise, linalg, logarithm, powers, structure
from fewbits._field.domain import ALWAYS_ALLOWED_SIZE, Array, Kernel
from fewbits._field.functions import handler_of
from fewbits._field.guards import NO_FIELD, GuardedArray
from fewbits._field.metaclass import FieldType
from fewbits._field.operands import as_elements, check_dtype, deliver
from fewbits._field.ufuncs import dispatch, unbox
from fewbits._validation import as_choice, as_count, as_shape

_shortcut = core.field_array
_COMPILE_MODES = ("auto", "jit-lookup", "jit-calculate", "python-calculate")


def _in_place(name: str, ufunc: np.ufunc) -> Any:
    """An augmented assignment. A scalar is rebound instead, as other names may refer to it."""
    rebind, mutate = getattr(operator, f"__{name}__"), getattr(np.ndarray, f"__i{name}__")

    def method(self: FieldArray, other: Any, /) -> Any:
        if not self.ndim:
            return rebind(self, other)
        kernel = self._kernels.get(ufunc)
        if kernel is not None and kernel(self, other, self) is not None:
            return self
        return ufunc(self, other, out=self) if ufunc is np.power else mutate(self, other)

    return method


class FieldArray(GuardedArray, metaclass=FieldType):
    """An array of elements of a finite field. `GF(order)` gives the subclass for one field.

    Calling that subclass checks and copies integers, nested lists or arrays of them, and in a
    binary field strings such as 'x^2 + 1'. `copy=False` shares memory if the dtype allows it.
    `dtype` and `verify` are accepted for galois's sake: the elements are always checked, and
    stored in the smallest unsigned dtype.
    """

    __slots__ = ()
    __module__ = "fewbits"
    _core: ClassVar[core.Field]
    _kernels: ClassVar[dict[np.ufunc, Kernel]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if hasattr(cls, "_domain") and "_core" not in vars(cls):
            cls._domain = cls._domain.for_subclass(cls)

    @_shortcut.construct
    def __new__(
        cls,
        x: Any,
        dtype: Any = None,
        *,
        copy: bool | None = True,
        order: Any = "K",
        ndmin: int = 0,
        verify: bool = True,
    ) -> Self:
        if cls is FieldArray:
            raise TypeError(NO_FIELD)
        domain = cls._domain
        if isinstance(x, np.ndarray):
            if x.size > ALWAYS_ALLOWED_SIZE:
                domain.check_result(x.shape)
            may_share = x.dtype == domain.dtype
        else:
            may_share = not isinstance(x, (int, list, tuple, np.integer))
        elements = as_elements(domain, x, "values")
        if (copy and may_share) or order != "K" or ndmin:
            elements = np.array(elements, copy=copy or None, order=order, ndmin=ndmin)
        return cls._create(elements, dtype)

    @classmethod
    def _create(cls, elements: Array, dtype: Any = None) -> Self:
        if dtype is not None:
            check_dtype(cls._domain, dtype)
        array: Self = cls._domain.wrap(elements)
        return array

    @classmethod
    def Zeros(cls, shape: Any, dtype: Any = None) -> Self:
        """An array of zeros."""
        return cls._create(cls._domain.zeros(as_shape(shape, "shape")), dtype)

    @classmethod
    def Ones(cls, shape: Any, dtype: Any = None) -> Self:
        """An array of ones."""
        ones = cls._domain.zeros(as_shape(shape, "shape"))
        ones.fill(1)
        return cls._create(ones, dtype)

    @classmethod
    def Identity(cls, size: int, dtype: Any = None) -> Self:
        """The identity matrix."""
        return cls._create(cls._domain.identity(as_count(size, "size")), dtype)

    @classmethod
    def Random(
        cls, shape: Any = (), low: Any = 0, high: Any = None, seed: Any = None, dtype: Any = None
    ) -> Self:
        """Uniform elements of [low, high). `seed` is passed to `numpy.random.default_rng`."""
        return cls._create(constructors.random(cls._domain, shape, low, high, seed), dtype)

    @classmethod
    def Range(cls, start: Any, stop: Any, step: int = 1, dtype: Any = None) -> Self:
        """The elements whose integers are range(start, stop, step)."""
        return cls._create(constructors.arange(cls._domain, start, stop, step), dtype)

    @classmethod
    def Vandermonde(cls, element: Any, rows: int, cols: int, dtype: Any = None) -> Self:
        """The matrix with element^(i j) in row i and column j."""
        return cls._create(constructors.vandermonde(cls._domain, element, rows, cols), dtype)

    @classmethod
    def Vector(cls, array: Any, dtype: Any = None) -> Self:
        """The inverse of `vector`: the last axis holds coefficients, highest degree first."""
        return cls._create(constructors.from_coefficients(cls._domain, array), dtype)

    @classmethod
    def primitive_root_of_unity(cls, n: int) -> Self:
        """primitive_element^((order - 1) / n), for a divisor n of order - 1."""
        return cls(cls._domain.root_of_unity(as_count(n, "n")))

    @classmethod
    def primitive_roots_of_unity(cls, n: int) -> Self:
        """All the elements of multiplicative order n, ascending."""
        return cls._create(structure.primitive_roots_of_unity(cls._domain, as_count(n, "n")))

    @classmethod
    def compile(cls, mode: str) -> None:
        """Accept one of galois's modes. The kernels are compiled already, so nothing changes."""
        as_choice(mode, "mode", _COMPILE_MODES)

    # NumPy's hooks and the operators. A kernel answers None unless both operands are arrays of
    # this field in its own dtype, which broadcast together.

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        kernel = self._kernels.get(ufunc)
        if kernel is not None and method == "__call__" and type(inputs[0]) is type(self):
            result = None
            if not options:
                result = kernel(*inputs)
            elif len(options) == 1 and type(out := options.get("out", [None])[0]) is type(self):
                result = kernel(*inputs, out)
            if result is not None:
                return result
        return dispatch(ufunc, method, inputs, options)

    @_shortcut.array_function
    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any, /
    ) -> Any:
        return handler_of(function)(self._domain, *args, **kwargs)

    def __pow__(self, exponent: Any, modulus: None = None, /) -> Any:
        if modulus is not None:
            return NotImplemented
        if type(exponent) is not int:
            return np.power(self, exponent)
        if exponent == -1 and (result := self._core.reciprocal(self)) is not None:
            return result
        return self._create(powers.scalar_power(self._domain, self._elements(), exponent))

    def __imatmul__(self, other: Any, /) -> Any:  # type: ignore[misc]
        return deliver(self._domain, np.asarray(self @ other), self)

    __iadd__ = _in_place("add", np.add)
    __isub__ = _in_place("sub", np.subtract)
    __imul__ = _in_place("mul", np.multiply)
    __itruediv__ = _in_place("truediv", np.divide)
    __ifloordiv__ = _in_place("floordiv", np.floor_divide)
    __imod__ = _in_place("mod", np.remainder)
    __ipow__ = _in_place("pow", np.power)
    __iand__ = _in_place("and", np.bitwise_and)
    __ior__ = _in_place("or", np.bitwise_or)
    __ixor__ = _in_place("xor", np.bitwise_xor)
    __ilshift__ = _in_place("lshift", np.left_shift)
    __irshift__ = _in_place("rshift", np.right_shift)

    def __str__(self) -> str:
        return str(np.asarray(self))

    def __repr__(self) -> str:
        body = "GF(" + np.array2string(np.asarray(self), separator=", ", prefix="GF(", suffix=",")
        tail = f"order={self._domain.order_text})"
        last_line = f"{body}, {tail}".rpartition("\n")[2]
        fits = len(last_line) <= np.get_printoptions()["linewidth"]
        return f"{body}, {tail}" if fits else f"{body},\n   {tail}"

    def _elements(self) -> Array:
        return np.asarray(self, self._domain.dtype)

    # Questions about each element. A scalar's counts and truths are Python scalars.

    def is_square(self) -> Any:
        """Whether each element has a square root."""
        return unbox(structure.is_square(self._domain, self._elements()))

    def log(self, base: Any = None) -> Any:
        """The i in [0, order - 1) with base^i = x. `base` is primitive, and broadcasts."""
        base = None if base is None else as_elements(self._domain, base, "base")
        return unbox(logarithm.log(self._domain, self._elements(), base))

    def multiplicative_order(self) -> Any:
        """The least n > 0 with x^n = 1."""
        return unbox(structure.multiplicative_order(self._domain, self._elements()))

    def additive_order(self) -> Any:
        """The least n > 0 with n x = 0."""
        return unbox(structure.additive_order(self._domain, self._elements()))

    def field_trace(self) -> FieldArray:
        """x + x^p + ... + x^(p^(m-1)), in GF(p)."""
        if self._domain.degree == 1:
            return self.copy()
        return type(self).prime_subfield._create(structure.trace(self._domain, self._elements()))

    def field_norm(self) -> FieldArray:
        """x x^p ... x^(p^(m-1)), in GF(p)."""
        if self._domain.degree == 1:
            return self.copy()
        return type(self).prime_subfield._create(structure.norm(self._elements()))

    def vector(self, dtype: Any = None) -> FieldArray:
        """The m coefficients in GF(p) along a new last axis, highest degree first."""
        domain, elements = self._domain, self._elements()
        digits = (
            elements[..., None].copy()
            if domain.degree == 1
            else elementwise.to_bits(domain, elements)
        )
        return type(self).prime_subfield._create(digits, dtype)

    def minimal_poly(self) -> NoReturn:
        """Not supported: there is no polynomial type."""
        raise NotImplementedError("minimal_poly returns a polynomial, a type that fewbits lacks")

    def characteristic_poly(self) -> NoReturn:
        """Not supported: there is no polynomial type."""
        raise NotImplementedError(
            "characteristic_poly returns a polynomial, a type that fewbits lacks"
        )

    # Linear algebra on the last two axes. A basis is the rows of a matrix in reduced row echelon
    # form; the bases of a stack differ in size, so they come in nested lists.

    @_shortcut.row_reduce
    def row_reduce(self, ncols: int | None = None, eye: str = "left") -> Self:
        """The reduced row echelon form, with pivots in the first `ncols` columns only.

        `eye="right"` works from the bottom right corner instead.
        """
        reduced: Self = linalg.row_reduce(self._domain, self, ncols, eye)
        return reduced

    def lu_decompose(self) -> tuple[Self, Self]:
        """(L, U) with A = L @ U, or LinAlgError if elimination needs a row swap."""
        return linalg.lu_decompose(self._domain, self)

    def plu_decompose(self) -> tuple[Self, Self, Self]:
        """(P, L, U) with A = P @ L @ U: a permutation, a unit triangle and an echelon form."""
        return linalg.plu_decompose(self._domain, self)

    def row_space(self) -> Any:
        """A basis of the span of the rows."""
        return linalg.row_space(self._domain, self, transposed=False)

    def column_space(self) -> Any:
        """A basis of the span of the columns, as rows."""
        return linalg.row_space(self._domain, self, transposed=True)

    def null_space(self) -> Any:
        """A basis of the x with A @ x = 0, as rows."""
        return linalg.null_space(self._domain, self, transposed=False)

    def left_null_space(self) -> Any:
        """A basis of the x with x @ A = 0."""
        return linalg.null_space(self._domain, self, transposed=True)
