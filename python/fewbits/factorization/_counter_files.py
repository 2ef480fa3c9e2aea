"""A counter on the disk; docs/counter.md gives the formats.

`<path>.log` grows: the settings and the plan, then an entry for each call. `<path>` is replaced,
and says how much of the log counts, so replacing it is what commits a call.
"""

import bisect
import dataclasses
import math
import os
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fewbits._envelope import CHECKSUM_BYTES, HEADER_BYTES, OVERHEAD_BYTES, Format
from fewbits._files import LockedFile, PathLike, remove_scratch, replace
from fewbits._records import pack_record, unpack_record
from fewbits._typing import Floats
from fewbits.factorization._stream import Plan, State
from fewbits.factorization._stream_feedback import FeedbackPlan
from fewbits.factorization._stream_lagged import LaggedPlan
from fewbits.factorization._stream_measured import MeasuredPlan

_STATE = Format(b"cnts", "a counter's state")
_PLAN = Format(b"cntp", "a counter's plan")
_ENTRY = Format(b"cnte", "a counter's log")
_PLANS: dict[str, type[Plan]] = {
    "feedback": FeedbackPlan,
    "lagged": LaggedPlan,
    "measured": MeasuredPlan,
}
_DTYPES = {"<u4": np.uint32, "<u8": np.uint64, "<i8": np.int64, "<f8": np.float64}

_WORD_BYTES = 8
# The length of the log, and the checksum that ends it.
_LOG_END = struct.Struct("<Q4s")


