"""Matrices assembled from others, without unpacking them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fewbits import _core
from fewbits.gf2._matrix import BitMatrix, matrix_words, operand_words, wrap
from fewbits.gf2._packing import check_shape, zero_words


def vstack(blocks: Iterable[Any]) -> BitMatrix:
    """The `blocks` from top to bottom. A vector counts as one row."""
    parts = [operand_words(block, "each of blocks") for block in _each(blocks)]
    columns = _common_size([shape[-1] for _, shape in parts], "columns")
    check_shape(sum(len(words) for words, _ in parts), columns, "the result")
    return wrap(np.concatenate([words for words, _ in parts]), columns)


def hstack(blocks: Iterable[Any]) -> BitMatrix:
    """The `blocks` from left to right."""
    parts = [matrix_words(block, "each of blocks") for block in _each(blocks)]
    rows = _common_size([len(words) for words, _ in parts], "rows")
    result = zero_words(rows, sum(columns for _, columns in parts), "the result")
    start = 0
    for words, columns in parts:
        _core.bits_place(result, start, words, columns)
        start += columns
    return wrap(result, start)


def kron(a: Any, b: Any) -> BitMatrix:
    """The Kronecker product: `a` with each 1 replaced by `b`, and each 0 by a block of zeros."""
    a_words, a_columns = matrix_words(a, "a")
    b_words, b_columns = matrix_words(b, "b")
    columns = a_columns * b_columns
    check_shape(len(a_words) * len(b_words), columns, "the result")
    return wrap(_core.bits_kron(a_words, a_columns, b_words, b_columns), columns)


def _each(blocks: Iterable[Any]) -> Iterator[Any]:
    try:
        return iter(blocks)
    except TypeError:
        raise TypeError(f"blocks must be a sequence of matrices, got {blocks!r}") from None


def _common_size(sizes: list[int], axis: str) -> int:
    if not sizes:
        raise ValueError("blocks must hold at least one matrix, got none")
    if min(sizes) != max(sizes):
        raise ValueError(
            f"blocks must have equal numbers of {axis}, got {min(sizes)} and {max(sizes)}"
        )
    return sizes[0]
