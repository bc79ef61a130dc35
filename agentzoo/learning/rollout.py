"""The latest steps of several environments, in order of time, and the returns computed over them."""

import numpy as np

from agentzoo.learning.replay import Batch, Replay


class Rollout(Replay):
    """Its batches and columns hold every transition, oldest row first."""

    def batch(self, gamma: float) -> Batch:
        return self.gather(self.in_order(), gamma)

    def whole(self, name: str) -> np.ndarray | None:
        return self.column(name, self.in_order())

    def lambda_returns(self, batch: Batch, next_values: np.ndarray, decay: float) -> np.ndarray:
        """Less each row's own value, these are its generalised advantages (Schulman et al. 2016)."""
        columns = (batch.returns, batch.discounts, next_values, self.last[self.in_order()])
        rewards, discounts, next_values, last = (column.reshape(-1, self.num_envs) for column in columns)
        return lambda_returns(rewards, discounts, next_values, last, decay).ravel()

    def minibatches(self, size: int, rng: np.random.Generator, length: int = 1) -> np.ndarray:
        """One epoch's rows as [minibatches, sequences, length], where a sequence is one environment's steps."""
        times = len(self) // self.num_envs
        length = min(length, times)
        firsts = np.unique(np.minimum(np.arange(0, times, length), times - length))
        starts = (firsts[:, None] * self.num_envs + np.arange(self.num_envs)).ravel()
        count = min(max(size // length, 1), len(starts))
        chosen = starts[rng.permutation(len(starts))[: len(starts) // count * count]]
        return chosen.reshape(-1, count, 1) + np.arange(length) * self.num_envs


def lambda_returns(
    rewards: np.ndarray, discounts: np.ndarray, next_values: np.ndarray, last: np.ndarray, decay: float
) -> np.ndarray:
    """The λ-return, which with maxima for values is Peng's Q(λ). All are [time, environments].

    `last` marks where no step follows: there the return bootstraps, unless its discount is zero.
    """
    returns = np.zeros_like(rewards)
    later = next_values[-1]
    for t in reversed(range(len(rewards))):
        mixed = np.where(last[t], next_values[t], decay * later + (1 - decay) * next_values[t])
        later = returns[t] = rewards[t] + discounts[t] * mixed
    return returns
