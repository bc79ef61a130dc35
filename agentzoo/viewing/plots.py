"""The charts of `compare` and `report`. Names are drawn as they are, never as mathematics."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agentzoo.viewing.charts import new_figure
from agentzoo.viewing.terminal import printable

POINTS, MOST_DOTS, LONGEST_NAME = 200, 300, 48
#: x and y of one run.
Curve = tuple[np.ndarray, np.ndarray]


def _name(text: str) -> str:
    text = printable(text)
    return (text if len(text) <= LONGEST_NAME else f"…{text[1 - LONGEST_NAME :]}").replace("$", r"\$")


def _chart(size: tuple[float, float], x_label: str, y_label: str = "") -> tuple[Any, Any]:
    figure, axes = new_figure([["only"]], size)
    axes["only"].set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    return figure, axes["only"]


def draw_comparison(env: str, players: Sequence[Any]) -> Any:
    figure, axis = _chart((8, 1.4 + 0.6 * len(players)), "return: each episode, and the mean with its 95% interval")
    rng = np.random.default_rng(0)
    for row, player in enumerate(players):
        shown = player.returns[:MOST_DOTS]
        axis.scatter(shown, row + rng.uniform(-0.25, 0.25, len(shown)), 12, f"C{row}", alpha=0.35, linewidths=0)
        axis.plot(player.interval or [], [row] * 2 * bool(player.interval), "k|-", player.mean_return, row, "ko", ms=6)
    axis.set_yticks(range(len(players)), [_name(player.name) for player in players])
    axis.set(ylim=(len(players) - 0.5, -0.5), title=_name(env))
    return figure


def draw_curves(groups: dict[str, list[Curve]], x_label: str, y_label: str, colours: dict[str, int]) -> Any:
    """A line for the mean of each group's runs, in a band from the lowest to the highest."""
    from matplotlib.ticker import EngFormatter

    figure, axis = _chart((5.6, 3.4), x_label, y_label)
    for name, curves in groups.items():
        grid = np.linspace(min(x[0] for x, _ in curves), max(x[-1] for x, _ in curves), POINTS)
        values = np.ma.masked_invalid([np.interp(grid, x, y, np.nan, np.nan) for x, y in curves])
        colour, is_point = f"C{colours[name]}", grid[0] == grid[-1]
        axis.plot(grid, values.mean(axis=0), color=colour, marker="o" if is_point else None)
        if len(curves) > 1:
            axis.fill_between(grid, values.min(axis=0), values.max(axis=0), color=colour, alpha=0.2, linewidth=0)
    axis.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure


def draw_histogram(values: np.ndarray, label: str, counted: str) -> Any:
    figure, axis = _chart((5.6, 3.0), label, counted)
    lowest, highest = values.min(), values.max()
    is_countable = highest - lowest <= 60 and (values == values.round()).all()
    counts, edges = np.histogram(values, np.arange(lowest - 0.5, highest + 1) if is_countable else 40)
    axis.bar(edges[:-1] + np.diff(edges) / 2, counts, 0.9 * np.diff(edges))
    axis.locator_params(integer=bool(is_countable), min_n_ticks=1, axis="x")
    axis.locator_params(integer=True, axis="y")
    return figure
