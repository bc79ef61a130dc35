"""Several agents in one Gymnasium environment: the joint view of a PettingZoo parallel environment."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import load_env_creator

from agentzoo.errors import UsageError

#: Entries of a step's `info`, with a value for each member: its reward, and whether it is still in the game.
REWARDS, PRESENT = "rewards", "present"


class Member(NamedTuple):
    name: str
    #: How many values of the joint observation are its own.
    width: int
    #: How many actions it has; 0 if they are continuous.
    actions: int


class JointObservations(spaces.Box):
    """The members' observations end to end.

    The joint action has each member's choice in turn: as a MultiDiscrete, or as the digits of a Discrete.
    """

    def __init__(self, low: Any, high: Any, members: list[Member], dtype: Any = np.float32):
        super().__init__(low, high, (sum(member.width for member in members),), dtype)
        self.members = members


def return_name(member: str) -> str:
    """The metric that holds one member's return."""
    return f"return_{member}"


class JointView(gymnasium.Env[Any, Any]):
    """A PettingZoo parallel environment as one player: observations end to end, all actions at once, rewards summed.

    A member that has left the game sees zeros, and its action is ignored. `parallel` is the environment itself.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "team": True}
    #: What makes the parallel environment, or the `module:function` of it.
    maker: Any

    def __init__(self, render_mode: str | None = None, **arguments: Any):
        maker: Any = load_env_creator(self.maker) if isinstance(self.maker, str) else type(self).maker
        self.parallel = maker(**arguments, **({"render_mode": render_mode} if render_mode else {}))
        self.render_mode, self._names = render_mode, list(self.parallel.possible_agents)
        whole = {name: self.parallel.observation_space(name) for name in self._names}
        #: The members who see only the "observation" entry, as all that stands beside it is the mask.
        self._unwrapped = {name for name, space in whole.items() if _is_observation_and_mask(space)}
        self._seen = [space["observation"] if name in self._unwrapped else space for name, space in whole.items()]
        self._own_actions = [self.parallel.action_space(name) for name in self._names]
        flat: list[Any] = [spaces.flatten_space(space) for space in self._seen]
        counts = [int(space.n) if isinstance(space, spaces.Discrete) else 0 for space in self._own_actions]
        members = list(map(Member, map(str, self._names), map(spaces.flatdim, self._seen), counts, strict=True))
        self._dtype = np.float64 if any(box.dtype == np.float64 for box in flat) else np.float32
        low = np.concatenate([np.minimum(box.low, 0) for box in flat], dtype=self._dtype)
        high = np.concatenate([np.maximum(box.high, 0) for box in flat], dtype=self._dtype)
        self.observation_space = JointObservations(low, high, members, self._dtype)
        self._members = members
        if all(counts):
            self.action_space = spaces.MultiDiscrete(counts, start=[space.start for space in self._own_actions])
        elif all(isinstance(space, spaces.Box) for space in self._own_actions):
            self.action_space = spaces.flatten_space(spaces.Tuple(self._own_actions))
        else:
            self.action_space = spaces.Tuple(self._own_actions)
        metrics = [return_name(member.name) for member in members]
        self.metadata = {
            **self.metadata,
            "metrics": metrics,
            "render_fps": self.parallel.metadata.get("render_fps", 10),
        }
        self._returns = np.zeros(len(members))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._returns = np.zeros(len(self._names))
        return self._join(*self.parallel.reset(seed=seed, options=options))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if isinstance(self.action_space, spaces.Box):
            action = spaces.unflatten(spaces.Tuple(self._own_actions), np.asarray(action))
        chosen = {name: own for name, own in zip(self._names, action, strict=True) if name in self.parallel.agents}
        observations, rewards, _, truncations, infos = self.parallel.step(chosen)
        each = np.array([np.asarray(rewards.get(name, 0)).item() for name in self._names], float)
        self._returns += each
        observation, info = self._join(observations, infos)
        info |= {REWARDS: each, **dict(zip(self.metadata["metrics"], self._returns.tolist(), strict=True))}
        over, cut = not self.parallel.agents, any(truncations.values())
        return observation, float(each.sum()), over and not cut, over and cut, info

    def render(self) -> Any:
        return self.parallel.render()

    def close(self) -> None:
        self.parallel.close()

    def _join(self, observations: dict[Any, Any], infos: dict[Any, Any]) -> tuple[np.ndarray, dict[str, Any]]:
        parts: list[Any] = []
        masks, any_mask = [], False
        for name, space, member in zip(self._names, self._seen, self._members, strict=True):
            seen, mask = observations.get(name), (infos.get(name) or {}).get("action_mask")
            if isinstance(seen, dict):
                mask = seen.get("action_mask", mask)
                seen = seen["observation"] if name in self._unwrapped else seen
            if seen is None:
                parts.append(np.zeros(member.width))
            else:  # a Box keeps its values, which the type that it declares may be too narrow for
                parts.append(seen if isinstance(space, spaces.Box) else spaces.flatten(space, seen))
            any_mask |= mask is not None
            masks.append(mask if name in self.parallel.agents else None)
        info: dict[str, Any] = {PRESENT: np.array([name in self.parallel.agents for name in self._names])}
        if any_mask and not isinstance(self.action_space, spaces.Box):
            info["action_mask"] = tuple(map(_own_mask, self._own_actions, masks, strict=False))
        return np.concatenate(parts, axis=None, dtype=self._dtype), info


def _is_observation_and_mask(space: gymnasium.Space[Any]) -> bool:
    return isinstance(space, spaces.Dict) and space.spaces.keys() == {"observation", "action_mask"}


def _own_mask(space: gymnasium.Space[Any], mask: Any) -> Any:
    """A member's mask as Gymnasium's `sample` takes it. With none, every action is allowed."""
    if isinstance(space, spaces.Discrete):
        return np.ones(space.n, np.int8) if mask is None else np.ravel(mask).astype(bool).astype(np.int8)
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        flat = np.ones(space.nvec.sum()) if mask is None else np.hstack(mask)
        return tuple(np.split(flat.astype(bool).astype(np.int8), np.cumsum(space.nvec)[:-1]))
    return mask


def register_parallel(env_id: str, maker: str | Callable[..., Any], **arguments: Any) -> None:
    """Register the joint view of what `maker` makes: a function or class, or its `module:name`."""
    if not (callable(maker) or isinstance(maker, str) and ":" in maker):
        raise UsageError(f"{env_id} needs a function that makes a parallel environment, not {maker!r}.")
    module = maker.partition(":")[0] if isinstance(maker, str) else maker.__module__
    view: Any = type("JointView", (JointView,), {"maker": maker, "__module__": module, "__doc__": JointView.__doc__})
    gymnasium.register(env_id, view, kwargs=arguments)


def adopt_pettingzoo_registry() -> None:
    """Give each environment in PettingZoo's own registry a joint view, unless its id is taken."""
    import pettingzoo

    for env_id, spec in pettingzoo.parallel_registry.items():
        if env_id not in gymnasium.registry:
            with contextlib.suppress(gymnasium.error.Error):  # an id that Gymnasium cannot take
                limit = {} if spec.max_cycles is None else {"max_cycles": spec.max_cycles}
                register_parallel(env_id, spec.entry_point, **limit | spec.kwargs)
