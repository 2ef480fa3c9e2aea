"""Goodness of fit. Columns are vectors of any native integers; laws are over a channel's cells."""

from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from fewbits._simulation import Batch
from fewbits._typing import Floats

type _Column = NDArray[Any]
type _Counts = NDArray[np.int64]
type _Simplify = Callable[[Any], int | str | bytes]
type _Source = Callable[[int], bytes]

MOST_ENTRIES: int
MOST_USERS: int

@final
class Channel:
    def __init__(self, cells: int, occupied: int, bits: int, threshold: int | None, /) -> None: ...
    @property
    def tables_per_draw(self) -> int: ...
    def assign_groups(self, key: int, ids: _Column, /) -> NDArray[np.uint32]: ...
    def tally(self, key: int, reports: _Column, ids: _Column, /) -> _Counts: ...
    def pack(self, reports: _Column, /) -> NDArray[np.uint8]: ...
    def unpack(self, packed: NDArray[np.uint8], count: int, /) -> _Column: ...
    def score(self, null: Floats, by_report: _Counts, /) -> tuple[float, float]:
        """The statistic of a table with a row for each report, and the least that ties with it."""

@final
class Encoder:
    def __init__(self, channel: Channel, cells: NDArray[np.uint32], key: int, /) -> None: ...
    def encode(self, symbols: _Column, ids: _Column, source: _Source, /) -> _Column:
        """Raises IndexError for a symbol out of range."""

    def encode_one(self, symbol: int, id: Any, simplify: _Simplify, source: _Source, /) -> int: ...
    def noiseless_reports(self, group: int, /) -> NDArray[np.uint32]: ...

def identifiers(ids: tuple[Any, ...], simplify: _Simplify, /) -> NDArray[np.uint64]:
    """A word for each. `simplify` gets all but 64-bit ints, str and bytes."""

def shuffled_ranks(size: int, seeds: list[int], /) -> NDArray[np.uint32]: ...
def agreements(cells: NDArray[np.uint16], /) -> Floats:
    """In how many columns each pair of rows agrees."""

def sample_scores(channel: Channel, null: Floats, sizes: _Counts, batch: Batch, /) -> Floats:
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
) -> _Counts:
    """A count for each block: trials, given by their rows of the laws, that have equal nulls."""

def sample_multinomial(chances: Floats, total: int, batch: Batch, /) -> Floats:
    """For tests: the sampler behind the other two."""
