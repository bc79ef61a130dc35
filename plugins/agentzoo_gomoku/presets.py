from agentzoo import Preset
from agentzoo_weights import FOLDER

WEIGHTS = FOLDER / "gomoku.h5"
ENVS = ("gomoku-v0", "gomoku15-v0", "gomoku19-v0")
DQN = {"num_envs": 64, "train_every": 1024, "target_every": 2048, "n_step": 3, "gamma": 0.9, "eval_episodes": 100}
ANY_MATCH = dict.fromkeys(("size", "color", "opponent"))

PRESETS = [
    *(Preset("gomoku", env, {"steps": 300_000}, weights=WEIGHTS, good_for=ANY_MATCH) for env in ENVS),
    *(Preset("dqn", env, DQN | {"steps": 500_000}) for env in ENVS),
]
