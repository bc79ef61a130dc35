"""The playing half of a Q-learning agent: a network, a policy, and the model file. It needs no TensorFlow."""

import dataclasses
import logging
import os
from typing import Any, ClassVar

import msgspec
import numpy as np
from gymnasium import Space

from agentzoo import settings as settings_module
from agentzoo.agent import Agent, Origin
from agentzoo.agents.attributes import SettingsAsAttributes
from agentzoo.agents.q_settings import QSettings
from agentzoo.errors import UsageError, WeightsError
from agentzoo.files import PathLike
from agentzoo.learning.history import History
from agentzoo.learning.networks import Architecture, add_head, build_network
from agentzoo.learning.schedules import linear
from agentzoo.models import opening
from agentzoo.models.encoding import Encoder
from agentzoo.models.feeding import fit_input, fit_output
from agentzoo.models.hints import Hints, Reading
from agentzoo.models.network import Network
from agentzoo.models.screens import STANDARD_HISTORY, STANDARD_SIDE, make_encoder, picture_sides
from agentzoo.models.writing import write_model
from agentzoo.spaces import (
    MAX_JOINT_ACTIONS,
    ActionIndex,
    count_actions,
    is_countable,
    is_numeric,
    require_legal_action,
)

log = logging.getLogger("agentzoo")


