"""Returns computed over a whole rollout."""

import numpy as np


def q_lambda_returns(
    rewards: np.ndarray, discounts: np.ndarray, next_values: np.ndarray, last: np.ndarray, q_lambda: float
) -> np.ndarray:
    """Peng's Q(λ) (Peng and Williams 1996). All are [time, lanes]; `last` marks where no step follows."""
    returns = np.zeros_like(rewards)
    later = next_values[-1]
    for t in reversed(range(len(rewards))):
        mixed = np.where(last[t], next_values[t], q_lambda * later + (1 - q_lambda) * next_values[t])
        later = returns[t] = rewards[t] + discounts[t] * mixed
    return returns
