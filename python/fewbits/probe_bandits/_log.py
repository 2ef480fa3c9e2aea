"""What `tell` was given, as checked columns, and the ids that keep a replay from counting twice."""

import functools
import hashlib
import struct
import uuid
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits._labels import aligned, is_pandas
from fewbits._validation import as_finite
from fewbits.probe_bandits._input import MAX_REWARD
from fewbits.probe_bandits._names import Names, as_name, items_of

type Digests = dict[Any, str]

# Digests of rows in this layout are stored, so it is part of the JSON format.
_ROW = np.dtype([("action", "<u4"), ("probe", "<u4"), ("reward", "<f8")])
_PACKED_ROW = struct.Struct("<IId")
_DIGEST_BYTES = 8


class Log(NamedTuple):
    rows: NDArray[np.void]
    ids: Any
    """None, the id of all the rows, or a list of one for each."""

    def unseen(self, seen: Digests) -> tuple[NDArray[np.void], Digests]:
        """The rows whose ids are new, and those ids' digests."""
        fresh: Digests = {}
        if self.ids is None:
            return self.rows, fresh
        if not isinstance(self.ids, list):
            is_new = note(seen, fresh, self.ids, self.rows.tobytes())
            return self.rows if is_new else self.rows[:0], fresh
        packed = self.rows.view(f"V{_ROW.itemsize}").tolist()
        are_new = map(functools.partial(note, seen, fresh), self.ids, packed, strict=True)
        return self.rows[np.fromiter(are_new, bool)], fresh


def packed_row(action: int, probe: int, reward: float) -> bytes:
    # The sum turns -0.0 into 0.0, so that equal rewards have equal digests.
    return _PACKED_ROW.pack(action, probe, reward + 0.0)


def note(seen: Digests, fresh: Digests, identifier: Any, rows: bytes) -> bool:
    """Whether the id is in neither table. If so, it is added to `fresh`."""
    digest = hashlib.blake2b(rows, digest_size=_DIGEST_BYTES).hexdigest()
    earlier = seen.get(identifier) or fresh.get(identifier)
    if earlier is None:
        fresh[identifier] = digest
    elif earlier != digest:
        raise ValueError(f"id {identifier!r} was already told with another pair or reward")
    return earlier is None


def read_log(actions: Names, probes: Names, action: Any, probe: Any, reward: Any, ids: Any) -> Log:
    """A single value stands for a column of it."""
    given = {"action": action, "probe": probe, "reward": reward, "id": ids}
    series = " and ".join(name for name, value in given.items() if is_pandas(value, "Series"))
    action, probe, reward, ids = aligned(list(given.values()), series)
    columns = {
        "action": _positions(actions, action),
        "probe": _positions(probes, probe),
        "reward": as_finite(reward, "reward", MAX_REWARD) + 0.0,
    }
    lengths = {}
    for name, column in columns.items():
        if column.ndim > 1:
            raise ValueError(f"{name} must be one value or a vector, got shape {column.shape}")
        if column.ndim:
            lengths[name] = len(column)
    if _is_column(ids):
        ids = _as_ids(items_of(ids, "id"))
        lengths["id"] = len(ids)
    elif ids is not None:
        ids = _as_id(ids)
    if len(set(lengths.values())) > 1:
        raise ValueError(f"columns must have one length, got {lengths}")
    if lengths and "reward" not in lengths:
        raise ValueError(f"reward must have an entry for each row, got the one value {reward}")
    rows = np.empty(lengths.get("reward", 1), _ROW)
    for name, column in columns.items():
        rows[name] = column
    return Log(rows, ids)


def _as_ids(values: list[Any]) -> list[Any]:
    return values if {int, str}.issuperset(map(type, values)) else list(map(_as_id, values))


def _as_id(value: Any) -> Any:
    return as_name(str(value) if isinstance(value, uuid.UUID) else value, "id")


def _is_column(value: Any) -> bool:
    """A tuple is one name."""
    return isinstance(value, list | range) or getattr(value, "ndim", 0) > 0


def _positions(names: Names, value: Any) -> NDArray[Any]:
    return names.positions(value) if _is_column(value) else np.array(names.position(value))
