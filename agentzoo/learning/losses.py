"""The parts of the Q-learning loss, as pure functions. B is the batch, A the actions, N the quantiles."""

from typing import Any

import numpy as np

from agentzoo.learning.tensors import Tensor, ops


def pick(values: Tensor, actions: Tensor) -> Tensor:
    """[B, A, N] at actions [B] -> [B, N]."""
    chosen = ops.equal(ops.cast(actions, "int32")[:, None], np.arange(values.shape[1], dtype=np.int32))
    return ops.sum(ops.where(chosen[:, :, None], values, 0.0), axis=1)


def greedy(values: Tensor, legal: Tensor | None) -> Tensor:
    """The best legal action [B] under values [B, A, N]."""
    means = ops.mean(values, axis=2)
    return ops.argmax(means if legal is None else ops.where(legal > 0, means, -np.inf), axis=1)


def targets(returns: Tensor, discounts: Tensor, evaluating: Tensor, selecting: Tensor, legal: Tensor | None) -> Tensor:
    """[B, N]. With the online network selecting, this is double Q-learning (van Hasselt et al. 2016)."""
    return returns[:, None] + discounts[:, None] * pick(evaluating, greedy(selecting, legal))


def huber(errors: Tensor) -> Tensor:
    return ops.where(ops.abs(errors) <= 1.0, squared(errors), ops.abs(errors) - 0.5)


def squared(errors: Tensor) -> Tensor:
    return 0.5 * errors * errors


def td_loss(predicted: Tensor, target: Tensor, penalty: Any) -> Tensor:
    """[B, N], [B, N] -> [B]. With N > 1, quantile regression (Dabney et al. 2018)."""
    count = predicted.shape[1]
    if count == 1:
        return penalty(target - predicted)[:, 0]
    errors = target[:, None, :] - predicted[:, :, None]
    fractions = ((np.arange(count, dtype=np.float32) + 0.5) / count)[:, None]
    return ops.mean(ops.where(errors < 0, 1 - fractions, fractions) * penalty(errors), axis=(1, 2))
