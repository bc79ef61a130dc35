"""Showing things to a person: tables, progress, charts and live play."""

from agentzoo.viewing.canvas import Canvas
from agentzoo.viewing.charts import new_figure, to_picture
from agentzoo.viewing.keyboard import Screen

__all__ = ["Canvas", "Screen", "new_figure", "to_picture"]
