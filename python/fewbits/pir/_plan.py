"""The choice of a scheme, from public facts alone."""

import struct
from collections.abc import Iterable
from functools import cached_property
from typing import Any, final

import numpy as np

from fewbits._core import pir as core
from fewbits._envelope import Format
from fewbits._secure import ByteSource, byte_source
from fewbits._seeding import Rng
from fewbits._typing import Floats, Integers
from fewbits._validation import as_choice, as_count
from fewbits.pir import _wire
from fewbits.pir._input import (
    DEMANDS,
    SCHEMES,
    are_equal,
    as_held_indices,
    as_popularity,
)
from fewbits.pir._schemes import (
    ConditionalDemand,
    Mds,
    Mix,
    Partition,
    Scheme,
    Shrink,
    expected_download,
    partition_rows,
)

PLAN = Format(b"pirp", "a plan")

_FIELDS = struct.Struct("<IIBB")
_PRIVATE_UNDER = {
    "unknown": ("mds",),
    "independent": ("mds", "partition"),
    "conditional": ("mds", "mix", "shrink"),
}
# Downloads this close count as equal, so that rounding does not choose the scheme.
_TIE = 1e-13


@final
class Plan:
    """How to fetch one message privately while holding `held` others.

    `popularity` is a weight for each message, or their number. `demand` says how the wanted index
    relates to the held set, which is uniform and secret:

    - "conditional": it is drawn by popularity from the messages that are not held;
    - "independent": it is drawn without regard to them, and asked for only if not held;
    - "unknown": nothing is assumed, not even that the held set is uniform or secret.

    `scheme` is "partition", "mds", "mix", "shrink" or "auto", the cheapest that is private under
    `demand`. One that is not private is refused.

    >>> Plan([2, 1, 1, 1, 1, 1], held=1, demand="conditional")
    Plan(count=6, held=1, demand='conditional', scheme='mix', expected_download=3.07692)
    """

    def __init__(
        self, popularity: Any, held: int, demand: str = "unknown", scheme: str = "auto"
    ) -> None:
        self._demand = as_choice(demand, "demand", DEMANDS)
        scheme = as_choice(scheme, "scheme", ("auto", *SCHEMES))
        self._weights, self._held = as_popularity(popularity, held)
        # Then the wanted index says nothing of the held set, and the mix and shrink are partitions.
        self._is_neutral = are_equal(self._weights) or self._held in (0, self.count - 1)
        private = SCHEMES if self._is_neutral and demand != "unknown" else _PRIVATE_UNDER[demand]
        if scheme != "auto" and scheme not in private:
            raise ValueError(
                f"scheme must be private under demand={demand!r}, as {' and '.join(private)} "
                f"{'is' if len(private) == 1 else 'are'}, got {scheme!r}"
            )
        schemes = {name: self._build(name) for name in private if scheme in ("auto", name)}
        enough = min(map(expected_download, schemes.values())) * (1 + _TIE)
        self._scheme_name = next(n for n in schemes if expected_download(schemes[n]) <= enough)
        self._scheme = schemes[self._scheme_name]

    @property
    def count(self) -> int:
        """The number of messages."""
        return len(self._weights)

    @property
    def held(self) -> int:
        """The number of messages that the client holds."""
        return self._held

    @property
    def demand(self) -> str:
        return self._demand

    @property
    def scheme(self) -> str:
        """The scheme in use, never "auto"."""
        return self._scheme_name

    @property
    def expected_download(self) -> float:
        """The mean number of padded messages in an answer."""
        return expected_download(self._scheme)

    @property
    def downloads(self) -> dict[int, float]:
        """The probability of each number of padded messages in an answer."""
        return dict(self._scheme.downloads)

    @property
    def lower_bound(self) -> int:
        """ceil(count / (held + 1)): no private scheme downloads less."""
        return partition_rows(self.count, self._held)

    @property
    def marginals(self) -> Floats:
        """The probability that a query is for each message; NaN under unknown demand."""
        if self._demand == "unknown":
            return np.full(self.count, np.nan)
        if self._demand == "independent" or self._held == 0 or are_equal(self._weights):
            shares: Floats = self._weights / self._weights.max()
            return shares / float(shares.sum())
        if self._held == self.count - 1:
            return np.full(self.count, 1 / self.count)
        return self._conditional.marginals()

    def bias(self, index: int, held: Iterable[int]) -> float:
        """The probability that the mix sends a partition, when `index` is wanted with `held`."""
        if self._scheme_name != "mix":
            raise ValueError(f"a bias needs scheme='mix', got a plan with {self._scheme_name!r}")
        indices = as_held_indices(held, self.count, self._held)
        wanted = as_count(index, "index", maximum=self.count - 1)
        if wanted in indices:
            raise ValueError(f"index must not be held, got {wanted}")
        if isinstance(self._scheme, Mix):
            return self._scheme.bias(wanted, np.array(indices))
        return 1.0

    def draw_held(self, *, insecure_rng: Rng = None) -> list[int]:
        """A uniform set of `held` indices, in increasing order. Keep it secret."""
        drawn = core.draw_subset(byte_source(insecure_rng), self.count, self._held)
        indices: list[int] = drawn.tolist()
        return indices

    def to_bytes(self) -> bytes:
        """The plan's arguments, which are public."""
        fields = _FIELDS.pack(
            self.count, self._held, DEMANDS.index(self._demand), SCHEMES.index(self._scheme_name)
        )
        return PLAN.seal(fields, b"" if are_equal(self._weights) else self._weights)

    @classmethod
    def from_bytes(cls, data: Any) -> Plan:
        """Checks and computes the plan anew."""
        payload = PLAN.open(data)
        count, held, demand, scheme = _wire.unpack_fields(_FIELDS, payload, PLAN)
        weights = payload[_FIELDS.size :]
        if len(weights) not in (0, 8 * count):
            raise ValueError(
                f"a plan must have 0 or {8 * count} bytes of weights, got {len(weights)}"
            )
        return cls(
            np.frombuffer(weights, "<f8") if weights else count,
            held,
            DEMANDS[as_count(demand, "a plan's demand", maximum=len(DEMANDS) - 1)],
            SCHEMES[as_count(scheme, "a plan's scheme", maximum=len(SCHEMES) - 1)],
        )

    def __repr__(self) -> str:
        return (
            f"Plan(count={self.count}, held={self._held}, demand={self._demand!r}, "
            f"scheme={self._scheme_name!r}, expected_download={self.expected_download:g})"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan.from_bytes, (self.to_bytes(),)

    @cached_property
    def _conditional(self) -> ConditionalDemand:
        return ConditionalDemand(self._weights, self._held)

    def _build(self, name: str) -> Scheme:
        if name == "mds":
            return Mds(self.count, self._held)
        if self._is_neutral or name == "partition":
            return Partition(self.count, self._held)
        return Mix(self._conditional) if name == "mix" else Shrink(self._conditional)

    def _draw_query(self, wanted: int, held: Integers, source: ByteSource) -> bytes:
        helpers = self._scheme.draw_helpers(wanted, held, source)
        if helpers is None:
            return _wire.mds_query(self.count, self._held)
        packed = core.draw_partition(source, self.count, wanted, helpers.tolist())
        return _wire.partition_query(self.count, partition_rows(self.count, len(helpers)), packed)
