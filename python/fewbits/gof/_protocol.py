"""One protocol for short reports, local privacy or both."""

import math
from collections.abc import Buffer, Callable, Hashable, Sequence
from concurrent.futures import Executor
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits import _core
from fewbits._labels import is_labelled
from fewbits._pickling import unversioned
from fewbits._secure import ByteSource, byte_source
from fewbits._seeding import Rng, as_generator
from fewbits._simulation import simulate
from fewbits._typing import Floats
from fewbits._validation import as_count, as_flag, as_positive, check_size
from fewbits.gof import _input, _maps
from fewbits.gof._batches import FIELDS, pack_bits, seed_checksum, unpack_bits
from fewbits.gof._categories import Categories
from fewbits.gof._compression import DomainCompression
from fewbits.gof._design import LAYOUT, Design, stored_arguments
from fewbits.gof._formats import PROTOCOL, REPORTS
from fewbits.gof._input import SINGLE_IDENTIFIERS, simplify_identifier
from fewbits.gof._plan import planned_users
from fewbits.gof._prediction import LEVEL, POWER, as_targets
from fewbits.gof._referee import REPLICATES, as_replicates, most_exceedances, share_replicates
from fewbits.gof._tally import Tally

_PICKLE_VERSION = 1
_MOST_TRIALS = 10**7


class _Collection(NamedTuple):
    """The shortcut of `encode` reads these fields by position."""

    seed: int
    cells: NDArray[np.uint32]
    encoder: _core.gof.Encoder
    symbols: dict[Hashable, int] | None
    open_source: Callable[[Rng], ByteSource]


def _no_source(_: Rng) -> ByteSource:
    """Without privacy nothing is drawn, and ssl need not load."""
    return bytes


