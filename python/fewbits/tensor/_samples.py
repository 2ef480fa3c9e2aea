"""How many uniformly drawn entries it takes to determine a rank-1 tensor."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from fewbits import _core
from fewbits._seeding import Rng, draw_key
from fewbits._simulation import simulate
from fewbits._typing import Floats
from fewbits._validation import Size, as_count, as_positive
from fewbits.tensor._design import CORE_LIMIT
from fewbits.tensor._observations import Layout, as_shape

# The most coordinates that one walk may be expected to draw, since it stores them all.
_WALK_LIMIT = 1 << 28
# 1 / -ln((1 + exp(-2)) / 2), rounded up.
_BOUND_CONSTANT = 1.77


def hitting_time(
    shape: Sequence[int],
    size: Size = None,
    *,
    rng: Rng = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    core_limit: int = CORE_LIMIT,
) -> Any:
    """Simulate how many entries, drawn uniformly with replacement, determine a whole tensor.

    The tensor has rank 1 and no zero. Its values do not matter: the count is the time at which
    the entries' rows reach rank sum(shape) - len(shape) + 1 over GF(2).

    Args:
        shape: The size of each mode.
        size: The number of independent runs, or the shape of the result. None gives a scalar.
        rng: A seed or a NumPy generator.
        executor: Where to run, if not on this process's threads. It does not change the draws.
        progress: Whether to show a bar. By default one appears on a terminal after 2 s.
        core_limit: The most unknowns to solve by dense elimination, whose time is cubic.
    """
    lengths = as_shape(shape)
    core_limit = as_count(core_limit, "core_limit")
    stored = len(lengths) * max(max(lengths) * (math.log(max(lengths)) + 1), sum(lengths))
    if stored > _WALK_LIMIT:
        raise ValueError(
            f"shape must need at most {_WALK_LIMIT} indices in one run, but needs about "
            f"{stored:.2g}; samples_needed bounds the count for any shape"
        )
    parameters = (lengths, min(core_limit, sum(lengths)))
    return simulate(
        _core.sample_hitting_time, parameters, size, rng=rng, executor=executor, progress=progress
    )[()]


def samples_needed(shape: Sequence[int], failure: float) -> int:
    """A number of uniform draws that determines a tensor, except with probability `failure`.

    For a rank-1 tensor without zeros, with d = max(shape), n = sum(shape) and
    r = n - len(shape) + 1, it is

        1.77 * max(d ln(3 n / failure), r ln 2 + ln(2 / failure)),

    rounded up. This union bound is the project's own and has not been refereed; the argument is
    in docs/tensor-samples.md. `hitting_time` gives the true distribution.

    >>> samples_needed((100, 100, 100), 0.05)
    1735
    """
    lengths = as_shape(shape)
    chance = as_positive(failure, "failure", below=1)
    rank = sum(lengths) - len(lengths) + 1
    few_flips = max(lengths) * (math.log(3 * sum(lengths)) - math.log(chance))
    many_flips = (rank + 1) * math.log(2) - math.log(chance)
    return math.ceil(_BOUND_CONSTANT * max(few_flips, many_flips))


def hard_instance(
    shape: Sequence[int], scale: float = 1.0, *, rng: Rng = None
) -> tuple[Floats, ...]:
    """The factors of a random rank-1 tensor whose entries are all +scale or -scale.

    Each element has a fair sign of its own, and the first factor carries the scale. Until a slice
    is sampled its sign is a coin toss, so no method can do with fewer samples than it takes to see
    every index of every mode.
    """
    layout = Layout(as_shape(shape))
    magnitude = as_positive(scale, "scale")
    signs: Floats = np.random.default_rng(draw_key(rng)).choice(np.array([-1.0, 1.0]), layout.size)
    first, *others = layout.split(signs)
    return magnitude * first, *others
