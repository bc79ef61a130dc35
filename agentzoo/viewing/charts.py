"""Matplotlib figures as pictures, with no display."""

from typing import Any

import numpy as np


def new_figure(
    layout: list[list[str]], inches: tuple[float, float] = (9, 7), **grid: Any
) -> tuple[Any, dict[str, Any]]:
    """A figure and its axes, named by a mosaic `layout`."""
    from matplotlib.figure import Figure

    figure = Figure(inches, dpi=100, layout="constrained")
    axes = figure.subplot_mosaic(layout, **grid)  # type: ignore[arg-type]
    for axis in axes.values():
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(alpha=0.25)
    return figure, axes


def to_picture(figure: Any) -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
