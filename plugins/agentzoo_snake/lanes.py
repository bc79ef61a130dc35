"""The safety rule: keep to one-way lanes, and keep a cycle through every cell possible.

The field is tiled with 2×2 blocks. From each cell, one lane goes round its block and another leaves it. Where two
blocks touch there is a gate: open, both cells beside it leave; shut, both go round. The lanes taken form one cycle
through every cell exactly when the open gates are a spanning tree of the blocks. The body has settled some gates, so
a move is safe if the gates settled after it can still be completed to such a tree.

An odd size has a last row and column left over. The cycle takes them in as detours, all but the corner, which it can
swap for the cell diagonally inside it.
"""

import functools

import numpy as np

from agentzoo.kernels import Kernels
from agentzoo_snake.rules import (
    COLUMN,
    COLUMN_STEP,
    EGO_WIDTH,
    FOOD_AHEAD,
    FOOD_COLUMN,
    FOOD_ROW,
    HEADING,
    HUNGER,
    LENGTH,
    ROW,
    ROW_STEP,
    TICK,
    WINDOW,
)

LANE_FLAGS, SAFE_FLAGS, VIEW_WIDTH = EGO_WIDTH, EGO_WIDTH + 3, EGO_WIDTH + 6
# Columns of the table of cells, which are numbered row by row with the wall. 0 stands for no cell.
ROUND, LEAVE, GATE = range(3)
NO_GATE = -1
UNSETTLED, OPEN, SHUT = range(3)
FOOD_SCALE = 8


@functools.cache
def chart(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's two successors and its gate, and each gate's two blocks."""
    side, across = size + 2, size // 2
    cells = np.zeros((side, side, 3), np.int64)
    cells[..., GATE] = NO_GATE
    # Sideways first: opening gates in this order gives a cycle that sweeps row by row.
    pairs = [(b, b + 1) for b in range(across**2) if (b + 1) % across] + [
        (b, b + across) for b in range(across**2 - across)
    ]
    gates = {pair: number for number, pair in enumerate(pairs)}
    turning = 1 if across % 2 else -1  # so that the snake starts in a lane that goes up

    def block(row: int, column: int) -> int:
        return (row - 1) // 2 * across + (column - 1) // 2

    for row, column in np.ndindex(2 * across, 2 * across):
        row, column = row + 1, column + 1
        vertical, sideways = (row + turning * (-1) ** column, column), (row, column - turning * (-1) ** row)
        for to in (vertical, sideways):
            if min(to) >= 1 and max(to) <= 2 * across:
                blocks = block(row, column), block(*to)
                cells[row, column, ROUND if blocks[0] == blocks[1] else LEAVE] = to[0] * side + to[1]
                if blocks[0] != blocks[1]:
                    cells[row, column, GATE] = gates[min(blocks), max(blocks)]
    table = cells.reshape(-1, 3)
    if size % 2:
        _add_detours(table, size)
    return table, np.array(pairs)


def _add_detours(table: np.ndarray, size: int) -> None:
    side = size + 2
    for along, outward in ((1, side), (side, 1)):
        for place in range(1, size, 2):
            first = (size - 1) * outward + place * along
            start, end = (first, first + along) if table[first, ROUND] == first + along else (first + along, first)
            table[[start, start + outward, end + outward], ROUND] = start + outward, end + outward, end
    inside, corner = (size - 1) * (side + 1), size * (side + 1)
    table[corner, ROUND] = table[inside, ROUND]
    table[corner - 1 if table[corner - 1, ROUND] == inside else corner - side, LEAVE] = corner


def _root(parents: np.ndarray, block: int) -> int:
    while parents[block] != block:
        parents[block] = parents[parents[block]]
        block = parents[block]
    return block


def complete(settled: np.ndarray, gates: np.ndarray, parents: np.ndarray, opened: np.ndarray) -> bool:
    """Whether a spanning tree agrees with the settled gates. `opened` becomes the first such, in the gates' order."""
    for block in range(len(parents)):
        parents[block] = block
    opened[:] = False
    joins = 0
    for kind in (OPEN, UNSETTLED):
        for gate in range(len(gates)):
            if settled[gate] == kind:
                first, second = _root(parents, gates[gate, 0]), _root(parents, gates[gate, 1])
                if first != second:
                    parents[first], opened[gate], joins = second, True, joins + 1
                elif kind == OPEN:
                    return False
    return joins == len(parents) - 1


def settle(entered: np.ndarray, after: int, table: np.ndarray, settled: np.ndarray) -> None:
    """Settle the gates that the snake has passed in the cells that it entered after a tick."""
    settled[:] = UNSETTLED
    for cell in range(len(entered)):
        if entered[cell] > after and table[cell, GATE] != NO_GATE:
            if entered[table[cell, LEAVE]] == entered[cell] + 1:
                settled[table[cell, GATE]] = OPEN
            elif entered[table[cell, ROUND]] == entered[cell] + 1:
                settled[table[cell, GATE]] = SHUT


def draw_lanes(
    states: np.ndarray, entered: np.ndarray, games: np.ndarray, table: np.ndarray, gates: np.ndarray, views: np.ndarray
) -> None:
    """Completes a view whose ego part is drawn."""
    side = entered.shape[1]
    size = side - 2
    settled, opened = np.zeros(len(gates), np.int64), np.zeros(len(gates), np.bool_)
    parents = np.zeros((size // 2) ** 2, np.int64)
    for game in games:
        state, view, cells = states[game], views[game], entered[game].reshape(-1)
        for place in (FOOD_AHEAD, FOOD_AHEAD + 1):
            view[place] = min(max(round(view[place] * size) / FOOD_SCALE, -1.0), 1.0)
        head, food = state[ROW] * side + state[COLUMN], state[FOOD_ROW] * side + state[FOOD_COLUMN]
        gate, tail = table[head, GATE], state[TICK] - state[LENGTH] + 1
        view[LANE_FLAGS:] = 0.0
        for turn in range(3):
            heading = (state[HEADING] + turn - 1) % 4
            to = head + ROW_STEP[heading] * side + COLUMN_STEP[heading]
            leaves = to == table[head, LEAVE]
            if to == 0 or not (leaves or to == table[head, ROUND]):
                continue
            view[LANE_FLAGS + turn] = 1.0
            if gate == NO_GATE:  # no choice, but at the corner of an odd field
                safe = table[head, LEAVE] == 0 or leaves == (food == table[head, LEAVE])
            elif cells[to] > tail:
                safe = False
            else:
                settle(cells, tail - (to == food), table, settled)
                wanted = OPEN if leaves else SHUT
                safe = settled[gate] in (UNSETTLED, wanted)
                if state[HUNGER] > size * size:  # going in circles: follow one cycle, which passes the food
                    settle(cells, tail - 1, table, settled)
                    safe = complete(settled, gates, parents, opened) and opened[gate] == leaves
                else:
                    settled[gate] = wanted
                    safe = safe and complete(settled, gates, parents, opened)
            view[SAFE_FLAGS + turn] = safe


def mirrored(views: np.ndarray) -> np.ndarray:
    """The views with left and right swapped."""
    places = np.arange(VIEW_WIDTH)
    for part, width in ((places[:FOOD_AHEAD], WINDOW), (places[LANE_FLAGS:], 3)):
        part[:] = part.reshape(-1, width)[:, ::-1].ravel()
    swapped = views.take(places, axis=-1)
    swapped[..., [FOOD_AHEAD + 1, FOOD_AHEAD + 3]] *= -1
    return swapped


KERNELS = Kernels([draw_lanes], helpers=[_root, complete, settle])
