"""The gym-snake package's game, with what it declares put right."""

from typing import Any

import numpy as np
from gymnasium import spaces

from agentzoo import UsageError
from agentzoo_bridge.envs import HostedEnv
from agentzoo_bridge.hosts import ThisProcess

DEATH_REWARD = -100
CELL_PIXELS = 20
FIELD, BODY, HEAD, APPLE = (24, 26, 32), (46, 160, 90), (190, 245, 130), (235, 70, 70)


class GymSnakeEnv(HostedEnv):
    """The game of the gym-snake package, which is not snake-v0.

    ## Observation Space
    The head's x and y, then the apple's, each from 0 to `dim` − 1. The body is hidden, so agents need a history.

    ## Action Space
    Up, left, down, right, as the picture shows them.

    ## Rewards
    An apple pays +100, a collision −100, and any other step −1.

    ## Episode End
    A wall or the body terminates. The game truncates after 200 steps.
    """

    metadata = {
        **HostedEnv.metadata,
        "render_fps": 15,
        "metrics": ["apples"],
        "harmless_args": ["dim"],
        "always_ends": True,
    }

    def __init__(self, dim: int = 20, render_mode: str | None = None):
        # On a smaller field the snake can fill every cell, and the game then looks for a free one for ever.
        if not (isinstance(dim, int) and 15 <= dim <= 200):
            raise UsageError(f"dim must be a whole number from 15 to 200, not {dim!r}.")
        host = ThisProcess(name="gym_snake:Snake-v0", arguments={"dim": dim}, rendering=False)
        super().__init__(host, render_mode)
        self._game = host.simulator.env
        self.observation_space = spaces.Box(0, dim - 1, (4,), np.int64)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, done, _, _ = super().step(action)
        died = reward == DEATH_REWARD
        return observation, reward, died, done and not died, {"apples": len(self._game.snake) - 1}

    def render(self) -> Any:
        """Drawn here, because the game's own `render` always opens a window."""
        if not self.render_mode:
            return None
        cells = np.full((self._game.dim, self._game.dim, 3), FIELD, np.uint8)
        for places, colour in ((self._game.snake, BODY), (self._game.snake[:1], HEAD), ([self._game.apple], APPLE)):
            x, y = np.transpose(places)
            cells[y, x] = colour
        return cells.repeat(CELL_PIXELS, 0).repeat(CELL_PIXELS, 1)

    def close(self) -> None:
        """The game's own `close` quits pygame, which would shut a window that another copy is drawing in."""