class Protocol:
    """What devices and the referee agree on. It is immutable, and devices never need the reference.

    Args:
        categories: The number of symbols, or their labels in a fixed order.
        epsilon: Each report is epsilon-locally private. None says that reports are not private.
        bits: The most bits in a report. Under privacy, fewer may be better, and are then used.
        shared_bits: The length of the seed. By default it is long, and also keys the assignment of
            users to groups. With a number, that assignment is fixed, and the users' values must be
            independent draws that are unrelated to their identifiers.
    """

    __slots__ = ("_categories", "_channel", "_compression", "_design", "_latest", "_seed_bits")

    def __init__(
        self,
        categories: Any,
        *,
        epsilon: float | None,
        bits: int | None = None,
        shared_bits: int | None = None,
    ) -> None:
        is_read = isinstance(categories, Categories)
        self._categories: Categories = categories if is_read else Categories.of(categories)
        design = self._design = Design.of(self._categories.count, epsilon, bits, shared_bits)
        self._seed_bits = _maps.seed_bits(design.shared_bits)
        self._compression = DomainCompression(self._categories, design.shared_bits, design.cells)
        self._channel = _core.gof.Channel(
            design.cells, design.occupied, design.report_bits, design.threshold
        )
        self._latest: _Collection | None = None

    @property
    def categories(self) -> Sequence[Hashable]:
        return self._categories.labels or range(self._categories.count)

    @property
    def epsilon(self) -> float | None:
        return self._design.epsilon

    @property
    def report_bits(self) -> int:
        return self._design.report_bits

    @property
    def shared_bits(self) -> int | None:
        return self._design.shared_bits

    @property
    def compression(self) -> DomainCompression:
        return self._compression

    @property
    def groups(self) -> int:
        return self._design.groups

    @property
    def efficiency(self) -> float:
        """How many one-bit noiseless reports one report is worth."""
        return self._design.efficiency

    @property
    def privacy_ratio(self) -> Fraction | float:
        """The exact largest ratio of a report's chances under two values; inf if not private.

        Round it with `float` to compare it with `math.exp(epsilon)`, which is rounded too.
        """
        kept = self._design.keep_chance
        return math.inf if kept == 1 else 1 + 2**self.report_bits * kept / (1 - kept)

    def draw_seed(self, *, rng: Rng = None) -> int:
        """A public seed for one collection. Draw it once the users' values are fixed."""
        return _maps.draw_seeds(as_generator(rng).bytes, 1, self._seed_bits)[0]

    @_core.gof.encode_shortcut
    def encode(
        self, values: Any, ids: Any, *, seed: int | None = None, insecure_rng: Rng = None
    ) -> Any:
        """Each user's report, below 2^report_bits: an int, an array, or a Series if `values` is.

        Args:
            values: One category, or a sequence of them.
            ids: One identifier for each: integers, strings, bytes or UUIDs. They are public.
            seed: It may be left out only with shared_bits=0.
            insecure_rng: Repeatable noise for tests and simulations. It gives no privacy.
        """
        collection = self._collection(seed)
        encoder, source = collection.encoder, collection.open_source(insecure_rng)
        if isinstance(ids, SINGLE_IDENTIFIERS):
            symbol = self._categories.symbol(values)
            return encoder.encode_one(symbol, ids, simplify_identifier, source)
        # The core checks the range of a plain vector, which saves a pass over it.
        is_plain = self._categories.labels is None and _input.is_integer_vector(values)
        symbols = values if is_plain else self._categories.symbols(values, "values")
        users = _input.identifiers_beside(values, "values", len(symbols), ids)
        try:
            reports = encoder.encode(symbols, users, source)
        except IndexError:
            raise ValueError(
                f"values must lie in [0, {self._categories.count}), "
                f"got {symbols.min() if symbols.min() < 0 else symbols.max()}"
            ) from None
        return type(values)(reports, index=values.index) if is_labelled(values) else reports

    def pack(self, reports: ArrayLike, *, seed: int | None = None, bare: bool = False) -> bytes:
        """Reports at `report_bits` each, with checksums that tell protocols and seeds apart.

        Args:
            seed: The one that made the reports, as for `encode`. The batch opens with no other.
            bare: Leave out the other 53 bytes, and with them the seed and every check.
        """
        checked = self._as_reports(reports)
        packed = pack_bits(self._channel, checked, self.report_bits)
        if as_flag(bare, "bare"):
            _require_no_seed(seed)
            return packed.tobytes()
        origin = self._categories.checksum, seed_checksum(self._as_seed(seed))
        return REPORTS.seal(self._design.to_bytes(), FIELDS.pack(len(checked), *origin), packed)

    def unpack(
        self, data: Buffer, *, seed: int | None = None, count: int | None = None
    ) -> NDArray[Any]:
        """The reports that `pack` was given.

        Args:
            seed: The one that they were packed with, unless they are bare.
            count: The number of reports, if and only if they were packed bare.
        """
        if count is None:
            packed, count = self._open_batch(data, self._as_seed(seed))
        else:
            _require_no_seed(seed)
            packed, count = _as_bytes(data), as_count(count, "count")
        return unpack_bits(self._channel, packed, count, self.report_bits)

    def tally(self, reports: Any, ids: Any, *, seed: int | None = None) -> Tally:
        """Count reports. Each identifier and the seed must be those that made the report.

        `reports` may be the bytes from `pack`, which are refused under another seed.
        """
        seed = self._as_seed(seed)
        if isinstance(reports, bytes | bytearray | memoryview):
            reports = self.unpack(reports, seed=seed)
        elif isinstance(ids, SINGLE_IDENTIFIERS) and np.ndim(reports) == 0:
            reports, ids = [reports], [ids]
        checked = self._as_reports(reports)
        users = _input.identifiers_beside(reports, "reports", len(checked), ids)
        counts = self._channel.tally(self._key(seed), checked, users)
        return Tally._of(self, seed, counts, len(checked))

    def group_of(self, ids: Any, *, seed: int | None = None) -> Any:
        """The group of one identifier, or an array of those of a sequence."""
        is_single = isinstance(ids, SINGLE_IDENTIFIERS)
        users = _input.as_identifiers([ids] if is_single else ids)
        groups = self._channel.assign_groups(self._key(self._as_seed(seed)), users)
        return int(groups[0]) if is_single else groups

    def channel(self, group: int = 0, *, seed: int | None = None) -> Floats:
        """W[x, y]: the chance that a user in `group` with symbol x reports y."""
        group = as_count(group, "group", maximum=self.groups - 1)
        shape = (self._categories.count, 1 << self.report_bits)
        check_size(shape, 8, "the channel")
        truths = self._collection(seed).encoder.noiseless_reports(group)
        kept = self._design.keep_chance
        matrix = np.full(shape, float((1 - kept) / shape[1]))
        matrix[np.arange(shape[0]), truths] += float(kept)
        return matrix

    def users_needed(self, distance: float, power: float = POWER, level: float = LEVEL) -> int:
        """A plan for detecting any drift of this total variation, from a chi-square approximation.

        With a short seed it allows for the hardest drift found. `power` checks a particular one.
        """
        distance = as_positive(distance, "distance", 1)
        return planned_users(self._design, distance, *as_targets(power, level))

    def power(
        self,
        p: Any,
        q: Any,
        users: int,
        *,
        trials: int = 1000,
        level: float = LEVEL,
        replicates: int = REPLICATES,
        rng: Rng = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> float:
        """The share of simulated collections from `p` in which `Tally.test(q)` rejects at `level`.

        Each trial draws its own seed and a whole tally, so the time does not grow with `users`.
        """
        laws = self._categories.distribution(p, "p"), self._categories.distribution(q, "q")
        users = as_count(users, "users", minimum=2, maximum=_core.gof.MOST_USERS - 1)
        trials = as_count(trials, "trials", minimum=1, maximum=_MOST_TRIALS)
        replicates = as_replicates(replicates)
        exceedances = most_exceedances(as_positive(level, "level", 1), replicates)
        generator = as_generator(rng)
        bits = 0 if self._compression.family == "identity" else self._seed_bits
        check_size((min(trials, 1 << bits), self._design.cells), 48, "the trials' laws")

        row_of_seed: dict[int, int] = {}
        seeds = _maps.draw_seeds(generator.bytes, trials, bits)
        rows = [row_of_seed.setdefault(seed, len(row_of_seed)) for seed in seeds]
        pieces = self._compression._cell_sums(list(row_of_seed), *laws)
        truths, nulls = np.concatenate(list(pieces), axis=1)
        blocks = share_replicates(nulls, rows, replicates)
        rejections = simulate(
            _core.gof.sample_rejections,
            (self._channel, nulls, truths, blocks, users, replicates, exceedances),
            len(blocks),
            rng=generator,
            executor=executor,
            progress=progress,
        )
        return int(rejections.sum()) / trials

    def to_bytes(self) -> bytes:
        return PROTOCOL.seal(self._design.to_bytes(), self._categories.to_json())

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> Self:
        """A device should check the result's `epsilon` before it encodes."""
        payload = PROTOCOL.open(data)
        with PROTOCOL.parsing():
            symbols, epsilon, bits, shared_bits = stored_arguments(payload)
            categories = Categories.from_json(symbols, bytes(payload[LAYOUT.size :]))
            protocol = cls(categories, epsilon=epsilon, bits=bits, shared_bits=shared_bits)
            if protocol.report_bits != bits:
                raise ValueError(f"its reports must have {protocol.report_bits} bits, got {bits}")
            return protocol

    def _as_seed(self, seed: object) -> int:
        if seed is None and self._seed_bits:
            raise TypeError("seed is required: the collection's one, from draw_seed()")
        return _maps.as_seed(0 if seed is None else seed, self._seed_bits)

    def _key(self, seed: int) -> int:
        return seed % _maps.WORD if self._design.shared_bits is None else 0

    def _collection(self, seed: int | None) -> _Collection:
        # One read and one write of the slot, so threads with different seeds stay apart.
        latest = self._latest
        if latest is not None and type(seed) is int and seed == latest.seed:
            return latest
        seed = self._as_seed(seed)
        if latest is None or seed != latest.seed:
            cells = self._compression.map(seed)
            encoder = _core.gof.Encoder(self._channel, cells, self._key(seed))
            symbols = None if self._categories.labels is None else self._categories._symbols
            open_source = _no_source if self._design.epsilon is None else byte_source
            latest = self._latest = _Collection(seed, cells, encoder, symbols, open_source)
        return latest

    def _cell_law(self, q: Any, seed: int) -> Floats:
        law = self._categories.distribution(q, "q")
        return self._compression._sums(self._collection(seed).cells, law)

    def _as_reports(self, reports: Any) -> NDArray[Any]:
        return _input.as_indices(reports, "reports", 1 << self.report_bits)

    def _open_batch(self, data: Buffer, seed: int) -> tuple[memoryview, int]:
        """The packed reports and their number, if they are of this protocol and seed."""
        payload = REPORTS.open(data)
        with REPORTS.parsing():
            arguments = stored_arguments(payload)
            count, of_labels, of_seed = FIELDS.unpack_from(payload, LAYOUT.size)
        if payload[: LAYOUT.size] != self._design.to_bytes():
            raise ValueError(f"the reports must be of {self!r}, got {_describe(*arguments)}")
        if of_labels != self._categories.checksum:
            raise ValueError(f"the reports must be of {self!r}, got other labels, or another order")
        if of_seed != seed_checksum(seed):
            raise ValueError(f"seed must be the one that the reports were packed with, got {seed}")
        return payload[LAYOUT.size + FIELDS.size :], count

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Protocol):
            return NotImplemented
        return (self._design, self._categories) == (other._design, other._categories)

    def __hash__(self) -> int:
        return hash(self._design)

    def __getstate__(self) -> tuple[Any, ...]:
        categories = self._categories.argument
        return _PICKLE_VERSION, categories, self.epsilon, self.report_bits, self.shared_bits

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        categories, epsilon, bits, shared_bits = unversioned(state, _PICKLE_VERSION, "Protocol")
        Protocol.__init__(self, categories, epsilon=epsilon, bits=bits, shared_bits=shared_bits)

    def __repr__(self) -> str:
        return _describe(self._categories, self.epsilon, self.report_bits, self.shared_bits)


def _require_no_seed(seed: int | None) -> None:
    if seed is not None:
        raise ValueError(f"seed must be None for bare reports, which lack it, got {seed}")


def _as_bytes(data: Any) -> memoryview:
    try:
        return memoryview(memoryview(data).tobytes())
    except TypeError:
        raise TypeError(f"{REPORTS.name} must be bytes, got {type(data).__name__}") from None


def _describe(categories: object, epsilon: float | None, bits: int, shared_bits: int | None) -> str:
    return f"Protocol({categories}, epsilon={epsilon}, bits={bits}, shared_bits={shared_bits})"
