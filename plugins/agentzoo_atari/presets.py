import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

from gymnasium.envs.registration import EnvSpec

import agentzoo
from agentzoo import Preset
from agentzoo_weights import FOLDER

#: The arguments of a game that the native vector environment takes too.
NATIVE_ARGS = {"game", "repeat_action_probability", "full_action_space", "max_num_frames_per_episode"}
SCREEN_SETTINGS = ("screen_size", "grayscale", "frame_skip", "max_pool", "noop_max", "fire_reset")


def preprocessed(spec: EnvSpec, args: Mapping[str, Any], settings: Mapping[str, Any]) -> EnvSpec:
    """The game as the agent's settings want it, with the id's own sticky actions."""
    screen: Any = agentzoo.DQNSettings.parse({name: settings[name] for name in SCREEN_SETTINGS if name in settings})
    if screen.screen_size is None:
        return spec
    if others := sorted(args.keys() - NATIVE_ARGS - {"max_episode_steps"}):
        logging.getLogger("agentzoo").warning(
            "With %s, the game runs in its plain form: frame_skip, max_pool, noop_max and fire_reset do not apply.",
            " and ".join(others),
        )
        return spec
    native = {name: value for name, value in spec.kwargs.items() if name in NATIVE_ARGS}
    native |= {"img_height": screen.screen_size, "img_width": screen.screen_size, "grayscale": screen.grayscale}
    native |= {"frameskip": screen.frame_skip, "maxpool": screen.max_pool}
    native |= {"noop_max": screen.noop_max, "use_fire_reset": screen.fire_reset}
    single, batched = "agentzoo_atari.env:Atari", "agentzoo_atari.env:AtariBatch"
    return dataclasses.replace(spec, entry_point=single, vector_entry_point=batched, kwargs=native)


STANDARD = {"screen_size": 84, "history": 4, "life_loss": True, "reward_clip": 1.0, "overlap": True}
STANDARD |= {"eval_episodes": 4, "checkpoint_every": 300.0, "epsilon_fraction": 0.1}
REPLAY = STANDARD | {
    "hidden": (512,),
    "loss": "huber",
    "n_step": 3,
    "learning_rate": 1e-4,
    "learning_starts": 10_000,
    "train_every": 32,
    "updates": 8,
    "target_every": 2000,
    "steps": 2_000_000,
}
# The lighter network of Mnih et al. 2013, which does a third of the work.
LIGHT = STANDARD | {"convolutions": (16, 8, 4, 32, 4, 2), "hidden": (256,), "steps": 5_000_000}
SETTINGS = {
    "dqn": REPLAY | {"epsilon_final": 0.01},
    "rainbow": REPLAY,
    "pqn": LIGHT
    | {"num_envs": 32, "train_every": 1024, "batch_size": 64, "epsilon_final": 0.005}
    | {"learning_rate": 5e-4, "learning_rate_final": 0.0},
    "ppo": {name: value for name, value in LIGHT.items() if name not in ("overlap", "epsilon_fraction")}
    | {"clip_range": 0.1, "learning_rate": 5e-4},
    "async-q": LIGHT
    | {"num_envs": 8, "layer_norm": True, "learning_rate": 5e-4, "target_every": 2000, "overlap": False},
}
# Stay, up and down: Pong's other three actions do the same as these.
PONG = {"actions": (0, 2, 3), "dueling": True, "q_lambda": 0.85, "epsilon_fraction": 0.03, "epsilon_final": 0.003}
PONG |= {"steps": 4_000_000, "eval_every": 800_000, "eval_episodes": 30}  # fewer games pick a lucky model

PRESETS = [
    *(Preset(agent, "ale_py.env:AtariEnv", settings, adapt=preprocessed) for agent, settings in SETTINGS.items()),
    Preset(
        "pqn",
        "ALE/Pong-v5",
        SETTINGS["pqn"] | PONG,
        weights=FOLDER / "pong-pqn.h5",
        adapt=preprocessed,
        good_for={"max_num_frames_per_episode": None},
    ),
]
