import gymnasium

from agentzoo import Preset
from agentzoo_weights import FOLDER

HUNT = {
    "hidden": (128, 128),
    "layer_norm": True,
    "normalize": False,
    "num_envs": 128,
    "batch_size": 256,
    "gamma": 0.95,
    "reward_scale": 1.0,
    "learning_rate": 1.5e-3,
    "learning_rate_final": 0.0,
    "epsilon_final": 0.01,
    "epsilon_fraction": 0.1,
    "eval_episodes": 20,
}
TEAM = HUNT | {"train_every": 4096, "epochs": 1, "q_lambda": 0.8, "steps": 6_000_000}
JOINT = HUNT | {"train_every": 2048, "updates": 16, "target_every": 4096, "n_step": 5, "dueling": True}
JOINT |= {"double": False, "reward_scale": 0.5, "buffer_size": 200_000, "learning_starts": 20_000, "steps": 5_000_000}
BEACON = {"hidden": (32, 32), "steps": 20_000, "train_every": 256, "batch_size": 64, "eval_episodes": 50}
BEACON |= {"learning_rate": 3e-3, "normalize": False}
SPREAD = {"hidden": (64, 64), "steps": 100_000, "gamma": 0.9, "learning_rate": 2e-3, "eval_episodes": 30}
HAS_SPREAD = "mpe/simple_spread-v4" in gymnasium.registry

PRESETS = [
    Preset("dqn", "hunters-v0", JOINT, weights=FOLDER / "hunters-dqn.h5"),
    Preset("pack", "hunters-v0"),
    *(Preset(agent, "hunters-v0", TEAM, weights=FOLDER / f"hunters-{agent}.h5") for agent in ("iql", "cdpg", "dial")),
    *(Preset(agent, "beacon-v0", BEACON) for agent in ("iql", "cdpg", "dial")),
    *(Preset(agent, "mpe/simple_spread-v4", SPREAD) for agent in ("iql", "cdpg", "dial") if HAS_SPREAD),
]
