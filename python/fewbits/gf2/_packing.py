"""Turns dense, sparse and byte-packed input into the core's rows of 64-bit words.

Column j is bit j % 64 of word j // 64, and the bits past the last column are 0.
"""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits import _core
from fewbits._byte_rows import UINT8, as_byte_rows
from fewbits._labels import is_pandas
from fewbits._seeding import Rng, as_generator
from fewbits._typing import Bytes, Integers, Words
from fewbits._validation import as_integers, check_size, from_pandas, is_sparse

_BLOCK_ENTRIES = 1 << 16
# The system gives this many random words sooner than a generator can be seeded.
_FEW_WORDS = 512


def word_count(columns: int) -> int:
    return (columns + 63) >> 6


def check_shape(rows: int, columns: int, name: str) -> None:
    """Refuse a matrix that is too large. An empty one counts as if it had a row and a column."""
    if (rows + 1) * (columns + 64) > 8 * _core.MAX_BYTES:
        check_size((max(rows, 1), max(word_count(columns), 1)), 8, name)


def zero_words(rows: int, columns: int, name: str) -> Words:
    check_shape(rows, columns, name)
    return np.zeros((rows, word_count(columns)), np.uint64)


def random_words(rows: int, columns: int, rng: Rng) -> Words:
    check_shape(rows, columns, "the matrix")
    shape = rows, word_count(columns)
    words: Words
    if rng is None and (count := rows * shape[1]) <= _FEW_WORDS:
        words = np.ndarray(shape, np.uint64, bytearray(os.urandom(8 * count)))
    else:
        words = as_generator(rng).integers(1 << 64, size=shape, dtype=np.uint64)
    if columns % 64:
        words[:, -1] &= (1 << columns % 64) - 1
    return words


def _row_blocks(rows: int, columns: int) -> list[slice]:
    """Slices small enough that several NumPy passes over one stay in cache."""
    step = _BLOCK_ENTRIES // (columns + 1) + 1
    return [slice(top, top + step) for top in range(0, rows, step)]


def pack(bits: Any, name: str) -> tuple[Words, tuple[int, ...]]:
    """The words and the shape of a matrix, or of a vector as one row."""
    if type(bits) is not np.ndarray or bits.dtype.kind not in "biuf":
        if type(bits) in (list, tuple) and bits and (packed := _pack_lists(bits, name)):
            return packed
        if type(bits) is np.ndarray and (packed := _pack_objects(bits, name)):
            return packed
        if is_sparse(bits):
            return _pack_sparse(bits, name), bits.shape
        bits = _as_numbers(bits, name)
    shape = bits.shape
    if len(shape) == 1:
        return _pack_rows(bits[None], name), shape
    rows, columns = _matrix_shape(shape, name)
    check_shape(rows, columns, name)
    row_step, step = bits.strides
    if min(shape) >= 64 and 0 < abs(row_step) < abs(step):
        # Column-major input is read in memory order, and transposed once it is packed.
        return _core.bits_transpose(_pack_rows(bits.T, name), rows), shape
    return _pack_rows(bits, name), shape


def words_from_bytes(rows: Any, columns: int) -> Words:
    packed, length = as_byte_rows(rows, "rows")
    expected = (columns + 7) >> 3
    if length != expected and len(packed):
        raise ValueError(f"rows of {columns} columns must have {expected} bytes, got {length}")
    words = zero_words(len(packed), columns, "rows")
    if words.size:
        if isinstance(packed, list):
            buffers: list[Any] = packed  # NumPy's stubs hide that an array is one.
            packed = np.frombuffer(b"".join(buffers), UINT8).reshape(-1, length)
        if columns % 8 and packed[:, -1].max() >> columns % 8:
            raise ValueError(
                f"rows must have no bit set past their {columns} columns; "
                'were they packed with bitorder="little"?'
            )
        words.view(UINT8)[:, :length] = packed
    return words


def bytes_from_words(words: Words, columns: int) -> Bytes:
    return words.view(UINT8)[:, : (columns + 7) >> 3].copy()


def _matrix_shape(shape: tuple[int, ...], name: str) -> tuple[int, ...]:
    if len(shape) == 1:
        return 1, shape[0]
    if len(shape) != 2:
        raise ValueError(f"{name} must be a vector or a matrix, got shape {shape}")
    return shape


def _not_a_bit(name: str, value: object) -> ValueError:
    return ValueError(f"{name} must hold only 0 and 1, got {value}")


