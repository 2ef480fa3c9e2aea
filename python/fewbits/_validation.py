"""Turns what users pass into exact values, or raises an error that names the cause."""

import contextlib
import math
import numbers
import sys
from collections.abc import Collection, Mapping, Sequence, Set
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fewbits import _core
from fewbits._core.input import greatest_of_few, plain_array, reals_within
from fewbits._labels import is_labelled, is_pandas
from fewbits._typing import Floats, Integers

type Size = int | Sequence[int] | None

MAX_COUNT = 2**63 - 1
PLAIN_REALS = frozenset(
    {bool, int, float, *(np.dtype(code).type for code in "?efd" + np.typecodes["AllInteger"])}
)
# NumPy's durations pass for integers, and a missing one would become -2**63.
NOT_REAL = complex | np.complexfloating | np.timedelta64

_MASKLESS = PLAIN_REALS | {np.ndarray}
_FEW_CELLS = 2048
_FEW_ROWS = 128
_INT64 = np.dtype(np.int64)
_FLOAT64 = np.dtype(np.float64)
_REAL_SCALARS = (float, np.int64, np.float32)
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def as_count(value: object, name: str, *, minimum: int = 0, maximum: int | None = None) -> int:
    """`value` as a Python integer within the bounds."""
    if type(value) is int:
        count = value
    elif type(value) is np.int64:
        count = int(value)
    elif isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    else:
        count = _exact_integer(value, name)
    if count < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {count}")
    if maximum is not None and count > maximum:
        raise ValueError(f"{name} must be at most {maximum}, got {count}")
    return count


def as_number(value: Any, name: str) -> float:
    """`value` as a Python float, which may be infinite or NaN."""
    if isinstance(value, _REAL_SCALARS) or (type(value) is int and abs(value) <= MAX_COUNT):
        return float(value)
    if isinstance(value, (bool, np.bool_)) or not isinstance(value, (numbers.Number, np.ndarray)):
        raise TypeError(f"{name} must be one number, got {value!r}")
    number = as_reals(value, name)
    if number.ndim:
        raise TypeError(f"{name} must be one number, got shape {number.shape}")
    return float(number)


def as_positive(value: object, name: str, below: float = math.inf) -> float:
    """`value` as a float in (0, below)."""
    number = value if type(value) is float else as_number(value, name)
    if not 0.0 < number < below:
        limit = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"{name} must be positive and {limit}, got {value}")
    return number


def as_between(value: object, name: str, low: float, high: float) -> float:
    """`value` as a float in [low, high]."""
    number = value if type(value) is float else as_number(value, name)
    if not low <= number <= high:
        raise ValueError(f"{name} must lie in [{low:g}, {high:g}], got {value}")
    return number


