"""What private retrieval downloads as popularity grows more skewed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fewbits._validation import as_reals
from fewbits.pir import Plan
from fewbits.pir._schemes import expected_download
from fewbits.plot._canvas import axes, finish, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def download(plan: Plan, skews: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Each scheme's expected download under conditional demand, at the sizes of `plan`.

    The i-th message has popularity `i ** -skew`. The default skews run from 0 to 3.
    """
    if not isinstance(plan, Plan):
        raise TypeError(f"plan must be a pir.Plan, got {type(plan).__name__}")
    exponents = np.linspace(0, 3, 13) if skews is None else as_reals(skews, "skews")
    if exponents.ndim != 1 or not exponents.size or not (np.abs(exponents - 10) <= 10).all():
        raise ValueError(f"skews must be a vector of numbers from 0 to 20, got {exponents}")
    exponents = np.sort(exponents)
    ranks = np.arange(1.0, plan.count + 1)
    curves: dict[str, list[float]] = {"mds": [], "mix": [], "shrink": []}
    for skew in exponents:
        # The schemes of one plan share its marginals, which take nearly all the time.
        skewed = Plan(ranks**-skew, plan.held, "conditional", "mds")
        for scheme, downloads in curves.items():
            downloads.append(expected_download(skewed._build(scheme)))

    ax = axes(ax)
    from matplotlib.ticker import LogLocator, NullFormatter

    for scheme, downloads in curves.items():
        ax.plot(exponents, downloads, marker=".", label=scheme)
    ax.axhline(plan.lower_bound, color="black", linestyle=":", label="lower bound")
    ax.set(xlabel="Zipf exponent of popularity", ylabel="messages downloaded", yscale="log")
    if curves["mds"][0] < 250 * plan.lower_bound:
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter(number)
    ax.yaxis.set_minor_formatter(NullFormatter())
    finish(ax, f"One of {plan.count:,} messages, holding {plan.held:,}", "best")
    return ax
