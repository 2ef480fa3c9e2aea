"""Regret of probe bandits against its lower bound."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from fewbits.plot._canvas import axes, finish
from fewbits.plot._runs import as_simulations, draw_runs
from fewbits.probe_bandits import Simulation

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BAND = (0.05, 0.95)


def regret(
    results: Simulation | Iterable[Simulation] | Mapping[str, Simulation],
    *,
    ax: Axes | None = None,
) -> Axes:
    """Mean regret against rounds, with a band that holds 90% of the runs, and the line C ln N.

    `results` come from `probe_bandits.simulate` on one instance. Each is labelled by its policy, or
    by its key in a mapping.
    """
    simulations = as_simulations(results, Simulation, "probe_bandits.simulate")
    first = simulations[0]
    for each in simulations:
        if not all(
            map(
                np.array_equal,
                (each.means, each.variances),
                (first.means, first.variances),
                strict=True,
            )
        ):
            raise ValueError(f"results must be of one instance, got {first} and {each}")
    labels = results if isinstance(results, Mapping) else [each.policy for each in simulations]

    ax = axes(ax)
    for label, each in zip(labels, simulations, strict=True):
        runs = len(each.curves)
        text = f"{label}, {runs:,} runs" if runs > 1 else f"{label}, 1 run"
        draw_runs(ax, each, _BAND, text)
    ends = np.array([min(e.times[0] for e in simulations), max(e.horizon for e in simulations)])
    label = f"asymptotic lower bound, {first.lower_bound:.4g} ln N"
    ax.plot(ends, first.lower_bound * np.log(ends), "k--", linewidth=1.1, label=label)
    ax.set(xscale="log", xlabel="rounds, N", ylabel="regret")
    ax.margins(x=0)
    ax.set_ylim(bottom=0)
    title = f"{len(first.actions)} actions, {len(first.probes)} probes: mean and 90% of runs"
    finish(ax, title, legend="upper left")
    return ax
