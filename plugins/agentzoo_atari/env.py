"""Atari games with the usual preprocessing, done by ale-py's native vector environment.

Each game has a native environment of its own. So a finished game can stand still, each episode has its own
seed, and no autoreset ever runs; the emulators still step side by side, on their own threads.
"""

import math
from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np
from ale_py import Action
from ale_py.vector_env import AtariVectorEnv
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

SCREEN = {"img_height": 210, "img_width": 160, "grayscale": False}
METADATA = {
    "render_modes": ["rgb_array"],
    "render_fps": 15,
    "harmless_args": ("repeat_action_probability", "full_action_space", "max_num_frames_per_episode"),
    "view_args": ("full_action_space",),
    "batch_matches_single": True,
    "max_copies": 16,
}
#: FIRE is held at a game's start until sticky actions have no more than this chance to swallow it, or for a second.
UNSERVED_CHANCE, MAX_SERVE_FRAMES = 1e-6, 60


def _emulator(**arguments: Any) -> AtariVectorEnv:
    # The agent stacks frames, and only its training sees clipped rewards and lost lives.
    return AtariVectorEnv(num_envs=1, num_threads=1, stack_num=1, reward_clipping=False, **arguments)


def _serve_frames(stickiness: float) -> int:
    """How many frames of FIRE must follow the native form's single one."""
    frames = range(MAX_SERVE_FRAMES)
    return next((more for more in frames if stickiness ** (1 + more) <= UNSERVED_CHANCE), MAX_SERVE_FRAMES)


class AtariBatch(VectorEnv[Any, Any, Any]):
    """`frameskip` may be a range, as in the -v0 and -v4 ids: (2, 5) draws 2, 3 or 4 frames for each step."""

    metadata = {**METADATA, "autoreset_mode": AutoresetMode.DISABLED}

    def __init__(self, num_envs: int = 1, autoreset_mode: Any = AutoresetMode.DISABLED, **arguments: Any):
        skip = arguments.get("frameskip", 4)
        self._skip_range, self._pools = None if np.isscalar(skip) else tuple(skip), arguments.get("maxpool", True)
        if self._skip_range:  # the native form's skip is fixed, so it goes a frame at a time
            arguments |= {"frameskip": (skip := 1), "maxpool": False}
        self._games = [_emulator(**arguments) for _ in range(num_envs)]
        self._rngs = [np.random.default_rng() for _ in range(num_envs)]
        meanings = self._games[0].ale.get_action_set()
        serves = arguments.get("use_fire_reset", True) and Action.FIRE in meanings
        frames = _serve_frames(arguments.get("repeat_action_probability", 0.0))
        self._serve = [meanings.index(Action.FIRE)] * math.ceil(frames / skip) if serves else []
        #: Points scored since each game's last step.
        self._rewards = np.zeros(num_envs)
        self.num_envs, self.single_action_space = num_envs, self._games[0].single_action_space
        shape = (self._games[0].single_observation_space.shape or ())[1:]
        self.single_observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._frames, self._lives = np.zeros((num_envs, *shape), np.uint8), np.zeros(num_envs, np.int64)
        self._terminated, self._truncated = np.ones(num_envs, bool), np.zeros(num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """`seed` is one number (game i gets seed + i) or a list; `options["reset_mask"]` picks the games."""
        games = np.flatnonzero((options or {}).get("reset_mask", np.ones(self.num_envs))).tolist()
        for game in games:
            own = seed if seed is None else seed + game if isinstance(seed, int | np.integer) else seed[game]
            frames, info = self._games[game].reset(seed=None if own is None else int(own) % (2**31 - 1))
            self._frames[game], self._lives[game] = frames[0, 0], info["lives"][0]
            self._terminated[game] = self._truncated[game] = False
            self._rewards[game] = 0
            if own is not None:
                self._rngs[game] = np.random.default_rng(int(own))
        for fire in self._serve:
            self._advance(games, np.full(self.num_envs, fire))
        return self._frames.copy(), {"lives": self._lives.copy()}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        actions = np.asarray(actions, np.int64)
        if actions not in self.action_space:
            raise ValueError(f"Expected {self.num_envs} actions of {self.single_action_space}, not {actions!r}.")
        if self._skip_range:
            self._skip_at_random(actions, *self._skip_range)
        else:
            self._advance(range(self.num_envs), actions)
        rewards, self._rewards = self._rewards, np.zeros(self.num_envs)
        flags = self._terminated.copy(), self._truncated.copy()
        return self._frames.copy(), rewards, *flags, {"lives": self._lives.copy()}

    def _skip_at_random(self, actions: np.ndarray, least: int, beyond: int) -> None:
        skips = np.array([rng.integers(least, beyond) for rng in self._rngs])
        before = np.zeros_like(self._frames)
        for frame in range(skips.max()):
            games = np.flatnonzero(skips > frame)
            if frame and self._pools:
                before[games] = self._frames[games]
            self._advance(games.tolist(), actions)
        np.maximum(self._frames, before, out=self._frames)

    def _advance(self, games: Iterable[int], actions: np.ndarray) -> None:
        """One native step in those of the games that still play."""
        playing = [game for game in games if not (self._terminated[game] or self._truncated[game])]
        for game in playing:
            self._games[game].send(actions[game : game + 1])
        for game in playing:
            frames, reward, terminated, truncated, info = self._games[game].recv()
            self._frames[game], self._lives[game] = frames[0, 0], info["lives"][0]
            self._rewards[game] += reward[0]
            self._terminated[game], self._truncated[game] = terminated[0], truncated[0] and not terminated[0]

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
