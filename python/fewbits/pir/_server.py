"""The server: it keeps no state, and answers any well-formed query."""

from collections.abc import Iterator
from typing import Any, final

import numpy as np

from fewbits._byte_rows import UINT8
from fewbits._pickling import unversioned
from fewbits._validation import as_count, check_size
from fewbits.pir import _wire
from fewbits.pir._database import Database
from fewbits.pir._input import as_messages
from fewbits.pir._manifest import write_manifest

_PICKLE_VERSION = 1
_BLOCK_BYTES = 1 << 20
_SCAN_BYTES_PER_MESSAGE = 4
_LEAST_MDS_BLOCK_ROWS = 32


@final
class Server:
    """Answers queries about `messages`: bytes of any lengths, or the rows of a 2-D uint8 array.

    Contiguous bytes, memory-mapped ones too, are read in place. Threads may share a server.

    >>> Server([b"few", b"", b"bits"])
    Server(count=3, padded_length=4)
    """

    def __init__(self, messages: Any) -> None:
        self._database = Database(as_messages(messages))

    @property
    def count(self) -> int:
        """The number of messages."""
        return self._database.count

    @property
    def padded_length(self) -> int:
        """The bytes in each row of an answer."""
        return self._database.length

    @property
    def max_query_bytes(self) -> int:
        """No valid query is longer, so a transport need read no more."""
        return _wire.max_query_bytes(self.count)

    def manifest(self) -> bytes:
        """The public description of the messages as they are now. Each call reads all of them."""
        return write_manifest(self._database)

    def answer(self, query: Any) -> bytes:
        """The whole answer to the bytes of a query."""
        asked = self._read(query)
        return _wire.write_answer(
            asked, self.padded_length, lambda rows: self._database.write_rows(asked, rows)
        )

    def stream(self, query: Any, chunk_bytes: int = 1 << 20) -> Iterator[bytes]:
        """The bytes of `answer` in chunks of at most `chunk_bytes`, computed as they are taken.

        A bad query raises here, before the first chunk.
        """
        size = as_count(chunk_bytes, "chunk_bytes", minimum=1)
        asked = self._read(query)
        rows = self._block_rows(asked)
        check_size((rows, self.padded_length), 1, "a block of the answer")
        pieces = _wire.stream_answer(asked, self.padded_length, self._blocks(asked, rows))
        return (
            bytes(piece[start : start + size])
            for piece in pieces
            for start in range(0, len(piece), size)
        )

    def __repr__(self) -> str:
        return f"Server(count={self.count}, padded_length={self.padded_length})"

    def __getstate__(self) -> tuple[int, Any]:
        rows = self._database.rows
        return _PICKLE_VERSION, list(map(bytes, rows)) if isinstance(rows, list) else rows

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Server.__init__(self, *unversioned(state, _PICKLE_VERSION, "Server"))

    def _read(self, query: Any) -> _wire.Query:
        if type(query) is not bytes:
            # A copy cannot change after it has been checked.
            query = _wire.QUERY.seal(_wire.QUERY.open(query))
        return _wire.read_query(query, self.count)

    def _block_rows(self, query: _wire.Query) -> int:
        """Enough rows to repay what each block costs: a scan of the query or of the data."""
        size = max(_BLOCK_BYTES, _SCAN_BYTES_PER_MESSAGE * self.count)
        is_coded = query.partition is None and query.rows < self.count
        least = _LEAST_MDS_BLOCK_ROWS if is_coded else 1
        return min(query.rows, max(least, size // max(self.padded_length, 1)))

    def _blocks(self, query: _wire.Query, rows: int) -> Iterator[Any]:
        buffer = np.empty((rows, self.padded_length), UINT8)
        for first in range(0, query.rows, rows):
            yield from self._database.write_rows(query, buffer[: query.rows - first], first)
