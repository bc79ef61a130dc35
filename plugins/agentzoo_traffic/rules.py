"""The junction, as kernels over a batch.

Approaches are north, east, south and west. Route 3 × approach + turn goes left, straight or right;
queue 2 × approach holds the left turns, and the next queue the rest. Cells are numbered row by row.
"""

import numpy as np

from agentzoo.games import TERMINATED, TRUNCATED
from agentzoo.kernels import Kernels, uniform

_PATHS = [
    *("01 11 21 22", "00 10 20", "00"),
    *("12 11 10 20", "02 01 00", "02"),
    *("21 11 01 00", "22 12 02", "22"),
    *("10 11 12 02", "20 21 22", "20"),
]
#: Each route's cells in order, padded with −1.
PATHS = np.array([([3 * int(cell[0]) + int(cell[1]) for cell in path.split()] + [-1] * 3)[:4] for path in _PATHS])
#: The two queues of each phase: north and south straight, west and east straight, then each approach's own.
PHASES = np.array([[1, 5], [7, 3], [0, 1], [2, 3], [4, 5], [6, 7]])
CELLS, QUEUES, ROUTES = 9, 8, 12
STEPS_IN_CELL, ARRIVALS_UNTIL, LAST_STEP, WAIT_COST = 3, 750, 1500, 1 / 6000
#: A wait or a load x is observed as x / (x + this), so that it stays below 1 and can be worked back.
HALF_WAIT, HALF_LOAD = 30.0, 5.0
WIDTH = CELLS + 2 * QUEUES
# Columns of a cell, a waiting car, a queue's span of its line, and a game's tally.
HOLDER, HELD_UNTIL = range(2)
ARRIVED, ROUTE = range(2)
FIRST, END = range(2)
STEP, CARS, SERVED_WAIT, LONGEST_WAIT = range(4)


def is_free(cells: np.ndarray, route: int, now: int) -> bool:
    """A car holds each cell of its path until it has left it. Only cars on its route may follow, a cell behind."""
    for place in range(4):
        cell = PATHS[route, place]
        if cell >= 0 and cells[cell, HELD_UNTIL] > now and (place == 0 or cells[cell, HOLDER] != route):
            return False
    return True


def enter(cells: np.ndarray, route: int, now: int) -> None:
    for place in range(4):
        if PATHS[route, place] >= 0:
            cells[PATHS[route, place], HOLDER] = route
            cells[PATHS[route, place], HELD_UNTIL] = now + STEPS_IN_CELL * (place + 1)


def _arrive(lines: np.ndarray, spans: np.ndarray, tally: np.ndarray, stream: np.ndarray, bias: float) -> None:
    approach = (0 if uniform(stream) < bias else 1) + 2 * int(2 * uniform(stream))
    turn = int(3 * uniform(stream))
    queue = 2 * approach + min(turn, 1)
    lines[queue, spans[queue, END], ARRIVED], lines[queue, spans[queue, END], ROUTE] = tally[STEP], 3 * approach + turn
    spans[queue, END] += 1
    tally[CARS] += 1


def begin(
    lines: np.ndarray,
    spans: np.ndarray,
    tallies: np.ndarray,
    streams: np.ndarray,
    biases: np.ndarray,
    games: np.ndarray,
) -> None:
    for game in games:
        _arrive(lines[game], spans[game], tallies[game], streams[game], biases[game])


def move(
    lines: np.ndarray,
    spans: np.ndarray,
    tallies: np.ndarray,
    streams: np.ndarray,
    biases: np.ndarray,
    games: np.ndarray,
    cells: np.ndarray,
    status: np.ndarray,
    rate: int,
    actions: np.ndarray,
    rewards: np.ndarray,
) -> None:
    for game in games:
        span, tally = spans[game], tallies[game]
        now = int(tally[STEP])
        for queue in PHASES[actions[game]]:
            if span[queue, FIRST] < span[queue, END]:
                car = lines[game, queue, span[queue, FIRST]]
                if is_free(cells[game], int(car[ROUTE]), now):
                    enter(cells[game], int(car[ROUTE]), now)
                    span[queue, FIRST] += 1
                    tally[SERVED_WAIT] += now - car[ARRIVED]
                    tally[LONGEST_WAIT] = max(tally[LONGEST_WAIT], now - car[ARRIVED])
                    rewards[game] += 1
        now += 1
        tally[STEP] = now
        if now < ARRIVALS_UNTIL and now % rate == 0:
            _arrive(lines[game], span, tally, streams[game], biases[game])
        is_empty = cells[game, :, HELD_UNTIL].max() <= now
        for queue in range(QUEUES):
            if span[queue, FIRST] < span[queue, END]:
                is_empty = False
                rewards[game] -= (now - lines[game, queue, span[queue, FIRST], ARRIVED]) * WAIT_COST
        if now >= ARRIVALS_UNTIL and is_empty:
            status[game] = TERMINATED
        elif now == LAST_STEP:
            status[game] = TRUNCATED


def look(
    lines: np.ndarray, spans: np.ndarray, tallies: np.ndarray, cells: np.ndarray, games: np.ndarray, views: np.ndarray
) -> None:
    for game in games:
        view, now = views[game], tallies[game, STEP]
        view[:] = 0
        for cell in range(CELLS):
            view[cell] = 1.0 if cells[game, cell, HELD_UNTIL] > now else 0.0
        for queue in range(QUEUES):
            load = spans[game, queue, END] - spans[game, queue, FIRST]
            if load > 0:
                car = lines[game, queue, spans[game, queue, FIRST]]
                view[CELLS + 2 * queue] = (now - car[ARRIVED]) / (now - car[ARRIVED] + HALF_WAIT)
                view[CELLS + 2 * queue + 1] = load / (load + HALF_LOAD)
                if len(view) > WIDTH:
                    view[WIDTH + car[ROUTE]] = 1


KERNELS = Kernels([begin, move, look], helpers=[is_free, enter, _arrive])
