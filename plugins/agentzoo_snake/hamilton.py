"""The scripted baseline."""

import functools
from typing import Any

import numpy as np
from gymnasium import Space, spaces

import agentzoo
from agentzoo_snake import lanes
from agentzoo_snake.rules import BODY, COLUMN_STEP, FOOD, HEAD, ROW_STEP, START_LENGTH

#: Cells kept free before the tail, for what the snake may grow before its gaps close.
MARGIN = 3


@functools.cache
def cycle_places(size: int) -> np.ndarray:
    """Each cell's place along one cycle that starts as the snake lies; −1 for the wall."""
    side, (table, gates) = size + 2, lanes.chart(size)
    head, entered = size // 2 * (side + 1), np.zeros(side * side, np.int64)
    entered[head : head + START_LENGTH * side : side] = range(START_LENGTH, 0, -1)
    settled, opened = np.zeros(len(gates), np.int64), np.zeros(len(gates), bool)
    lanes.settle(entered, 0, table, settled)
    lanes.complete(settled, gates, np.zeros((size // 2) ** 2, np.int64), opened)
    places, cell = np.full(side * side, -1), head
    for place in range(size * size - size % 2):
        places[cell], gate = place, table[cell, lanes.GATE]
        cell = table[cell, lanes.LEAVE if gate != lanes.NO_GATE and opened[gate] else lanes.ROUND]
    if size % 2:
        places[size * (side + 1)] = places[(size - 1) * (side + 1)]
    return places


class HamiltonAgent(agentzoo.ScriptedAgent):
    """Follows a fixed cycle through every cell, and while the snake is short, cuts ahead where that is safe."""

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        shape = observation_space.shape or ()
        is_grid = (
            len(shape) == 2 and shape[0] == shape[1] >= 6 and np.all(getattr(observation_space, "high", 0) == FOOD)
        )
        return None if is_grid and action_space == spaces.Discrete(4) else "plays snake-v0 with its default view"

    def worth(self, observations: np.ndarray, slots: np.ndarray) -> np.ndarray:
        side, cells = observations.shape[1], observations.reshape(len(observations), -1)
        places, games = cycle_places(side - 2), np.arange(len(cells))[:, None]
        head, food = ((cells == kind).argmax(axis=1, keepdims=True) for kind in (HEAD, FOOD))
        lap, body = places.max() + 1, cells == BODY
        ahead = (places - places[head]) % lap
        # The body lies in the cycle's order, so the first of it ahead is the tail.
        room = ahead.min(axis=1, where=body, initial=lap, keepdims=True) - MARGIN
        room[2 * body.sum(axis=1) >= lap] = 1
        reach = np.minimum(room, (ahead[games, food] - 1) % lap + 1)
        to = (head + side * np.array(ROW_STEP) + COLUMN_STEP) % len(places)
        gain, eats = ahead[games, to], to == food
        usable = (places[to] >= 0) & (gain <= np.maximum(reach, 1)) & (eats | (places[to] != places[food]))
        return np.asarray(4 * gain * usable + 2 * eats + ~body[games, to])
