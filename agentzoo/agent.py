"""The base class of every agent."""

import copy
import numbers
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar

import gymnasium
import msgspec
import numpy as np

from agentzoo import settings as settings_module
from agentzoo.errors import UsageError
from agentzoo.files import PathLike
from agentzoo.games.spaces import as_observation_space
from agentzoo.sharing import Arguments


class Origin(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Where a model or a recording came from. Saved with it, and read back to set up the same game."""

    agent: str | None = None
    settings: dict[str, Any] = {}
    env: str | None = None
    env_args: dict[str, Any] = {}
    #: The names of further arguments, whose values a file made for sharing does not keep.
    withheld_args: list[str] = []
    steps: int = 0
    updates: int | None = None
    score: float | None = None
    command: str | None = None
    #: In an environment with no time limit: how long an episode of training ran, so that play allows as much.
    longest_episode: Annotated[int, msgspec.Meta(ge=0, le=10**9)] = 0
    # A recording also says which episodes it holds.
    seed: int | None = None
    episodes: int | None = None
    max_steps: int | None = None

    def for_sharing(self) -> dict[str, Any]:
        """As plain values, without the arguments and paths that are not plainly harmless."""
        described = msgspec.to_builtins(msgspec.structs.replace(self, env_args={}), enc_hook=repr)
        return Arguments.of(self.env).description(described | {"env_args": self.env_args})


def for_learning[Hook: Callable[..., None]](observe: Hook) -> Hook:
    """Marks an `observe` that does nothing unless the agent is learning, so that play in batches may leave it out."""
    observe.is_for_learning = True  # type: ignore[attr-defined]
    return observe


class Agent:
    """Override `act`; everything else is an optional hook. Spaces may be given as sizes."""

    Settings: ClassVar[type[settings_module.Settings]] = settings_module.Settings
    #: Changes to the defaults of `Settings`, for a variant of an agent.
    defaults: ClassVar[dict[str, Any]] = {}
    #: The same for the run's settings, such as `steps`.
    run_defaults: ClassVar[dict[str, Any]] = {}
    #: The few that matter most, which `agents show` puts first.
    main_settings: ClassVar[tuple[str, ...]] = ()
    weights_suffix: ClassVar[str] = ".h5"

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        if isinstance(action_space, numbers.Integral):
            action_space = gymnasium.spaces.Discrete(int(action_space))
        self.observation_space: gymnasium.Space[Any] = as_observation_space(observation_space)
        self.action_space: gymnasium.Space[Any] = action_space
        self.settings: Any = settings_module.build(self.Settings, self.defaults | settings)
        #: The settings that the user gave, as against a preset or a file.
        self.user_settings = set(settings)
        self.rng = np.random.default_rng(seed)
        self.learning = self.can_learn()
        self.evaluating = False
        self.updates = 0
        self.origin = Origin(updates=0)
        self.env_factory: Callable[..., gymnasium.Env[Any, Any]] | None = None
        #: Set by `load` when it had to guess: other settings that are worth a trial.
        self.second_guess: dict[str, Any] = {}
        self._previous: tuple[Any, Any] | None = None

    def act(self, observation: Any, mask: Any = None) -> Any:
        """Choose an action. `mask` is the environment's `info["action_mask"]`, if it gives one."""
        raise NotImplementedError(f"{type(self).__name__} must define act(observation, mask=None)")

    def reset(self) -> None:
        """Called at the start of an episode, or of a batch of episodes."""

    def act_batch(self, observations: Any, masks: Any = None, slots: Any = None) -> Any:
        """Choose an action for each row. `slots` says which episodes of the batch are still playing."""
        rows = gymnasium.vector.utils.iterate(gymnasium.vector.utils.batch_space(self.observation_space), observations)
        return [self.act(row, None if masks is None else masks[i]) for i, row in enumerate(rows)]

    @for_learning
    def observe(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        terminated: bool,
        truncated: bool,
        next_mask: Any = None,
    ) -> None:
        """Called with the outcome of each `act`."""
        if self.learning:
            self.remember(state, action, reward, next_state, terminated, truncated)
            self.updates += self.replay() is not None

    def remember(
        self, state: Any, action: Any, reward: float, next_state: Any, terminated: bool, truncated: bool = False
    ) -> None:
        """Store one transition."""

    def replay(self, batch_size: int | None = None) -> float | None:
        """Learn from stored transitions. Returns the loss, or None if there was no update."""
        return None

    def learn(self, run: Any) -> None:
        """Train for as long as `run`, an `agentzoo.Run`, says. Override it for a loop of your own."""
        run.play_and_learn()

    def check_trainable(self) -> None:
        """Raise a `ZooError` if training could not succeed, before any file is written."""

    def fit_to_budget(self, steps: int) -> None:
        """Called before a new run with about how many steps it will have, to scale settings not given."""

    @property
    def is_untrained(self) -> bool:
        """Whether it is known to have learned nothing, so that it is neither scored nor offered as a model."""
        return False

    def report(self) -> dict[str, Any]:
        """Findings of its own, which `act` and `train` print at the end."""
        return {}

    def save(self, path: PathLike) -> None:
        raise UsageError(f"{type(self).__name__} has no weights to save.")

    def load(self, path: PathLike) -> None:
        raise UsageError(f"{type(self).__name__} takes no weights.")

    def description(self, steps: int) -> dict[str, Any]:
        """What a saved model should say about itself, after `steps` of learning since it was made or loaded."""
        origin = msgspec.structs.replace(self.origin, settings=settings_module.storable(self.settings))
        origin.agent = origin.agent or type(self).__name__.removesuffix("Agent").lower()
        origin.steps += steps
        if origin.updates is not None or self.updates:  # someone else's file was trained for an unknown time
            origin.updates = (origin.updates or 0) + self.updates
        return origin.for_sharing()

    def get_state(self) -> dict[str, Any]:
        """What a checkpoint needs, as nested dicts of arrays and JSON values. If empty, `save` serves."""
        return {}

    def set_state(self, state: dict[str, Any]) -> None:
        """Restore what `get_state` returned."""

    def step(
        self, frame: Any, reward: float = 0.0, terminal: bool = False, truncated: bool = False, mask: Any = None
    ) -> Any:
        """For a game that calls us: learn from what the last action brought, and return the next action.

        The call after a terminal or truncated frame starts a new episode; its reward is ignored.
        """
        frame = copy.deepcopy(frame)  # grabbers reuse their buffer
        if self._previous is None:
            self.reset()
        else:
            self.observe(*self._previous, reward, frame, terminal, truncated, mask)
        ended = terminal or truncated
        action = self.act(frame, None if ended else mask)
        self._previous = None if ended else (frame, action)
        return action

    @staticmethod
    def first_allowed(preferred: Sequence[int], mask: Any) -> int:
        """For a rule that plays Discrete actions from 0: its best choice that the mask allows, or else any."""
        return int(next(a for a in (*preferred, *np.flatnonzero(mask)) if mask is None or mask[a]))

    def make_env(self, **overrides: Any) -> gymnasium.Env[Any, Any]:
        """The environment that this agent was loaded for, with the view and actions that it expects."""
        if self.env_factory is None:
            raise UsageError("This agent has no environment: get it from agentzoo.load_agent(name, env=...).")
        return self.env_factory(**overrides)

    @property
    def plays_in_batches(self) -> bool:
        """Whether `act_batch` may stand in for `act`: not if that would pass over an `act` or `observe` of its own."""
        batched, single = self.definer("act_batch"), self.definer("act")
        quiet = getattr(self.observe, "is_for_learning", False)
        return (
            batched is not Agent
            and issubclass(batched, single)
            and "act" not in vars(self)
            and quiet
            and not self.learning
        )

    @classmethod
    def definer(cls, hook: str) -> type:
        """The class whose version of a hook this one has."""
        return next(kind for kind in cls.__mro__ if hook in vars(kind))

    @classmethod
    def can_learn(cls) -> bool:
        return cls.replay is not Agent.replay or cls.learn is not Agent.learn

    @classmethod
    def misfit(cls, observation_space: gymnasium.Space[Any], action_space: gymnasium.Space[Any]) -> str | None:
        """Why this agent cannot work with these spaces, or None if it can."""
        return None

    @classmethod
    def read_origin(cls, weights: PathLike | None, settings: dict[str, Any]) -> Origin | None:
        """What the weights file, or a file named in the settings, says about where it came from."""
        return None

    @classmethod
    def to_network(cls, weights: PathLike) -> Any:
        """For `weights export`: the `Network` in a file of this agent's own format, or None for any other file."""
        return None

    @classmethod
    def example_settings(cls, action_space: gymnasium.Space[Any]) -> dict[str, Any]:
        """Settings for `plugins check` to use, if the defaults will not do."""
        return {}
