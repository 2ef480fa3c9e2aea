"""Payloads that hold a JSON header and then arrays.

Little-endian: the header's length in 8 bytes, the header, and the arrays' entries in C order. The
header's field "arrays" lists each array's name, dtype and shape. `dtypes` names the dtypes allowed.
"""

import json
import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._validation import as_shape

_LENGTH = struct.Struct("<Q")


def pack_record(
    header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], dtypes: Mapping[str, type]
) -> list[Any]:
    """The parts of the payload, for `Format.seal`."""
    codes = {np.dtype(dtype): code for code, dtype in dtypes.items()}
    layout = [[name, codes[array.dtype], array.shape] for name, array in arrays.items()]
    text = json.dumps({**header, "arrays": layout}, separators=(",", ":")).encode()
    return [_LENGTH.pack(len(text)), text, *(array.ravel() for array in arrays.values())]


def unpack_record(
    payload: memoryview, dtypes: Mapping[str, type]
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header, and copies of the arrays. Call it under `Format.parsing`."""
    offset = _LENGTH.size + _LENGTH.unpack_from(payload)[0]
    header, arrays = json.loads(bytes(payload[_LENGTH.size : offset])), {}
    for name, code, lengths in header.pop("arrays"):
        shape = as_shape(lengths, "an array's shape")
        array: NDArray[Any] = np.frombuffer(payload, dtypes[code], math.prod(shape), offset)
        arrays[name], offset = array.reshape(shape).copy(), offset + array.nbytes
    if offset != len(payload):
        raise ValueError(f"its record must take {offset} bytes, got {len(payload)}")
    return header, arrays
