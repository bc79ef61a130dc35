"""A batch of snake games: their state, spaces and pictures."""

from typing import Any

import numpy as np
from gymnasium import spaces

from agentzoo import UsageError
from agentzoo_snake import rules

MIN_SIZE, MAX_SIZE = 4, 100
COMPILE_FROM = 8
VIEW_CELL_PIXELS, PICTURE_PIXELS = 4, 400
COLOURS = np.array([(24, 26, 32), (88, 94, 108), (46, 160, 90), (190, 245, 130), (235, 70, 70)], np.uint8)
GLYPHS = ("  ", "\x1b[90m██\x1b[0m", "\x1b[32m▓▓\x1b[0m", "\x1b[92m██\x1b[0m", "\x1b[91m()\x1b[0m")


class Games:
    def __init__(self, count: int, size: int, view: str, actions: str, render_mode: str | None):
        if not isinstance(size, int | np.integer) or not MIN_SIZE <= size <= MAX_SIZE:
            raise UsageError(f"size must be a whole number from {MIN_SIZE} to {MAX_SIZE}, not {size!r}.")
        _require("view", view, ("grid", "ego", "pixels"))
        _require("actions", actions, ("absolute", "relative"))
        _require("render_mode", render_mode, (None, "ansi", "rgb_array"))
        side = size + 2
        self._view, self._relative, self._render_mode = view, actions == "relative", render_mode
        self.action_space = spaces.Discrete(3 if self._relative else 4)
        self.observation_space: Any = {
            "grid": spaces.Box(0, rules.FOOD, (side, side), np.uint8),
            "ego": spaces.Box(-1.0, 1.0, (rules.EGO_WIDTH,), np.float32),
            "pixels": spaces.Box(0, 255, (side * VIEW_CELL_PIXELS, side * VIEW_CELL_PIXELS, 3), np.uint8),
        }[view]
        self.states = np.zeros((count, rules.STATE_WIDTH), np.int64)
        self.states[:, rules.KEY] = np.random.default_rng().integers(1 << 63, size=count)
        self.states[:, rules.STATUS] = rules.DEAD
        self.status = self.states[:, rules.STATUS]
        self.entered = np.zeros((count, side, side), np.int32)
        self._grids = np.full((count, side, side), rules.WALL, np.uint8)
        self._ego = np.zeros((count, rules.EGO_WIDTH), np.float32)
        if count >= COMPILE_FROM:
            rules.KERNELS.compile()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.status = self.states[:, rules.STATUS]  # copying turns a view into an array of its own

    def seed(self, game: int, seed: int) -> None:
        self.states[game, rules.KEY], self.states[game, rules.DRAWS] = int(seed) % (1 << 63), 0

    def restart(self, games: np.ndarray) -> None:
        rules.KERNELS.run(rules.restart, self.states, self.entered, games)

    def move(self, games: np.ndarray, actions: np.ndarray) -> np.ndarray:
        rewards = np.zeros(len(self.states))
        rules.KERNELS.run(rules.move, self.states, self.entered, games, actions, self._relative, rewards)
        return rewards

    def observe(self, changed: np.ndarray) -> np.ndarray:
        """Every game's observation; only the `changed` ones are drawn anew."""
        if self._view == "ego":
            rules.KERNELS.run(rules.draw_ego, self.states, self.entered, changed, self._ego)
            return self._ego.copy()
        grids = self._draw_grids(changed)
        return grids.copy() if self._view == "grid" else _enlarge(COLOURS[grids], VIEW_CELL_PIXELS)

    def metrics(self) -> dict[str, np.ndarray]:
        return {
            "length": self.states[:, rules.LENGTH].copy(),
            "won": self.status == rules.WON,
            "looped": self.status == rules.LOOPED,
            "moves": self.states[:, rules.MOVES].copy(),
        }

    def render(self, game: int) -> Any:
        if self._render_mode is None:
            return None
        grid = self._draw_grids(np.array([game]))[game]
        state = self.states[game]
        if self._render_mode == "ansi":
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
    return picture.repeat(factor, axis=-3).repeat(factor, axis=-2)


def _require(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")
