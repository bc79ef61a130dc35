"""The most that trading could make."""

import gymnasium

FEE, CASH = 0.001, 10_000


def hindsight_profit(data, seed):
    """The most that long-only trades could make. Shares may be split, so it is an upper bound."""
    env, cash, shares, ended = gymnasium.make("trading-v0", data=data), CASH, 0, False
    env.reset(seed=seed)
    while not ended:
        *_, ended, info = env.step(1)
        cash, shares = max(cash, shares * info["close"] * (1 - FEE)), max(shares, cash / info["close"] / (1 + FEE))
    return max(cash, shares * info["close"]) - CASH
