"""`BitMatrix`: an immutable matrix over GF(2)."""

import math
from collections.abc import Callable
from typing import Any, final, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fewbits import _core
from fewbits._pickling import unversioned
from fewbits._seeding import Rng
from fewbits._typing import Bytes, Integers, Words
from fewbits._validation import as_count, as_shape
from fewbits.gf2 import _indexing
from fewbits.gf2._packing import (
    bytes_from_words,
    check_shape,
    pack,
    random_words,
    words_from_bytes,
    zero_words,
)

_shortcut = _core.bit_matrix

_PICKLE_VERSION = 1

# repr shows a matrix in full up to this many rows and columns.
_REPR_LIMIT = 24

# The NumPy functions whose answers do not depend on what 1 + 1 is.
_FIELD_FREE_FUNCTIONS = frozenset(
    [np.argwhere, np.array_equal, np.count_nonzero, np.ndim, np.nonzero, np.shape, np.size]
)

_WITHOUT_UNPACKING: dict[Callable[..., Any], Callable[[BitMatrix], Any]] = {
    np.count_nonzero: lambda matrix: matrix.count_nonzero(),
    np.ndim: lambda _: 2,
    np.shape: lambda matrix: matrix.shape,
    np.size: lambda matrix: math.prod(matrix.shape),
}


@final
class BitMatrix(_core.PackedBits):
    """An immutable matrix over GF(2), stored at one bit per entry.

    `bits` is a 2-D array, nested list or SciPy sparse matrix of zeros and ones. Any operand may
    take these forms too. Matrix results are `BitMatrix`, and vector results are uint8 arrays.

    >>> a = BitMatrix([[1, 1, 0], [0, 1, 1]])
    >>> a.null_space()
    BitMatrix([[1, 1, 1]])
    >>> a @ a.solve([1, 0])
    array([1, 0], dtype=uint8)
    """

    __slots__ = ("__weakref__",)

    # Makes `array @ self` and `array + self` ours, and keeps integer arithmetic out.
    __array_ufunc__ = None

    @_shortcut.initialise
    def __init__(self, bits: Any) -> None:
        self._hold(*matrix_words(bits, "bits"))

    @staticmethod
    def from_packed(rows: Any, columns: int) -> BitMatrix:
        """From rows of `ceil(columns / 8)` bytes, as `np.packbits(..., bitorder="little")` gives.

        `rows` is a 2-D array or a sequence of bytes-like objects, and is copied.
        """
        columns = as_count(columns, "columns")
        return wrap(words_from_bytes(rows, columns), columns)

    @classmethod
    @_shortcut.zeros
    def zeros(cls, shape: tuple[int, int]) -> BitMatrix:
        """The zero matrix of `shape`, which is `(rows, columns)`."""
        rows, columns = _as_shape(shape)
        return wrap(zero_words(rows, columns, "the matrix"), columns)

    @classmethod
    @_shortcut.identity
    def identity(cls, n: int) -> BitMatrix:
        """The n-by-n identity."""
        n = as_count(n, "n")
        check_shape(n, n, "the matrix")
        return wrap(_core.bits_identity(n), n)

    @staticmethod
    def random(shape: tuple[int, int], *, rng: Rng = None) -> BitMatrix:
        """Independent fair bits. `rng` is whatever `np.random.default_rng` accepts."""
        rows, columns = _as_shape(shape)
        return wrap(random_words(rows, columns, rng), columns)

    @property
    @_shortcut.transpose
    def T(self) -> BitMatrix:
        """The transpose, as a new matrix."""
        return wrap(_core.bits_transpose(self._words, self._columns), len(self._words))

    def to_numpy(self) -> Bytes:
        """A new uint8 array of zeros and ones."""
        return _core.bits_unpack(self._words, self._columns)

    def to_packed(self) -> Bytes:
        """A new array equal to `np.packbits(self.to_numpy(), axis=1, bitorder="little")`."""
        return bytes_from_words(self._words, self._columns)

    def count_nonzero(self) -> int:
        """The number of ones."""
        return int(np.bitwise_count(self._words).sum())

    @_shortcut.rank
    def rank(self) -> int:
        return len(_core.bits_pivots(self._words, self._columns))

    def pivots(self) -> Integers:
        """In increasing order, the columns that do not depend on those before them."""
        return _core.bits_pivots(self._words, self._columns)

    @_shortcut.row_reduce
    def row_reduce(self) -> BitMatrix:
        """The reduced row echelon form. It keeps the shape, so zero rows come last."""
        return wrap(_core.bits_row_reduce(self._words, self._columns), self._columns)

    @_shortcut.inverse
    def inv(self) -> BitMatrix:
        """The inverse; `LinAlgError` if there is none."""
        if len(self._words) != self._columns:
            raise np.linalg.LinAlgError(f"only a square matrix has an inverse, got {self.shape}")
        return wrap(_core.bits_inverse(self._words, self._columns), self._columns)

    @_shortcut.null_space
    def null_space(self) -> BitMatrix:
        """The basis, as rows in reduced echelon form, of the x with `self @ x == 0`."""
        return wrap(_core.bits_null_space(self._words, self._columns), self._columns)

    @overload
    def solve(self, b: BitMatrix) -> BitMatrix: ...
    @overload
    def solve(self, b: Any) -> BitMatrix | Bytes: ...
    def solve(self, b: Any) -> BitMatrix | Bytes:
        """The x with `self @ x == b` whose free unknowns are 0; `LinAlgError` if there is none.

        The matrix may have any shape and rank. `b` is a vector or a matrix, and so is x.
        """
        words, shape = operand_words(b, "b")
        if shape[0] != len(self._words):
            raise ValueError(f"b must have {len(self._words)} rows, got shape {shape}")
        if len(shape) == 2:
            return wrap(_core.bits_solve(self._words, self._columns, words, shape[1]), shape[1])
        column = _core.bits_transpose(words, shape[0])
        return _core.bits_solve(self._words, self._columns, column, 1)[:, 0].astype(np.uint8)

    @overload
    def __matmul__(self, other: BitMatrix) -> BitMatrix: ...
    @overload
    def __matmul__(self, other: Any) -> BitMatrix | Bytes: ...
    @_shortcut.matmul
    def __matmul__(self, other: Any) -> BitMatrix | Bytes:
        words, shape = operand_words(other, "the right operand")
        if shape[0] != self._columns:
            raise _cannot_multiply(self.shape, shape)
        if len(shape) == 1:
            return _core.bits_times_vector(self._words, self._columns, words)
        return wrap(_core.bits_matmul(self._words, words, shape[1]), shape[1])

    def __rmatmul__(self, other: Any) -> BitMatrix | Bytes:
        words, shape = operand_words(other, "the left operand")
        if shape[-1] != len(self._words):
            raise _cannot_multiply(shape, self.shape)
        product = wrap(_core.bits_matmul(words, self._words, self._columns), self._columns)
        return product if len(shape) == 2 else product.to_numpy()[0]

    @_shortcut.add
    def __add__(self, other: Any) -> BitMatrix:
        words, shape = operand_words(other, "the other operand")
        if shape != self.shape:
            raise ValueError(f"a sum needs equal shapes, got {self.shape} and {shape}")
        return wrap(self._words ^ words, self._columns)

    __radd__ = __sub__ = __rsub__ = __xor__ = __rxor__ = __add__

    def __neg__(self) -> BitMatrix:
        return self

    @_shortcut.equals
    def __eq__(self, other: object) -> bool:
        """Whether the shapes and all the entries are equal."""
        if not isinstance(other, (BitMatrix, np.ndarray, list)):
            return NotImplemented
        try:
            words, shape = operand_words(other, "the other operand")
        except TypeError, ValueError:
            return False
        return shape == self.shape and not np.count_nonzero(words != self._words)

    def __hash__(self) -> int:
        return hash((self.shape, self._words.tobytes()))

    def __bool__(self) -> bool:
        raise ValueError("the truth of a BitMatrix is ambiguous; use count_nonzero() or shape")

    def __len__(self) -> int:
        return len(self._words)

    @_shortcut.item
    def __getitem__(self, key: Any) -> Any:
        """As in NumPy: the result is a `BitMatrix`, a uint8 vector or an `int`."""
        result = _indexing.subscript(self._words, self._columns, key)
        return wrap(*result) if type(result) is tuple else result

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a BitMatrix is packed, so an array of it is always a copy")
        return np.asarray(self.to_numpy(), dtype)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if function not in _FIELD_FREE_FUNCTIONS:
            raise TypeError(
                f"{function.__module__}.{function.__name__} does not work over GF(2); "
                "use the matrix's own methods, or to_numpy() for integers"
            )
        if len(args) == 1 and not kwargs and function in _WITHOUT_UNPACKING:
            return _WITHOUT_UNPACKING[function](self)
        return function(*map(_unpacked, args), **{k: _unpacked(v) for k, v in kwargs.items()})

    def __repr__(self) -> str:
        rows, columns = self.shape
        if rows == 0 or columns == 0:
            return f"BitMatrix.zeros({self.shape})"
        if max(rows, columns) > _REPR_LIMIT:
            return f"<BitMatrix of shape {self.shape} with {self.count_nonzero()} ones>"
        lines = ",\n           ".join(map(str, self.to_numpy().tolist()))
        return f"BitMatrix([{lines}])"

    def __copy__(self) -> BitMatrix:
        return self

    def __deepcopy__(self, memo: object) -> BitMatrix:
        return self

    def __getstate__(self) -> tuple[int, int, int, bytes]:
        return _PICKLE_VERSION, *self.shape, self.to_packed().tobytes()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        rows, columns, data = unversioned(state, _PICKLE_VERSION, "BitMatrix")
        packed = np.frombuffer(data, np.uint8).reshape(rows, (columns + 7) >> 3)
        self._hold(words_from_bytes(packed, columns), columns)


