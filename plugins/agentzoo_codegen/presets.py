from agentzoo import Preset
from agentzoo_weights import FOLDER

PRESETS = [
    Preset("codegen", "codegen-v0", {"steps": 50_000_000, "eval_episodes": 1}, weights=FOLDER / "codegen.h5"),
    Preset("dqn", "codegen-v0", {"steps": 10_000, "hidden": (64,), "gamma": 0.9, "eval_episodes": 1}),
    Preset("enumerate", "codegen-v0"),
]
