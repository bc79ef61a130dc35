"""Several copies of an environment behind one interface.

No autoreset mode is ever used: the caller resets each slot with a seed of its own. So every episode can be
replayed alone, and no step spans two episodes.
"""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import Env
from gymnasium.envs.registration import EnvSpec

from agentzoo.errors import ZooError
from agentzoo.games.spaces import stack

Slots = np.ndarray
MASK = "action_mask"


class Episode(NamedTuple):
    total: float
    length: int
    truncated: bool
    metrics: dict[str, float]


class EnvironmentMaker(Protocol):
    """An environment with its arguments, as the registry gives it."""

    @property
    def id(self) -> str: ...
    @property
    def spec(self) -> EnvSpec: ...
    @property
    def workers(self) -> int: ...
    @property
    def has_native_batch(self) -> bool: ...
    def make(self, **overrides: Any) -> Env[Any, Any]: ...
    def make_native_batch(self, size: int) -> Any: ...


def read_metrics(names: Sequence[str], info: dict[str, Any]) -> dict[str, float]:
    return {name: _number(name, info[name]) for name in names if info.get(name) is not None}


def take_step(env: Env[Any, Any], action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
    """`env.step`, with plain numbers where the environment gives arrays of one."""
    observation, reward, terminated, truncated, info = env.step(action)
    reward = reward if type(reward) is float else _number("reward", reward)
    return observation, reward, bool(terminated), bool(truncated), info or {}


def _number(name: str, value: Any) -> float:
    try:
        return float(value.item() if hasattr(value, "item") else np.asarray(value).item())
    except TypeError, ValueError:
        raise ZooError(f"The environment's {name} must be one number, not {value!r}.") from None


class SerialBatch:
    """Any environment, one copy after another."""

    def __init__(self, environment: EnvironmentMaker, size: int):
        with contextlib.ExitStack() as made:
            self._envs = [made.enter_context(contextlib.closing(environment.make())) for _ in range(size)]
            made.pop_all()
        self._space, self._metrics = (self._envs[0].observation_space, self._envs[0].metadata.get("metrics", ()))
        self._observations: list[Any] = [None] * size
        self._infos: list[dict[str, Any]] = [{}] * size

    def reset(self, slots: Slots, seeds: Sequence[int]) -> None:
        for slot, seed in zip(slots.tolist(), seeds, strict=True):
            self._observations[slot], info = self._envs[slot].reset(seed=seed)
            self._infos[slot] = info or {}

    def step(self, slots: Slots, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rewards, terminated and truncated, for those slots."""
        if isinstance(actions, np.ndarray) and actions.ndim == 1:
            actions = actions.tolist()  # Gymnasium checks a Python int much faster
        rewards, terminations, truncations = [], [], []
        for slot, action in zip(slots.tolist(), actions, strict=True):
            outcome = take_step(self._envs[slot], action)
            self._observations[slot], reward, terminated, truncated, self._infos[slot] = outcome
            rewards.append(reward)
            terminations.append(terminated)
            truncations.append(truncated)
        return np.array(rewards), np.array(terminations, bool), np.array(truncations, bool)

    def observations(self, slots: Slots) -> Any:
        return stack(self._space, [self._observations[slot] for slot in slots.tolist()])

    def masks(self, slots: Slots) -> Any:
        """None, or a mask for each slot: itself None where that step gave none."""
        masks = [self._infos[slot].get(MASK) for slot in slots.tolist()]
        return None if all(mask is None for mask in masks) else masks

    def metrics(self, slot: int) -> dict[str, float]:
        return read_metrics(self._metrics, self._infos[slot])

    def info(self, name: str) -> np.ndarray:
        """An entry of every slot's latest `info`; 0 where it is missing."""
        return np.array([info.get(name, 0) for info in self._infos])

    def close(self) -> None:
        for env in self._envs:
            env.close()


class NativeBatch:
    """An environment's own vector form. Slots left out of a step must be finished ones, which stand still."""

    def __init__(self, environment: EnvironmentMaker, size: int):
        self._env, self._size = environment.make_native_batch(size), size
        self._observations, self._info = self._env.reset()

    def reset(self, slots: Slots, seeds: Sequence[int]) -> None:
        chosen, seed_of = np.zeros(self._size, bool), np.full(self._size, None)
        chosen[slots], seed_of[slots] = True, seeds
        self._observations, self._info = self._env.reset(seed=seed_of.tolist(), options={"reset_mask": chosen})

    def step(self, slots: Slots, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        given = np.asarray(actions)
        everyone = np.repeat(given[:1], self._size, axis=0)
        everyone[slots] = given
        self._observations, rewards, terminated, truncated, self._info = self._env.step(everyone)
        return rewards[slots], terminated[slots], truncated[slots]

    def observations(self, slots: Slots) -> Any:
        return self._observations if len(slots) == self._size else self._observations[slots]

    def masks(self, slots: Slots) -> Any:
        return self._info[MASK][slots] if MASK in self._info else None

    def metrics(self, slot: int) -> dict[str, float]:
        given = (name for name in self._env.metadata.get("metrics", ()) if name in self._info)
        return {name: float(self._info[name][slot]) for name in given if self._info[f"_{name}"][slot]}

    def info(self, name: str) -> np.ndarray:
        return np.array(self._info[name]) if name in self._info else np.zeros(self._size)

    def close(self) -> None:
        self._env.close()
