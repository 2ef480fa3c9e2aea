"""Reed-Solomon erasure codes: any `data` of the `data + parity` shards give back the rest."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, final

import numpy as np

from fewbits import _core
from fewbits._byte_rows import UINT8, ByteRows, as_byte_rows
from fewbits._pickling import unversioned
from fewbits._typing import Bytes
from fewbits._validation import as_count, check_size

__all__ = ["MAX_SHARDS", "ReedSolomon"]

MAX_SHARDS = _core.MAX_SHARDS

_PICKLE_VERSION = 1


@final
class ReedSolomon:
    """The systematic Cauchy code with `data` data shards and `parity` parity shards.

    Shard `data + i` is the sum over j of shard j divided by `(data + i) XOR j`. Up to 256 shards
    the symbols are bytes in GF(2^8); above, they are little-endian pairs of bytes in GF(2^16).

    The code repairs shards that are known to be missing. It does not detect corrupt ones.

    >>> code = ReedSolomon(data=2, parity=1)
    >>> (parity,) = code.encode([b"few ", b"bits"])
    >>> code.reconstruct({1: b"bits", 2: parity}).tobytes()
    b'few bits'
    """

    __slots__ = ("_counts",)

    def __init__(self, data: int, parity: int) -> None:
        if not (type(data) is type(parity) is int and 0 < data <= data + parity <= MAX_SHARDS):
            data, parity = as_count(data, "data", minimum=1), as_count(parity, "parity")
            as_count(data + parity, "data + parity", maximum=MAX_SHARDS)
        self._counts = data, parity

    @property
    def data(self) -> int:
        """The number of data shards, whose indices come first."""
        return self._counts[0]

    @property
    def parity(self) -> int:
        """The number of parity shards: how many shards may be lost."""
        return self._counts[1]

    @property
    def symbol_size(self) -> int:
        """Bytes per symbol, 1 or 2. A shard's length is a multiple of it."""
        return _core.shard_symbols(sum(self._counts))[0]

    @property
    def polynomial(self) -> int:
        """The field's polynomial, whose bit i is the coefficient of x^i."""
        return _core.shard_symbols(sum(self._counts))[1]

    @_core.encode_shortcut
    def encode(self, shards: Any, out: Bytes | None = None) -> Bytes:
        """The `(parity, length)` parity shards.

        `shards` is a `(data, length)` array of byte values, or `data` bytes-like objects of one
        length. `out` is a uint8 array with contiguous rows that overlaps none of them.
        """
        rows, length = as_byte_rows(shards, "shards")
        if len(rows) != self.data:
            raise ValueError(f"shards must hold {self.data} data shards, got {len(rows)}")
        parity = range(self.data, sum(self._counts))
        return self._rebuild(range(self.data), rows, length, parity, out)

    @_core.reconstruct_shortcut
    def reconstruct(
        self,
        shards: Mapping[int, Any],
        wanted: Iterable[int] | None = None,
        out: Bytes | None = None,
    ) -> Bytes:
        """The `wanted` shards, one row each and in that order; by default, the data shards.

        `shards` maps at least `data` indices to their shards. The `data` lowest indices are used,
        and the others are not compared with them. `out` is as for `encode`.
        """
        if type(shards) is not dict and not isinstance(shards, Mapping):
            raise TypeError(f"shards must map indices to shards, got {type(shards).__name__}")
        if len(shards) < self.data:
            raise ValueError(f"shards must hold at least {self.data} shards, got {len(shards)}")
        known = self._as_indices(shards, "shards")
        targets = range(self.data) if wanted is None else self._as_indices(wanted, "wanted")
        rows, length = as_byte_rows(list(shards.values()), "shards")
        return self._rebuild(known, rows, length, targets, out)

    def __repr__(self) -> str:
        return f"ReedSolomon(data={self.data}, parity={self.parity})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ReedSolomon):
            return NotImplemented
        return self._counts == other._counts

    def __hash__(self) -> int:
        return hash(self._counts)

    def __getstate__(self) -> tuple[int, int, int]:
        return _PICKLE_VERSION, *self._counts

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        ReedSolomon.__init__(self, *unversioned(state, _PICKLE_VERSION, "ReedSolomon"))

    def _as_indices(self, values: Iterable[Any], name: str) -> Sequence[int]:
        last = sum(self._counts) - 1
        try:
            items = iter(values)
        except TypeError:
            raise TypeError(f"{name} must be a sequence of indices, got {values!r}") from None
        return [
            index
            if type(index) is int and 0 <= index <= last
            else as_count(index, f"an index in {name}", maximum=last)
            for index in items
        ]

    def _rebuild(
        self,
        known: Sequence[int],
        shards: ByteRows,
        length: int,
        wanted: Sequence[int],
        out: Bytes | None,
    ) -> Bytes:
        if length % 2 and self.symbol_size == 2:
            raise ValueError(f"a code of over 256 shards needs an even shard length, got {length}")
        shape = len(wanted), length
        if out is None:
            check_size(shape, 1, "the result")
            out = np.empty(shape, UINT8)
        else:
            _check_output(out, shape, shards)
        _core.rebuild_shards(self._counts, known, shards, wanted, out)
        return out


def _check_output(out: object, shape: tuple[int, int], shards: ByteRows) -> None:
    if not isinstance(out, np.ndarray) or hasattr(out, "mask"):
        raise TypeError(f"out must be a plain uint8 array, got {type(out).__name__}")
    if out.dtype != UINT8:
        raise TypeError(f"out must have dtype uint8, got {out.dtype}")
    if out.shape != shape:
        raise ValueError(f"out must have shape {shape}, got {out.shape}")
    flags = out.flags
    if not flags.writeable:
        raise ValueError("out must be writable, got a read-only array")
    if not flags.c_contiguous and not _has_separate_rows(out):
        raise ValueError(f"out must have contiguous, separate rows, got strides {out.strides}")
    plain = np.asarray(out)
    for shard in shards if isinstance(shards, list) else [shards]:
        # Nothing writable overlaps `bytes`, and NumPy would copy them to find that out.
        if not isinstance(shard, bytes) and np.shares_memory(plain, shard):
            raise ValueError("out must not share memory with shards")


def _has_separate_rows(array: Bytes) -> bool:
    (count, length), (row_step, step) = array.shape, array.strides
    return bool((length == 1 or step == 1) and (count == 1 or abs(row_step) >= length))
