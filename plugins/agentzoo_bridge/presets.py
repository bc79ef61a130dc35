from agentzoo import Preset
from agentzoo_weights import FOLDER

GYM_SNAKE = {
    "history": 4,
    "hidden": (128, 128),
    "layer_norm": True,
    "num_envs": 64,
    "batch_size": 256,
    "train_every": 1024,
    "updates": 32,
    "target_every": 2048,
    "n_step": 3,
    "gamma": 0.97,
    "learning_rate": 2e-3,
    "learning_rate_final": 0.0,
    "epsilon_final": 0.005,
    "epsilon_fraction": 0.1,
    "reward_scale": 0.01,
    "steps": 2_000_000,
    "eval_episodes": 50,
}
# Each copy of these is a process.
ONE_COPY: dict[str, float] = {"num_envs": 1}
PIXELS = {"num_envs": 2, "history": 4, "reward_clip": 1.0, "eval_episodes": 2}

PRESETS = [
    Preset("dqn", "gym/Snake-v0", GYM_SNAKE, weights=FOLDER / "gym-snake-dqn.h5"),
    *(
        Preset(agent, env, settings)
        for agent in ("dqn", "rainbow", "pqn")
        for env, settings in {"nes-v0": PIXELS, "unity-v0": ONE_COPY, "gym/Legacy-v0": ONE_COPY}.items()
    ),
]
