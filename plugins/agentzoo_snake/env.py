"""snake-v0 for Gymnasium, single and batched."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from agentzoo import UsageError
from agentzoo_snake.games import Games
from agentzoo_snake.rules import DEAD, LOOPED, PLAYING, WON

ONLY_GAME = np.zeros(1, np.int64)


class SnakeEnv(gymnasium.Env[np.ndarray, Any]):
    """Eat, grow, and fill a walled field without running into anything.

    ## Observation Space
    - `view="grid"`: the field inside its wall. 0 empty, 1 wall, 2 body, 3 head, 4 food.
    - `view="ego"`: a flattened 15×15 window centred on the head and turned so that up is ahead
      (free 1, wall 0, body −moves until free / length), then the food's offset ahead and to the right,
      divided by `size`, and the signs of both.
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
        "always_ends": True,
        "batch_matches_single": True,
    }

    def __init__(self, size: int = 8, view: str = "grid", actions: str = "absolute", render_mode: str | None = None):
        self.games = Games(1, size, view, actions, render_mode)
        self.observation_space = self.games.observation_space
        self.action_space: gymnasium.spaces.Discrete[Any] = self.games.action_space
        self.render_mode = render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self.games.seed(0, seed)
        self.games.restart(ONLY_GAME)
        return self.games.observe(ONLY_GAME)[0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        games = self.games
        if not 0 <= action < self.action_space.n or action != int(action):
            raise UsageError(f"{action!r} is not an action of {self.action_space}.")
        playing = ONLY_GAME if games.status[0] == PLAYING else ONLY_GAME[:0]
        reward = games.move(playing, np.array([int(action)])).item()
        status = int(games.status[0])
        info = {} if status == PLAYING else {name: values.item() for name, values in games.metrics().items()}
        return games.observe(playing)[0], reward, status in (DEAD, WON), status == LOOPED, info

    def render(self) -> Any:
        return self.games.render(0)


class SnakeVectorEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """Many games at once, each the same as a `SnakeEnv` with its seed.

    With autoreset disabled, a finished game stands still until it is reset.
    """

    metadata = {**SnakeEnv.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        size: int = 8,
        view: str = "grid",
        actions: str = "absolute",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ):
        self.games = Games(num_envs, size, view, actions, render_mode)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space = self.games.observation_space
        self.single_action_space = self.games.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._everyone = np.arange(num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        """`seed` is one number (game i gets seed + i) or a list; `options["reset_mask"]` picks the games."""
        chosen = np.flatnonzero(options["reset_mask"]) if options and "reset_mask" in options else self._everyone
        if seed is not None:
            for game in chosen.tolist():
                own = seed + game if isinstance(seed, int | np.integer) else seed[game]
                if own is not None:
                    self.games.seed(game, own)
        self.games.restart(chosen)
        return self.games.observe(chosen), {}

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        games = self.games
        actions = np.ascontiguousarray(actions, np.int64)
        if actions.shape != (self.num_envs,) or actions.min() < 0 or actions.max() >= games.action_space.n:
            raise UsageError(f"Expected {self.num_envs} actions of {games.action_space}, not {actions!r}.")
        playing = games.status == PLAYING
        changed = np.flatnonzero(playing)
        rewards = games.move(changed, actions)
        if self.autoreset_mode is AutoresetMode.NEXT_STEP:
            games.restart(np.flatnonzero(~playing))
            changed = self._everyone
        observations = games.observe(changed)
        ended, truncated = games.status != PLAYING, games.status == LOOPED
        info: dict[str, Any] = {}
        if ended.any():
            for name, values in games.metrics().items():
                info[name], info[f"_{name}"] = values, ended
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                info = {"final_obs": observations, "_final_obs": ended, "final_info": info, "_final_info": ended}
                observations, _ = self.reset(options={"reset_mask": ended})
        return observations, rewards, ended & ~truncated, truncated, info

    def render(self) -> tuple[Any, ...]:
        return tuple(self.games.render(game) for game in range(self.num_envs))
