"""The rules and views of snake, as kernels over a batch of games.

The body is never moved. `entered[game, row, column]` holds the tick at which the head last entered a
cell, and the cell is body while that was less than `length` ticks ago.
"""

import numpy as np

from agentzoo.games import TERMINATED, TRUNCATED
from agentzoo.kernels import Kernels, uniform

EMPTY, WALL, BODY, HEAD, FOOD = range(5)
# Columns of the state array.
ROW, COLUMN, HEADING, LENGTH, FOOD_ROW, FOOD_COLUMN, TICK, MOVES, HUNGER = range(9)
STATE_WIDTH = 9

ROW_STEP, COLUMN_STEP = (-1, 0, 1, 0), (0, 1, 0, -1)  # up, right, down, left
START_LENGTH = 3
SIGHT = 7
WINDOW = 2 * SIGHT + 1
FOOD_AHEAD = WINDOW * WINDOW
EGO_WIDTH = FOOD_AHEAD + 4


def _place_food(state: np.ndarray, entered: np.ndarray, stream: np.ndarray) -> None:
    size = len(entered) - 2
    skip = int(uniform(stream) * (size * size - state[LENGTH]))
    vacated = state[TICK] - state[LENGTH]
    for row in range(1, size + 1):
        for column in range(1, size + 1):
            if entered[row, column] <= vacated:
                if skip == 0:
                    state[FOOD_ROW], state[FOOD_COLUMN] = row, column
                    return
                skip -= 1


def restart(states: np.ndarray, entered: np.ndarray, streams: np.ndarray, games: np.ndarray) -> None:
    middle = (entered.shape[1] - 2) // 2
    for game in games:
        state = states[game]
        state[:] = 0
        state[ROW] = state[COLUMN] = middle
        state[LENGTH] = state[TICK] = START_LENGTH
        entered[game] = 0
        for behind in range(START_LENGTH):
            entered[game, middle + behind, middle] = START_LENGTH - behind
        _place_food(state, entered[game], streams[game])


def move(
    states: np.ndarray,
    entered: np.ndarray,
    streams: np.ndarray,
    status: np.ndarray,
    games: np.ndarray,
    actions: np.ndarray,
    relative: bool,
    rewards: np.ndarray,
) -> None:
    size = entered.shape[1] - 2
    for game in games:
        state = states[game]
        heading = (state[HEADING] + actions[game] - 1) % 4 if relative else actions[game]
        if heading == (state[HEADING] + 2) % 4:
            heading = state[HEADING]
        row, column = state[ROW] + ROW_STEP[heading], state[COLUMN] + COLUMN_STEP[heading]
        state[MOVES] += 1
        inside = 1 <= row <= size and 1 <= column <= size
        if not inside or entered[game, row, column] > state[TICK] + 1 - state[LENGTH]:
            status[game], rewards[game] = TERMINATED, -1.0
            continue
        state[ROW], state[COLUMN], state[HEADING] = row, column, heading
        state[TICK] += 1
        state[HUNGER] += 1
        entered[game, row, column] = state[TICK]
        if row == state[FOOD_ROW] and column == state[FOOD_COLUMN]:
            state[LENGTH] += 1
            state[HUNGER], rewards[game] = 0, 1.0
            if state[LENGTH] == size * size:
                status[game] = TERMINATED
            else:
                _place_food(state, entered[game], streams[game])
        elif state[HUNGER] >= 4 * size * size:
            status[game] = TRUNCATED


def draw_grid(states: np.ndarray, entered: np.ndarray, games: np.ndarray, grids: np.ndarray) -> None:
    """Fills the field; the wall around it is drawn once, by the caller."""
    size = entered.shape[1] - 2
    for game in games:
        state = states[game]
        vacated = state[TICK] - state[LENGTH]
        for row in range(1, size + 1):
            for column in range(1, size + 1):
                grids[game, row, column] = BODY if entered[game, row, column] > vacated else EMPTY
        grids[game, state[FOOD_ROW], state[FOOD_COLUMN]] = FOOD
        grids[game, state[ROW], state[COLUMN]] = HEAD


def draw_ego(states: np.ndarray, entered: np.ndarray, games: np.ndarray, views: np.ndarray) -> None:
    size = entered.shape[1] - 2
    for game in games:
        state, view, cells = states[game], views[game], entered[game]
        head_row, head_column, length = int(state[ROW]), int(state[COLUMN]), int(state[LENGTH])
        vacated = int(state[TICK]) - length
        ahead_row, ahead_column = ROW_STEP[state[HEADING]], COLUMN_STEP[state[HEADING]]
        # How far one step down or right on the field moves in the flattened window, whose up is ahead.
        per_row, per_column = -WINDOW * ahead_row + ahead_column, -WINDOW * ahead_column - ahead_row
        view[:EGO_WIDTH] = 0.0
        for row in range(max(1, head_row - SIGHT), min(size, head_row + SIGHT) + 1):
            start = WINDOW * WINDOW // 2 + (row - head_row) * per_row - head_column * per_column
            for column in range(max(1, head_column - SIGHT), min(size, head_column + SIGHT) + 1):
                until_free = int(cells[row, column]) - vacated
                view[start + column * per_column] = -until_free / length if until_free > 0 else 1.0
        down, across = state[FOOD_ROW] - head_row, state[FOOD_COLUMN] - head_column
        ahead, right = down * ahead_row + across * ahead_column, down * ahead_column - across * ahead_row
        view[FOOD_AHEAD], view[FOOD_AHEAD + 1] = ahead / size, right / size
        view[FOOD_AHEAD + 2], view[FOOD_AHEAD + 3] = np.sign(ahead), np.sign(right)


KERNELS = Kernels([restart, move, draw_grid, draw_ego], helpers=[_place_food])
