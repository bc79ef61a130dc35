"""The junction from above."""

import numpy as np

from agentzoo.viewing import Canvas
from agentzoo_traffic import rules

SIDE, SHOWN = 13, 5
#: By approach.
COLOURS = ("#60a5fa", "#fbbf24", "#f472b6", "#5eead4")
ROAD, HELD = "#4b5563", "#6b7280"


def draw(cells: np.ndarray, queues: list[np.ndarray], phase: int, now: int) -> np.ndarray:
    canvas, middle = Canvas(SIDE, SIDE, 520, "#e8f0e4"), SIDE / 2
    canvas.box((middle - 1.5, 0), (middle + 1.5, SIDE), ROAD)
    canvas.box((0, middle - 1.5), (SIDE, middle + 1.5), ROAD)
    for cell, (route, until) in enumerate(cells.tolist()):
        centre = middle + np.array([cell % 3 - 1, cell // 3 - 1])
        if until > now:
            canvas.box(centre - 0.47, centre + 0.47, HELD)
        if now < until <= now + rules.STEPS_IN_CELL:  # the last car to hold a cell is then in it
            _car(canvas, centre, route)
    for queue, routes in enumerate(queues):
        approach, lane = divmod(queue, 2)

        def place(across: float, back: float, approach: int = approach) -> np.ndarray:
            """For the north, then turned clockwise."""
            turned = complex(across, -back) * 1j**approach
            return middle + np.array([turned.real, turned.imag])

        light = "#22c55e" if queue in rules.PHASES[phase] else "#ef4444"
        canvas.box(place(-lane - 0.45, 1.52), place(-lane + 0.45, 1.68), light)
        for position, route in enumerate(routes[: SHOWN - (len(routes) > SHOWN)].tolist()):
            _car(canvas, place(-lane, 2.2 + 0.9 * position), route)
        if len(routes) > SHOWN:
            canvas.text(place(-lane, 2.2 + 0.9 * (SHOWN - 1)), f"+{len(routes) - SHOWN + 1}", "white", "mm")
    canvas.text((0.2, 0.2), f"step {now}   waiting {sum(map(len, queues))}")
    return canvas.picture()


def _car(canvas: Canvas, centre: np.ndarray, route: int) -> None:
    canvas.disc(centre, 0.36, COLOURS[route // 3])
    canvas.text(centre, "LSR"[route % 3], anchor="mm")
