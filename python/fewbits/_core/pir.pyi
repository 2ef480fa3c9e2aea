from collections.abc import Sequence
from typing import Any, final

from fewbits._secure import ByteSource
from fewbits._typing import Bytes, Floats, Integers, Words

MAX_MESSAGES: int

def packed_size(count: int, parts: int, /) -> int: ...
def draw_subset(source: ByteSource, count: int, size: int, /) -> Integers:
    """`size` indices below `count`, uniformly, in increasing order."""

def draw_partition(source: ByteSource, count: int, wanted: int, helpers: Sequence[int], /) -> Bytes:
    """The packed parts of a Partition-and-Code query."""

@final
class Marks:
    """The law of the number of marks; cpp/pir/marks.hpp defines it."""

    def __init__(self, popularity: Floats, in_order: Floats, held: int, /) -> None: ...
    def nodes(self) -> tuple[Floats, Floats]:
        """The quadrature's times and weights."""

    def summarise(self) -> tuple[Floats, Floats]:
        """Each item's mean of 1 / unheld popularity, and the least of all items' `cdf`."""

    def cdf(self, wanted: int, /) -> Floats: ...

@final
class Partition:
    def __init__(self, packed: Any, count: int, parts: int, /) -> None: ...
    def part_with(self, index: int, /) -> tuple[int, list[int]]:
        """The number and the members of the part that holds `index`."""

@final
class Messages:
    """Borrows a table of bytes, or a list of buffers. Short rows count as padded with zeros."""

    def __init__(self, rows: Any, /) -> None: ...
    def sum_parts(self, partition: Partition, first: int, out: Bytes, /) -> None:
        """Sets row i of `out` to the XOR of part `first + i`."""

    def write_parity(self, held: int, first: int, out: Bytes, /) -> None:
        """Sets row i of `out` to parity shard `first + i` of the last `held` messages."""

    def add_and_condense(self, first: int, out: Bytes, value: int, /) -> tuple[bytes, int]:
        """Adds message `first + i` to row i of `out`, and gives `condense(out, value)`."""

    def copy_to(self, first: int, out: Bytes, /) -> None:
        """Sets row i of `out` to message `first + i`."""

    def fingerprints(self, count: int, /) -> Words:
        """Over the field of a database of `count` messages."""