def _refuse_other_fields(bits: object, name: str) -> None:
    if isinstance(bits, list | tuple) and bits:
        _refuse_other_fields(bits[0], name)
    # The array classes of both `GF` and galois have an `order`.
    if isinstance(bits, np.ndarray) and (order := getattr(type(bits), "order", 2)) != 2:
        raise TypeError(f"{name} must be over GF(2), got an array over GF({order})")


def _as_numbers(bits: Any, name: str) -> NDArray[Any]:
    _refuse_other_fields(bits, name)
    if is_pandas(bits, "DataFrame"):
        bits = from_pandas(bits)  # It may round a large integer, but never to a bit.
    if isinstance(bits, np.ndarray) and bits.dtype.kind in "biuf" and not hasattr(bits, "mask"):
        return np.asarray(bits)
    return as_integers(bits, name)


def _pack_lists(bits: Sequence[Any], name: str) -> tuple[Words, tuple[int, ...]] | None:
    """None unless `bits` is one list, or equally long lists, of Python's own 0, 1, 0.0 or 1.0."""
    is_nested = type(bits[0]) in (list, tuple)
    rows = tuple(bits) if is_nested else (bits,)
    columns = len(rows[0])
    check_shape(len(rows), columns, name)
    words = _core.bits_pack_lists(rows, columns)
    return None if words is None else (words, (len(rows), columns) if is_nested else (columns,))


def _pack_objects(bits: NDArray[Any], name: str) -> tuple[Words, tuple[int, ...]] | None:
    """The same for an array of those objects."""
    if bits.ndim not in (1, 2):
        return None
    rows, columns = _matrix_shape(bits.shape, name)
    check_shape(rows, columns, name)
    words = _core.bits_pack(bits.reshape(rows, columns))
    return None if words is None else (words, bits.shape)


def _pack_rows(bits: NDArray[Any], name: str) -> Words:
    if (words := _core.bits_pack(bits)) is not None:
        return words
    words = zero_words(bits.shape[0], bits.shape[1], name)
    for block in _row_blocks(*bits.shape):
        words[block] = _pack_by_comparing(bits[block], name)
    return words


def _pack_by_comparing(block: NDArray[Any], name: str) -> Words:
    """For rare dtypes and -0.0, and to name an entry that is no bit."""
    ones = block == 1
    nonzero = block != 0
    if np.count_nonzero(ones) != np.count_nonzero(nonzero):
        raise _not_a_bit(name, block[ones != nonzero][0])
    words = _core.bits_pack(ones)
    assert words is not None
    return words


def _pack_sparse(matrix: Any, name: str) -> Words:
    rows, columns = _matrix_shape(matrix.shape, name)
    words = zero_words(rows, columns, name)
    in_rows, in_columns, values = _sparse_entries(matrix)
    if values.dtype.kind not in "biu":
        values = as_integers(values, name)
    is_one = values == 1
    count = np.count_nonzero(is_one)
    if count == np.count_nonzero(values):
        ones = slice(None) if count == len(values) else is_one
        if _core.bits_mark(words, columns, in_rows[ones], in_columns[ones]):
            return words
        words.fill(0)
    positions = np.ravel_multi_index((in_rows, in_columns), (rows, columns))
    in_rows, in_columns = np.divmod(_positions_that_sum_to_one(positions, values, name), columns)
    _core.bits_mark(words, columns, in_rows, in_columns)
    return words


def _sparse_entries(matrix: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Rows, columns and values. `tocoo` would be most of the work on a small compressed matrix."""
    if matrix.format not in ("csr", "csc"):
        entries = matrix.tocoo(copy=False)
        return entries.row, entries.col, entries.data
    starts = matrix.indptr
    major = np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])
    minor, values = matrix.indices[: len(major)], matrix.data[: len(major)]
    return (major, minor, values) if matrix.format == "csr" else (minor, major, values)


def _positions_that_sum_to_one(positions: Integers, values: NDArray[Any], name: str) -> Integers:
    """SciPy would sum duplicates in the matrix's own dtype, where 256 ones can make a zero."""
    distinct, groups = np.unique(positions, return_inverse=True)
    sums = np.zeros(len(distinct), object)
    np.add.at(sums, groups, values.astype(object))
    wrong = sums[(sums != 0) & (sums != 1)]
    if wrong.size:
        raise _not_a_bit(f"{name}, with duplicate entries summed,", wrong[0])
    ones: Integers = distinct[sums == 1]
    return ones
