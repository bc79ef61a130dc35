"""Parallelised Q-learning (Gallici et al. 2025): Q(λ) on many environments, with no replay or target network."""

import math

import numpy as np

from agentzoo.agents.q_agent import QAgent
from agentzoo.agents.q_settings import PQNSettings
from agentzoo.learning.replay import Batch
from agentzoo.learning.returns import q_lambda_returns


class PQNAgent(QAgent):
    """Q(λ) on the latest rollout of many environments, kept stable by layer normalisation."""

    Settings = PQNSettings
    defaults = {"layer_norm": True, "num_envs": 16, "train_every": 512, "learning_rate_final": 1e-4}
    image_defaults = {"hidden": (256,), "epochs": 2, "learning_rate": 2.5e-4, "overlap": True}

    def replay(self, batch_size: int | None = None) -> float | None:
        """Learn from the rollout if `train_every` new steps are in, and return the loss; else None."""
        return self._update_if_due()

    def _capacity(self, lanes: int) -> int:
        environments = min(lanes, self.settings.num_envs)  # a team has several lanes in each
        return math.ceil(self.settings.train_every / self.settings.action_repeat / environments) * lanes

    def _rows_per_round(self) -> int:
        return int(self._capacity(self.settings.num_envs) * self.settings.epochs)

    def _warming_up(self) -> bool:
        return len(self.memory) < self.memory.capacity

    def _round(self) -> float:
        settings, memory = self.settings, self.memory
        self._apply_unit()
        indices = memory.in_order()
        rollout = memory.gather(indices, settings.gamma)
        assert rollout.next_inputs is not None
        next_q = self.network(rollout.next_inputs) if settings.noisy else self.learner.explore(rollout.next_inputs)
        columns = (rollout.returns, rollout.discounts, rollout.best_of(next_q), memory.last[indices])
        rewards, discounts, next_values, last = (column.reshape(-1, memory.lanes) for column in columns)
        returns = q_lambda_returns(rewards, discounts, next_values, last, settings.q_lambda).ravel()

        size = min(settings.batch_size, len(indices))
        per_epoch = len(indices) // size
        rows = np.concatenate([self.rng.permutation(len(indices))[: per_epoch * size] for _ in range(settings.epochs)])
        batch = Batch.of_targets(rollout.inputs[rows], rollout.actions[rows], returns[rows])
        return self.update(batch, per_epoch * settings.epochs).loss
