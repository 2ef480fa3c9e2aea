"""What the bandits' pictures share: simulations as an argument, and a curve over their runs."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def as_simulations[Simulation](
    results: object, kind: type[Simulation], maker: str
) -> list[Simulation]:
    """From one, from several, or from a mapping's values. `maker` names what returns them."""
    if isinstance(results, Mapping):
        results = results.values()
    simulations: list[Any] = list(results) if isinstance(results, Iterable) else [results]
    if not simulations:
        raise ValueError("results must hold at least one simulation, got none")
    for result in simulations:
        if not isinstance(result, kind):
            raise TypeError(f"results must come from {maker}, got {type(result).__name__}")
    return simulations


def draw_runs(ax: Axes, result: Any, band: tuple[float, float], label: str) -> None:
    """The mean of a simulation's curves, and a band between two of their quantiles."""
    (line,) = ax.plot(result.times, result.curves.mean(axis=0), label=label)
    low, high = np.quantile(result.curves, band, axis=0)
    ax.fill_between(result.times, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
