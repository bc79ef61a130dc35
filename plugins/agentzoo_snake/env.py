"""snake-v0: a batch of games with their spaces and pictures."""

from typing import Any

import numpy as np
from gymnasium import spaces

from agentzoo import UsageError
from agentzoo.games import TRUNCATED, BatchedGames, Games, SingleGame, require_choice, require_number
from agentzoo_snake import lanes, rules

MIN_SIZE, MAX_SIZE = 4, 100
VIEW_CELL_PIXELS, PICTURE_PIXELS = 4, 400
COLOURS = np.array([(24, 26, 32), (88, 94, 108), (46, 160, 90), (190, 245, 130), (235, 70, 70)], np.uint8)
GLYPHS = ("  ", "\x1b[90m██\x1b[0m", "\x1b[32m▓▓\x1b[0m", "\x1b[92m██\x1b[0m", "\x1b[91m()\x1b[0m")


class Snake(Games):
    """Eat, grow, and fill a walled field without running into anything.

    ## Observation Space
    - `view="grid"`: the field inside its wall. 0 empty, 1 wall, 2 body, 3 head, 4 food.
    - `view="ego"`: a flattened 15×15 window centred on the head and turned so that up is ahead
      (free 1, wall 0, body −moves until free / length), then the food's offset ahead and to the right,
      divided by `size`, and the signs of both.
    - `view="lanes"`: for the `snake` agent. The ego view with the food's offset in eighths, up to ±1; then
      which relative moves follow a fixed map of one-way lanes; then which of those are safe by the hand-written
      rule that a path through every cell must stay possible.
    - `view="pixels"`: the grid in RGB, four pixels a cell.

    ## Action Space
    - `actions="absolute"`: up, right, down, left. A reversal is ignored.
    - `actions="relative"`: turn left, go straight, turn right.

    ## Rewards
    Food pays +1 and grows the snake by one. A wall or the body pays −1.
    The tail moves away before the collision test.

    ## Starting State
    Length 3, heading up, with the head at (size // 2, size // 2). Food is uniform over free cells.

    ## Episode End
    A collision terminates, and so does a full field, as a win.
    4 × size² moves without food truncate the game as looped.

    ## Arguments
    `size` (4 to 100) is the side of the field; `view` and `actions` are described above.
    """

    metadata = {
        "render_modes": ["ansi", "rgb_array"],
        "render_fps": 30,
        "metrics": ["length", "won", "looped", "moves"],
        "harmless_args": ["size", "view", "actions"],
        "view_args": ["view", "actions"],
        "always_ends": True,
        "keys": {"up": 0, "right": 1, "down": 2, "left": 3},
        "play_fps": 5,
    }

    def __init__(self, count: int, size: int = 8, view: str = "grid", actions: str = "absolute"):
        super().__init__(count)
        require_number("size", size, MIN_SIZE, MAX_SIZE, whole=True)
        require_choice("view", view, ("grid", "ego", "lanes", "pixels"))
        require_choice("actions", actions, ("absolute", "relative"))
        if view == "lanes" and actions != "relative":
            raise UsageError("view=lanes marks relative moves, so it needs actions=relative.")
        side, width = size + 2, lanes.VIEW_WIDTH if view == "lanes" else rules.EGO_WIDTH
        self._size, self._view, self._relative = size, view, actions == "relative"
        self.action_space = spaces.Discrete(3 if self._relative else 4)
        self.observation_space = {
            "grid": spaces.Box(0, rules.FOOD, (side, side), np.uint8),
            "pixels": spaces.Box(0, 255, (side * VIEW_CELL_PIXELS, side * VIEW_CELL_PIXELS, 3), np.uint8),
        }.get(view, spaces.Box(-1.0, 1.0, (width,), np.float32))
        self.states = np.zeros((count, rules.STATE_WIDTH), np.int64)
        self.entered = np.zeros((count, side, side), np.int32)
        self._grids = np.full((count, side, side), rules.WALL, np.uint8)
        self._ego = np.zeros((count, width), np.float32)
        rules.KERNELS.compile(count)
        if view == "lanes":
            lanes.KERNELS.compile(count)

    def restart(self, games: np.ndarray) -> None:
        rules.KERNELS.run(rules.restart, self.states, self.entered, self.streams, games)

    def move(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        arrays = self.states, self.entered, self.streams, self.status
        rules.KERNELS.run(rules.move, *arrays, games, actions, self._relative, rewards)

    def observe(self, changed: np.ndarray) -> np.ndarray:
        if self._view in ("grid", "pixels"):
            grids = self._draw_grids(changed)
            return grids.copy() if self._view == "grid" else _enlarge(COLOURS[grids], VIEW_CELL_PIXELS)
        rules.KERNELS.run(rules.draw_ego, self.states, self.entered, changed, self._ego)
        if self._view == "lanes":
            lanes.KERNELS.run(lanes.draw_lanes, self.states, self.entered, changed, *lanes.chart(self._size), self._ego)
        return self._ego.copy()

    def metrics(self) -> dict[str, np.ndarray]:
        return {
            "length": self.states[:, rules.LENGTH].copy(),
            "won": self.states[:, rules.LENGTH] == self._size**2,
            "looped": self.status == TRUNCATED,
            "moves": self.states[:, rules.MOVES].copy(),
        }

    def render(self, game: int, mode: str) -> Any:
        grid, state = self._draw_grids(np.array([game]))[game], self.states[game]
        if mode == "ansi":
            board = "\n".join("".join(GLYPHS[cell] for cell in row) for row in grid)
            return f"{board}\nlength {state[rules.LENGTH]}, move {state[rules.MOVES]}\n"
        # The body fades towards the tail, so that its course shows on a crowded field.
        freshness = (self.entered[game] - state[rules.TICK]) / state[rules.LENGTH] + 1
        shade = np.where(grid == rules.BODY, 0.45 + 0.8 * freshness, 1.0)[..., None]
        return _enlarge((COLOURS[grid] * shade).astype(np.uint8), max(4, PICTURE_PIXELS // len(grid)))

    def _draw_grids(self, games: np.ndarray) -> np.ndarray:
        rules.KERNELS.run(rules.draw_grid, self.states, self.entered, games, self._grids)
        return self._grids


def _enlarge(picture: np.ndarray, factor: int) -> np.ndarray:
    return picture.repeat(factor, axis=-2).repeat(factor, axis=-3)  # whole rows copy fastest, so they go last


class SnakeEnv(SingleGame):
    rules = Snake


class SnakeVectorEnv(BatchedGames):
    rules = Snake
