"""The one wrapping of every byte string that users store or send.

Little-endian: `fewb`, a tag of 4 bytes, a version of 2, the payload's length in 8, the payload, and
the CRC-32 of all that. The checksum detects damage, not forgery.
"""

import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from fewbits import _core
from fewbits._typing import Bytes

_MAGIC = b"fewb"
_HEADER = struct.Struct("<4s4sHQ")
_CHECKSUM = struct.Struct("<I")
_LEAST_CONDENSED_BYTES = 1 << 15
_FAULTS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    struct.error,
)

HEADER_BYTES = _HEADER.size
CHECKSUM_BYTES = _CHECKSUM.size
OVERHEAD_BYTES = HEADER_BYTES + CHECKSUM_BYTES


class Unfinished(NamedTuple):
    """A part whose last pass over memory also serves its checksum."""

    data: Any
    finish: Callable[[int], tuple[bytes, int]]
    """Completes the data, and condenses them as `_core.condense` does."""


class Format(NamedTuple):
    """One kind of message. A part is any C-contiguous buffer."""

    tag: bytes
    name: str
    """What errors call it, such as "a query"."""
    version: int = 1

    def seal(self, *parts: Any) -> bytes:
        length = sum(memoryview(part).nbytes for part in parts)
        return b"".join(self.seal_stream(length, parts))

    def seal_in_place(self, length: int, fill: Callable[[Bytes], Iterable[Any]]) -> bytes:
        """`fill` writes all of the blank payload, and yields each part once it is done."""
        sealed, memory = _core.blank_bytes(length + OVERHEAD_BYTES)
        header, *_, checksum = self.seal_stream(length, fill(memory[HEADER_BYTES:-CHECKSUM_BYTES]))
        memory.data[:HEADER_BYTES], memory.data[-CHECKSUM_BYTES:] = header, checksum
        return sealed

    def seal_stream(self, length: int, parts: Iterable[Any]) -> Iterator[Any]:
        """The header, the `parts`, which hold `length` bytes in all, and the checksum."""
        header = _HEADER.pack(_MAGIC, self.tag, self.version, length)
        checksum = _crc32(header)
        yield header
        for part in parts:
            if isinstance(part, Unfinished):
                checksum = zlib.crc32(*part.finish(checksum))
                yield part.data
            else:
                checksum = _crc32(part, checksum)
                yield part
        yield _CHECKSUM.pack(checksum)

    def open(self, data: Any) -> memoryview:
        """The checked payload, which shares the memory of `data` if that is contiguous."""
        try:
            view = memoryview(data)
        except TypeError:
            raise TypeError(f"{self.name} must be bytes, got {type(data).__name__}") from None
        view = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
        expected = self.payload_bytes(view) + OVERHEAD_BYTES
        if len(view) != expected:
            fault = "is cut short" if len(view) < expected else "is too long"
            raise ValueError(f"{self.name} {fault}: it has {len(view)} bytes, not {expected}")
        body = view[:-CHECKSUM_BYTES]
        if _CHECKSUM.pack(_crc32(body)) != view[-CHECKSUM_BYTES:]:
            raise ValueError(f"{self.name} is damaged: its checksum does not match")
        return body[HEADER_BYTES:]

    @contextmanager
    def parsing(self) -> Iterator[None]:
        """A checksum does not vouch for what was sealed: any fault in reading it is its own."""
        try:
            yield
        except _FAULTS as error:
            raise ValueError(f"{self.name} is malformed: {error}") from None

    def payload_bytes(self, start: bytes | memoryview) -> int:
        """The length that a message declares, from its first bytes."""
        if not _MAGIC.startswith(start[: len(_MAGIC)]):
            raise ValueError(f"expected {self.name}, got bytes that fewbits did not write")
        if len(start) < HEADER_BYTES:
            raise ValueError(f"{self.name} is cut short: it has only {len(start)} bytes")
        _, tag, version, length = _HEADER.unpack_from(start)
        if tag != self.tag:
            raise ValueError(f"expected {self.name} (kind {self.tag!r}), got kind {tag!r}")
        if version != self.version:
            raise ValueError(
                f"{self.name} is in format {version}, and this release reads {self.version}"
            )
        return int(length)


def _crc32(data: Any, value: int = 0) -> int:
    """The result of `zlib.crc32`, several times sooner on long data."""
    if memoryview(data).nbytes < _LEAST_CONDENSED_BYTES:
        return zlib.crc32(data, value)
    return zlib.crc32(*_core.condense(data, value))
