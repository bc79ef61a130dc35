"""RL Baselines3 Zoo's DQN settings, under agentzoo's names, and the scores to race to."""

_ACROBOT = dict(
    learning_rate=6.3e-4, batch_size=128, buffer_size=50_000, learning_starts=0, gamma=0.99,
    target_every=250, train_every=4, updates=4, epsilon_fraction=0.12, epsilon_final=0.1,
)  # fmt: skip

SETTINGS = {
    "CartPole-v1": dict(
        learning_rate=2.3e-3, batch_size=64, buffer_size=100_000, learning_starts=1000, gamma=0.99,
        target_every=10, train_every=256, updates=128, epsilon_fraction=0.16, epsilon_final=0.04,
    ),
    "Acrobot-v1": _ACROBOT,
    "MountainCar-v0": dict(
        learning_rate=4e-3, batch_size=128, buffer_size=10_000, learning_starts=1000, gamma=0.98,
        target_every=600, train_every=16, updates=8, epsilon_fraction=0.2, epsilon_final=0.07,
    ),
    "LunarLander-v3": _ACROBOT,
}  # fmt: skip
STEPS = {"CartPole-v1": 50_000, "Acrobot-v1": 100_000, "MountainCar-v0": 120_000, "LunarLander-v3": 100_000}
TARGETS = {"CartPole-v1": 475, "Acrobot-v1": -85, "MountainCar-v0": -110, "LunarLander-v3": 200}
HIDDEN = [256, 256]
