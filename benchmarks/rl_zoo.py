"""RL Baselines3 Zoo's DQN settings, under agentzoo's names, and the scores to race to."""

_NAMES = (
    *("learning_rate", "batch_size", "buffer_size", "learning_starts", "gamma"),
    *("target_every", "train_every", "updates", "epsilon_fraction", "epsilon_final"),
)
_VALUES = {
    "CartPole-v1": (2.3e-3, 64, 100_000, 1000, 0.99, 10, 256, 128, 0.16, 0.04),
    "Acrobot-v1": (6.3e-4, 128, 50_000, 0, 0.99, 250, 4, 4, 0.12, 0.1),
    "MountainCar-v0": (4e-3, 128, 10_000, 1000, 0.98, 600, 16, 8, 0.2, 0.07),
    "LunarLander-v3": (6.3e-4, 128, 50_000, 0, 0.99, 250, 4, 4, 0.12, 0.1),
}
SETTINGS = {env: dict(zip(_NAMES, values, strict=True)) for env, values in _VALUES.items()}
STEPS = {"CartPole-v1": 50_000, "Acrobot-v1": 100_000, "MountainCar-v0": 120_000, "LunarLander-v3": 100_000}
TARGETS = {"CartPole-v1": 475, "Acrobot-v1": -85, "MountainCar-v0": -110, "LunarLander-v3": 200}
HIDDEN = [256, 256]
