"""How far one person can move the measurements of a dense strategy."""

import collections
import math

import numpy as np

from fewbits._typing import Floats
from fewbits.factorization._input import check_dense

_BLOCK_ENTRIES = 1 << 20
_CACHED_ENTRIES = 1 << 15
_BLOCK_PRODUCTS = 1 << 31
_LEAST_WIDTH = 32
_MOST_PAIR_PRODUCTS = 1 << 42
_MOST_PATTERN_STEPS = 1 << 34


def squared_norms(rows: Floats) -> Floats:
    norms: Floats = np.einsum("ij,ij->i", rows, rows)
    return norms


def column_distance(matrix: Floats, replace: bool) -> float:
    """The largest norm of a column or, with `replace`, distance between two."""
    if not replace:
        return math.sqrt(squared_norms(matrix.T).max())
    rows, columns = matrix.shape
    if rows * columns**2 > _MOST_PAIR_PRODUCTS:
        raise ValueError(
            "under 'replace', rows x columns^2 of a dense strategy must be at most 2**42, "
            f"got shape {matrix.shape}"
        )
    # No norm now exceeds the answer, so the subtraction below cancels no digits of it.
    points = (matrix - matrix[:, :1]).T
    # A power of two, so that the squares of tiny differences do not vanish.
    exponent = math.frexp(max(points.max(), -points.min()))[1]
    np.ldexp(points, -exponent, out=points)
    norms = squared_norms(points)
    block = max(_BLOCK_ENTRIES // columns, 1)
    largest = 0.0
    for first in range(0, columns, block):
        some = slice(first, first + block)
        squares = norms[some, None] + norms[first:] - 2 * (points[some] @ points[first:].T)
        largest = max(largest, squares.max())
    return math.ldexp(math.sqrt(largest), exponent)


def toeplitz_distance(column: Floats, replace: bool) -> float:
    """`column_distance` of a lower-triangular Toeplitz matrix, given its first column."""
    if not replace:
        return math.sqrt(np.square(column).sum())
    # Of all columns that lie a given lag apart, the first pair is farthest.
    norms = np.cumsum(column**2)[::-1]
    size = transform_size(len(column))
    spectrum = np.fft.rfft(column, size)
    products = np.fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[: len(column)]
    return math.sqrt((norms[0] + norms - 2 * products)[1:].max(initial=0))


def transform_size(steps: int) -> int:
    """A length at which FFTs convolve two sequences of `steps` terms without wrapping round."""
    return 2 << (steps - 1).bit_length()


def float_error(terms: int) -> float:
    """A factor that covers the rounding in a distance over so many terms, by sums or by FFT."""
    return 1 + math.ldexp(terms + 1024, -50)


def repeated_distance(matrix: Floats, participations: int, separation: int) -> float:
    """A bound on the norm of a signed sum of columns that lie `separation` or more apart.

    Each column of the absolute Gram matrix takes its own best rows, and the best columns count.
    """
    columns = matrix.shape[1]
    check_dense(columns, columns, "the strategy's Gram matrix")
    is_limited = participations < -(-columns // separation)
    if is_limited and participations * columns**2 > _MOST_PATTERN_STEPS:
        raise ValueError(
            "participations x cells^2 must be at most 2**34, unless they are as many as fit, "
            f"got {participations} participations and {columns} cells"
        )
    count = participations if is_limited else None
    gram = _absolute_gram(matrix)
    width = max(_CACHED_ENTRIES // (count or 1), _LEAST_WIDTH)
    blocks = np.split(gram, range(width, columns, width), axis=1)
    by_column = np.concatenate([_best_sums(block, count, separation) for block in blocks])
    return math.sqrt(_best_sums(by_column[:, None], count, separation)[0])


def _absolute_gram(matrix: Floats) -> Floats:
    """In blocks, since Ctrl-C waits for a product."""
    columns = matrix.shape[1]
    gram, block = np.empty((columns, columns)), max(_BLOCK_PRODUCTS // matrix.size, 1)
    for first in range(0, columns, block):
        some = slice(first, first + block)
        products = np.abs(matrix[:, some].T @ matrix[:, first:])
        gram[some, first:], gram[first:, some] = products, products.T
    return gram


def _best_sums(matrix: Floats, count: int | None, separation: int) -> Floats:
    """Each column's largest sum of entries that lie `separation` or more apart.

    With `count`, of at most so many: row k of the state then holds the best sums of k.
    """
    start = np.zeros((1 if count is None else count + 1, matrix.shape[1]))
    recent = collections.deque([start], maxlen=min(separation, len(matrix)))
    for row in matrix:
        # Until the queue is full its first state is the start, as it should be.
        if count is None:
            best = recent[0] + row
        else:
            best = np.empty_like(start)
            best[0] = 0
            np.add(recent[0][:-1], row, out=best[1:])
        recent.append(np.maximum(best, recent[-1], out=best))
    sums: Floats = recent[-1][-1].copy()
    return sums
