"""Reports packed into bits, and the part of their header that tells collections apart."""

import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits import _core
from fewbits._typing import Bytes
from fewbits.gof._formats import REPORTS, SEED_BYTES

# After the design: the number of reports, and the checksums of the labels and of the seed.
FIELDS = struct.Struct("<QII")


def seed_checksum(seed: int) -> int:
    return zlib.crc32(seed.to_bytes(SEED_BYTES, "little"))


def pack_bits(channel: _core.gof.Channel, reports: NDArray[Any], bits: int) -> Bytes:
    narrow = reports.astype(np.min_scalar_type((1 << bits) - 1), copy=False)
    return np.packbits(narrow, bitorder="little") if bits == 1 else channel.pack(narrow)


def unpack_bits(
    channel: _core.gof.Channel, packed: memoryview, count: int, bits: int
) -> NDArray[Any]:
    size, spare_bits = -(-count * bits // 8), -count * bits % 8
    if len(packed) != size:
        raise ValueError(f"{count} packed reports must take {size} bytes, got {len(packed)}")
    if spare_bits and packed[-1] >> 8 - spare_bits:
        raise ValueError(f"{REPORTS.name} is damaged: it has bits past the last report")
    array = np.frombuffer(packed, np.uint8)
    if bits == 1:
        return np.unpackbits(array, count=count, bitorder="little")
    return channel.unpack(array, count)
