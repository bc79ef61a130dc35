"""Rules written once over a batch of games, and the two Gymnasium forms that they then have."""

import inspect
from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from agentzoo.errors import UsageError
from agentzoo.kernels import uniform

PLAYING, TERMINATED, TRUNCATED = range(3)
ONLY_GAME = np.zeros(1, np.int64)


class Games:
    """A batch of episodes with Discrete actions. A subclass's docstring, metadata and arguments are the environment's.

    `status` says which games still play, and `streams` holds each one's state for `agentzoo.kernels.uniform`.
    """

    metadata: ClassVar[dict[str, Any]] = {}
    observation_space: gymnasium.Space[Any]
    action_space: gymnasium.spaces.Discrete[Any]

    def __init__(self, count: int):
        self.status = np.full(count, TERMINATED, np.int64)
        self.streams = np.zeros((count, 2), np.int64)
        self.streams[:, 0] = np.random.default_rng().integers(1 << 63, size=count)

    def seed(self, game: int, seed: int) -> None:
        self.streams[game] = int(seed) % (1 << 63), 0

    def draw(self, game: int, options: Sequence[Any]) -> Any:
        """One of the options, by that game's stream."""
        return options[int(uniform(self.streams[game]) * len(options))]

    def restart(self, games: np.ndarray) -> None:
        """Begin new episodes. Their status is already PLAYING."""
        raise NotImplementedError

    def move(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        """Play `actions[game]` in each of `games`, setting `rewards[game]` and, at the end, `status[game]`."""
        raise NotImplementedError

    def observe(self, changed: np.ndarray) -> np.ndarray:
        """A new array of every game's observation. Only the `changed` ones differ from last time."""
        raise NotImplementedError

    def masks(self) -> np.ndarray | None:
        return None

    def metrics(self) -> dict[str, np.ndarray]:
        """Every game's end-of-episode figures."""
        return {}

    def infos(self) -> dict[str, np.ndarray]:
        """What both forms add to each `info`, with a row for every game."""
        return {}

    def details(self, game: int) -> dict[str, Any]:
        """What the single form adds to each `info`."""
        return {}

    def render(self, game: int, mode: str) -> Any:
        raise NotImplementedError


def require_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")


def require_number(name: str, value: Any, least: float, most: float, whole: bool = False) -> None:
    kinds = (int, np.integer) if whole else (int, float, np.number)
    if isinstance(value, bool) or not isinstance(value, kinds) or not least <= float(value) <= most:
        raise UsageError(f"{name} must be a {'whole ' * whole}number from {least:,} to {most:,}, not {value!r}.")


def number_options(name: str, given: Any, least: float, most: float, whole: bool = False) -> list[float]:
    """For an argument that is a number, or a list from which each episode draws one."""
    options = list(given) if isinstance(given, list | tuple) else [given]
    if not options:
        raise UsageError(f"{name} needs at least one value.")
    for value in options:
        require_number(name, value, least, most, whole)
    return options


class _Form:
    rules: ClassVar[type[Games]]
    metadata: dict[str, Any]
    render_mode: str | None

    def __init_subclass__(cls) -> None:
        if "rules" in vars(cls):
            cls.__doc__, cls.metadata = cls.rules.__doc__, {**cls.rules.metadata, "batch_matches_single": True}
            own = list(inspect.signature(cls.rules).parameters.values())[1:]
            shown = inspect.Parameter("render_mode", inspect.Parameter.KEYWORD_ONLY, default=None)
            cls.__signature__ = inspect.Signature([*own, shown])  # type: ignore[attr-defined]

    def _open(self, count: int, render_mode: str | None, arguments: dict[str, Any]) -> None:
        require_choice("render_mode", render_mode, (None, *self.metadata.get("render_modes", ())))
        self.games: Any = self.rules(count, **arguments)
        self.render_mode = render_mode
        if self.metadata.get("team"):  # each member's return is a metric, and the arguments say who they are
            self.metadata = {**self.metadata, "metrics": list(self.games.metrics())}

    def _restart(self, games: np.ndarray) -> None:
        self.games.status[games] = PLAYING
        self.games.restart(games)


class SingleGame(_Form, gymnasium.Env[Any, Any]):
    """Subclass this with `rules = YourGames`."""

    def __init__(self, render_mode: str | None = None, **arguments: Any):
        self._open(1, render_mode, arguments)
        self.observation_space, self.action_space = self.games.observation_space, self.games.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self.games.seed(0, seed)
        self._restart(ONLY_GAME)
        return self.games.observe(ONLY_GAME)[0], self._info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        games, rewards = self.games, np.zeros(1)
        if not 0 <= action < games.action_space.n or action != int(action):
            raise UsageError(f"{action!r} is not an action of {self.action_space}.")
        playing = ONLY_GAME if games.status[0] == PLAYING else ONLY_GAME[:0]
        games.move(playing, np.array([int(action)]), rewards)
        status = int(games.status[0])
        return games.observe(playing)[0], rewards.item(), status == TERMINATED, status == TRUNCATED, self._info()

    def render(self) -> Any:
        return self.render_mode and self.games.render(0, self.render_mode)

    def _info(self) -> dict[str, Any]:
        info: dict[str, Any] = self.games.details(0) | {name: rows[0] for name, rows in self.games.infos().items()}
        if (masks := self.games.masks()) is not None:
            info["action_mask"] = masks[0]
        if self.games.status[0] != PLAYING:
            info.update({name: values.item() for name, values in self.games.metrics().items()})
        return info


class BatchedGames(_Form, VectorEnv[Any, Any, Any]):
    """Subclass this with `rules = YourGames`. With autoreset disabled, a finished game stands still until reset."""

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **arguments: Any,
    ):
        self._open(num_envs, render_mode, arguments)
        self.num_envs, self.autoreset_mode = num_envs, AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = self.games.observation_space, self.games.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._everyone = np.arange(num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """`seed` is one number (game i gets seed + i) or a list; `options["reset_mask"]` picks the games."""
        chosen = np.flatnonzero(options["reset_mask"]) if options and "reset_mask" in options else self._everyone
        if seed is not None:
            for game in chosen.tolist():
                own = seed + game if isinstance(seed, int | np.integer) else seed[game]
                if own is not None:
                    self.games.seed(game, own)
        self._restart(chosen)
        return self.games.observe(chosen), self._step_info()

    def step(self, actions: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        games, rewards = self.games, np.zeros(self.num_envs)
        actions = np.ascontiguousarray(actions, np.int64)
        if actions.shape != (self.num_envs,) or actions.min() < 0 or actions.max() >= games.action_space.n:
            raise UsageError(f"Expected {self.num_envs} actions of {games.action_space}, not {actions!r}.")
        playing = games.status == PLAYING
        changed = np.flatnonzero(playing)
        games.move(changed, actions, rewards)
        if self.autoreset_mode is AutoresetMode.NEXT_STEP:
            self._restart(np.flatnonzero(~playing))
            changed = self._everyone
        observations, info = games.observe(changed), self._step_info()
        ended, truncated = games.status != PLAYING, games.status == TRUNCATED
        if ended.any():
            for name, values in games.metrics().items():
                info[name], info[f"_{name}"] = values, ended
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                final = {"final_obs": observations, "_final_obs": ended, "final_info": info, "_final_info": ended}
                observations, info = self.reset(options={"reset_mask": ended})
                info |= final
        return observations, rewards, ended & ~truncated, truncated, info

    def render(self) -> tuple[Any, ...]:
        return tuple(self.render_mode and self.games.render(game, self.render_mode) for game in range(self.num_envs))

    def _step_info(self) -> dict[str, Any]:
        masks = self.games.masks()
        info = self.games.infos() | ({} if masks is None else {"action_mask": masks})
        return info | {f"_{name}": np.ones(self.num_envs, bool) for name in info}
