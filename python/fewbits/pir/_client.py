"""The client: it spends its held set at most once, and returns only checked bytes."""

import threading
from collections.abc import Mapping
from typing import Any, final

import numpy as np

from fewbits._files import PathLike, as_path
from fewbits._secure import Uncopyable, byte_source
from fewbits._seeding import Rng
from fewbits._typing import Bytes
from fewbits._validation import as_count, as_flag
from fewbits.pir import _wire
from fewbits.pir._database import recover
from fewbits.pir._input import as_held_indices, as_message
from fewbits.pir._ledger import ADVICE, Ledger, Retrieval
from fewbits.pir._manifest import Manifest
from fewbits.pir._plan import Plan


@final
class Client(Uncopyable):
    """Fetches a message by `plan`, given `held`, which maps indices to their messages.

    Every scheme but "mds" hides one retrieval per held set. Its client needs `path`, a file where
    it records the spent set before `query` returns, or `one_shot=True`, the promise that no other
    client is ever given this set. `insecure_rng` makes queries repeatable, and so not private.

    >>> from fewbits.pir import Server
    >>> server = Server([b"few", b"", b"bits"])
    >>> client = Client(Plan(3, held=1), {0: b"few"}, server.manifest())
    >>> client.decode(server.answer(client.query(2)))
    b'bits'
    """

    def __init__(
        self,
        plan: Plan,
        held: Mapping[int, Any],
        manifest: bytes | Manifest,
        path: PathLike | None = None,
        one_shot: bool = False,
        *,
        insecure_rng: Rng = None,
    ) -> None:
        super().__init__()
        if not isinstance(plan, Plan):
            raise TypeError(f"plan must be a Plan, got {type(plan).__name__}")
        one_shot = as_flag(one_shot, "one_shot")
        file = None if path is None else as_path(path)
        self._plan = plan
        self._is_reusable = plan.scheme == "mds"
        if not self._is_reusable and path is None and not one_shot:
            raise ValueError(
                f"scheme {plan.scheme!r} hides one retrieval per held set: pass path=, where the "
                "client records the spent set, or promise one_shot=True, or use scheme='mds'"
            )
        self._manifest = manifest if isinstance(manifest, Manifest) else Manifest(manifest)
        if self._manifest.count != plan.count:
            raise ValueError(
                f"the plan is for {plan.count} messages, and the manifest lists "
                f"{self._manifest.count}"
            )
        self._held = self._as_held(held)
        self._held_indices = np.array(sorted(self._held), np.int64)
        self._source = byte_source(insecure_rng)
        self._lock = threading.Lock()
        self._sent: bytes | None = None
        self._awaited: set[int] = set()
        self._latest = 0
        self._checked: tuple[bytes, Bytes] | None = None
        self._ledger = None if file is None or self._is_reusable else Ledger(file)
        self._resume()

    @property
    def plan(self) -> Plan:
        return self._plan

    @property
    def spent(self) -> bool:
        """Whether this client has made its one query, or found it in `path`. Never, with "mds"."""
        return self._sent is not None and not self._is_reusable

    def query(self, index: int) -> bytes:
        """The bytes to send for the message at `index`. If they are lost, call `retry`."""
        self._require_own_process()
        wanted = as_count(index, "index", maximum=self._plan.count - 1)
        with self._lock:
            if self.spent:
                raise ValueError(f"this held set is spent, and retry() resends its query; {ADVICE}")
            if wanted in self._held and not self._is_reusable:
                raise ValueError(f"index must not be one that the client holds, got {wanted}")
            query = self._plan._draw_query(wanted, self._held_indices, self._source)
            if self._ledger:
                self._ledger.spend(Retrieval(self._held_indices, self._plan.count, wanted, query))
            self._latest = wanted
            self._awaited.add(wanted)
            self._sent = query
            return query

    def retry(self) -> bytes:
        """The same bytes again, also after a restart with the same `path` and held set."""
        self._require_own_process()
        with self._lock:
            self._resume()
            if self._sent is None:
                raise ValueError("the client has made no query yet; call query(index) first")
            return self._sent

    def decode(self, answer: Any, index: int | None = None) -> bytes:
        """The queried message, from the answer's bytes or from an iterable of its chunks.

        With "mds", one answer gives the message at any `index`, with no further query.
        """
        self._require_own_process()
        count = self._plan.count
        sent = _wire.mds_query(count, self._plan.held) if self._is_reusable else self.retry()
        wanted = self._wanted(index)
        query = _wire.read_query(sent, count)
        # All that can be wrong by accident is found here, whichever index is wanted.
        rows = self._checked_rows(answer, query)

        message = self._held.get(wanted)
        if message is None:
            padded = recover(query, rows, count, self._held, wanted)
            message = padded[: self._manifest.length(wanted)].tobytes()
        if not self._manifest.matches(wanted, message):
            raise ValueError(
                "the decoded message differs from the manifest's although the answer passed its "
                "checks: the server may be probing, and any reaction that it sees can reveal the "
                "index"
            )
        with self._lock:
            self._awaited.discard(wanted)
            self._latest = wanted
        return message

    def __repr__(self) -> str:
        # The held set and the wanted index are secrets, and a repr ends up in logs.
        return f"Client({self._plan!r}, spent={self.spent})"

    def _resume(self) -> None:
        """Takes up a recorded query: another client's, or its own if `query` was interrupted."""
        if self._sent is not None or self._ledger is None:
            return
        if earlier := self._ledger.find(self._held_indices, self._plan.count):
            self._latest, self._sent = earlier.wanted, earlier.query

    def _as_held(self, held: Any) -> dict[int, bytes]:
        if not hasattr(held, "items"):
            raise TypeError(f"held must map indices to messages, got {type(held).__name__}")
        indices = as_held_indices(held.keys(), self._plan.count, self._plan.held)
        messages = {
            index: bytes(as_message(message, "held"))
            for index, (_, message) in zip(indices, held.items(), strict=True)
        }
        for index, message in messages.items():
            if not self._manifest.matches(index, message):
                raise ValueError(f"held message {index} is stale: it differs from the manifest's")
        return messages

    def _wanted(self, index: int | None) -> int:
        if index is not None:
            wanted = as_count(index, "index", maximum=self._plan.count - 1)
            if not self._is_reusable and wanted != self._latest:
                raise ValueError(f"index must be the one that was queried, got {wanted}; {ADVICE}")
            return wanted
        with self._lock:
            if self._sent is None or len(self._awaited) > 1:
                raise ValueError(
                    f"decode needs index=, since {len(self._awaited)} queries await an answer"
                )
            return next(iter(self._awaited), self._latest)

    def _checked_rows(self, answer: Any, query: _wire.Query) -> Bytes:
        if (checked := self._checked) and checked[0] is answer:
            return checked[1]
        rows = _wire.read_answer(answer, query, self._manifest.padded_length)
        if not self._manifest._explains(query, rows):
            raise ValueError("the database has changed: the answer does not match the manifest")
        if self._is_reusable and type(answer) is bytes:
            self._checked = answer, rows
        return rows
