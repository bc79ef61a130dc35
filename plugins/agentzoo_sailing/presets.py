from agentzoo import Preset
from agentzoo_weights import FOLDER

SETTINGS = {
    "hidden": (64, 64),
    "dueling": True,
    "num_envs": 128,
    "batch_size": 256,
    "train_every": 2048,
    "updates": 32,
    "target_every": 2048,
    "learning_starts": 8192,
    "buffer_size": 200_000,
    "gamma": 0.97,
    "n_step": 2,
    "learning_rate": 2e-3,
    "learning_rate_final": 0.0,
    "epsilon_final": 0.03,
    # Episodes have one length, so a shift changes no policy; it keeps values near 0, where small gaps show.
    "reward_shift": -0.83,
    "reward_scale": 1.0,
}
RUN = {"steps": 2_000_000, "eval_episodes": 200}
WINDS = {"heading": None, "spread": (0, 3), "gust": (0, 3)}

PRESETS = [
    Preset("sailing", "sailing-v0", RUN, weights=FOLDER / "sailing.h5", good_for=WINDS),
    Preset("dqn", "sailing-v0", SETTINGS | RUN),
    Preset("helmsman", "sailing-v0"),
]
