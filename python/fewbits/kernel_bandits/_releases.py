"""What shufflers have released, so that no phase and no user is summed twice."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fewbits._files import LockedFile, in_turn
from fewbits.kernel_bandits import _records
from fewbits.kernel_bandits._input import digest
from fewbits.kernel_bandits._phase import Phase


class _InMemory:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._data: bytes | None = None

    def read(self) -> bytes | None:
        return self._data

    def write(self, data: bytes) -> None:
        self._data = data


# By process and agent: a forked child cannot know what its parent goes on to release.
_IN_MEMORY: dict[tuple[int, str], _InMemory] = {}


class _Record(NamedTuple):
    batches: dict[str, tuple[int, str]]
    """By a phase's serial: its number, and the digest of its batch."""
    users: set[bytes]
    """Their keys."""


class Releases:
    """One phase's view of the record, which is in the file `path`, or else in this process.

    `earlier` holds the digests of earlier users, and stands in for a record that was lost.
    """

    def __init__(self, phase: Phase, path: Path | None, earlier: set[bytes] | None) -> None:
        self._phase, self._path = phase, path
        self._earlier = None if earlier is None else set(map(self._key, earlier))
        with self._store() as store:
            record = self._read(store)
        # A phase that was released may be shuffled again, to recover the very same batch.
        self._spent = set() if phase._serial in record.batches else record.users

    def __contains__(self, user: bytes) -> bool:
        return self._key(user) in self._spent

    def add(self, batch: bytes, users: set[bytes]) -> None:
        """Records a batch before it is released, or refuses it."""
        phase, keys = self._phase, set(map(self._key, users))
        entry = (phase.number, digest(batch).hex())
        with self._store() as store:
            batches, spent = self._read(store)
            if phase._serial in batches:
                if batches[phase._serial] == entry:
                    return
                raise ValueError(
                    f"phase {phase.number} has already been shuffled with other reports, and the "
                    "difference of two sums would expose a user: use the first batch, or abandon "
                    "the phase"
                )
            if keys & spent:
                raise ValueError(
                    f"{len(keys & spent)} of the users have since reported in another phase; add "
                    "the others to a new Shuffler"
                )
            header = {"batches": {**batches, phase._serial: entry}}
            everyone = _records.digests_to_array(spent | keys)
            store.write(_records.seal(_records.RELEASES, header, users=everyone))

    def _key(self, user: bytes) -> bytes:
        """One file may serve several agents, and a user may report to each."""
        return digest(self._phase._agent.encode() + user)

    @contextmanager
    def _store(self) -> Iterator[LockedFile | _InMemory]:
        if self._path is None:
            memory = _IN_MEMORY.setdefault((os.getpid(), self._phase._agent), _InMemory())
            with memory.lock:
                yield memory
        else:
            with in_turn(self._path) as file:
                yield file

    def _read(self, store: LockedFile | _InMemory) -> _Record:
        phase, record = self._phase, _Record({}, set(self._earlier or ()))
        if (data := store.read()) is not None:
            with _records.reading(_records.RELEASES, data) as fields:
                for serial, (number, batch) in fields["batches"].items():
                    record.batches[serial] = (int(number), batch)
                record.users.update(_records.digests_from_array(fields["users"]))
        numbers = (
            n for serial, (n, _) in record.batches.items() if serial.startswith(phase._agent)
        )
        if self._earlier is None and max(numbers, default=0) < phase.number - 1:
            raise ValueError(
                f"{self._path or 'this process'} has no record of shuffling phase "
                f"{phase.number - 1}, so a user could be summed twice: give every phase's Shuffler "
                "the same path=, or if the record is lost, list the users so far in earlier="
            )
        return record
