"""The error of 1-bit matrix completion against samples, beside its lower bounds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fewbits._labels import import_pandas, is_labelled, is_pandas, rows_by_label
from fewbits._typing import Floats
from fewbits._validation import as_between, as_reals
from fewbits.onebit import lower_bound
from fewbits.plot._canvas import axes, finish, logarithmic_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_CURVE_POINTS = 9
# Beyond these, the margins of a logarithmic axis overflow.
_DRAWN_ERRORS = (1e-100, 1e100)
_BOUNDS = {
    "bayes": ("Bayes, in expectation", "k", "-"),
    "assouad": ("Assouad, in expectation", "k", "--"),
    "fano": ("optimised Fano, with probability 3/4", "0.5", "-"),
    "packing": ("packing set, with probability 3/4", "0.5", "--"),
    "paper": ("the paper's, with probability 3/4", "0.5", ":"),
}


def error_curve(
    shape: Sequence[int],
    rank: int,
    alpha: float,
    samples: ArrayLike,
    errors: Any = None,
    *,
    link: str = "logistic",
    ax: Axes | None = None,
) -> Axes:
    """Mean squared errors of the logits against samples, beside every `onebit.lower_bound`.

    `errors` has one item for each of `samples`, or one row of repeats. A mapping from names to such
    arrays compares estimators, and so does a DataFrame whose index holds the samples. Each bound is
    drawn where its conditions hold.
    """
    sizes = _as_positive(samples, "samples")
    if sizes.ndim != 1 or not sizes.size:
        raise ValueError(f"samples must be a vector that is not empty, got shape {sizes.shape}")
    if errors is None:
        errors = {}
    elif not isinstance(errors, Mapping) and not is_pandas(errors, "DataFrame"):
        errors = {"measured": errors}
    measured = [(str(name), _as_errors(values, sizes)) for name, values in errors.items()]
    grid = np.geomspace(sizes.min(), sizes.max(), _CURVE_POINTS).clip(sizes.min(), sizes.max())

    def bound(method: str, size: float) -> float:
        try:
            return lower_bound(shape, rank, alpha, size, link, method).value
        except ValueError:
            # This method has no conditions, so what it refuses is a bad argument.
            if method == "bayes":
                raise
            return math.nan

    curves = {method: np.array([bound(method, size) for size in grid]) for method in _BOUNDS}

    ax = axes(ax)
    order = sizes.argsort()
    for name, repeats in measured:
        (line,) = ax.plot(sizes[order], repeats[order].mean(axis=1), "o-", label=name)
        if repeats.shape[1] > 1:
            ax.vlines(sizes, repeats.min(axis=1), repeats.max(axis=1), color=line.get_color())
    for method, curve in curves.items():
        if (drawn := np.isfinite(curve)).any():
            label, colour, style = _BOUNDS[method]
            marker = "_" if len(set(grid[drawn])) == 1 else ""
            ax.plot(grid, curve, color=colour, linestyle=style, marker=marker, label=label)
    ax.set(xscale="log", yscale="log", xlabel="samples", ylabel="mean squared error of the logits")
    # The curves span the width, so the legend needs room beneath them.
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom * (bottom / top) ** 0.4, top)
    logarithmic_ticks(ax, math.log10(sizes.max() / sizes.min()))
    table = " \N{MULTIPLICATION SIGN} ".join(str(int(side)) for side in shape)
    title = f"1-bit completion: {table}, rank {rank}, alpha {float(alpha):g}, {link} link"
    finish(ax, title, legend="lower left")
    return ax


def _as_positive(values: Any, name: str) -> Floats:
    reals = as_reals(values, name)
    if not (valid := np.isfinite(reals) & (reals > 0)).all():
        raise ValueError(f"{name} must be positive and finite, got {reals[~valid].flat[0]}")
    return reals


def _as_errors(errors: Any, sizes: Floats) -> Floats:
    """A row of repeats for each size."""
    if is_labelled(errors):
        errors = rows_by_label(errors, import_pandas().Index(sizes), "samples and errors")
    values = _as_positive(errors, "errors")
    for extreme in values.min(initial=1), values.max(initial=1):
        as_between(extreme, "errors", *_DRAWN_ERRORS)
    if values.ndim not in (1, 2) or len(values) != len(sizes) or not values.size:
        raise ValueError(
            f"errors must have an item or a row for each of the {len(sizes)} samples, "
            f"got shape {values.shape}"
        )
    return values.reshape(len(sizes), -1)