def as_choice(value: object, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return str.__str__(value)


def as_flag(value: object, name: str) -> bool:
    if value is True or value is False:
        return value
    if not isinstance(value, np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def as_shape(value: Any, name: str, *, minimum: int = 0) -> tuple[int, ...]:
    """The lengths of the axes, from a sequence of them or from one alone."""
    if type(value) is int and value > 0 and value >= minimum:
        return (value,)
    if type(value) is not tuple and not np.iterable(value):
        value = (value,)
    elif type(value) is not tuple and isinstance(value, (str, bytes, Mapping, Set)):
        raise TypeError(f"{name} must be a sequence of sizes, got {value!r}")
    shape = tuple([as_count(length, name, minimum=minimum) for length in value])
    # An empty array is within any size limit, but NumPy must still hold its strides.
    if 0 in shape and math.prod(filter(None, shape)) > MAX_COUNT // 8:
        raise ValueError(
            f"{name} must have lengths whose product, but for zeros, is below 2**60, got {shape}"
        )
    return shape


def as_size(size: Size) -> tuple[int, ...]:
    """The shape of the draws that `size=` asks for."""
    return () if size is None else as_shape(size, "size")


def as_array(values: object, name: str) -> NDArray[Any]:
    """`values` as a plain array, with no mask dropped and no integer rounded."""
    if type(values) is np.ndarray:
        return values
    if (array := plain_array(values)) is not None:
        return array
    array = _as_plain(values, name)
    # NumPy rounds [2**63, -1] and [2**60 + 1, 2.0] to floats, and so does a mixed DataFrame.
    may_round = array.dtype.kind == "f" and not isinstance(values, np.ndarray)
    if may_round and getattr(values, "dtype", None) is not array.dtype:
        exact_below = 2.0 ** (np.finfo(array.dtype).nmant + 1)
        if (np.abs(array) >= exact_below).any():
            convert = getattr(values, "astype", None)
            return np.array(convert(object) if convert else values, dtype=object)
    return array


def as_integers(values: object, name: str) -> NDArray[Any]:
    """`values` as a plain array of a native integer dtype, or of Python integers if none fits.

    The result may share memory with `values`.
    """
    array = values if type(values) is np.ndarray else as_array(values, name)
    if array.dtype is _INT64:
        return array
    kind = array.dtype.kind
    if kind in "iu":
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    if kind == "b":
        return array.astype(np.uint8)
    if kind == "f":
        whole = np.isfinite(array) & (array == np.floor(array))
        if not whole.all():
            raise ValueError(f"{name} must hold whole numbers, got {array[~whole].flat[0]}")
        if array.size == 0 or int(np.abs(array).max()) < 1 << 63:
            return array.astype(np.int64)
    elif kind != "O":
        raise TypeError(f"{name} must hold integers, got dtype {array.dtype}")
    items = array.ravel().tolist() if kind == "O" else list(array.flat)
    kinds = set(map(type, items))
    if kinds <= {int}:
        return array
    if kinds == {float}:
        return as_integers(array.astype(_FLOAT64), name)
    exact = [_exact_integer(item, name) for item in items]
    return np.array(exact, dtype=object).reshape(array.shape)


def as_unsigned(values: object, name: str, bound: int, dtype: DTypeLike) -> NDArray[Any]:
    """`values`, all in [0, bound), as a plain array of `dtype`; it may share their memory."""
    array = as_integers(values, name)
    greatest = greatest_of_few(array)
    if (greatest is None or greatest >= bound) and array.size and not _all_within(array, bound):
        least = array.min()
        raise ValueError(
            f"{name} must lie in [0, {bound}), got {least if least < 0 else array.max()}"
        )
    return array.astype(dtype, copy=False)


def as_counts(values: object, name: str) -> Integers:
    """`values` as a new array of non-negative integers."""
    return np.array(as_unsigned(values, name, MAX_COUNT + 1, np.int64))


def as_reals(values: object, name: str) -> Floats:
    """`values` as a plain, C-contiguous array of floats; it may share their memory."""
    array = values if type(values) is np.ndarray else plain_array(values)
    if array is None:
        array = _as_plain(values, name)
    if array.dtype is _FLOAT64 and (flags := array.flags).c_contiguous and flags.aligned:
        return array
    if array.dtype.kind in "biuf" and array.itemsize <= _FLOAT64.itemsize:
        return array.astype(_FLOAT64, order="C")
    if array.dtype.kind == "O":
        for kind, item in dict(zip(map(type, array.flat), array.flat, strict=True)).items():
            if not issubclass(kind, numbers.Number) or issubclass(kind, NOT_REAL):
                raise TypeError(f"{name} must be real numbers, got {item!r}")
    elif array.dtype.kind != "f":
        raise TypeError(f"{name} must be real numbers, got dtype {array.dtype}")
    try:
        with np.errstate(over="raise", under="raise"):
            return array.astype(_FLOAT64, order="C")
    except OverflowError, FloatingPointError:
        raise ValueError(f"{name} must lie within the range of float64") from None


def as_finite(values: object, name: str, limit: float) -> Floats:
    """`values` as floats of magnitude at most `limit`; it may share their memory."""
    reals = as_reals(values, name)
    if not reals_within(reals, limit) and reals.size:
        value = reals.item(np.abs(reals).argmax())  # argmax finds a NaN too.
        rule = f"at most {limit:g} in magnitude" if math.isfinite(value) else "finite"
        raise ValueError(f"{name} must be {rule}, got {value}")
    return reals


def from_pandas(values: Any) -> NDArray[Any]:
    """The cells of a Series or DataFrame, with no hole filled. Mixed columns may round integers.

    `np.asarray` would first seek its protocols' names among the labels, which is slow.
    """
    # pandas makes objects of nullable numbers. Only long columns repay asking about them first.
    if values.ndim == 2 and len(values) > _FEW_ROWS and math.prod(values.shape) > _FEW_CELLS:
        _, first_column = next(values.items())
        plain = getattr(first_column.dtype, "numpy_dtype", None)
        is_nullable = plain is not None and plain.kind in "iuf" and values.dtypes.nunique() == 1
        if is_nullable and not values.isna().any(axis=None):
            return np.asarray(values.to_numpy(plain))
    # Beside other columns, pandas casts a hole among categories to an integer, or to True.
    with contextlib.suppress(FloatingPointError), np.errstate(invalid="raise"):
        array = np.asarray(values.to_numpy())
        # A read-only array is a view, and so was not cast.
        if array.dtype.kind != "b" or not array.flags.writeable or not values.isna().any(axis=None):
            return array
    return np.asarray(values.to_numpy(object))


def require_unmasked(values: object, name: str) -> None:
    if _has_masked_entries(values):
        raise ValueError(f"{name} must not have masked entries; fill them first")


def require_vector(array: NDArray[Any], name: str) -> None:
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a vector that is not empty, got shape {array.shape}")


def cell_types(items: Sequence[Any]) -> set[type]:
    """The types of the items or, if they are all lists and tuples, of the items in those."""
    kinds = set(map(type, items))
    return set(map(type, chain.from_iterable(items))) if kinds <= {list, tuple} else kinds


def is_sparse(value: object) -> bool:
    # Whoever holds a sparse matrix has imported SciPy already.
    issparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return issparse is not None and bool(issparse(value))


def check_size(shape: Sequence[int], itemsize: int, name: str) -> None:
    """Refuse an array past the size limit, before it is allocated."""
    if (size := math.prod(shape) * itemsize) > _core.MAX_BYTES:
        # The cap keeps an absurd size from overflowing a float.
        _core.check_size(min(size, 1 << 1000), name)


def _as_plain(values: Any, name: str) -> NDArray[Any]:
    require_unmasked(values, name)
    if isinstance(values, (list, tuple)):
        if values and is_pandas(values[0], "Series"):
            _require_one_index(values, name)
    elif is_labelled(values):
        return from_pandas(values)
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular: {error}") from None


def _require_one_index(rows: Sequence[Any], name: str) -> None:
    """NumPy would stack Series by position."""
    if any(is_pandas(row, "Series") and not row.index.equals(rows[0].index) for row in rows):
        raise ValueError(
            f"{name} must not be a list of Series whose labels differ; make a DataFrame of it"
        )


def _all_within(array: NDArray[Any], bound: int) -> bool:
    """Whether a non-empty array from `as_integers` lies in [0, bound)."""
    kind, size = array.dtype.kind, array.itemsize
    if kind == "O":
        return bool(array.min() >= 0 and array.max() < bound)
    if kind == "i":
        # Read as unsigned, a negative value is too large, so one pass finds both faults.
        array, bound = array.view(_UNSIGNED[size]), min(bound, 1 << 8 * size - 1)
    elif 1 << 8 * size <= bound:
        return True
    # argmax starts up faster than max.
    greatest = array.item(array.argmax()) if array.size <= 4096 else int(array.max())
    return bool(greatest < bound)


def _has_masked_entries(values: object) -> bool:
    if isinstance(values, (list, tuple)):
        return not cell_types(values) <= _MASKLESS and any(map(_has_masked_entries, values))
    # Asking numpy.ma would import it.
    return isinstance(values, np.ndarray) and hasattr(values, "mask") and bool(np.any(values.mask))


def _exact_integer(value: Any, name: str) -> int:
    if isinstance(value, np.ndarray) and value.ndim == 0 and not _has_masked_entries(value):
        value = value.item()
    if isinstance(value, (numbers.Integral, np.bool_)) and not isinstance(value, NOT_REAL):
        return int(value)
    if not isinstance(value, numbers.Number) or isinstance(value, NOT_REAL):
        raise TypeError(f"{name} must be integer-valued, got {value!r}")
    real: Any = value
    with contextlib.suppress(ValueError, OverflowError):  # No float holds it.
        if math.isfinite(real) and real == int(real):
            return int(real)
    raise ValueError(f"{name} must be a whole number, got {value}")
