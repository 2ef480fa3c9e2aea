"""The stored formats."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._envelope import Format
from fewbits._records import pack_record, unpack_record
from fewbits._typing import Words
from fewbits.kernel_bandits._input import DIGEST_BYTES

AGENT = Format(b"kbAG", "a saved agent")
PHASE = Format(b"kbPH", "a phase")
REPORT = Format(b"kbRE", "a report")
SHARES = Format(b"kbSH", "a report for the shuffler")
BATCH = Format(b"kbBA", "a shuffler's batch")
RELEASES = Format(b"kbRL", "a shuffler's record")

_DTYPES = {"f": np.float64, "i": np.int64, "u": np.uint64}


def seal(kind: Format, header: dict[str, Any], **arrays: NDArray[Any]) -> bytes:
    return kind.seal(*pack_record(header, arrays, _DTYPES))


@contextmanager
def reading(kind: Format, data: object) -> Iterator[dict[str, Any]]:
    """The header's fields, and copies of the arrays, by name. A fault in their use is theirs."""
    payload = kind.open(data)
    with kind.parsing():
        header, arrays = unpack_record(payload, _DTYPES)
        yield header | arrays


def require_array(array: NDArray[Any], name: str, dtype: type, *shape: int) -> None:
    if array.dtype != dtype or array.shape != shape:
        raise ValueError(
            f"{name} must be {np.dtype(dtype)} of shape {shape}, got {array.dtype} of {array.shape}"
        )


def digests_to_array(digests: Iterable[bytes]) -> Words:
    """Sorted, so that the order of arrival is forgotten."""
    return np.frombuffer(b"".join(sorted(digests)), np.uint64).reshape(-1, DIGEST_BYTES // 8)


def digests_from_array(array: Words) -> set[bytes]:
    return set(array.view(f"V{DIGEST_BYTES}").ravel().tolist())
