"""Action strategies: agents that need no weights. None of them takes an action that a mask rules out."""

import copy
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from gymnasium import Space

from agentzoo.agent import Agent, Origin
from agentzoo.errors import UsageError, ZooError
from agentzoo.files import PathLike
from agentzoo.formats import statistics
from agentzoo.games.spaces import (
    MAX_JOINT_ACTIONS,
    ActionIndex,
    count_actions,
    is_countable,
    is_numeric,
    parse_actions,
    require_legal_action,
    to_numbers,
)
from agentzoo.settings import Settings, setting


class Strategy(Agent):
    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        super().__init__(observation_space, action_space, seed=seed, **settings)
        space = self.action_space
        self.index = ActionIndex(space) if is_countable(space) and count_actions(space) <= MAX_JOINT_ACTIONS else None
        self._sampler, self._sampler_rng = copy.deepcopy(space), None

    def allows(self, action: Any, mask: Any) -> bool:
        return mask is None or self.index is None or bool(self._legal(mask)[self.index.index(action)])

    def draw(self, mask: Any, avoid: Any = None) -> Any:
        """A uniformly random legal action, other than `avoid` where there is a choice."""
        if self.index is None:
            if self._sampler_rng is not self.rng:  # the runner gives each episode a generator of its own
                self._sampler_rng = self.rng  # type: ignore[assignment]
                self._sampler.seed(int(self.rng.integers(1 << 62)))
            return self._sampler.sample(mask)
        if mask is None and avoid is None:
            return self.index.action(int(self.rng.integers(self.index.n)))
        legal = np.ones(self.index.n, bool) if mask is None else self._legal(mask)
        options = np.flatnonzero(legal)
        if avoid is not None and len(options) > 1:
            options = options[options != self.index.index(avoid)]
        return self.index.action(options[self.rng.integers(len(options))])

    def _legal(self, mask: Any) -> np.ndarray:
        assert self.index is not None
        legal = self.index.legal([mask])
        assert legal is not None
        require_legal_action(legal)
        return legal[0]


class RandomAgent(Strategy):
    """Draws each action uniformly from the legal ones."""

    def act(self, observation: Any, mask: Any = None) -> Any:
        return self.draw(mask)


class ConditionalAgent(Strategy):
    """Keeps its action until the reward falls below the one before, then draws another."""

    _action: Any = None
    _reward = -np.inf
    _fell = False

    def reset(self) -> None:
        self._action, self._reward, self._fell = None, -np.inf, False

    def act(self, observation: Any, mask: Any = None) -> Any:
        if self._action is None or self._fell or not self.allows(self._action, mask):
            self._action, self._fell = self.draw(mask, avoid=self._action), False
        return self._action

    def observe(self, state: Any, action: Any, reward: float, *outcome: Any, **more: Any) -> None:
        self._fell, self._reward = reward < self._reward, reward


class Script(Strategy):
    """Cycles through a list from its start in each episode, skipping what is illegal."""

    script: list[Any] = []
    _position = 0

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        return None if is_numeric(action_space) else f"needs actions that are numbers, not {action_space}"

    @classmethod
    def example_settings(cls, action_space: Space[Any]) -> dict[str, Any]:
        return {cls.Settings.__struct_fields__[0]: to_numbers(action_space, action_space.sample())}

    def reset(self) -> None:
        self._position = 0

    def act(self, observation: Any, mask: Any = None) -> Any:
        for _ in self.script:
            action = self.script[self._position % len(self.script)]
            self._position += 1
            if self.allows(action, mask):
                return action
        return self.draw(mask)


class SpecificSettings(Settings):
    action: Annotated[
        tuple[float, ...], setting("The action, as one number or a list of them; by default the first action.")
    ] = ()


class SpecificAgent(Script):
    """Takes one given action, or a random legal one when a mask rules it out."""

    Settings = SpecificSettings

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        super().__init__(observation_space, action_space, seed=seed, **settings)
        self.script = parse_actions(self.action_space, self.settings.action)
        if not self.script and self.index is not None:
            self.script = [self.index.action(0)]
        if len(self.script) != 1:
            raise UsageError(f"Give one action of {self.action_space} with --set action=...")


class AlternateSettings(Settings):
    actions: Annotated[tuple[float, ...], setting("The actions to cycle through; by default all.")] = ()


class AlternateAgent(Script):
    """Cycles through all actions, or a given list, skipping those that a mask rules out."""

    Settings = AlternateSettings

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        super().__init__(observation_space, action_space, seed=seed, **settings)
        self.script = parse_actions(self.action_space, self.settings.actions)
        if not self.script:
            if self.index is None:
                raise UsageError(f"{self.action_space} has too many actions to cycle through: give --set actions=...")
            self.script = [self.index.action(index) for index in range(self.index.n)]


class NumericalSettings(Settings):
    actions: Annotated[tuple[float, ...], setting("The numbers to play, repeated until the episode ends.")] = ()
    file: Annotated[str | None, setting("A statistics file to replay.", "user")] = None


class NumericalAgent(Script):
    """Plays a given list of numbers, or replays a statistics file."""

    Settings = NumericalSettings

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        super().__init__(observation_space, action_space, seed=seed, **settings)
        if bool(self.settings.actions) == bool(self.settings.file):
            raise UsageError("Give numerical either --set actions=0,1,2 or --set file=STATISTICS.csv.")
        self.script = parse_actions(self.action_space, self.settings.actions)
        self._recorded = statistics.read_actions(Path(self.settings.file)) if self.settings.file else []
        self._episode = -1

    @classmethod
    def read_origin(cls, weights: PathLike | None, settings: dict[str, Any]) -> Origin | None:
        origin = statistics.read_origin(Path(settings["file"])) if settings.get("file") else None
        if origin is not None:
            origin.settings = {}  # they are those of the agent that was recorded
        return origin

    def reset(self) -> None:
        super().reset()
        self._episode += 1
        if self._recorded:
            if self._episode >= len(self._recorded):
                raise UsageError(f"{self.settings.file} holds only {len(self._recorded)} episodes.")
            self.script = parse_actions(self.action_space, self._recorded[self._episode])

    def act(self, observation: Any, mask: Any = None) -> Any:
        if self._episode < 0:
            self.reset()
        if self._recorded and (
            self._position >= len(self.script) or not self.allows(self.script[self._position], mask)
        ):
            raise ZooError(
                f"Episode {self._episode} departs from {self.settings.file} at step {self._position}: "
                "give the environment, arguments and seed that it was recorded with."
            )
        return super().act(observation, mask)
