"""The party between the users and the agent in the shuffle model."""

import threading
from collections.abc import Iterable
from typing import Any

import numpy as np

from fewbits._files import PathLike, as_path
from fewbits._pickling import unversioned
from fewbits._typing import Words
from fewbits._validation import check_size
from fewbits.kernel_bandits import _records
from fewbits.kernel_bandits._input import User, as_users, user_digest
from fewbits.kernel_bandits._phase import Phase
from fewbits.kernel_bandits._privacy import Shuffle, mix
from fewbits.kernel_bandits._releases import Releases

_PICKLE_VERSION = 1


class Shuffler:
    """Collects one phase's reports, and releases their shares mixed, once there are enough.

    It refuses the users of earlier phases, and a second batch for one phase. The record of those
    lasts as long as the process, or is kept in the file `path`. If it has been lost, `earlier`
    lists the users so far.
    """

    def __init__(
        self, phase: Phase, *, path: PathLike | None = None, earlier: Iterable[User] | None = None
    ) -> None:
        if not isinstance(phase, Phase):
            raise TypeError(f"phase must be a Phase, got {type(phase).__name__}")
        if not isinstance(phase.privacy, Shuffle):
            raise ValueError(f"phase must have Shuffle privacy, got {phase.privacy!r}")
        self._phase = phase
        self._releases = Releases(
            phase,
            None if path is None else as_path(path),
            None if earlier is None else {key for key, _ in as_users(earlier, "earlier")},
        )
        self._users: set[bytes] = set()
        self._shares: dict[bytes, Words] = {}
        self._batch: bytes | None = None
        self._lock = threading.Lock()

    @property
    def received(self) -> int:
        return len(self._users)

    def add(self, report: bytes, *, user: User) -> None:
        key = user_digest(user, "user")
        with self._lock:
            if self._batch is not None:
                raise ValueError("the shuffler has finished: a second sum would expose this report")
            if key in self._users or key in self._releases:
                raise ValueError(f"user {user!r} has already reported; each user reports once")
            self._phase._require_room(self.received + 1)
            identity, shares = self._phase._read(report, "report")
            if identity in self._shares:
                raise ValueError("report has already been added, for another user")
            check_size((self.received + 1, len(shares)), 8, "the shares")
            self._shares[identity] = shares.copy()
            self._users.add(key)

    def finish(self) -> bytes:
        """The batch for `DPBE.tell`. Later calls return the same bytes."""
        phase = self._phase
        with self._lock:
            if self._batch is None:
                phase._require_enough(self.received)
                shares = np.array(list(self._shares.values()), np.uint64)
                shape = (self.received, len(phase.counts), -1 if self.received else 0)
                batch = _records.seal(
                    _records.BATCH,
                    {"phase": phase._id.hex()},
                    users=_records.digests_to_array(self._users),
                    shares=mix(shares.reshape(shape)),
                )
                self._releases.add(batch, self._users)
                self._batch = batch
                self._shares.clear()
            return self._batch

    def __getstate__(self) -> tuple[Any, ...]:
        with self._lock:
            collected = set(self._users), dict(self._shares), self._batch
        return _PICKLE_VERSION, self._phase, self._releases, *collected

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        fields = unversioned(state, _PICKLE_VERSION, "Shuffler")
        self._phase, self._releases, self._users, self._shares, self._batch = fields
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        phase = self._phase
        return f"<Shuffler of phase {phase.number}: {self.received} of {phase.users} reports>"