class FileStore:
    remembers = True

    def __init__(self, path: PathLike, horizon: int, size: int) -> None:
        self._file = LockedFile(path)
        self.path = self._file.path
        self._log = Path(f"{self.path}.log")
        self._horizon, self._size = horizon, size
        # None whenever the disk may know better, as after a commit that failed.
        self._state: State | None = None
        self._log_bytes = 0
        # The first step and the offset of each entry found so far, and of the next one.
        self._entries: list[tuple[int, int]] = []

    def resume(self, check_settings: Callable[[dict[str, Any]], None]) -> Plan | None:
        """The stored plan, or None if there is no counter yet."""
        if not self.path.exists():
            self._require_unused_log()
            return None
        state = self.state()
        with self._log.open("rb") as log:
            settings, plan = _open_plan(_read_sealed(log, _PLAN))
            self._entries = [(0, log.tell())]
        check_settings(settings)
        # A checksum does not vouch for what was sealed, and the core trusts its indices.
        fits = plan.is_sound(self._horizon) and len(state) == 1 + plan.state_words() * self._size
        if not fits or state[0] > self._horizon:
            raise ValueError(f"{self.path} or its log is damaged: they do not fit the settings")
        return plan

    def create(self, settings: dict[str, Any], plan: Plan, state: State) -> None:
        sealed = _seal_plan(settings, plan)
        remove_scratch(self._log)
        replace(self._log, sealed)
        self._entries = [(0, len(sealed))]
        self._save(state, len(sealed), sealed[-CHECKSUM_BYTES:])

    def state(self) -> State:
        if self._state is None:
            payload = _STATE.open(self.path.read_bytes())
            if len(payload) < _LOG_END.size or (len(payload) - _LOG_END.size) % _WORD_BYTES:
                raise ValueError(f"{self.path} is damaged: no state has {len(payload)} bytes")
            self._log_bytes, checksum = _LOG_END.unpack_from(payload)
            self._require_log_ending_in(checksum)
            state = np.frombuffer(payload[_LOG_END.size :], np.uint64).copy()
            if state[:1].any():
                self._mark_committed()
            self._state = state
        return self._state

    def commit(self, first: int, values: Floats, totals: Floats, state: State) -> None:
        entry = _ENTRY.seal(values, totals)
        self._state = None
        with self._log.open("r+b") as log:
            log.truncate(self._log_bytes)
            log.seek(self._log_bytes)
            log.write(entry)
            log.flush()
            os.fsync(log.fileno())
        self._save(state, self._log_bytes + len(entry), entry[-CHECKSUM_BYTES:])

    def recall(self, first: int, count: int) -> Floats:
        """The values and the totals of past steps."""
        step_bytes = 2 * self._size * np.dtype(np.float64).itemsize
        with self._log.open("rb") as log:
            while self._entries[-1][0] < first + count:
                step, offset = self._entries[-1]
                log.seek(offset)
                length = _sealed_bytes(log, _ENTRY) - OVERHEAD_BYTES
                if length % step_bytes or length > _bytes_left(log):
                    raise ValueError(f"{self._log} is damaged: no entry has {length} bytes")
                self._entries.append(
                    (step + length // step_bytes, offset + length + OVERHEAD_BYTES)
                )

            start, offset = self._entries[bisect.bisect(self._entries, (first, math.inf)) - 1]
            log.seek(offset)
            step, tables = start, []
            while step < first + count:
                tables.append(np.frombuffer(_read_sealed(log, _ENTRY)).reshape(2, -1, self._size))
                step += tables[-1].shape[1]
        return np.concatenate(tables, axis=1)[:, first - start : first - start + count]

    def close(self) -> None:
        self._file.close()

    def _save(self, state: State, log_bytes: int, checksum: bytes) -> None:
        self._file.write(_STATE.seal(_LOG_END.pack(log_bytes, checksum), state))
        self._log_bytes = log_bytes
        if state[0]:
            self._mark_committed()
        self._state = state

    def _mark_committed(self) -> None:
        """One spare byte tells the last entry from that of a call which was cut short."""
        os.truncate(self._log, self._log_bytes + 1)

    def _require_unused_log(self) -> None:
        """A plan alone is left by a start that was cut short."""
        if not self._log.exists():
            return
        with self._log.open("rb") as log:
            try:
                unused = _bytes_left(log) == _sealed_bytes(log, _PLAN)
            except ValueError:
                raise ValueError(
                    f"{self._log} is not a counter's log, and a counter at {self.path} needs that "
                    "name; choose another path"
                ) from None
        if not unused:
            raise ValueError(
                f"{self.path} is missing, but {self._log} shows that it has published; starting "
                "again would spend its privacy twice. For new data, remove the log too"
            )

    def _require_log_ending_in(self, checksum: bytes) -> None:
        if not self._log.exists():
            raise ValueError(f"{self._log} is missing; it must be kept with {self.path}")
        with self._log.open("rb") as log:
            log.seek(min(max(self._log_bytes - CHECKSUM_BYTES, 0), _bytes_left(log)))
            if log.read(CHECKSUM_BYTES) != checksum or log.tell() != self._log_bytes:
                raise ValueError(f"{self._log} is damaged, or is not the log of {self.path}")
            # A call that was cut short leaves at most one entry, of which nothing was returned.
            left, start = _bytes_left(log), log.read(HEADER_BYTES)
        has_header = len(start) == HEADER_BYTES and any(start)
        if has_header and left > _ENTRY.payload_bytes(start) + OVERHEAD_BYTES:
            raise ValueError(
                f"{self.path} is older than {self._log}; going on from it would publish steps "
                "again with new noise"
            )


def _bytes_left(log: BinaryIO) -> int:
    return os.fstat(log.fileno()).st_size - log.tell()


def _sealed_bytes(log: BinaryIO, kind: Format) -> int:
    """The length of the message that comes next."""
    start = log.read(HEADER_BYTES)
    log.seek(-len(start), os.SEEK_CUR)
    return kind.payload_bytes(start) + OVERHEAD_BYTES


def _read_sealed(log: BinaryIO, kind: Format) -> memoryview:
    return kind.open(log.read(min(_sealed_bytes(log, kind), _bytes_left(log))))


def _seal_plan(settings: dict[str, Any], plan: Plan) -> bytes:
    fields = {field.name: getattr(plan, field.name) for field in dataclasses.fields(plan)}
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    header = {
        "settings": settings,
        "kind": next(name for name, kind in _PLANS.items() if isinstance(plan, kind)),
        "numbers": {name: value for name, value in fields.items() if name not in arrays},
    }
    return _PLAN.seal(*pack_record(header, arrays, _DTYPES))


def _open_plan(payload: memoryview) -> tuple[dict[str, Any], Plan]:
    with _PLAN.parsing():
        header, arrays = unpack_record(payload, _DTYPES)
        return dict(header["settings"]), _PLANS[header["kind"]](**header["numbers"] | arrays)
