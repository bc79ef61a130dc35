"""The shipped classic agents: tabular ones exactly, beside the optimum; the others over 500 fresh episodes."""

import gymnasium
import measuring  # noqa: F401 (it puts the tests' `support` on the path)
from support.tables import blackjack_values, table_values

import agentzoo

if __name__ == "__main__":
    for name in ("FrozenLake-v1", "Taxi-v4", "Blackjack-v1"):
        shipped = agentzoo.load_agent("dqn", name)
        values = blackjack_values(shipped) if name == "Blackjack-v1" else table_values(gymnasium.make(name), shipped)
        print(f"{name}: {values[0]:.4f}, optimum {values[1]:.4f}")
    for name in ("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "LunarLander-v3"):
        print(f"{name}: {agentzoo.act(name, 'dqn', episodes=500, seed=10**6).mean_return:.1f}")
