"""Deep Q-learning from replay (Mnih et al. 2015), and Rainbow (Hessel et al. 2018)."""

from typing import Annotated, Any

from agentzoo.agent import Origin
from agentzoo.agents.q_agent import QAgent, QSettings
from agentzoo.learning import Outcome, linear
from agentzoo.learning.replay import ReplaySettings
from agentzoo.policies.scouts import ScoutSettings
from agentzoo.settings import Share, includes, setting


@includes(ReplaySettings, ScoutSettings)
class DQNSettings(QSettings, kw_only=True):
    target_every: Annotated[int, setting("Environment steps between updates of the target network.", ge=1)] = 128
    tau: Annotated[float, setting("How far the target network moves then: 1 copies, less is soft.", gt=0, le=1)] = 1.0
    double: Annotated[bool, setting("Choose the next action with the online network, value it with the target.")] = True
    prioritized: Annotated[bool, setting("Replay transitions with large errors more often.")] = False
    priority_exponent: Annotated[Share, setting("How strongly errors set priorities (α).")] = 0.5
    priority_correction: Annotated[Share, setting("The importance correction (β) at the start; it rises to 1.")] = 0.4
    quantiles: Annotated[
        int, setting("Quantiles of the return to learn; 1 learns its mean.", "structure", ge=1, le=256)
    ] = 1


class DQNAgent(QAgent):
    """Deep Q-learning with replay and a target network."""

    Settings = DQNSettings
    main_settings = ("hidden", "learning_rate", "gamma", "batch_size", "n_step", "epsilon_fraction", "target_every")
    image_defaults = {"hidden": (256,), "batch_size": 32, "updates": 16, "learning_rate": 3e-4, "target_every": 512}
    image_defaults |= {"overlap": True}
    checkpointed = QAgent.checkpointed | {"target_clock": "_target_clock"}
    _target_clock = _steps_at_replay = 0

    @classmethod
    def recipe(cls, numbers: int, dear_steps: bool) -> dict[str, Any]:
        network = {"hidden": (64, 64) if numbers <= 16 else (128, 128), "layer_norm": True, "dueling": True}
        learning = {"batch_size": 128, "n_step": 5, "learning_rate": 2e-3, "learning_rate_final": 5e-5}
        exploring = {"epsilon_fraction": 0.05, "scouts": 0.5, "overlap": True}
        cheap = {"num_envs": 16, "train_every": 256, "updates": 64, "target_every": 256, "steps": 150_000}
        dear = {
            "num_envs": 4,
            "train_every": 32,
            "updates": 32,
            "target_every": 64,
            "learning_starts": 400,
            "steps": 50_000,
        }
        return network | learning | exploring | (dear if dear_steps else cheap)

    def train_round(self) -> Outcome:
        return self._learn(self.settings.updates, self.settings.batch_size, max(self.steps, self._target_clock))

    def _learn_from_replay(self, updates: int, size: int) -> Outcome:
        """For `replay`. With no new steps, as on a fixed set of transitions, each call moves the target's clock."""
        elapsed, self._steps_at_replay = max(self.steps - self._steps_at_replay, 1), self.steps
        # Each size is compiled once, so odd ones are padded with rows that count for nothing.
        padded = size if size == self.settings.batch_size else max(32, 1 << (int(size) - 1).bit_length())
        return self._learn(updates, padded, self._target_clock + elapsed, counted=size)

    def _learn(self, updates: int, size: int, clock: int, counted: int | None = None) -> Outcome:
        settings, memory = self.settings, self.memory
        indices, drawn_at = memory.draw(updates * size, self.rng), memory.added
        correction = linear(settings.priority_correction, 1.0, self.progress)
        batch = memory.gather(indices, settings.gamma, settings.n_step, correction)
        if counted is not None and counted < size:
            batch.weights[:counted] *= size / counted
            batch.weights[counted:] = 0
        # The online network has not changed since the last round, so the moves due since then add up to one.
        due = clock // settings.target_every - self._target_clock // settings.target_every
        self._target_clock = clock
        outcome = self.update(batch, updates, blend=1 - (1 - settings.tau) ** due)
        memory.prioritise(indices, outcome.rows["error"], drawn_at)
        return outcome

    def start_from(self, networks: dict[str, Any], origin: Origin) -> None:
        super().start_from(networks, origin)
        self._target_clock = self._steps_at_replay = 0


class RainbowAgent(DQNAgent):
    """DQN with everything on: double, dueling, n-step, prioritised replay, quantiles and noisy layers."""

    defaults = {
        "dueling": True,
        "n_step": 3,
        "prioritized": True,
        "quantiles": 16,
        "noisy": True,
        "loss": "huber",
        "epsilon_final": 0.0,
        "epsilon_fraction": 0.1,
    }
