"""Queries and answers as bytes. docs/pir.md gives the layouts."""

import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fewbits._core import pir as core
from fewbits._envelope import CHECKSUM_BYTES, OVERHEAD_BYTES, Format
from fewbits._typing import Bytes
from fewbits._validation import check_size
from fewbits.erasure import MAX_SHARDS

QUERY = Format(b"pirq", "a query")
ANSWER = Format(b"pira", "an answer")

_QUERY_FIELDS = struct.Struct("<BII")
_ANSWER_FIELDS = struct.Struct("<4sIQ")
_MDS, _PARTITION = 0, 1


class Query(NamedTuple):
    """Without a partition it asks for the MDS answer, which with all rows is the whole database."""

    rows: int
    partition: core.Partition | None
    checksum: bytes

    def answer_fields(self, length: int) -> bytes:
        """How the answer's payload begins, if messages are padded to `length`."""
        return _ANSWER_FIELDS.pack(self.checksum, self.rows, length)

    def answer_payload_bytes(self, length: int) -> int:
        return _ANSWER_FIELDS.size + self.rows * length


def unpack_fields(fields: struct.Struct, payload: memoryview, kind: Format) -> tuple[Any, ...]:
    if len(payload) < fields.size:
        raise ValueError(f"{kind.name} is cut short: its payload has only {len(payload)} bytes")
    return fields.unpack_from(payload)


def mds_rows(count: int, held: int) -> int:
    return count - held if count <= MAX_SHARDS else count


def mds_query(count: int, held: int) -> bytes:
    return QUERY.seal(_QUERY_FIELDS.pack(_MDS, count, mds_rows(count, held)))


def partition_query(count: int, parts: int, packed: Bytes) -> bytes:
    return QUERY.seal(_QUERY_FIELDS.pack(_PARTITION, count, parts), packed)


def max_query_bytes(count: int) -> int:
    return OVERHEAD_BYTES + _QUERY_FIELDS.size + core.packed_size(count, count)


def read_query(data: bytes, count: int) -> Query:
    """Checks a query to a database of `count` messages, and allocates nothing for its claims."""
    payload = QUERY.open(data)
    checksum = data[-CHECKSUM_BYTES:]
    kind, asked_count, rows = unpack_fields(_QUERY_FIELDS, payload, QUERY)
    if asked_count != count:
        raise ValueError(f"the query is for a database of {asked_count} messages, not of {count}")
    packed = payload[_QUERY_FIELDS.size :]
    if kind == _PARTITION:
        return Query(rows, core.Partition(packed, count, rows), checksum)
    if kind != _MDS:
        raise ValueError(f"a query must be of kind {_MDS} or {_PARTITION}, got {kind}")
    fewest = mds_rows(count, count - 1)
    if not fewest <= rows <= count:
        raise ValueError(f"an MDS query must ask for {fewest} to {count} rows, got {rows}")
    if packed:
        raise ValueError(f"an MDS query is too long: {len(packed)} bytes follow its fields")
    return Query(rows, None, checksum)


def write_answer(query: Query, length: int, write_rows: Callable[[Bytes], Iterable[Any]]) -> bytes:
    """The whole answer, which is never copied: `write_rows` fills its rows and yields them."""
    size = query.answer_payload_bytes(length)
    check_size([size], 1, "the answer")

    def fill(payload: Bytes) -> Iterator[Any]:
        fields, rows = payload[: _ANSWER_FIELDS.size], payload[_ANSWER_FIELDS.size :]
        fields.data[:] = query.answer_fields(length)
        yield fields
        yield from write_rows(rows.reshape(query.rows, length))

    return ANSWER.seal_in_place(size, fill)


def stream_answer(query: Query, length: int, rows: Iterable[Any]) -> Iterator[Any]:
    """The answer in pieces, from the bytes of its rows."""
    parts = chain([query.answer_fields(length)], rows)
    return ANSWER.seal_stream(query.answer_payload_bytes(length), parts)


def read_answer(data: Any, query: Query, length: int) -> Bytes:
    """The rows of the answer to `query`, from bytes or from an iterable of chunks."""
    payload_bytes = query.answer_payload_bytes(length)
    payload = ANSWER.open(_joined(data, payload_bytes + OVERHEAD_BYTES))
    checksum, rows, got_length = unpack_fields(_ANSWER_FIELDS, payload, ANSWER)
    if checksum != query.checksum or rows != query.rows:
        raise ValueError("the answer is to another query")
    if got_length != length:
        raise ValueError(
            f"the database has changed: the answer pads messages to {got_length} bytes, and the "
            f"manifest to {length}"
        )
    if len(payload) != payload_bytes:
        raise ValueError(f"the answer must hold {payload_bytes} bytes, got {len(payload)}")
    return np.asarray(payload[_ANSWER_FIELDS.size :]).reshape(rows, length)


def _joined(data: Any, most: int) -> Any:
    try:
        return memoryview(data)
    except TypeError:
        if isinstance(data, str) or not isinstance(data, Iterable):
            return data
    joined = bytearray()
    for chunk in data:
        try:
            joined += memoryview(chunk)
        except TypeError:
            raise TypeError(
                f"each chunk of an answer must be bytes, got {type(chunk).__name__}"
            ) from None
        if len(joined) > most:
            raise ValueError(f"an answer is too long: it has more than {most} bytes")
    return joined
