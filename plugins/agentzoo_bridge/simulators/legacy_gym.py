"""An environment of any legacy gym version, with Gymnasium's signatures."""

from __future__ import annotations

import importlib
import inspect
import random
from typing import Any

import numpy as np


class Simulator:
    def __init__(self, name: str, arguments: dict[str, Any], rendering: bool):
        for alias, kind in (("bool8", np.bool_), ("float_", np.float64)):  # gym uses these, and NumPy 2 dropped them
            vars(np).setdefault(alias, kind)
        import gym

        module, _, legacy_id = name.rpartition(":")
        importlib.import_module(module or "gym")
        # gym.make would add wrappers that assume its own version's signatures, which older packages lack.
        spec = gym.spec(legacy_id)
        creator = spec.entry_point if callable(spec.entry_point) else gym.envs.registration.load(spec.entry_point)
        self._renders_by_mode = "render_mode" not in inspect.signature(creator).parameters
        mode = {"render_mode": "rgb_array"} if rendering and not self._renders_by_mode else {}
        self.env = creator(**{**getattr(spec, "kwargs", getattr(spec, "_kwargs", {})), **arguments, **mode})
        parameters = inspect.signature(self.env.reset).parameters
        self._names_seed = "seed" in parameters
        self._takes_seed = self._names_seed or any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        self._limit, self._steps = spec.max_episode_steps, 0

    def spaces(self) -> list[Any]:
        return [_describe(self.env.observation_space), _describe(self.env.action_space)]

    def reset(self, seed: int) -> tuple[Any, dict[str, Any]]:
        self._steps = 0
        if not self._names_seed and hasattr(self.env, "seed"):
            self.env.seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        outcome = self._reset_with(seed)
        is_pair = isinstance(outcome, tuple) and len(outcome) == 2 and isinstance(outcome[1], dict)
        return outcome if is_pair and not _has_layout(outcome, self.env.observation_space) else (outcome, {})

    def _reset_with(self, seed: int) -> Any:
        if self._takes_seed:
            try:
                return self.env.reset(seed=seed)
            except TypeError as error:  # reset(**kwargs) may hand them on to an older reset()
                if self._names_seed or "'seed'" not in str(error):
                    raise
                self._takes_seed = False
        return self.env.reset()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, done, *rest = self.env.step(action)
        info = rest[-1]
        truncated = rest[0] if len(rest) == 2 else info.get("TimeLimit.truncated", False)
        terminated = done and (len(rest) == 2 or not truncated)
        self._steps += 1
        return observation, float(reward), bool(terminated), bool(truncated or self._steps == self._limit), info

    def render(self) -> Any:
        return self.env.render(mode="rgb_array") if self._renders_by_mode else self.env.render()

    def close(self) -> None:
        self.env.close()


def _has_layout(value: Any, space: Any) -> bool:
    """Whether tuples and dicts nest as in the space. Old packages often declare their bounds wrongly."""
    parts = getattr(space, "spaces", None)
    if isinstance(parts, dict):
        return isinstance(value, dict) and value.keys() == parts.keys()
    if parts is None:
        return not any(isinstance(part, dict) for part in (value if isinstance(value, tuple) else [value]))
    return isinstance(value, (tuple, list)) and len(value) == len(parts) and all(map(_has_layout, value, parts))


def _describe(space: Any) -> list[Any]:
    kinds = {kind.__name__ for kind in type(space).__mro__}
    if "Box" in kinds:
        return ["Box", np.asarray(space.low), np.asarray(space.high), None, np.dtype(space.dtype).name]
    if "Discrete" in kinds:
        return ["Discrete", space.n, None, getattr(space, "start", 0)]
    if "MultiDiscrete" in kinds:
        return ["MultiDiscrete", space.nvec]
    if "MultiBinary" in kinds:
        return ["MultiBinary", space.n]
    if "Tuple" in kinds:
        return ["Tuple", [_describe(part) for part in space.spaces]]
    if "Dict" in kinds:
        return ["Dict", {key: _describe(part) for key, part in space.spaces.items()}]
    raise TypeError(f"the space {space} is not supported")
