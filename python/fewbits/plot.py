"""Pictures of results. Each function draws on `ax`, or on a new figure, and returns the axes."""

import math
import textwrap
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits._simulation import Rng
from fewbits._validation import as_count
from fewbits.tensor import samples_needed
from fewbits.tensor._observations import as_shape
from fewbits.urns import Collector, Distribution, NoExactMethodError, Polya
from fewbits.urns._input import as_counts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["distribution", "recovery"]

_MOST_BARS = 60
_CURVE_POINTS = 400
_TAIL = 0.001
_PAPER_SUCCESS = 2 / 3
_TITLE_WIDTH = 60


def distribution(
    model: Distribution | Polya,
    draws: ArrayLike | None = None,
    *,
    size: int = 10_000,
    rng: Rng = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A histogram of simulated `draws` under the exact distribution of an urn `model`.

    Without `draws`, it simulates `size` of them. Without an exact distribution, it marks the exact
    mean if there is one. A `Polya` urn shows its first colour; for another, pass its `marginal`.
    """
    if not isinstance(model, Distribution | Polya):
        raise TypeError(f"model must be a model from fewbits.urns, got {model!r}")
    if draws is None:
        count = as_count(size, "size", minimum=1)
        draws = model.rvs(count, rng=rng, executor=executor, progress=progress)
    values = as_counts(draws, "draws")
    if isinstance(model, Polya):
        values = values[:, 0] if values.shape[1:] == model.start.shape else values
        model = model.marginal(model.colours[0] if model.colours else 0)
    _require_vector(values, "draws")

    edges, spacing = _bins(values)
    width = int(edges[1] - edges[0])
    centres = edges[:-1] + (width - spacing) / 2
    counts = np.diff(np.searchsorted(np.sort(values), edges))
    exact = _if_exact(lambda: np.diff(model.cdf(edges - 1)))
    mean = _if_exact(model.mean) if exact is None else None

    ax = _axes(ax)
    label = f"simulated, {len(values):,} runs"
    ax.bar(centres, counts / len(values), 0.9 * width, color="C0", alpha=0.5, label=label)
    if exact is not None:
        ax.plot(centres, exact, "o-", color="C3", ms=3.5, lw=0.8, clip_on=False, label="exact")
    elif mean is not None:
        ax.axvline(mean, color="C3", linestyle="--", label=f"exact mean, {_number(mean)}")
    ax.set_xlabel(model.quantity)
    ax.set_ylabel("probability" if width == spacing else f"probability per bin of {width:,}")
    ax.set_xlim(centres[0] - 1.5 * width, centres[-1] + 1.5 * width)
    ax.set_ylim(0, 1.15 * ax.get_ylim()[1])
    _integer_ticks(ax)
    _finish(ax, repr(model), legend="best")
    return ax


def recovery(shape: Sequence[int], times: ArrayLike, *, ax: "Axes | None" = None) -> "Axes":
    """The probability that uniform samples determine a rank-1 tensor, against their number.

    `times` are draws of `tensor.hitting_time(shape, size)`. Beside them are three bounds on the
    samples: the collector's, who must see every index; `tensor.samples_needed`; and the paper's
    (dN)^2 ln d for probability 2/3, whose unstated constant is taken as 1.
    """
    lengths = as_shape(shape)
    values = as_counts(times, "times")
    _require_vector(values, "times")
    side, modes, rank = max(lengths), len(lengths), sum(lengths) - len(lengths) + 1
    if values.min() < rank:
        raise ValueError(f"times must be at least {rank} for shape {lengths}, got {values.min()}")
    collectors = [Collector(length, urns=lengths.count(length)) for length in set(lengths)]
    first = min(Collector(side, urns=lengths.count(side)).ppf(_TAIL), values.min())
    levels = np.linspace(_TAIL, 1 - _TAIL, _CURVE_POINTS)
    bound = [samples_needed(lengths, 1 - level) for level in levels]
    paper = max((side * modes) ** 2 * math.log(side), 1)
    left, right = 0.7 * min(first, paper), 1.5 * max(4 * bound[-1], paper, values.max())
    rising = np.geomspace(left, bound[-1], _CURVE_POINTS).round()
    samples = np.unique([*rising, *(rising - 1).clip(rising[0]), math.ceil(right)])
    covered = np.prod([collector.cdf(samples) for collector in collectors], axis=0)
    steps, counts = np.unique(values, return_counts=True)

    ax = _axes(ax)
    ax.step(
        [left, *steps, right],
        [0, *np.cumsum(counts) / len(values), 1],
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
    _logarithmic_ticks(ax, math.log10(right / left))
    _finish(ax, f"Rank-1 tensor of shape {_shape_text(lengths)}", legend="lower right")
    return ax


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("fewbits.plot needs matplotlib: install it, or the plot extra") from error
    return plt.subplots(layout="constrained")[1]


def _require_vector(values: NDArray[np.int64], name: str) -> None:
    if values.ndim != 1 or not values.size:
        raise ValueError(f"{name} must be a vector that is not empty, got shape {values.shape}")


def _if_exact(compute: Callable[[], Any]) -> Any:
    try:
        return compute()
    except NoExactMethodError:
        return None


def _bins(values: NDArray[np.int64]) -> tuple[NDArray[np.int64], int]:
    """Edges that leave out only the far tails, and the spacing of the values' lattice.

    Every bin holds equally many points of the lattice, or the bars would be ragged.
    """
    spacing = max(int(np.gcd.reduce(values - values[0])), 1)
    low, high = int(values.min()), int(values.max())
    if high - low >= _MOST_BARS * spacing:
        low = int(np.quantile(values, _TAIL, method="lower"))
        high = int(np.quantile(values, 1 - _TAIL, method="higher"))
    bars = min(_MOST_BARS, max(2 * math.isqrt(len(values)), 10))
    points = (high - low) // spacing + 1
    # A last bin that overhangs the end of the support would look like a dip.
    widths = [-(-points // count) for count in range(bars, bars * 2 // 3, -1)]
    width = spacing * (1 if points <= bars else min(widths, key=lambda w: -points % w / w))
    return np.arange(low, high + width + 1, width), spacing


def _number(value: float, _position: float | None = None) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e10 else f"{value:.4g}"


def _integer_ticks(ax: "Axes") -> None:
    from matplotlib.ticker import MaxNLocator

    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    if ax.get_xlim()[1] < 1e9:
        ax.xaxis.set_major_formatter("{x:,.0f}")


def _logarithmic_ticks(ax: "Axes", decades: float) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    ax.xaxis.set_minor_formatter(NullFormatter())
    if decades < 2.4:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    if ax.get_xlim()[1] < 1e6:
        ax.xaxis.set_major_formatter(_number)


def _shape_text(lengths: tuple[int, ...]) -> str:
    if len(lengths) > 4 and len(set(lengths)) == 1:
        return f"${lengths[0]}^{{{len(lengths)}}}$"
    return " \N{MULTIPLICATION SIGN} ".join(map(str, lengths))


def _finish(ax: "Axes", title: str, legend: Any) -> None:
    ax.set_title(textwrap.fill(title, _TITLE_WIDTH, max_lines=2), fontsize="medium")
    ax.legend(loc=legend, fontsize="small")
