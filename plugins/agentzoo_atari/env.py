"""Atari games with the usual preprocessing, done by ale-py's native vector environment.

Each game has a native environment of its own. So a finished game can stand still, each episode has its own
seed, and no autoreset ever runs; the emulators still step side by side, on their own threads.
"""

from typing import Any

import gymnasium
import numpy as np
from ale_py.vector_env import AtariVectorEnv
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

SCREEN = {"img_height": 210, "img_width": 160, "grayscale": False}
METADATA = {
    "render_modes": ["rgb_array"],
    "render_fps": 15,
    "harmless_args": ("repeat_action_probability", "full_action_space"),
    "batch_matches_single": True,
    "max_copies": 16,
}


def _emulator(**arguments: Any) -> AtariVectorEnv:
    # The agent stacks frames, and only its training sees clipped rewards and lost lives.
    return AtariVectorEnv(num_envs=1, num_threads=1, stack_num=1, reward_clipping=False, **arguments)


class AtariBatch(VectorEnv[Any, Any, Any]):
    metadata = {**METADATA, "autoreset_mode": AutoresetMode.DISABLED}

    def __init__(self, num_envs: int = 1, autoreset_mode: Any = AutoresetMode.DISABLED, **arguments: Any):
        self._games = [_emulator(**arguments) for _ in range(num_envs)]
        self.num_envs, self.single_action_space = num_envs, self._games[0].single_action_space
        shape = (self._games[0].single_observation_space.shape or ())[1:]
        self.single_observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._frames, self._lives = np.zeros((num_envs, *shape), np.uint8), np.zeros(num_envs, np.int64)
        self._terminated, self._truncated = np.ones(num_envs, bool), np.zeros(num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """`seed` is one number (game i gets seed + i) or a list; `options["reset_mask"]` picks the games."""
        for game in np.flatnonzero((options or {}).get("reset_mask", np.ones(self.num_envs))).tolist():
            own = seed if seed is None else seed + game if isinstance(seed, int | np.integer) else seed[game]
            frames, info = self._games[game].reset(seed=None if own is None else int(own) % (2**31 - 1))
            self._frames[game], self._lives[game] = frames[0, 0], info["lives"][0]
            self._terminated[game] = self._truncated[game] = False
        return self._frames.copy(), {"lives": self._lives.copy()}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        actions, rewards = np.asarray(actions, np.int64), np.zeros(self.num_envs)
        if actions not in self.action_space:
            raise ValueError(f"Expected {self.num_envs} actions of {self.single_action_space}, not {actions!r}.")
        playing = np.flatnonzero(~(self._terminated | self._truncated)).tolist()
        for game in playing:
            self._games[game].send(actions[game : game + 1])
        for game in playing:
            frames, reward, terminated, truncated, info = self._games[game].recv()
            self._frames[game], rewards[game], self._lives[game] = frames[0, 0], reward[0], info["lives"][0]
            self._terminated[game], self._truncated[game] = terminated[0], truncated[0] and not terminated[0]
        flags = self._terminated.copy(), self._truncated.copy()
        return self._frames.copy(), rewards, *flags, {"lives": self._lives.copy()}

    def close_extras(self, **arguments: Any) -> None:
        self._games.clear()


class Atari(gymnasium.Env[Any, Any]):
    """One preprocessed game. To render it, a second emulator plays along at full size and in colour."""

    metadata = METADATA

    def __init__(self, render_mode: str | None = None, **arguments: Any):
        self.render_mode, self._batch = render_mode, AtariBatch(**arguments)
        self._twin = AtariBatch(**arguments | SCREEN) if render_mode else None
        self.observation_space, self.action_space = (
            self._batch.single_observation_space,
            self._batch.single_action_space,
        )
        self._screen = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**31)) if seed is None else seed
        frames, info = self._batch.reset(seed=seed)
        if self._twin:
            self._screen = self._twin.reset(seed=seed)[0][0]
        return frames[0], {"lives": int(info["lives"][0])}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        frames, rewards, terminated, truncated, info = self._batch.step([action])
        if self._twin:
            self._screen = self._twin.step([action])[0][0]
        return frames[0], rewards.item(), terminated.item(), truncated.item(), {"lives": int(info["lives"][0])}

    def render(self) -> Any:
        return self._screen

    def close(self) -> None:
        for batch in filter(None, (self._batch, self._twin)):
            batch.close()
