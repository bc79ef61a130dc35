"""A run's environments, as the VecEnv that SB3 steps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from agentzoo_sb3.library import sb3
from agentzoo_sb3.spaces import for_sb3, reshaped


class Finished(Exception):
    """Raised in place of a step, when SB3 has stored and learned all that came before."""


class Stepper(sb3.common.vec_env.VecEnv):
    """Has only spaces until it is given `envs`, `keep_going` and `prepare`, which makes observations what SB3 sees."""

    envs: Any
    keep_going: Callable[[], bool]
    prepare: Callable[[Any], Any]

    def __init__(self, count: int, observation_space: Space[Any], action_space: Space[Any], rng: np.random.Generator):
        self.num_envs, self._rng, self._their_actions = count, rng, action_space
        super().__init__(count, for_sb3(observation_space), for_sb3(action_space))

    def reset(self) -> Any:
        return self.prepare(self.envs.observations)

    def step_async(self, actions: np.ndarray) -> None:
        if not self.keep_going():
            raise Finished
        self._actions = reshaped(actions, self._their_actions).astype(self._their_actions.dtype)
        if self.envs.masks is not None and isinstance(self.action_space, spaces.Discrete):
            # SB3 knows no masks, so to it an illegal action is one that has a random legal one's effect.
            for row, mask in enumerate(self.envs.masks):
                if mask is not None and not mask[actions[row]]:
                    self._actions[row] = self._rng.choice(np.flatnonzero(mask))

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        step = self.envs.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(self.envs.episode_start).tolist():
            seen = self.prepare(step.observations)
            last = {key: part[row] for key, part in seen.items()} if isinstance(seen, dict) else seen[row]
            infos[row] = {"terminal_observation": last, "TimeLimit.truncated": not step.terminated[row]}
        return self.prepare(self.envs.observations), step.rewards.astype(np.float32), self.envs.episode_start, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs  # SB3 asks only for render_mode

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        """The run closes its environments."""

    def set_attr(self, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError("A run's environments can only be stepped.")

    env_method = set_attr