class QPlayer(SettingsAsAttributes, Agent):
    Settings: ClassVar[type[QSettings]] = QSettings
    image_defaults: ClassVar[dict[str, Any]] = {}

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        is_model = not isinstance(settings.get("network"), str | os.PathLike | None)
        self._own_model = settings.pop("network") if is_model else None
        super().__init__(observation_space, action_space, seed=seed, **settings)
        if reason := self.misfit(self.observation_space, self.action_space):
            raise UsageError(f"{type(self).__name__} {reason}.")
        self._given = set(settings)
        self._seen, self._choices = self.network_spaces()
        plain = Encoder(self._seen)
        if plain.channel_axis is not None:
            usual = self.defaults | self.image_defaults | self._picture_defaults(plain)
            self.settings = settings_module.build(self.Settings, usual | settings)
        self._encoder = make_encoder(self._seen, self.settings.screen_size, self.settings.grayscale)
        self._actions = ActionIndex(self._choices, self.settings.actions)
        #: Environment steps learned from, and how far along the schedules that is.
        self.steps, self.progress = 0, 0.0
        self._network: Network | None = None
        self._from_weights = False
        self._keras_model: Any = None
        self._model_is_lent = False
        self.reset()

    def network_spaces(self) -> tuple[Space[Any], Space[Any]]:
        """What the network sees and chooses among, for a subclass that stands between it and the environment."""
        return self.observation_space, self.action_space

    def _picture_defaults(self, plain: Encoder) -> dict[str, Any]:
        """A user's own network is fed what the environment gives."""
        sides = picture_sides(plain)
        if sides is None or self._own_model is not None or self.settings.network is not None:
            return {}
        return {"history": STANDARD_HISTORY, "screen_size": STANDARD_SIDE if max(sides) > STANDARD_SIDE else None}

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        if not is_countable(action_space):
            return f"needs discrete actions, not the continuous {action_space}"
        if count_actions(action_space) > MAX_JOINT_ACTIONS:
            return f"takes at most {MAX_JOINT_ACTIONS:,} combinations of actions, and {action_space} has more"
        return None if is_numeric(observation_space) else f"needs numbers of a fixed shape, not {observation_space}"

    @property
    def epsilon(self) -> float:
        """The chance of a random action now. Assigning to it replaces the schedule; None restores it."""
        settings = self.settings
        if self.evaluating or settings.policy == "greedy":
            return 0.0
        if settings.epsilon is not None or settings.policy == "boltzmann":
            return float(settings.epsilon or 0)
        if not self.learning:
            return float(settings.epsilon_final if settings.policy == "epsilon-greedy" else 0)
        usual_start = settings.epsilon_final if self._from_weights else 1.0
        start = usual_start if settings.epsilon_start is None else settings.epsilon_start
        return linear(start, settings.epsilon_final, self.progress, settings.epsilon_fraction)

    @epsilon.setter
    def epsilon(self, value: float | None) -> None:
        self.settings.epsilon = value

    @property
    def plays_in_batches(self) -> bool:
        """Only greedy play: an episode's random draws must not depend on which others run beside it."""
        greedy = self.evaluating or (self.epsilon == 0 and self.settings.policy != "boltzmann")
        return greedy and super().plays_in_batches

    def reset(self) -> None:
        self._recent = self._new_history()
        self._held: np.ndarray | None = None
        self._played = 0

    def act(self, observation: Any, mask: Any = None) -> Any:
        choices = self._decide(self._encoder.one(observation), None if mask is None else [mask], None)
        return self._actions.action(choices[0])

    def act_batch(self, observations: Any, masks: Any = None, slots: Any = None) -> Any:
        return self._actions.actions(self._decide(self._encoder.batch(observations), masks, slots))

    def q_values(self, observation: Any) -> np.ndarray:
        """The value of each action in one observation (which, with a history, stands for all of it)."""
        return self.network(History(self.settings.history).push(self._encoder.one(observation)))[0]

    def _new_history(self) -> History:
        return History(self.settings.history, self.settings.history_fill)

    def _decide(self, frames: np.ndarray, masks: Any, slots: np.ndarray | None) -> np.ndarray:
        legal = self._legal(frames, masks)
        if self.settings.action_repeat == 1:
            return self._choose(self._recent.push(frames, slots), legal)
        rows = slice(None) if slots is None else slots
        if self._held is None:
            self._held = np.zeros(len(frames), np.int64)
        if self._played % self.settings.action_repeat == 0:
            self._held[rows] = self._choose(self._recent.push(frames, slots), legal)
        self._played += 1
        return self._held[rows]

    def _legal(self, frames: np.ndarray, masks: Any) -> np.ndarray | None:
        if masks is not None and self.settings.action_repeat > 1:
            raise UsageError("action_repeat cannot be used with action masks: a held action could become illegal.")
        return self.restrict(frames, self._actions.legal(masks))

    def restrict(self, frames: np.ndarray, legal: np.ndarray | None) -> np.ndarray | None:
        """The actions to choose among, [rows, actions] or None for all. A subclass may rule out more than masks do."""
        return legal

    def _choose(self, inputs: np.ndarray, legal: np.ndarray | None, epsilon: float | None = None) -> np.ndarray:
        epsilon = self.epsilon if epsilon is None else epsilon
        shape = (len(inputs), self._actions.n)
        if epsilon >= 1:
            scores = self.rng.random(shape)
        else:
            scores = self._acting_values(inputs)
            if self.settings.policy == "boltzmann" and not self.evaluating:
                scores = scores / self.settings.temperature + self.rng.gumbel(size=shape)
            if epsilon > 0 and len(exploring := (self.rng.random(len(inputs)) < epsilon).nonzero()[0]):
                scores[exploring] = self.rng.random((len(exploring), shape[1]))
        if legal is not None:
            require_legal_action(legal)
            scores = np.where(legal, scores, -np.inf)
        return scores.argmax(axis=1)

    def _acting_values(self, inputs: np.ndarray) -> np.ndarray:
        return self.network(inputs)

    @property
    def network(self) -> Network:
        """The network as NumPy runs it: call it on a batch of encoded observations."""
        if self._model_is_lent:
            self._take_back_model()
        if self._network is None:
            self._network = self._first_network()
        return self._network

    def _first_network(self) -> Network:
        return self.new_network()

    @property
    def model(self) -> Any:
        """A Keras model with the current weights. Changes to them count if made before the agent's next call."""
        from agentzoo.learning.keras_models import copy_to_keras, to_keras

        network = self.network
        self._keras_model = copy_to_keras(network, self._keras_model or to_keras(network))
        self._model_is_lent = True
        return self._keras_model

    def _take_back_model(self) -> None:
        assert self._network is not None
        self._model_is_lent = False
        changed = self._network.copy()
        for layer in changed.layers:
            layer.weights = self._keras_model.get_layer(layer.name).get_weights()
        pairs = zip(changed.layers, self._network.layers, strict=True)
        if not all(
            np.array_equal(*weights) for new, old in pairs for weights in zip(new.weights, old.weights, strict=True)
        ):
            self._adopt(changed)

    def _adopt(self, network: Network) -> None:
        self._network, self._keras_model, self._model_is_lent = network, None, False

    def new_network(self) -> Network:
        """The network to start from when no weights are loaded."""
        known = {field.name for field in dataclasses.fields(Architecture)} & set(self.Settings.__struct_fields__)
        design = Architecture(**{name: getattr(self.settings, name) for name in known})
        if self._own_model is None and self.settings.network is None:
            return self.build_network(design)
        hints = Hints(self._encoder.shape, history=design.history, input_scale=self.settings.input_scale)
        if self._own_model is None:
            network, reading = opening.open_network(self.settings.network, self._encoder, hints)
        else:
            from agentzoo.learning.keras_models import from_keras

            network, reading = from_keras(self._own_model, design.history), Reading()
            with opening.blaming("the Keras model"):
                network = fit_input(network, self._encoder, hints, reading)
        for note in reading.notes:
            log.warning("The network: %s.", note)
        fit_output(network, None)
        if network.output_shape != (self._actions.n,) or design.dueling or design.quantiles > 1:
            add_head(network, self._actions.n, design, self.rng)
        return network

    def build_network(self, design: Architecture) -> Network:
        return build_network(self._encoder, self._actions.n, design, self.rng)

    def save(self, path: PathLike) -> None:
        write_model(path, self.network, self.description(self.steps))

    @classmethod
    def read_origin(cls, weights: PathLike | None, settings: dict[str, Any]) -> Origin | None:
        if weights is None:
            return None
        metadata = opening.read_model(weights).metadata
        with opening.blaming(weights):
            return msgspec.convert(metadata, Origin)

    def load(self, path: PathLike) -> None:
        """Take the file's network, whatever its size, and play it greedily until `remember` is called."""
        origin = self.read_origin(path, {})
        assert origin is not None
        taken = settings_module.names(self.Settings, "structure")
        changes = {name: value for name, value in origin.settings.items() if name in taken}
        with opening.blaming(path):
            settings = settings_module.build(self.Settings, msgspec.structs.asdict(self.settings) | changes)
        actions = ActionIndex(self._choices, settings.actions)
        is_stated = "screen_size" in self._given | changes.keys()
        sides = [settings.screen_size] if is_stated else list(dict.fromkeys([None, settings.screen_size]))
        encoder, network, reading = self._open(path, settings, actions.n, sides)

        settings.history = reading.history
        if "history_fill" not in changes:
            settings.history_fill = reading.history_fill
        for name in sorted(self._given & changes.keys()):
            if getattr(settings, name) != getattr(self.settings, name):
                reading.notes.append(f"it has {name}={settings_module.as_text(changes[name])}, which holds")
        for note in reading.notes:
            log.warning("%s: %s.", path, note)
        self.second_guess = reading.second_guess
        self.settings, self._encoder, self._actions, self.origin = settings, encoder, actions, origin
        self.steps, self.updates, self.progress = 0, 0, 0.0
        self._from_weights, self.learning = True, False
        self._adopt(network)
        self.reset()

    def _open(
        self, path: PathLike, settings: Any, actions: int, sides: list[int | None]
    ) -> tuple[Encoder, Network, Reading]:
        """The file's network, fed pictures of the first of those sides that fits it."""
        stated = {name: getattr(settings, name) for name in self._given & Hints.__dataclass_fields__.keys()}
        failures = []
        for side in sides:
            encoder = make_encoder(self._seen, side, settings.grayscale)
            try:
                network, reading = opening.open_network(
                    path, encoder, Hints(encoder.shape, actions, self._architecture(), **stated)
                )
            except WeightsError as error:
                failures.append(error)
                continue
            if failures:
                reading.notes.append(f"pictures are resized to {' × '.join(map(str, encoder.shape))}, which fits it")
            settings.screen_size = side
            return encoder, network, reading
        raise failures[0]

    def _architecture(self) -> Any:
        """The configuration of the model to load weights into, if the user gave one."""
        if self._own_model is not None:
            from agentzoo.learning.keras_models import configuration

            return configuration(self._own_model)
        if self.settings.network is None:
            return None
        config = opening.read_model(self.settings.network).config
        if config is None:
            raise UsageError(f"{self.settings.network} holds no architecture, so it cannot serve as the network.")
        return config
