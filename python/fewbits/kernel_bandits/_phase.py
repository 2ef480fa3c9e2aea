"""What the agent announces, and the report that a user's device makes from it."""

import functools
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits._envelope import Format
from fewbits._results import frozen
from fewbits._secure import byte_source
from fewbits._seeding import Rng
from fewbits._typing import Floats, Integers
from fewbits._validation import as_between, as_count, as_finite
from fewbits.kernel_bandits import _records
from fewbits.kernel_bandits._input import (
    DIGEST_BYTES,
    HUGE,
    TINY,
    Labels,
    as_labels,
    digest,
    in_order,
)
from fewbits.kernel_bandits._privacy import (
    Local,
    Mechanism,
    Privacy,
    Shuffle,
    as_privacy,
    privacy_from_json,
    privacy_to_json,
    report_limit,
)

_NONCE_BYTES = 16


@dataclass(frozen=True, eq=False, repr=False)
class Phase:
    """Play each action its count of rounds, and have `users` new users report their averages."""

    number: int
    """From 1. An abandoned phase's successor has the same number."""
    indices: Integers
    """The actions' positions in the action set."""
    points: Floats
    counts: Integers
    users: int
    """How many to recruit: none in a last phase that needs no feedback."""
    min_users: int
    privacy: Privacy | None
    centre: Floats
    """Under privacy, reports are clipped to the ball of `radius` about this."""
    radius: float
    _labels: Labels = field(kw_only=True)
    _serial: str = field(kw_only=True)

    def __post_init__(self) -> None:
        for array in (self.indices, self.points, self.counts, self.centre):
            frozen(array)

    @functools.cached_property
    def actions(self) -> NDArray[Any]:
        """Their labels if the action set has labels, else their positions."""
        return self.indices if self._labels is None else frozen(np.array(self._labels, object))

    def report(
        self, averages: ArrayLike, require: Privacy | None = None, *, insecure_rng: Rng = None
    ) -> bytes:
        """One user's message, from that user's average feedback on each of `actions`.

        It goes to the shuffler in the shuffle model, and otherwise to the agent. With `require`,
        a phase whose trust model, epsilon or delta is weaker is refused. Make one report and
        resend it if need be: a second one spends the user's privacy again.
        """
        self._require_at_least(as_privacy(require, "require"))
        if not self.users:
            raise ValueError(f"phase {self.number} is the last, and takes no reports")
        numbers: NDArray[Any] = in_order(
            averages, "averages", self._names, report_limit(self.privacy)
        )
        source = byte_source(insecure_rng)
        # The nonce tells a resent report from another user's equal one.
        nonce = source(_NONCE_BYTES)
        if self._is_randomized:
            numbers = self._mechanism.split(self._mechanism.randomize(numbers, source), source)
        return self._format.seal(self._id, nonce, numbers.ravel())

    def to_bytes(self) -> bytes:
        header = {
            "serial": self._serial,
            "number": self.number,
            "users": self.users,
            "min_users": self.min_users,
            "privacy": privacy_to_json(self.privacy),
            "radius": self.radius,
            "labels": self._labels,
        }
        arrays = {name: getattr(self, name) for name in ("indices", "points", "counts", "centre")}
        return _records.seal(_records.PHASE, header, **arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with _records.reading(_records.PHASE, data) as fields:
            fields["privacy"] = privacy_from_json(fields["privacy"])
            phase = cls(_labels=fields.pop("labels"), _serial=fields.pop("serial"), **fields)
            phase._require_consistent()
        return phase

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __eq__(self, other: object) -> bool:
        return self._id == other._id if isinstance(other, Phase) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return (
            f"<Phase {self.number}: {self.counts.sum()} rounds of {len(self.counts)} actions, "
            f"users={self.users}, min_users={self.min_users}, privacy={self.privacy!r}>"
        )

    @functools.cached_property
    def _id(self) -> bytes:
        """Reports carry this, so a device and a shuffler cannot be shown different terms."""
        return digest(self.to_bytes())

    @property
    def _agent(self) -> str:
        return self._serial.rpartition("-")[0]

    @functools.cached_property
    def _names(self) -> list[int | str]:
        return self._labels or self.indices.tolist()

    @functools.cached_property
    def _mechanism(self) -> Mechanism:
        assert self.privacy is not None
        return Mechanism(self.privacy, self.users, self.min_users, self.centre, self.radius)

    @property
    def _is_randomized(self) -> bool:
        return isinstance(self.privacy, Local | Shuffle)

    @property
    def _format(self) -> Format:
        return _records.SHARES if isinstance(self.privacy, Shuffle) else _records.REPORT

    def _require_consistent(self) -> None:
        """A device calibrates its noise by these fields, and must not take them on trust."""
        count = as_count(len(self.counts), "the number of actions", minimum=1)
        _records.require_array(self.indices, "indices", np.int64, count)
        _records.require_array(self.counts, "counts", np.int64, count)
        _records.require_array(self.points, "points", np.float64, count, self.points.shape[1])
        as_count(self.counts.min(), "each of counts", minimum=1)
        if not self._agent or {type(self.number), type(self.users), type(self.min_users)} != {int}:
            raise ValueError("it must name its agent, and count its users in integers")
        as_count(self.users, "users", maximum=2**62)
        as_count(self.min_users, "min_users", minimum=min(self.users, 1), maximum=self.users)
        if self._labels is not None:
            as_labels(self._labels, count)
        if self.privacy and self.users:
            _records.require_array(self.centre, "centre", np.float64, count)
            as_finite(self.centre, "centre", HUGE)
            as_between(self.radius, "radius", TINY**2, HUGE**3)

    def _require_at_least(self, required: Privacy | None) -> None:
        offered = self.privacy
        if required is not None and (
            offered is None
            or offered.strength < required.strength
            or offered.epsilon > required.epsilon
            or offered.delta > required.delta
        ):
            raise ValueError(f"the phase's privacy must be at least {required!r}, got {offered!r}")

    def _require_own(self, identifier: bytes, name: str) -> None:
        if identifier != self._id:
            raise ValueError(f"{name} is for another phase, not the open phase {self.number}")

    def _require_enough(self, count: int) -> None:
        if count < self.min_users:
            purpose = "the privacy promised" if self.privacy else "an estimate"
            raise ValueError(
                f"too few reports for {purpose}: phase {self.number} needs at least "
                f"{self.min_users}, got {count}; wait for more, or abandon it"
            )

    def _require_room(self, count: int) -> None:
        """Under privacy, the check that sums cannot wrap counted on at most `users`."""
        if count > self.users and (self.privacy or not self.users):
            raise ValueError(f"phase {self.number} takes at most {self.users} reports, got {count}")

    def _read(self, report: object, name: str) -> tuple[bytes, NDArray[Any]]:
        """What identifies a report of this phase, and its numbers, which share its memory."""
        payload = self._format._replace(name=name).open(report)
        self._require_own(bytes(payload[:DIGEST_BYTES]), name)
        start = DIGEST_BYTES + _NONCE_BYTES
        count = len(self.counts) * (self._mechanism.shares if self._is_randomized else 1)
        if len(payload) != start + 8 * count:
            raise ValueError(
                f"{name} must hold {count} numbers, got {(len(payload) - start) / 8:g}"
            )
        dtype = np.uint64 if self._is_randomized else np.float64
        return digest(payload), np.frombuffer(payload, dtype, offset=start)
