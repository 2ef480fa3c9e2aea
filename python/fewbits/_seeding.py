"""What `rng=` may be, and the key that the core's streams derive from."""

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


def as_generator(rng: Rng, name: str = "rng") -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{name} must be None, a non-negative integer or a NumPy generator, got {rng!r}"
        ) from None


def draw_key(rng: Rng) -> Key:
    """The 256 bits from which every replicate's stream derives."""
    return tuple(as_generator(rng).integers(1 << 64, size=_KEY_WORDS, dtype=np.uint64).tolist())
