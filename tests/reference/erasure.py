"""The systematic Cauchy Reed-Solomon code, from its definition. A shard is `bytes`."""

from collections.abc import Iterable, Mapping, Sequence

from reference import linalg
from reference.field import BinaryField


def field_for(shards: int) -> BinaryField:
    return BinaryField(0x11D if shards <= 256 else 0x1002D)


def generator_row(field: BinaryField, data: int, index: int) -> linalg.Vector:
    """Shard `index` as a combination of the data shards."""
    if index < data:
        return [int(j == index) for j in range(data)]
    return [field.inverse(index ^ j) for j in range(data)]


def encode(shards: Sequence[bytes], parity: int) -> list[bytes]:
    """The parity shards of the data `shards`."""
    data = len(shards)
    field = field_for(data + parity)
    rows = [generator_row(field, data, data + i) for i in range(parity)]
    message = [_to_symbols(field, shard) for shard in shards]
    return [_to_bytes(field, row) for row in linalg.matmul(field, rows, message)]


def reconstruct(
    data: int, parity: int, shards: Mapping[int, bytes], wanted: Iterable[int] | None = None
) -> list[bytes]:
    """Solve for the data by elimination, then encode the `wanted` shards (default: the data)."""
    if len(shards) < data:
        raise linalg.NoSolutionError(f"{len(shards)} shards do not determine {data}")
    field = field_for(data + parity)
    equations = [generator_row(field, data, index) for index in shards]
    symbols = [_to_symbols(field, shard) for shard in shards.values()]
    message = linalg.solve(field, equations, symbols)
    if wanted is not None:
        message = linalg.matmul(field, [generator_row(field, data, i) for i in wanted], message)
    return [_to_bytes(field, row) for row in message]


def _to_symbols(field: BinaryField, shard: bytes) -> linalg.Vector:
    size = field.degree // 8
    return [int.from_bytes(shard[i : i + size], "little") for i in range(0, len(shard), size)]


def _to_bytes(field: BinaryField, symbols: linalg.Vector) -> bytes:
    return b"".join(symbol.to_bytes(field.degree // 8, "little") for symbol in symbols)
