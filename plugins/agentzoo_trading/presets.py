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
    "learning_starts": 4096,
    "buffer_size": 200_000,
    "gamma": 0.9,
    "learning_rate": 2e-3,
    "learning_rate_final": 0.0,
    "epsilon_final": 0.1,
    "reward_scale": 0.01,
    "loss": "huber",
}
RUN = {"steps": 2_000_000}
# The network sees returns in per cent, whatever the asset and the cash.
ANY_PRICES = dict.fromkeys(("data", "split", "dayfirst", "decimal", "cash"))

PRESETS = [
    Preset("trading", "trading-v0", RUN, weights=FOLDER / "trading.h5", good_for=ANY_PRICES),
    Preset("dqn", "trading-v0", SETTINGS | RUN),
    Preset("buy-and-hold", "trading-v0"),
    Preset("macd", "trading-v0"),
]
