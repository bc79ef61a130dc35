from agentzoo import Preset
from agentzoo_weights import FOLDER

VIEW = {"view": "ego", "actions": "relative"}
SHARED = {
    "hidden": (192, 128),
    "layer_norm": True,
    "normalize": False,
    "loss": "squared",
    "num_envs": 512,
    "learning_rate": 2e-3,
    "learning_rate_final": 0.0,
    "epsilon_final": 0.0002,
    "epsilon_fraction": 0.15,
    "reward_scale": 0.3,
    "penalty_scale": 5.0,
    "steps": 10_000_000,
    "eval_episodes": 100,
}
REPLAY = {
    "buffer_size": 65_536,
    "learning_starts": 8192,
    "batch_size": 256,
    "train_every": 4096,
    "updates": 32,
    "target_every": 4096,
    "n_step": 8,
    "double": False,
}
# Every safe game ends with the same return, so only a short horizon makes speed count.
GUARDED = {"gamma": 0.97, "n_step": 4, "epsilon_final": 0.005, "eval_episodes": 20, "steps": 3_000_000}
# The safety rule fills any field; `dqn` has only its network, which knows one.
ANY_SIZE = {"size": None}

PRESETS = [
    Preset("dqn", "snake-v0", SHARED | REPLAY, VIEW, FOLDER / "snake-dqn.h5"),
    Preset("rainbow", "snake-v0", SHARED | REPLAY | {"double": True, "loss": "huber"}, VIEW),
    Preset("pqn", "snake-v0", SHARED | {"train_every": 16_384, "batch_size": 512, "epochs": 1, "q_lambda": 0.85}, VIEW),
    Preset(
        "snake", "snake-v0", SHARED | REPLAY | GUARDED, VIEW | {"view": "lanes"}, FOLDER / "snake.h5", good_for=ANY_SIZE
    ),
    Preset("hamilton", "snake-v0"),
]
