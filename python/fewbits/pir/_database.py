"""Messages padded to one length, the rows of answers from them, and the way back."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from fewbits._byte_rows import UINT8, ByteRows
from fewbits._core import pir as core
from fewbits._core import shard_symbols
from fewbits._envelope import Unfinished
from fewbits._typing import Bytes, Integers
from fewbits.erasure import ReedSolomon
from fewbits.pir._wire import Query

FINGERPRINT_BYTES = 8

# Rows are handed on in blocks that are still in the cache.
_CACHED_BYTES = 1 << 20
# But each block of an MDS answer works through all the held messages.
_LEAST_ROWS_PER_HELD = 32


def padded_length(count: int, longest: int) -> int:
    return longest + -longest % shard_symbols(count)[0]


def fingerprints(rows: ByteRows, count: int) -> Bytes:
    """Linear checksums, for a database of `count` messages.

    The fingerprints of an answer's rows are the answer from the database of fingerprints.
    """
    words = core.Messages(rows).fingerprints(count)
    return words.view(UINT8).reshape(-1, FINGERPRINT_BYTES)


class Database:
    def __init__(self, rows: ByteRows) -> None:
        self.rows = rows
        self.count = len(rows)
        self.lengths: Integers
        if isinstance(rows, list):
            self.lengths = np.fromiter(map(len, rows), np.int64, self.count)
            self.shortest, self.longest = int(self.lengths.min()), int(self.lengths.max())
        else:
            self.shortest = self.longest = rows.shape[1]
            self.lengths = np.broadcast_to(np.int64(self.longest), self.count)
        self.length = padded_length(self.count, self.longest)
        self._messages = core.Messages(rows)

    def write_rows(self, query: Query, out: Bytes, first: int = 0) -> Iterator[Bytes | Unfinished]:
        """Fills `out` with the answer's rows from `first` on, and yields its bytes in parts."""
        if query.partition is not None:
            self._messages.sum_parts(query.partition, first, out)
            yield out.reshape(-1)
            return
        held = self.count - query.rows
        step = max(1 + _CACHED_BYTES // max(self.length, 1), _LEAST_ROWS_PER_HELD * held)
        for start in range(0, len(out), step):
            block, row = out[start : start + step], first + start
            if held:
                self._messages.write_parity(held, row, block)
                finish = partial(self._messages.add_and_condense, row, block)
                yield Unfinished(block.reshape(-1), finish)
            else:
                self._messages.copy_to(row, block)
                yield block.reshape(-1)


def answer_rows(query: Query, table: Bytes) -> Bytes:
    """The rows of an answer from a client's own table, with no server's bound on the work space."""
    if query.partition is not None:
        sums = np.empty((query.rows, table.shape[1]), UINT8)
        core.Messages(table).sum_parts(query.partition, 0, sums)
        return sums
    unheld, held = table[: query.rows], table[query.rows :]
    return unheld ^ ReedSolomon(len(held), query.rows).encode(held) if len(held) else unheld


def recover(query: Query, rows: Bytes, count: int, held: Mapping[int, bytes], wanted: int) -> Bytes:
    """The padded message at `wanted`, which is not held, from the `rows` of an answer."""
    if query.partition is not None:
        part, members = query.partition.part_with(wanted)
        members.remove(wanted)
        if all(index in held for index in members):
            message: Bytes = rows[part].copy()
            for index in members:
                message[: len(held[index])] ^= np.frombuffer(held[index], UINT8)
            return message
    elif query.rows == count:
        return np.asarray(rows[wanted])
    elif query.rows == count - len(held):
        return _recover_mds(rows, count, held, wanted)
    raise ValueError("the recorded query was not made from this held set")


def _recover_mds(rows: Bytes, count: int, held: Mapping[int, bytes], wanted: int) -> Bytes:
    """Message i plus its row, if it has one, is shard (i + number held) mod count of a codeword."""
    shards = {}
    for index, message in held.items():
        shard = np.frombuffer(message.ljust(rows.shape[1], b"\0"), UINT8)
        shards[(index + len(held)) % count] = shard ^ rows[index] if index < len(rows) else shard
    code = ReedSolomon(len(held), count - len(held))
    found: Bytes = code.reconstruct(shards, [(wanted + len(held)) % count])[0]
    if wanted < len(rows):
        found ^= rows[wanted]
    return found
