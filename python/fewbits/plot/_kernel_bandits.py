"""Regret of kernel bandits, and what it costs in users."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from fewbits.kernel_bandits import Simulation
from fewbits.plot._canvas import axes, finish, logarithmic_ticks
from fewbits.plot._runs import as_simulations, draw_runs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BAND = (0.1, 0.9)
_MAKER = "kernel_bandits.simulate"


def kernel_regret(
    results: Simulation | Iterable[Simulation] | Mapping[str, Simulation],
    *,
    ax: Axes | None = None,
) -> Axes:
    """Mean regret against rounds, with a band that holds the middle 80% of the runs.

    `results` come from `kernel_bandits.simulate`. A mapping's keys name them in the legend.
    """
    simulations = as_simulations(results, Simulation, _MAKER)
    names = list(results) if isinstance(results, Mapping) else list(map(_name, simulations))
    ax = axes(ax)
    for name, result in zip(names, simulations, strict=True):
        draw_runs(ax, result, _BAND, str(name))
    ax.set(xscale="log", xlabel="rounds", ylabel="regret")
    _scale_regret(ax, simulations)
    if ax.get_yscale() == "log":
        ax.set_ylim(bottom=min(result.regret.mean() for result in simulations) / 100)
    logarithmic_ticks(ax, math.log10(max(result.times[-1] for result in simulations)))
    finish(ax, "Regret: the mean, and the middle 80% of runs", legend="upper left")
    return ax


def users_and_regret(results: Iterable[Simulation], *, ax: Axes | None = None) -> Axes:
    """Mean regret against the mean number of users, for simulations that differ in `alpha`.

    Those with the same rule and privacy are joined by a line. A baseline is a single point.
    """
    simulations = as_simulations(results, Simulation, _MAKER)
    groups: dict[str, list[Simulation]] = {}
    for result in sorted(simulations, key=lambda result: result.alpha or math.inf):
        groups.setdefault(_name(result), []).append(result)
    ax, named = axes(ax), set()
    for name, group in groups.items():
        points = [(result.users.mean(), result.regret.mean()) for result in group]
        ax.plot(*zip(*points, strict=True), "o-" if group[0].alpha else "D", label=name)
        for result, point in zip(group, points, strict=True):
            if result.alpha and result.alpha not in named:
                named.add(result.alpha)
                text = f"\N{GREEK SMALL LETTER ALPHA} = {result.alpha:g}"
                ax.annotate(text, point, (4, 5), textcoords="offset points", fontsize="small")
    ax.set(xlabel="users", ylabel="regret")
    users = [result.users.mean() for result in simulations]
    if min(users) > 0:
        ax.set_xscale("log")
        logarithmic_ticks(ax, math.log10(max(users) / min(users)))
    _scale_regret(ax, simulations)
    ax.margins(0.1)
    finish(ax, "Users against regret", legend="upper right")
    return ax


def _name(result: Simulation) -> str:
    parts = [result.algorithm.upper(), result.rule]
    if privacy := result.privacy:
        model = type(privacy).__name__.lower()
        parts.append(f"{model}, \N{GREEK SMALL LETTER EPSILON} = {privacy.epsilon:g}")
    return ", ".join(filter(None, parts))


def _scale_regret(ax: Axes, simulations: list[Simulation]) -> None:
    """Logarithmic where a linear axis would flatten the best results."""
    means = [result.regret.mean() for result in simulations]
    if max(means) > 20 * min(means) > 0:
        ax.set_yscale("log")
