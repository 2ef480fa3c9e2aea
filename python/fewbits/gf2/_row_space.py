"""`RowSpace`: elimination over GF(2), one row at a time."""

import threading
from typing import Any, final

import numpy as np

from fewbits import _core
from fewbits._pickling import unversioned
from fewbits._typing import Integers, Words
from fewbits._validation import as_count
from fewbits.gf2._matrix import BitMatrix, matrix_words, operand_words, wrap
from fewbits.gf2._packing import check_shape

_PICKLE_VERSION = 1


@final
class RowSpace:
    """The span of the rows added so far, each of `columns` bits. Threads may share one.

    A row is a vector of zeros and ones, or a matrix with one row.

    >>> space = RowSpace(3)
    >>> space.add([1, 1, 0]), space.add([0, 1, 1]), space.add([1, 0, 1])
    (True, True, False)
    >>> [1, 0, 0] in space
    False
    """

    __slots__ = ("__weakref__", "_columns", "_lock", "_space")

    def __init__(self, columns: int) -> None:
        self._columns = as_count(columns, "columns")
        check_shape(1, self._columns, "one row")
        self._space = _core.RowSpace(self._columns)
        self._lock = threading.Lock()

    @property
    def columns(self) -> int:
        return self._columns

    @property
    def rank(self) -> int:
        """The dimension of the space."""
        with self._lock:
            return self._space.rank

    def add(self, row: Any) -> bool:
        """Add `row`, and say whether the space grew."""
        words = self._row_words(row)
        with self._lock:
            return self._space.add(words)

    def extend(self, rows: Any) -> Integers:
        """Add the rows of a matrix in order, and return the indices of those that grew the space.

        This is much faster than `add` on each. An error or Ctrl-C leaves the space as it was.
        """
        if isinstance(rows, list | tuple) and not rows:
            return np.empty(0, np.int64)
        words, columns = matrix_words(rows, "rows")
        if columns != self._columns:
            raise ValueError(f"rows must have {self._columns} columns, got {columns}")
        with self._lock:
            return self._space.extend(words)

    def basis(self) -> BitMatrix:
        """The `rank` rows, in reduced echelon form, that span the space."""
        with self._lock:
            return wrap(self._space.basis(), self._columns)

    def copy(self) -> RowSpace:
        """An equal space that grows on its own."""
        space = RowSpace(self._columns)
        with self._lock:
            space._space = self._space.copy()
        return space

    def __contains__(self, row: Any) -> bool:
        words = self._row_words(row)
        with self._lock:
            return self._space.contains(words)

    def __repr__(self) -> str:
        return f"<RowSpace of rank {self.rank} in {self._columns} columns>"

    def __getstate__(self) -> tuple[int, BitMatrix]:
        return _PICKLE_VERSION, self.basis()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        (basis,) = unversioned(state, _PICKLE_VERSION, "RowSpace")
        RowSpace.__init__(self, basis.shape[1])
        self.extend(basis)

    def _row_words(self, row: Any) -> Words:
        words, shape = operand_words(row, "row")
        if shape[-1] != self._columns or len(words) != 1:
            raise ValueError(f"row must be one row of {self._columns} bits, got shape {shape}")
        return words
