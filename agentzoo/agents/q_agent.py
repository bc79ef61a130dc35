"""What the Q-learning agents share: the TD loss, ε-greedy play, and opening anyone's Q-network."""

import logging
import os
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from gymnasium import Space

from agentzoo.agents.agent_settings import PolicySettings
from agentzoo.agents.policy_agent import PolicyAgent
from agentzoo.errors import UsageError, WeightsError
from agentzoo.files import PathLike
from agentzoo.games.spaces import MAX_JOINT_ACTIONS, count_actions, is_countable
from agentzoo.learning import (
    Architecture,
    Batch,
    Learner,
    Outcome,
    Update,
    add_head,
    add_unit,
    build_network,
    losses,
    ops,
)
from agentzoo.learning.architectures import QUANTILES, UNIT
from agentzoo.learning.forks import is_forked
from agentzoo.learning.history import History
from agentzoo.learning.noisy import NoisyLayers
from agentzoo.learning.normalizers import RewardUnit
from agentzoo.learning.schedules import linear
from agentzoo.models import files
from agentzoo.models.encoders import Encoder
from agentzoo.models.importing.hints import Hints, Reading, ReadingSettings
from agentzoo.models.importing.inputs import fit_input, fit_output
from agentzoo.models.network import Network
from agentzoo.models.parts import make_encoder
from agentzoo.policies.greedy import EpsilonGreedy, ExplorationSettings
from agentzoo.settings import includes, setting

log = logging.getLogger("agentzoo")


@includes(ExplorationSettings, ReadingSettings)
class QSettings(PolicySettings, kw_only=True):
    dueling: Annotated[bool, setting("Learn a state's value and its actions' advantages apart.", "structure")] = False
    noisy: Annotated[bool, setting("Explore with learned noise on the Dense layers.")] = False
    loss: Annotated[Literal["squared", "huber"], setting("squared or huber.")] = "squared"
    actions: Annotated[
        tuple[int, ...], setting("The action that each output means; by default all, in order.", "structure")
    ] = ()
    network: Annotated[
        str | None, setting("A Keras model file (in Python, a model) to use as the network.", "user")
    ] = None


def quantiles_of(q: Any, inputs: Any) -> Any:
    """[rows, actions, quantiles], with one quantile for a plain network."""
    has_quantiles = len(q.network.shapes.get(QUANTILES, ())) == 2
    return q(inputs, QUANTILES) if has_quantiles else q(inputs)[:, :, None]


