"""The public description of a database, against which a client checks all that it uses."""

import hashlib
import struct
from typing import Any, final

import numpy as np

from fewbits._byte_rows import UINT8
from fewbits._core.pir import MAX_MESSAGES
from fewbits._envelope import Format
from fewbits._typing import Bytes
from fewbits._validation import as_count
from fewbits.pir._database import (
    FINGERPRINT_BYTES,
    Database,
    answer_rows,
    fingerprints,
    padded_length,
)
from fewbits.pir._input import as_message
from fewbits.pir._wire import Query, unpack_fields

MANIFEST = Format(b"pirm", "a manifest")

_FIELDS = struct.Struct("<IQB")
_DIGEST_BYTES = 16
_LENGTH_WIDTHS = (0, 1, 2, 4, 8)
_MOST_LENGTH = 2**62


def _digest(message: Any) -> bytes:
    return hashlib.sha256(message).digest()[:_DIGEST_BYTES]


def write_manifest(database: Database) -> bytes:
    is_ragged = database.shortest != database.longest
    dtype = np.min_scalar_type(database.longest)
    digests = bytearray()
    for message in database.rows:
        digests += _digest(message)
    return MANIFEST.seal(
        _FIELDS.pack(database.count, database.longest, dtype.itemsize if is_ragged else 0),
        database.lengths.astype(dtype) if is_ragged else b"",
        fingerprints(database.rows, database.count),
        digests,
    )


@final
class Manifest:
    """What `Server.manifest` says. A `Client` takes it, or the bytes themselves."""

    def __init__(self, data: Any) -> None:
        payload = memoryview(bytes(MANIFEST.open(data)))
        count, longest, width = unpack_fields(_FIELDS, payload, MANIFEST)
        self._count = as_count(count, "a manifest's count", minimum=1, maximum=MAX_MESSAGES)
        as_count(longest, "a manifest's longest message", maximum=_MOST_LENGTH)
        if width not in _LENGTH_WIDTHS:
            raise ValueError(f"a manifest's lengths must take 0, 1, 2, 4 or 8 bytes, got {width}")
        expected = _FIELDS.size + count * (width + FINGERPRINT_BYTES + _DIGEST_BYTES)
        if len(payload) != expected:
            raise ValueError(
                f"a manifest of {count} messages must hold {expected} bytes, got {len(payload)}"
            )
        if width:
            self._lengths = np.frombuffer(payload, f"<u{width}", count, _FIELDS.size)
            if (found := int(self._lengths.max())) != longest:
                raise ValueError(f"a manifest's longest message has {found} bytes, not {longest}")
        else:
            self._lengths = np.broadcast_to(longest, count)
        self._payload = payload
        self._padded_length = padded_length(count, longest)
        self._digests = payload[-count * _DIGEST_BYTES :]
        table = np.frombuffer(
            payload, UINT8, count * FINGERPRINT_BYTES, _FIELDS.size + count * width
        )
        self._fingerprints = table.reshape(count, FINGERPRINT_BYTES)

    def to_bytes(self) -> bytes:
        return MANIFEST.seal(self._payload)

    @property
    def count(self) -> int:
        """The number of messages."""
        return self._count

    @property
    def padded_length(self) -> int:
        """The bytes in each row of an answer."""
        return self._padded_length

    def length(self, index: int) -> int:
        """The bytes in one message."""
        return int(self._lengths[as_count(index, "index", maximum=self._count - 1)])

    def matches(self, index: int, message: Any) -> bool:
        """Whether the database held exactly this message at `index`."""
        row = as_message(message, "the messages")
        if len(row) != self.length(index):
            return False
        start = int(index) * _DIGEST_BYTES
        return _digest(row) == self._digests[start : start + _DIGEST_BYTES]

    def _explains(self, query: Query, rows: Bytes) -> bool:
        """Whether each row of an answer has the fingerprint that the listed messages give it."""
        expected = answer_rows(query, self._fingerprints)
        return np.array_equal(fingerprints(rows, self._count), expected)

    def __repr__(self) -> str:
        return f"Manifest(count={self._count}, padded_length={self._padded_length})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Manifest, (self.to_bytes(),)
