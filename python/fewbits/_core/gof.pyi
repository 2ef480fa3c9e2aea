"""Goodness of fit. Columns are vectors of any native integers; laws are over a channel's cells."""

from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from fewbits._secure import ByteSource
from fewbits._simulation import Batch
from fewbits._typing import Bytes, Floats, Integers, Words

type _Column = NDArray[Any]
type _Simplify = Callable[[Any], int | str | bytes]

MOST_ENTRIES: int
MOST_USERS: int

@final
class Channel:
    def __init__(self, cells: int, occupied: int, bits: int, threshold: int | None, /) -> None: ...
    @property
    def tables_per_draw(self) -> int: ...
    def assign_groups(self, key: int, ids: _Column, /) -> NDArray[np.uint32]: ...
    def tally(self, key: int, reports: _Column, ids: _Column, /) -> Integers: ...
    def pack(self, reports: _Column, /) -> Bytes: ...
    def unpack(self, packed: Bytes, count: int, /) -> _Column: ...
    def score(self, null: Floats, by_report: Integers, /) -> tuple[float, float]:
        """The statistic of a table with a row for each report, and the least that ties with it."""

@final
class Encoder:
    def __init__(self, channel: Channel, cells: NDArray[np.uint32], key: int, /) -> None: ...
    def encode(self, symbols: _Column, ids: _Column, source: ByteSource, /) -> _Column:
        """Raises IndexError for a symbol out of range."""

    def encode_one(
        self, symbol: int, id: Any, simplify: _Simplify, source: ByteSource, /
    ) -> int: ...
    def noiseless_reports(self, group: int, /) -> NDArray[np.uint32]: ...

def encode_shortcut[F](general: F, /) -> F: ...
def identifiers(ids: tuple[Any, ...], simplify: _Simplify, /) -> Words:
    """A word for each. `simplify` gets all but 64-bit ints, str and bytes."""

def shuffled_ranks(size: int, seeds: list[int], /) -> NDArray[np.uint32]: ...
def agreements(cells: NDArray[np.uint16], /) -> Floats:
    """In how many columns each pair of rows agrees."""

def sample_scores(channel: Channel, null: Floats, sizes: Integers, batch: Batch, /) -> Floats:
    """A row of `channel.tables_per_draw` null statistics for each run."""

def sample_rejections(
    channel: Channel,
    nulls: Floats,
    truths: Floats,
    blocks: Sequence[Sequence[int]],
    users: int,
    replicates: int,
    most_exceedances: int,
    batch: Batch,
    /,
) -> Integers:
    """A count for each block: trials, given by their rows of the laws, that have equal nulls."""

def sample_multinomial(chances: Floats, total: int, batch: Batch, /) -> Floats:
    """For tests: the sampler behind the other two."""