class QAgent(PolicyAgent):
    Settings: ClassVar[Any] = QSettings
    unit_kind = RewardUnit
    built_in = PolicyAgent.built_in | {"prioritized", "priority_exponent", "noisy"}

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        is_model = not isinstance(settings.get("network"), str | os.PathLike | None)
        self._own_model = settings.pop("network") if is_model else None
        super().__init__(observation_space, action_space, seed=seed, **settings)
        self._noisy: NoisyLayers | None = None
        if self._has_own_network() and self.encoder.dtype.names:
            self.encoder = Encoder(self._seen)

    def build_learner(self) -> Learner:
        networks = self.networks | ({"noise_scales": self.noisy_layers.scales} if self.settings.noisy else {})
        update = Update(tuple(networks), self.td_loss, per_row=("error",))
        return Learner(networks, [update], targets=["q"], prepare=self.target_values)

    @staticmethod
    def target_values(nets: Any, batch: Any, settings: Any) -> dict[str, Any]:
        """The target network stands still during a round, so all its values come in one pass."""
        return {} if batch.next_inputs is None else {"next_values": quantiles_of(nets.target_q, batch.next_inputs)}

    def td_loss(self, nets: Any, batch: Any, settings: Any) -> tuple[Any, dict[str, Any]]:
        q, goal = nets.q, batch.returns[:, None]
        if batch.next_inputs is not None:
            selecting = quantiles_of(q, batch.next_inputs) if getattr(settings, "double", False) else batch.next_values
            goal = losses.targets(batch.returns, batch.discounts, batch.next_values, selecting, batch.next_legal)
        if settings.noisy:
            q = q.with_weights(self.noisy_layers.perturb(q.weights, nets.noise_scales, batch.noise[0], ops))
        predicted = losses.pick(quantiles_of(q, batch.inputs), batch.actions)
        loss = batch.weights * losses.td_loss(predicted, ops.stop_gradient(goal), getattr(losses, settings.loss))
        mean_q = ops.mean(predicted, axis=1)
        return loss, {"mean_q": mean_q * batch.unit, "error": ops.abs(ops.mean(goal, axis=1) - mean_q)}

    def update(self, batch: Batch, updates: int, blend: float = 0.0) -> Outcome:
        """Move the target network `blend` of the way, then learn from `updates` equal parts of the batch.

        A subclass may change the batch first, or bring its own.
        """
        self.measure(batch.inputs)
        if not self.settings.noisy:
            return self.descend(batch.columns(), updates, sync=blend)
        noise = self.noisy_layers.draw(updates + 1, self.rng)
        outcome = self.descend(batch.columns(noise=noise[:-1]), updates, sync=blend)
        self.noisy_layers.explore_with(noise[-1])
        return outcome

    @property
    def noisy_layers(self) -> NoisyLayers:
        network = self.network
        self._noisy = self._noisy or NoisyLayers(network)
        return self._noisy

    def forward(self, inputs: np.ndarray, outputs: Any = None, **more: Any) -> Any:
        if not (self.learning and self.settings.noisy and self.updates) or is_forked():
            return super().forward(inputs)
        return self.learner.forward("q", inputs, variant=self.noisy_layers.explorer)

    def q_values(self, observation: Any) -> np.ndarray:
        """The value of each action in one observation (which, with a history, stands for all of it)."""
        return self.network(History(self.settings.history).push(self.encoder.one(observation)))[0]

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        if not is_countable(action_space):
            return f"needs discrete actions, not the continuous {action_space}"
        if count_actions(action_space) > MAX_JOINT_ACTIONS:
            return f"takes at most {MAX_JOINT_ACTIONS:,} combinations of actions, and {action_space} has more"
        return super().misfit(observation_space, action_space)

    def build_policy(self, space: Space[Any]) -> EpsilonGreedy:
        return EpsilonGreedy(space, self.settings.actions)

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
    def explores(self) -> bool:
        return not self.evaluating and (self.epsilon > 0 or self.settings.policy == "boltzmann")

    def _plays_at_random(self) -> bool:
        return self._set_exploration(self.epsilon)

    def _collects_at_random(self) -> bool:
        return self._set_exploration(1.0 if self.is_untrained else self.epsilon)

    def _set_exploration(self, epsilon: float) -> bool:
        """Returns whether the network has no say."""
        settings, policy = self.settings, self.action_policy
        policy.epsilon, policy.temperature = epsilon, settings.temperature if settings.policy == "boltzmann" else None
        if self.learning:
            self.metrics["epsilon"] = epsilon
        return epsilon >= 1

    def build_networks(self) -> dict[str, Any]:
        network = self.new_network()
        if self._unit is not None and not network.find(UNIT):
            add_unit(network)
        return {"q": network}

    def _first_networks(self) -> dict[str, Any]:
        networks = super()._first_networks()
        self._scales = None if self._has_own_network() else self._scales
        return networks

    def _has_own_network(self) -> bool:
        return self._own_model is not None or self.settings.network is not None

    def _picture_defaults(self, plain: Encoder) -> dict[str, Any]:
        """A user's own network is fed what the environment gives."""
        return {} if self._has_own_network() else super()._picture_defaults(plain)

    def new_network(self) -> Network:
        """The network to start from when no weights are loaded."""
        design, actions = Architecture.of(self.settings), self.action_policy.count
        if not self._has_own_network():
            return self.build_network(design)
        hints = Hints(self.encoder.shape, history=design.history, input_scale=self.settings.input_scale)
        if self._own_model is None:
            network, reading = files.open_network(self.settings.network, self.encoder, hints)
        else:
            from agentzoo.learning.keras_models import from_keras

            network, reading = from_keras(self._own_model, design.history), Reading()
            with files.blaming("the Keras model"):
                network = fit_input(network, self.encoder, hints, reading)
        for note in reading.notes:
            log.warning("The network: %s.", note)
        fit_output(network, None)
        if network.output_shape != (actions,) or design.dueling or design.quantiles > 1:
            add_head(network, actions, design, self.rng)
        return network

    def build_network(self, design: Architecture) -> Network:
        return build_network(self.encoder, self.action_policy.count, design, self.rng)

    def adopt(self, networks: dict[str, Any]) -> None:
        super().adopt(networks)
        self._noisy = None

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"noise": self._noisy and self._noisy.noise}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if state["noise"] is not None and self._learner_state is not None and self.learner:  # which has the scales
            self.noisy_layers.explore_with(state["noise"])

    def load(self, path: PathLike) -> None:
        """Take the file's network, whatever its size, and play it greedily until `remember` is called."""
        origin = self.read_origin(path, {})
        assert origin is not None
        settings = self._with_structure_of(path, origin.settings)
        policy = EpsilonGreedy(self._choices, settings.actions)
        is_stated = "screen_size" in self._given | origin.settings.keys()
        sides = [settings.screen_size] if is_stated else list(dict.fromkeys([None, settings.screen_size]))
        encoder, network, reading = self._open(path, settings, policy.count, sides)
        settings.history = reading.history
        if "history_fill" not in origin.settings:
            settings.history_fill = reading.history_fill
        for note in reading.notes:
            log.warning("%s: %s.", path, note)
        self._take_settings(path, settings)
        self.encoder, self.action_policy, self.second_guess = encoder, policy, reading.second_guess
        self.start_from({"q": network}, origin)

    def _open(
        self, path: PathLike, settings: Any, actions: int, sides: list[int | None]
    ) -> tuple[Encoder, Network, Reading]:
        """The file's network, fed pictures of the first of those sides that fits it."""
        stated = {name: getattr(settings, name) for name in self._given & Hints.__dataclass_fields__.keys()}
        failures = []
        for side in sides:
            encoder = make_encoder(self._seen, side, settings.grayscale)
            if encoder.dtype.names and not files.takes_parts(path):
                encoder = Encoder(self._seen)
            try:
                network, reading = files.open_network(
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
        config = files.read_model(self.settings.network).config
        if config is None:
            raise UsageError(f"{self.settings.network} holds no architecture, so it cannot serve as the network.")
        return config
