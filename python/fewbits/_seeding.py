"""What `rng=` may be, and the key that the core's streams derive from."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from fewbits import _core

type Rng = (
    int
    | Sequence[int]
    | np.random.SeedSequence
    | np.random.BitGenerator
    | np.random.Generator
    | None
)
type Key = tuple[int, ...]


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
    return cast("Key", _core.key_of(rng) or _core.key_of(as_generator(rng)))
