"""The field that a Reed-Solomon code of so many shards works in. It is part of the shard format."""

from functools import cache

from fewbits import _core

MAX_SHARDS = 1 << 16

# By bytes per symbol.
POLYNOMIALS = {1: 0x11D, 2: 0x1002D}


def symbol_size_for(shards: int) -> int:
    return 1 if shards <= 256 else 2


@cache
def symbol_field(symbol_size: int) -> _core.Field:
    degree = 8 * symbol_size
    return _core.Field.binary(degree, POLYNOMIALS[symbol_size] ^ (1 << degree))
