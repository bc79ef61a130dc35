"""Deep Q-learning from replay (Mnih et al. 2015), and Rainbow (Hessel et al. 2018)."""

from typing import Any

from agentzoo.agents.q_agent import QAgent
from agentzoo.agents.q_settings import DQNSettings
from agentzoo.errors import UsageError
from agentzoo.files import PathLike
from agentzoo.learning.replay import Replay
from agentzoo.learning.schedules import linear

DEFAULT_CAPACITY, DEFAULT_BYTES = 100_000, 10**9


class DQNAgent(QAgent):
    """Deep Q-learning with replay and a target network."""

    Settings = DQNSettings
    image_defaults = {"hidden": (256,), "batch_size": 32, "updates": 16, "learning_rate": 3e-4, "target_every": 512}
    image_defaults |= {"overlap": True}
    _checkpointed = (*QAgent._checkpointed, "_target_clock")

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        super().__init__(observation_space, action_space, seed=seed, **settings)
        self._target_clock = 0
        self._steps_at_replay = 0

    def replay(self, batch_size: int | None = None) -> float | None:
        """One update. Returns its loss, or None while the memory holds less than a batch."""
        size = self.settings.batch_size if batch_size is None else batch_size
        if size < 1:
            raise UsageError(f"The batch size must be at least 1, not {size}.")
        if len(self.memory) < size or ("learning_starts" in self.user_settings and self._warming_up()):
            return None
        # With no new steps, as on a fixed set of transitions, each call moves the target's clock instead.
        elapsed, self._steps_at_replay = max(self.steps - self._steps_at_replay, 1), self.steps
        # Each size is compiled once, so odd ones are padded with rows that count for nothing.
        padded = size if size == self.settings.batch_size else max(32, 1 << (int(size) - 1).bit_length())
        return self._learn_from_replay(1, padded, self._target_clock + elapsed, counted=size)

    def load(self, path: PathLike) -> None:
        super().load(path)
        self._target_clock = self._steps_at_replay = 0

    def _capacity(self, lanes: int) -> int:
        fitting = DEFAULT_BYTES // Replay.bytes_needed(1, self._encoder.shape, self._encoder.dtype)
        return int(self.settings.buffer_size or min(DEFAULT_CAPACITY, fitting))

    def _rows_per_round(self) -> int:
        return int(self.settings.updates * self.settings.batch_size)

    def _warming_up(self) -> bool:
        return bool(self.steps <= self.settings.learning_starts)

    def _round(self) -> float:
        clock = max(self.steps, self._target_clock)
        return self._learn_from_replay(self.settings.updates, self.settings.batch_size, clock)

    def _learn_from_replay(self, updates: int, size: int, clock: int, counted: int | None = None) -> float:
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
        memory.prioritise(indices, outcome.errors, drawn_at)
        return outcome.loss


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
