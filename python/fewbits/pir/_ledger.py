"""The file that records which held sets are spent, and the query that spent each."""

import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fewbits._envelope import Format
from fewbits._files import LockedFile, PathLike, as_path, in_turn
from fewbits._typing import Integers
from fewbits.pir._wire import unpack_fields

LEDGER = Format(b"pirs", "a record of spent sets")

ADVICE = (
    "for several retrievals draw a fresh held set for each, or use scheme='mds' from the start, "
    "whose one answer serves every later index"
)

_FIELDS = struct.Struct("<IIIQ")
_INDEX = np.dtype("<u4")
_IMPLAUSIBLE = 1e-12


class Retrieval(NamedTuple):
    held: Integers
    messages: int
    wanted: int
    query: bytes


class Ledger:
    """The file is locked only while it is used, so any number of clients may name it."""

    def __init__(self, path: PathLike) -> None:
        self._path = as_path(path)

    def find(self, held: Integers, messages: int) -> Retrieval | None:
        """The retrieval that spent this sorted set on a database of this many messages."""
        with in_turn(self._path) as file:
            payload = _payload(file)
        for earlier in _overlapping(payload, held):
            if earlier.messages == messages and np.array_equal(earlier.held, held):
                return earlier
        return None

    def spend(self, retrieval: Retrieval) -> None:
        """When this returns, the retrieval is on the disk. It raises if its set is not fresh."""
        held, messages, wanted, query = retrieval
        with in_turn(self._path) as file:
            payload = _payload(file)
            for earlier in _overlapping(payload, held):
                _require_fresh(retrieval, earlier)
            fields = _FIELDS.pack(len(held), messages, wanted, len(query))
            file.write(LEDGER.seal(payload, fields, held.astype(_INDEX), query))


def _payload(file: LockedFile) -> memoryview:
    data = file.read()
    return memoryview(b"") if data is None else LEDGER.open(data)


def _overlapping(payload: memoryview, held: Integers) -> Iterator[Retrieval]:
    """Checks all entries, and yields those whose sets meet `held` or are empty."""
    entries, sets = [], []
    place = 0
    while place < len(payload):
        size, messages, wanted, query_bytes = unpack_fields(_FIELDS, payload[place:], LEDGER)
        start = place + _FIELDS.size
        middle = start + size * _INDEX.itemsize
        place = middle + query_bytes
        if len(payload) < place or size >= messages or wanted >= messages:
            raise ValueError(f"{LEDGER.name} is damaged: an entry does not fit")
        entries.append((size, messages, wanted, middle, place))
        sets.append(payload[start:middle])
    sizes, counts = np.array(entries, np.int64).reshape(-1, 5).T[:2]
    indices = np.frombuffer(b"".join(sets), _INDEX)
    owners = np.repeat(np.arange(len(entries)), sizes)
    if (indices >= counts[owners]).any() or (np.diff(owners << 32 | indices) <= 0).any():
        raise ValueError(f"{LEDGER.name} is damaged: a held set is out of order")
    matters = sizes == 0
    matters[owners[np.isin(indices, held)]] = True
    for entry in np.flatnonzero(matters):
        _, messages, wanted, middle, end = entries[entry]
        spent = np.frombuffer(sets[entry], _INDEX).astype(np.int64)
        yield Retrieval(spent, messages, wanted, bytes(payload[middle:end]))


def _require_fresh(new: Retrieval, earlier: Retrieval) -> None:
    """Refuses the same set, and one that shares more of it than a fresh set could by chance."""
    if np.array_equal(new.held, earlier.held):
        raise ValueError(f"this held set is spent: {ADVICE}")
    shared = len(np.intersect1d(new.held, earlier.held, assume_unique=True))
    if _log_tail(shared, len(new.held), earlier.held, new.messages) < math.log(_IMPLAUSIBLE):
        raise ValueError(
            f"this held set shares {shared} of its {len(new.held)} indices with a spent one, too "
            f"many for chance: {ADVICE}"
        )


def _log_tail(shared: int, size: int, spent: Integers, messages: int) -> float:
    """Bounds, closely when it is small, the chance that a uniform set shares so many or more."""
    inside = int(np.count_nonzero(spent < messages))
    outside, others = messages - inside, size - shared
    # Each later term of the hypergeometric law is at most this fraction of the one before.
    ratio = (inside - shared) * others / ((shared + 1) * (outside - others + 1))
    if ratio >= 1:
        return 0.0
    first = _log_choose(inside, shared) + _log_choose(outside, others) - _log_choose(messages, size)
    return first - math.log1p(-ratio)


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
