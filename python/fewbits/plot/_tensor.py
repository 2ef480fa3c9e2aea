"""Recovery of a rank-1 tensor against samples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fewbits._validation import as_counts, require_vector
from fewbits.plot._canvas import (
    axes,
    finish,
    logarithmic_ticks,
)
from fewbits.tensor import samples_needed
from fewbits.tensor._observations import as_shape
from fewbits.urns import Collector

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS = 400
_TAIL = 0.001
_PAPER_SUCCESS = 2 / 3


def recovery(shape: Sequence[int], times: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The probability that uniform samples determine a rank-1 tensor, against their number.

    `times` are draws of `tensor.hitting_time(shape, size)`. Beside them are three bounds on the
    samples: the collector's, who must see every index; `tensor.samples_needed`; and the paper's
    (dN)^2 ln d for probability 2/3, whose unstated constant is taken as 1.
    """
    lengths = as_shape(shape)
    values = as_counts(times, "times")
    require_vector(values, "times")
    side, modes, rank = max(lengths), len(lengths), sum(lengths) - len(lengths) + 1
    if values.min() < rank:
        raise ValueError(f"times must be at least {rank} for shape {lengths}, got {values.min()}")
    collectors = [Collector(length, urns=lengths.count(length)) for length in set(lengths)]
    first = min(Collector(side, urns=lengths.count(side)).ppf(_TAIL), values.min())
    levels = np.linspace(_TAIL, 1 - _TAIL, _CURVE_POINTS)
    bound = [samples_needed(lengths, 1 - level) for level in levels]
    paper = max((side * modes) ** 2 * math.log(side), 1)
    left, right = 0.7 * min(first, paper), 1.5 * max(4 * bound[-1], paper, int(values.max()))
    rising = np.geomspace(left, bound[-1], _CURVE_POINTS).round()
    samples = np.unique([*rising, *(rising - 1).clip(rising[0]), math.ceil(right)])
    covered = np.prod([collector.cdf(samples) for collector in collectors], axis=0)
    steps, counts = np.unique(values, return_counts=True)

    ax = axes(ax)
    ax.step(
        np.r_[left, steps, right],
        np.r_[0, np.cumsum(counts) / len(values), 1],
        where="post",
        color="C0",
        linewidth=3.5,
        alpha=0.6,
        label=f"simulated, {len(values):,} runs",
    )
    ax.step(
        samples, covered, "k--", where="post", linewidth=1.1, label="lower bound: the collector"
    )
    ax.plot(bound, levels, color="C2", label="upper bound: samples_needed")
    label = "upper bound: the paper's\n$(dN)^2 \\ln d$, with constant 1"
    ax.plot(paper, _PAPER_SUCCESS, "D", color="C3", label=label)
    ax.set(xscale="log", xlim=(left, right), ylim=(-0.02, 1.02))
    ax.set(xlabel="samples", ylabel="probability of recovery")
    logarithmic_ticks(ax, math.log10(right / left))
    finish(ax, f"Rank-1 tensor of shape {_shape_text(lengths)}", legend="lower right")
    return ax


def _shape_text(lengths: tuple[int, ...]) -> str:
    if len(lengths) > 4 and len(set(lengths)) == 1:
        return f"${lengths[0]}^{{{len(lengths)}}}$"
    return " \N{MULTIPLICATION SIGN} ".join(map(str, lengths))
