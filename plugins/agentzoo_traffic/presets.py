from agentzoo import Preset
from agentzoo_weights import FOLDER

SETTINGS = {
    "hidden": (128, 128),
    "dueling": True,
    "layer_norm": True,
    "num_envs": 128,
    "batch_size": 256,
    "train_every": 2048,
    "updates": 16,
    "target_every": 4096,
    "learning_starts": 20_000,
    "buffer_size": 300_000,
    "gamma": 0.9,
    "n_step": 2,
    "reward_scale": 1.0,
    "learning_rate": 1.5e-3,
    "learning_rate_final": 0.0,
    "epsilon_final": 0.02,
    "epsilon_fraction": 0.05,
    "steps": 4_000_000,
    "eval_episodes": 100,
}
ROUTES = {"routes": True}

PRESETS = [
    Preset("dqn", "traffic-v0", SETTINGS, ROUTES, FOLDER / "traffic-dqn.h5", good_for={"bias": (0.5, 0.8)}),
    Preset("admit-now", "traffic-v0", env_args=ROUTES),
    Preset("fixed-cycle", "traffic-v0"),
    Preset("longest-queue", "traffic-v0"),
]
