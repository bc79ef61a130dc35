from typing import Any

from agentzoo import Preset
from agentzoo_weights import FOLDER

SETTINGS = {
    "hidden": (128, 128),
    "dueling": True,
    "num_envs": 128,
    "batch_size": 256,
    "train_every": 2048,
    "updates": 24,
    "target_every": 2048,
    "learning_starts": 20_000,
    "buffer_size": 300_000,
    "layer_norm": True,
    "gamma": 0.95,
    "n_step": 3,
    "reward_scale": 0.2,
    "learning_rate": 2e-3,
    "learning_rate_final": 0.0,
    "epsilon_final": 0.05,
    "steps": 3_000_000,
    "eval_every": 1_500_000,
    "eval_episodes": 10_000,  # a return depends far more on its start than on the driver
}
# There is one car, so nothing can be evaluated beside the training; small rounds keep it from waiting.
LIVE = SETTINGS | {"num_envs": 1, "batch_size": 64, "train_every": 8, "updates": 1, "learning_starts": 400}
LIVE |= {"learning_rate": 1e-4, "learning_rate_final": None, "epsilon_final": 0.05, "steps": 10_000, "eval_every": 0}
# These say how to reach and see the car; the game is the same.
ANY_CAR = dict.fromkeys(("host", "camera_port", "command_port", "front", "rear", "arena_radius"))
ANY_CAR |= dict.fromkeys(("steering", "throttle", "start_radius", "stall", "patience"))


def _simulated_car() -> Any:
    from agentzoo_car.simulated import driving

    return driving()


PRESETS = [
    Preset("dqn", "car-v0", SETTINGS, weights=FOLDER / "car-dqn.h5", good_for={"lag": (0, 2), "steps": None}),
    Preset("dqn", "car-live-v0", LIVE, weights=FOLDER / "car-dqn.h5", stand_in=_simulated_car, good_for=ANY_CAR),
]
