from agentzoo import Preset

PENDULUM = {"learning_rate": 1e-3, "hidden": (128, 128), "steps": 20_000}
# RL Baselines3 Zoo's.
CARTPOLE_DQN = {
    "hidden": (256, 256),
    "learning_rate": 2.3e-3,
    "batch_size": 64,
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "target_update_interval": 10,
    "train_freq": 256,
    "gradient_steps": 128,
    "exploration_fraction": 0.16,
    "exploration_final_eps": 0.04,
    "steps": 50_000,
}

PRESETS = [
    Preset("sb3-sac", "Pendulum-v1", PENDULUM),
    Preset("sb3-td3", "Pendulum-v1", PENDULUM | {"gamma": 0.98, "learning_starts": 1000}),
    Preset("sb3-dqn", "CartPole-v1", CARTPOLE_DQN),
]
