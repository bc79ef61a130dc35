"""Playing by a network and a policy, with no TensorFlow; and opening such an agent's own model."""

import logging
from typing import Any, ClassVar

import msgspec
import numpy as np
from gymnasium import Space

from agentzoo import settings as settings_module
from agentzoo.agents.agent_settings import PolicySettings
from agentzoo.agents.learning_agent import LearningAgent
from agentzoo.errors import MismatchError, UsageError
from agentzoo.files import PathLike
from agentzoo.games.spaces import has_numbers, is_countable
from agentzoo.learning.architectures import Architecture, observation_features
from agentzoo.learning.forks import is_forked
from agentzoo.learning.history import Context
from agentzoo.models import files
from agentzoo.models.encoders import Encoder
from agentzoo.models.importing.hints import Hints
from agentzoo.models.keras_config import from_state
from agentzoo.models.network import NEXT_STATE, STATE, Network
from agentzoo.models.parts import left_out, make_encoder
from agentzoo.models.pictures import STANDARD_HISTORY, STANDARD_SIDE, picture_sides
from agentzoo.policies.policy import Policy

log = logging.getLogger("agentzoo")

#: Choices, and what else a loss may need of how they were made.
Decision = tuple[np.ndarray, dict[str, Any]]


class ActingAgent(LearningAgent):
    Settings: ClassVar[Any] = PolicySettings
    #: Changes to `defaults` where there are pictures to see.
    image_defaults: ClassVar[dict[str, Any]] = {}

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        super().__init__(observation_space, action_space, seed=seed, **settings)
        if reason := self.misfit(self.observation_space, self.action_space):
            raise UsageError(f"{type(self).__name__} {reason}.")
        self._given = set(settings)
        self._seen, self._choices = self.network_spaces()
        plain = make_encoder(self._seen, None, False)
        if any(part.channel_axis is not None for part in plain.parts.values()):
            usual = self.defaults | self.image_defaults | self._picture_defaults(plain)
            self.settings = settings_module.build(self.Settings, usual | settings)
        self.encoder = make_encoder(self._seen, self.settings.screen_size, self.settings.grayscale)
        self.action_policy: Any = self.build_policy(self._choices)
        self.reset()

    def build_policy(self, space: Space[Any]) -> Policy:
        raise NotImplementedError

    def network_spaces(self) -> tuple[Space[Any], Space[Any]]:
        """What the network sees and chooses among, for a subclass that stands between it and the environment."""
        return self.observation_space, self.action_space

    def features(self, **changes: Any) -> tuple[Network, Architecture]:
        """The start of a new network, up to one vector of features; and the settings for its hidden layers."""
        design = Architecture.of(self.settings, **changes)
        return observation_features(self.encoder, design, self.rng), design

    def _first_networks(self) -> dict[str, Any]:
        if names := left_out(self._seen):
            log.warning("The network does not see the observation's %s, which is not numbers.", " or ".join(names))
        return super()._first_networks()

    def _picture_defaults(self, plain: Encoder) -> dict[str, Any]:
        if (sides := picture_sides(plain)) is None:
            return {}
        return {"history": STANDARD_HISTORY, "screen_size": STANDARD_SIDE if max(sides) > STANDARD_SIDE else None}

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        return None if has_numbers(observation_space) else f"needs numbers of a fixed shape, not {observation_space}"

    @property
    def explores(self) -> bool:
        return not self.evaluating and (self.learning or getattr(self.settings, "sample", False))

    @property
    def plays_in_batches(self) -> bool:
        """An episode must not depend on which others run beside it: through its draws, or through rounding."""
        repeats = self.evaluating or not self.explores and is_countable(self.action_space)
        return repeats and super().plays_in_batches

    def reset(self) -> None:
        self._playing = self._new_context()
        self._held: np.ndarray | None = None
        self._played = 0
        self._decision: Decision | None = None

    def act(self, observation: Any, mask: Any = None) -> Any:
        choices = self._play(self.encoder.one(observation), None if mask is None else [mask], None)
        return self.action_policy.action(choices[0])

    def act_batch(self, observations: Any, masks: Any = None, slots: Any = None) -> Any:
        return self.action_policy.actions(self._play(self.encoder.batch(observations), masks, slots))

    def _play(self, frames: np.ndarray, masks: Any, slots: np.ndarray | None) -> np.ndarray:
        legal, rows = self._legal(frames, masks), slice(None) if slots is None else slots
        if self._played % self.settings.action_repeat == 0:
            self._decision = self._decide(self._playing, frames, legal, self._plays_at_random(), slots)
            if self.settings.action_repeat == 1:
                return self._decision[0]
            self._held = self._decision[0].copy() if self._held is None else self._held
            self._held[rows] = self._decision[0]
        assert self._held is not None
        self._played += 1
        return self._held[rows]

    def _plays_at_random(self) -> bool:
        return self.learning and not self.evaluating and self.is_untrained

    def _decide(
        self,
        context: Context,
        frames: np.ndarray,
        legal: np.ndarray | None,
        at_random: bool,
        slots: np.ndarray | None = None,
        episode_start: np.ndarray | None = None,
    ) -> Decision:
        policy, inputs = self.action_policy, context.push(frames, slots, episode_start)
        columns = {"mask": legal} if policy.keeps_masks else {}
        size = self.network.state_size if policy.outputs else 0
        recalled = {STATE: context.recall(size, len(frames), slots, episode_start)} if size else {}
        if at_random:
            return policy.random(len(frames), legal, self.rng), columns | recalled
        wanted = [name for name in policy.outputs if name != "action"] + [NEXT_STATE] * bool(size)
        outputs = self.forward(inputs, wanted, **recalled)
        if size:
            context.keep(outputs[NEXT_STATE], slots)
        return policy.choose(outputs, legal, self.rng, self.explores), columns | recalled

    def forward(self, inputs: Any, outputs: Any = None, **more: Any) -> Any:
        """What the network that plays gives for encoded observations, by the fastest way."""
        network = self.network
        if self.learning and network.has_convolutions and not (self.is_untrained or is_forked()):
            return self.learner.forward(next(iter(self.networks)), inputs, outputs, **more)
        return network(inputs, outputs, **more)

    def _new_context(self) -> Context:
        return Context(self.settings.history, self.settings.history_fill)

    def _legal(self, frames: np.ndarray, masks: Any) -> np.ndarray | None:
        if masks is not None and self.settings.action_repeat > 1:
            raise UsageError("action_repeat cannot be used with action masks: a held action could become illegal.")
        return self.restrict(frames, self.action_policy.legal(masks))

    def restrict(self, frames: np.ndarray, legal: np.ndarray | None) -> np.ndarray | None:
        """The actions to choose among, [rows, actions] or None for all. A subclass may rule out more than masks do."""
        return legal

    def description(self, steps: int) -> dict[str, Any]:
        if not self.network.outputs:
            return super().description(steps)
        meanings = {"value": "The state's value, in the rewards' unit.", NEXT_STATE: "The next step's `state`."}
        meanings |= self.action_policy.outputs
        said = {"outputs": {name: meanings.get(name, "") for name in self.network.outputs}}
        return (
            super().description(steps)
            | said
            | {"policy": self.action_policy.description(), "name": next(iter(self.networks))}
        )

    def load(self, path: PathLike) -> None:
        """Take the file's networks, whatever their size, and play without exploring until `remember` is called."""
        origin, file = self.read_origin(path, {}), files.read_model(path)
        assert origin is not None
        settings = self._with_structure_of(path, origin.settings)
        encoder = make_encoder(self._seen, settings.screen_size, settings.grayscale)
        with files.blaming(path):
            theirs, ours = file.metadata.get("policy"), self.action_policy.description()
            if theirs is None or theirs["kind"] != ours["kind"]:
                raise MismatchError(f"it is not a policy of this kind: use --agent {origin.agent or 'dqn'}")
            if theirs != ours:
                raise MismatchError(f"it was made for actions of {theirs}, which are not {self.action_space}")
            networks = {file.metadata["name"]: files.build_network(file, encoder, Hints())[0]}
            networks |= {name: from_state(state) for name, state in file.companions.items()}
            if lacking := self.action_policy.outputs.keys() - networks[file.metadata["name"]].outputs.keys():
                raise MismatchError(f"it has no output called {min(lacking)}")
        self._take_settings(path, settings)
        self.encoder = encoder
        self.start_from(networks, origin)

    def _with_structure_of(self, path: PathLike, stored: dict[str, Any]) -> Any:
        taken = settings_module.names(self.Settings, "structure") & stored.keys()
        with files.blaming(path):
            changes = {name: stored[name] for name in taken}
            return settings_module.build(self.Settings, msgspec.structs.asdict(self.settings) | changes)

    def _take_settings(self, path: PathLike, settings: Any) -> None:
        for name in sorted(self._given & self.user_settings):
            if (value := getattr(settings, name)) != getattr(self.settings, name):
                log.warning("%s: it has %s=%s, which holds.", path, name, settings_module.as_text(value))
        self.settings = settings
