"""The base of every agent that trains networks: the training loop, the model file and checkpoints."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import msgspec
import numpy as np

from agentzoo.agent import Agent, Origin
from agentzoo.agents.attributes import SettingsAsAttributes
from agentzoo.files import PathLike
from agentzoo.learning import backend
from agentzoo.learning.learner import Learner, LearnerSettings, Outcome
from agentzoo.learning.schedules import linear
from agentzoo.learning.traced import needs_keras
from agentzoo.models import files
from agentzoo.models.keras_config import from_state, to_state
from agentzoo.models.network import Network
from agentzoo.runs import RunProtocol

#: Past its horizon, a run that goes on keeps at least this share of its first learning rate.
OVERTIME_RATE = 0.1


class LearningAgent(SettingsAsAttributes, Agent):
    """A subclass gives `build_networks`, `build_learner` and `iterate`, besides `act`."""

    Settings: ClassVar[Any] = LearnerSettings
    built_in = frozenset({"device", "backend", "precision"})
    #: What a checkpoint calls each plain attribute that it holds.
    checkpointed: ClassVar[dict[str, str]] = {name: name for name in ("steps", "progress", "metrics")}
    checkpointed |= {"from_weights": "_from_weights"}

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        super().__init__(observation_space, action_space, seed=seed, **settings)
        #: Environment steps learned from, and how far along the schedules that is.
        self.steps, self.progress = 0, 0.0
        #: The latest losses and diagnostics, which a run logs.
        self.metrics: dict[str, float] = {}
        self._networks: dict[str, Any] = {}
        self._from_weights = False
        self._learner: Learner | None = None
        #: That of a learner which has been pickled or checkpointed, until it is needed.
        self._learner_state: dict[str, Any] | None = None
        self._precision: str | None = None  # what `auto` came to, which a resumed run keeps
        #: What runs beside a round of updates.
        self._meanwhile: Callable[[], None] | None = None
        self._keras_model: Any = None
        self._model_is_lent = False

    def build_networks(self) -> dict[str, Any]:
        """New networks, and bare arrays of weights, by name. The first is the one that plays."""
        raise NotImplementedError

    def build_learner(self) -> Learner:
        raise NotImplementedError

    def iterate(self, run: RunProtocol, source: Any) -> bool | None:
        """Take some steps, and learn if that is due. True ends the run."""
        raise NotImplementedError

    @classmethod
    def recipe(cls, numbers: int, dear_steps: bool) -> dict[str, Any]:
        """Settings for `train` where no preset applies, by how many numbers an observation has. It is not inherited."""
        return {}

    def environments(self, run: RunProtocol) -> Any:
        """The `source` of steps that `iterate` gets."""
        return run.environments(self.settings.num_envs)

    @contextlib.contextmanager
    def collecting(self, run: RunProtocol) -> Iterator[Any]:
        """Around the whole of `learn`."""
        with run.untimed():
            self.import_backend()
        yield self.environments(run)

    def import_backend(self) -> None:
        backend.load(needs_keras(self.networks.values(), self.settings))

    def learn(self, run: RunProtocol) -> None:
        with self.collecting(run) as source:
            while run.keep_going():
                self.progress = run.progress
                is_done = self.iterate(run, source)
                self.steps = run.steps
                run.log(**self.metrics)
                if is_done:
                    break

    def descend(self, batch: dict[str, Any], updates: int, **targets: Any) -> Outcome:
        """Run the learner on `updates` equal parts of the batch. `tau` or `sync` move its targets."""
        outcome = self.learner.update(
            batch, updates, self.current_learning_rate(), meanwhile=self._meanwhile, **targets
        )
        self.updates += updates
        self.metrics |= outcome.metrics
        return outcome

    def current_learning_rate(self) -> float:
        first, final = self.settings.learning_rate, self.settings.learning_rate_final
        if final is None:
            return float(first)
        return linear(first, final, self.progress) if self.progress <= 1 else float(max(final, OVERTIME_RATE * first))

    def check_trainable(self) -> None:
        self.networks  # noqa: B018 (one that cannot be built is refused now)

    @property
    def is_untrained(self) -> bool:
        return not (self.updates or self._from_weights and self.origin.updates != 0)

    @property
    def networks(self) -> dict[str, Any]:
        if self._model_is_lent:
            self._take_back_model()
        if not self._networks:
            self._networks = self._first_networks()
        return self._networks

    def _first_networks(self) -> dict[str, Any]:
        return self.build_networks()

    @property
    def network(self) -> Network:
        """The one that plays, as NumPy runs it: call it on a batch of encoded observations."""
        return next(iter(self.networks.values()))

    @property
    def learner(self) -> Learner:
        if self.networks and self._learner is None:
            self._learner = self.build_learner().start(self.settings, self._precision)
            if self._learner_state is not None:
                self._learner.set_state(self._learner_state)
                self._learner_state = None
        assert self._learner is not None
        return self._learner

    def adopt(self, networks: dict[str, Any]) -> None:
        """Take networks from elsewhere, to be trained by a new learner."""
        self._networks, self._keras_model, self._model_is_lent = networks, None, False
        self._learner = self._learner_state = None

    @property
    def model(self) -> Any:
        """A Keras model with the current weights. Changes to them count if made before the agent's next call."""
        from agentzoo.learning.keras_models import copy_to_keras, to_keras

        network = self.network
        self._keras_model = copy_to_keras(network, self._keras_model or to_keras(network))
        self._model_is_lent = True
        return self._keras_model

    def _take_back_model(self) -> None:
        self._model_is_lent = False
        name, changed = next(iter(self._networks)), self.network.copy()
        for layer in changed.layers:
            layer.weights = self._keras_model.get_layer(layer.name).get_weights()
        pairs = zip(changed.layers, self.network.layers, strict=True)
        if not all(np.array_equal(*both) for new, old in pairs for both in zip(new.weights, old.weights, strict=True)):
            self.adopt(self._networks | {name: changed})

    def save(self, path: PathLike) -> None:
        (_, played), *others = self.networks.items()
        files.write_model(path, played, self.description(self.steps), dict(others))

    @classmethod
    def read_origin(cls, weights: PathLike | None, settings: dict[str, Any]) -> Origin | None:
        if weights is None:
            return None
        metadata = files.read_model(weights).metadata
        with files.blaming(weights):
            return msgspec.convert(metadata, Origin)

    def start_from(self, networks: dict[str, Any], origin: Origin) -> None:
        """For `load`: play these, and count from here."""
        self.origin, self.steps, self.updates, self.progress = origin, 0, 0, 0.0
        self._from_weights, self.learning = True, False
        self.adopt(networks)
        self.reset()

    def get_state(self) -> dict[str, Any]:
        (name, played), *others = self.networks.items()
        return {
            "name": name,
            "network": to_state(played),
            "companions": {other: to_state(network) for other, network in others},
            "learner": self._learner.get_state() if self._learner else self._learner_state,
            "precision": self._learner.precision if self._learner else self._precision,
            "counts": {key: getattr(self, attribute) for key, attribute in self.checkpointed.items()},
        }

    def set_state(self, state: dict[str, Any]) -> None:
        stored = {state["name"]: state["network"], **state["companions"]}
        self.adopt({name: from_state(network) for name, network in stored.items()})
        self._learner_state, self._precision = state["learner"], state["precision"]
        for key, attribute in self.checkpointed.items():
            setattr(self, attribute, state["counts"][key])

    def __getstate__(self) -> dict[str, Any]:
        """For pickle and copy. What is compiled stays behind, and is made again when it is needed."""
        if self._model_is_lent:
            self._take_back_model()
        compiled = {"_learner_state": self._learner.get_state()} if self._learner else {}
        return vars(self) | compiled | dict.fromkeys(("_learner", "_keras_model", "_meanwhile"))
