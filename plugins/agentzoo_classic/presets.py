from agentzoo import Preset
from agentzoo_weights import FOLDER

# Tuned to reach each task's usual target soon. Holding an action for a few steps shortens the problem.
CONTROL = {
    "hidden": (64, 64),
    "num_envs": 8,
    "n_step": 3,
    "batch_size": 128,
    "train_every": 256,
    "updates": 64,
    "target_every": 256,
    "double": False,
    "learning_rate": 2e-3,
    "learning_rate_final": 1e-4,
    "reward_scale": 0.1,
    "eval_every": 4096,
}
TABLE = {
    "hidden": (),
    "num_envs": 64,
    "batch_size": 256,
    "train_every": 1024,
    "updates": 16,
    "target_every": 1024,
    "learning_rate": 1e-2,
    "learning_rate_final": 0.0,
    "epsilon_final": 0.2,
    "reward_scale": 1.0,
    "buffer_size": 300_000,
    "steps": 300_000,
    "eval_episodes": 200,
}
SETTINGS = {
    "CartPole-v1": CONTROL | {"steps": 40_000, "n_step": 5, "eval_every": 1024},
    "Acrobot-v1": CONTROL | {"steps": 40_000, "action_repeat": 2, "dueling": True, "gamma": 0.98},
    "MountainCar-v0": CONTROL | {"steps": 100_000, "action_repeat": 3, "gamma": 0.97, "epsilon_final": 0.05},
    "LunarLander-v3": CONTROL
    | {"steps": 150_000, "action_repeat": 4, "dueling": True, "gamma": 0.98, "n_step": 2}
    | {"reward_scale": 0.05, "epsilon_fraction": 0.1, "eval_every": 10_240},
    "FrozenLake-v1": TABLE,
    "Taxi-v4": TABLE,
    "Blackjack-v1": TABLE | {"hidden": (64, 64), "learning_rate": 1e-3, "gamma": 1.0},
}

PRESETS = [
    Preset("dqn", env, settings, weights=FOLDER / f"{env.partition('-')[0].lower()}-dqn.h5")
    for env, settings in SETTINGS.items()
]
ASYNC = {"num_envs": 8, "layer_norm": True, "reward_scale": 0.1, "target_every": 400, "learning_rate": 2e-3}
PRESETS += [Preset("async-q", "CartPole-v1", ASYNC | {"steps": 200_000, "eval_every": 5000})]
