"""Counts of reports by group: all that the referee needs."""

from __future__ import annotations

from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fewbits._labels import is_pandas
from fewbits._pickling import unversioned
from fewbits._results import frozen
from fewbits._seeding import Rng
from fewbits._typing import Integers
from fewbits._validation import as_counts
from fewbits.gof._categories import Categories
from fewbits.gof._formats import COUNT, SEED_BYTES, TALLY
from fewbits.gof._referee import REPLICATES, Verdict, judge, total_users

if TYPE_CHECKING:
    from fewbits.gof._protocol import Protocol

_PICKLE_VERSION = 1


class Tally:
    """The reports of one collection. It is immutable; `+` and `sum` merge tallies.

    `Protocol.tally` makes one. So does `Tally(protocol, counts, seed=)`, from a table that was
    counted elsewhere, with a row for each group and a column for each report. A DataFrame goes by
    label, and may leave out those that have no users.
    """

    __slots__ = ("_counts", "_protocol", "_seed", "_users")

    def __init__(self, protocol: Protocol, counts: ArrayLike, *, seed: int | None = None) -> None:
        from fewbits.gof._protocol import Protocol

        if not isinstance(protocol, Protocol):
            raise TypeError(f"protocol must be a Protocol, got {protocol!r}")
        table = as_counts(counts, "counts")
        shape = (protocol.groups, 1 << protocol.report_bits)
        if is_pandas(counts, "DataFrame"):
            table = _by_label(counts, table, shape)
        if table.shape != shape:
            raise ValueError(f"counts must have shape {shape}, got {table.shape}")
        self._adopt(protocol, protocol._as_seed(seed), table, total_users(table))

    def _adopt(self, protocol: Protocol, seed: int, table: Integers, users: int) -> Self:
        self._protocol, self._seed, self._users = protocol, seed, users
        self._counts = frozen(np.ascontiguousarray(table))
        return self

    @classmethod
    def _of(cls, protocol: Protocol, seed: int, table: Integers, users: int) -> Self:
        """From a new table that is known to be valid."""
        return cls.__new__(cls)._adopt(protocol, seed, table, users)

    @property
    def protocol(self) -> Protocol:
        return self._protocol

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def counts(self) -> Integers:
        """Read-only, with a row for each group and a column for each report."""
        return self._counts.view()

    @property
    def users(self) -> int:
        return self._users

    def test(
        self,
        q: Any,
        *,
        replicates: int = REPLICATES,
        rng: Rng = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> Verdict:
        """Test whether the users' values were drawn from `q`.

        The null law is simulated, given the seed and the sizes of the groups.

        Args:
            q: Probabilities in the order of the categories, or a Series or mapping by label.
            replicates: The least p-value that chance can give is 1 / (replicates + 1).
        """
        protocol = self._protocol
        null = protocol._cell_law(q, self._seed)
        return judge(protocol._channel, null, self._counts, replicates, rng, executor, progress)

    def __add__(self, other: Tally) -> Tally:
        if not isinstance(other, Tally):
            return NotImplemented
        if self._protocol != other._protocol:
            left, right = repr(self._protocol), repr(other._protocol)
            found = (
                f"{left} and {right}" if left != right else "different labels, or orders of them"
            )
            raise ValueError(f"tallies must have the same protocol, got {found}")
        if self._seed != other._seed:
            raise ValueError(f"tallies must have the same seed, got {self._seed} and {other._seed}")
        table = self._counts + other._counts
        users = total_users(np.array([self._users, other._users]))
        return Tally._of(self._protocol, self._seed, table, users)

    def __radd__(self, other: int) -> Tally:
        """`sum` starts from 0."""
        return self if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tally):
            return NotImplemented
        is_alike = (self._protocol, self._seed) == (other._protocol, other._seed)
        return is_alike and np.array_equal(self._counts, other._counts)

    def __hash__(self) -> int:
        return hash((self._protocol, self._seed, self._users))

    def to_bytes(self) -> bytes:
        """The protocol, the seed and the counts."""
        protocol = self._protocol.to_bytes()
        seed = self._seed.to_bytes(SEED_BYTES, "little")
        return TALLY.seal(COUNT.pack(len(protocol)), protocol, seed, self._counts)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        from fewbits.gof._protocol import Protocol

        payload = TALLY.open(data)
        with TALLY.parsing():
            end = COUNT.size + COUNT.unpack_from(payload)[0]
            protocol = Protocol.from_bytes(payload[COUNT.size : end])
            seed = int.from_bytes(payload[end : end + SEED_BYTES], "little")
            counts = np.frombuffer(payload[end + SEED_BYTES :], "<i8")
            return cls(protocol, counts.reshape(protocol.groups, -1), seed=seed)

    def __getstate__(self) -> tuple[Any, ...]:
        return _PICKLE_VERSION, self._protocol, self._counts, self._seed

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        protocol, counts, seed = unversioned(state, _PICKLE_VERSION, "Tally")
        Tally.__init__(self, protocol, counts, seed=seed)

    def __repr__(self) -> str:
        return f"<Tally of {self._users:,} users under {self._protocol!r}, seed {self._seed:#x}>"


def _by_label(frame: Any, counts: Integers, shape: tuple[int, int]) -> Integers:
    rows = Categories(shape[0]).places(frame.index, "the rows of counts")
    columns = Categories(shape[1]).places(frame.columns, "the columns of counts")
    table = np.zeros(shape, np.int64)
    table[np.ix_(rows, columns)] = counts
    return table
