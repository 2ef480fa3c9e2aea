"""The error of each mechanism for prefix sums, against their number."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fewbits._validation import as_counts, require_vector
from fewbits.factorization import (
    Factorization,
    binary_tree,
    blt,
    normalized_root,
    optimal_prefix,
    toeplitz_root,
)
from fewbits.factorization._input import as_objective
from fewbits.factorization._normalized import LONGEST as LONGEST_NORMALIZED
from fewbits.factorization._prefix import LONGEST
from fewbits.plot._canvas import axes, finish, logarithmic_ticks, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DEFAULT_HORIZONS = 2 ** np.arange(1, 17)
_UNSEEN_GAP = 1e-3


def prefix_errors(
    horizons: ArrayLike | None = None, objective: str = "max", *, ax: Axes | None = None
) -> Axes:
    """Each mechanism's "max" or "mean" error on T prefix sums, and the lower bound, against T.

    `horizons` are the values of T, up to 2**22; by default, the powers of two from 2 to 65,536.
    """
    from matplotlib.ticker import LogLocator, NullFormatter

    goal = as_objective(objective)
    given = as_counts(_DEFAULT_HORIZONS if horizons is None else horizons, "horizons")
    require_vector(given, "horizons")
    sizes = np.unique(given).tolist()
    if sizes[0] < 1 or sizes[-1] > LONGEST:
        raise ValueError(f"horizons must lie in [1, {LONGEST}], got {sizes[0]} to {sizes[-1]}")

    def error(factorization: Factorization) -> float:
        return factorization.max_error if goal == "max" else factorization.mean_error

    optima = (optimal_prefix(size, goal, tol=_UNSEEN_GAP) for size in sizes)
    best, bounds = np.transpose([(error(each), each.lower_bound) for each in optima])
    on_cells = sizes if goal == "max" else [(size + 1) / 2 for size in sizes]
    trees = {
        decoder: [error(binary_tree(size, decoder)) for size in sizes]
        for decoder in ("plain", "online", "least-squares")
    }
    roots = [error(toeplitz_root(size)) for size in sizes]
    shorter = [size for size in sizes if size <= LONGEST_NORMALIZED]
    normalized = [error(normalized_root(size)) for size in shorter]
    buffered = [error(blt(size, goal)) for size in sizes]

    ax = axes(ax)
    ax.plot(sizes, sizes, color="0.6", label="noise on answers")
    ax.plot(sizes, on_cells, ":", color="0.2", label="noise on cells")
    for (decoder, errors), style in zip(trees.items(), ["^-", "s--", "d:"], strict=True):
        ax.plot(sizes, errors, style, color="C1", markersize=3.5, label=f"tree, {decoder}")
    ax.plot(sizes, roots, color="C2", label="toeplitz_root")
    ax.plot(sizes, buffered, "x", color="C4", markersize=5, label="blt")
    ax.plot(shorter, normalized, "-.", color="C3", label="normalized_root")
    ax.plot(sizes, best, "o-", color="C0", linewidth=3, markersize=4, label="optimal_prefix")
    ax.plot(sizes, bounds, "k--", linewidth=1, label="lower bound")
    ax.set(xscale="log", yscale="log", ylim=(0.9, 1.5 * max(*trees["plain"], 2)))
    ax.set(xlabel="number of prefix sums, T", ylabel=f"{goal} squared error at noise multiplier 1")
    logarithmic_ticks(ax, math.log10(sizes[-1] / sizes[0]))
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter(number)
    ax.yaxis.set_minor_formatter(NullFormatter())
    finish(ax, "Private prefix sums", legend="lower right")
    ax.legend(loc="lower right", fontsize="small", ncols=2)  # One column would cover the curves.
    return ax