def wrap(words: Words, columns: int) -> BitMatrix:
    """The matrix of these `words`, which nothing may write to afterwards."""
    matrix = object.__new__(BitMatrix)
    matrix._hold(words, columns)
    return matrix


def operand_words(operand: Any, name: str) -> tuple[Words, tuple[int, ...]]:
    """The words and the shape of a matrix, or of a vector as one row."""
    if type(operand) is BitMatrix:
        return operand._words, operand.shape
    return pack(operand, name)


def matrix_words(matrix: Any, name: str) -> tuple[Words, int]:
    """The words and the number of columns of a matrix."""
    words, shape = operand_words(matrix, name)
    if len(shape) != 2:
        raise ValueError(f"{name} must be 2-D, got shape {shape}")
    return words, shape[1]


def _as_shape(shape: Any) -> tuple[int, int]:
    sizes = as_shape(shape, "shape")
    if len(sizes) != 2:
        raise ValueError(f"shape must be a pair (rows, columns), got {shape!r}")
    return sizes


def _cannot_multiply(left: tuple[int, ...], right: tuple[int, ...]) -> ValueError:
    return ValueError(f"a product needs equal inner sizes, got shapes {left} and {right}")


def _unpacked(value: Any) -> Any:
    return value.to_numpy() if isinstance(value, BitMatrix) else value
