"""Parallelised Q-learning (Gallici et al. 2025): Q(λ) on many environments, with no replay or target network."""

from typing import Annotated

import numpy as np

from agentzoo.agents.q_agent import QAgent, QSettings
from agentzoo.learning import Batch, Outcome
from agentzoo.settings import Share, setting


class PQNSettings(QSettings, kw_only=True):
    q_lambda: Annotated[Share, setting("λ: 0 bootstraps after one step, 1 after the whole rollout.")] = 0.65
    epochs: Annotated[int, setting("Passes over each rollout of train_every steps.", ge=1, le=1000)] = 4


class PQNAgent(QAgent):
    """Q(λ) on the latest rollout of many environments, kept stable by layer normalisation."""

    Settings = PQNSettings
    main_settings = ("hidden", "learning_rate", "gamma", "q_lambda", "num_envs", "train_every", "epsilon_fraction")
    on_policy = True
    defaults = {"layer_norm": True, "num_envs": 16, "train_every": 512, "learning_rate_final": 1e-4}
    image_defaults = {"hidden": (256,), "epochs": 2, "learning_rate": 2.5e-4, "overlap": True}

    def train_round(self) -> Outcome:
        settings, rollout = self.settings, self.memory
        self.measure(None)
        batch = rollout.batch(settings.gamma)
        next_q = self.network(batch.next_inputs) if settings.noisy else self.forward(batch.next_inputs)
        returns = rollout.lambda_returns(batch, batch.best_of(next_q), settings.q_lambda)
        epochs = np.concatenate([rollout.minibatches(settings.batch_size, self.rng) for _ in range(settings.epochs)])
        rows = epochs.ravel()
        return self.update(Batch.of_targets(batch.inputs[rows], batch.actions[rows], returns[rows]), len(epochs))

    def _rows_per_round(self) -> int:
        return int(super()._rows_per_round() * self.settings.epochs)
