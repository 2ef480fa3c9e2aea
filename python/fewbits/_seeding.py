"""What `rng=` may be, and the key that the core's streams derive from."""

import os
import struct
from collections.abc import Sequence

import numpy as np

type Rng = (
    int
    | Sequence[int]
    | np.random.SeedSequence
    | np.random.BitGenerator
    | np.random.Generator
    | None
)
type Key = tuple[int, ...]

_KEY_WORDS = 4
_KEY = struct.Struct(f"{_KEY_WORDS}Q")


def as_generator(rng: Rng, name: str = "rng") -> np.random.Generator:
    if type(rng) is np.random.Generator:
        return rng
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{name} must be None, a non-negative integer or a NumPy generator, got {rng!r}"
        ) from None


def draw_key(rng: Rng) -> Key:
    """The 256 bits from which every replicate's stream derives."""
    if rng is None:
        return _KEY.unpack(os.urandom(_KEY.size))
    generator = as_generator(rng)
    # These are the same words, sooner; the raw output of some other generators has 32 bits.
    if type(bits := generator.bit_generator) is np.random.PCG64:
        return tuple(bits.random_raw(_KEY_WORDS).tolist())
    return tuple(generator.integers(1 << 64, size=_KEY_WORDS, dtype=np.uint64).tolist())
