"""What all pictures share: the axes, their ticks, the title and the legend."""

import textwrap
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLE_WIDTH = 60


def axes(ax: Axes | None) -> Axes:
    try:
        if ax is None:
            import matplotlib.pyplot as plt

            return plt.subplots(layout="constrained")[1]
        from matplotlib.axes import Axes
    except ImportError as error:
        raise ImportError("fewbits.plot needs matplotlib: install it, or the plot extra") from error
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, got {type(ax).__name__}")
    return ax


def number(value: float, _position: float | None = None) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e10 else f"{value:.4g}"


def integer_ticks(ax: Axes) -> None:
    from matplotlib.ticker import MaxNLocator

    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    if ax.get_xlim()[1] < 1e9:
        ax.xaxis.set_major_formatter("{x:,.0f}")


def logarithmic_ticks(ax: Axes, decades: float) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    ax.xaxis.set_minor_formatter(NullFormatter())
    if decades < 2.4:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    if ax.get_xlim()[1] < 1e6:
        ax.xaxis.set_major_formatter(number)


def finish(ax: Axes, title: str, legend: Any) -> None:
    ax.set_title(textwrap.fill(title, _TITLE_WIDTH, max_lines=2), fontsize="medium")
    ax.legend(loc=legend, fontsize="small")
