"""An urn model's distribution against its simulation."""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fewbits._seeding import Rng
from fewbits._typing import Integers
from fewbits._validation import as_count, as_unsigned, require_vector
from fewbits.plot._canvas import (
    axes,
    finish,
    integer_ticks,
    number,
)
from fewbits.urns import Distribution, NoExactMethodError, Polya

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 60
_TAIL = 0.001
# The edge past the largest draw must fit in int64 too.
_LARGEST_DRAW = 2**62


def distribution(
    model: Distribution | Polya,
    draws: ArrayLike | None = None,
    *,
    size: int = 10_000,
    rng: Rng = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A histogram of simulated `draws` under the exact distribution of an urn `model`.

    Without `draws`, it simulates `size` of them. Without an exact distribution, it marks the exact
    mean if there is one. A `Polya` urn shows its first colour; for another, pass its `marginal`.
    """
    if not isinstance(model, Distribution | Polya):
        raise TypeError(f"model must be a model from fewbits.urns, got {model!r}")
    count = as_count(size, "size", minimum=1)
    if draws is None:
        draws = model.rvs(count, rng=rng, executor=executor, progress=progress)
    values = as_unsigned(draws, "draws", _LARGEST_DRAW, np.int64)
    if isinstance(model, Polya):
        values = values[:, 0] if values.shape[1:] == model.start.shape else values
        model = model.marginal(model.colours[0] if model.colours else 0)
    require_vector(values, "draws")

    values = np.sort(values)
    edges, width, spacing = _bins(values)
    widths = np.diff(edges)
    centres = edges[:-1] + (widths - spacing) / 2
    # The last bin may be narrower, and would then look like a dip.
    stretch = width / widths
    shares = stretch * np.diff(np.searchsorted(values, edges)) / len(values)
    exact = _if_exact(lambda: stretch * np.diff(model.cdf(edges - 1)))
    mean = _if_exact(model.mean) if exact is None else None

    ax = axes(ax)
    label = f"simulated, {len(values):,} runs"
    ax.bar(centres, shares, 0.9 * widths, color="C0", alpha=0.5, label=label)
    if exact is not None:
        ax.plot(centres, exact, "o-", color="C3", ms=3.5, lw=0.8, clip_on=False, label="exact")
    elif mean is not None:
        ax.axvline(mean, color="C3", linestyle="--", label=f"exact mean, {number(mean)}")
    ax.set_xlabel(model.quantity)
    ax.set_ylabel("probability" if width == spacing else f"probability per bin of {width:,}")
    margin = max(1.5 * width, 1e-12 * centres[-1])  # Past 2**53, a width can be lost to rounding.
    ax.set_xlim(centres[0] - margin, centres[-1] + margin)
    ax.set_ylim(0, 1.15 * ax.get_ylim()[1])
    integer_ticks(ax)
    finish(ax, repr(model), legend="best")
    return ax


def _if_exact(compute: Callable[[], Any]) -> Any:
    try:
        return compute()
    except NoExactMethodError:
        return None


def _bins(values: Integers) -> tuple[Integers, int, int]:
    """Edges that leave out only the far tails, the bins' width, and the sorted values' spacing.

    Every bin but the last holds equally many points of their lattice, or the bars would be ragged.
    """
    gaps = np.diff(values)
    spacing = max(int(np.gcd.reduce(gaps[gaps > 0])), 1)
    low, high = int(values[0]), int(values[-1])
    if high - low >= _MOST_BARS * spacing:
        left_out = int(_TAIL * len(gaps))
        low, high = int(values[left_out]), int(values[-1 - left_out])
    bars = min(_MOST_BARS, max(2 * math.isqrt(len(values)), 10))
    points = (high - low) // spacing + 1
    # The nearer the last bin is to a whole one, the less noisy it is.
    widths = [-(-points // count) for count in range(bars, bars * 2 // 3, -1)]
    width = spacing * (1 if points <= bars else min(widths, key=lambda w: -points % w / w))
    return np.append(np.arange(low, high + 1, width), high + spacing), width, spacing
