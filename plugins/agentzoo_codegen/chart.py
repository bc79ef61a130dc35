"""A program's outputs beside those wanted."""

import numpy as np

from agentzoo.viewing import new_figure, to_picture
from agentzoo_codegen import language
from agentzoo_codegen.tasks import Task

SHOWN = 36


def draw(task: Task, expression: np.ndarray, title: str) -> np.ndarray:
    rows = np.argsort(np.abs(task.inputs).max(axis=1), kind="stable")[:SHOWN]
    single = len(task.variables) == 1
    places = task.inputs[rows, 0] if single else np.arange(len(rows))
    figure, axes = new_figure([["outputs"]])
    figure.set_figheight(4)
    axis, length = axes["outputs"], len(expression)
    axis.scatter(places, task.outputs[rows], 90, facecolors="none", edgecolors="0.4", label="wanted")
    if language.first_mistake(expression) is None:
        stack = np.zeros((length + 1, 4), np.int64)
        values = np.array([language.evaluate(expression, length, row, stack) for row in task.inputs[rows]], float)
        axis.scatter(places, np.where(values == language.FAILED, np.nan, values), 20, "tab:blue", label="printed")
    axis.set(xlabel=task.variables[0] if single else "example", ylabel="output")
    axis.set_title(title, family="monospace", parse_math=False)
    axis.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return to_picture(figure)
