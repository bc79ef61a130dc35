"""Simulators that do not speak Gymnasium: legacy gym, NES ROMs and Unity builds."""

import importlib.util
import os
import re
import sys
from pathlib import Path

import gymnasium

ENVS = "agentzoo_bridge.envs"
_REGISTRATION = re.compile(r"""\bregister\(\s*(?:id\s*=\s*)?["']([\w.-]+)["']\s*,""")


def register() -> None:
    gymnasium.register("nes-v0", f"{ENVS}:NESEnv")
    gymnasium.register("unity-v0", f"{ENVS}:UnityEnv", nondeterministic=True)
    gymnasium.register("gym/Legacy-v0", f"{ENVS}:BridgedGymEnv")
    gymnasium.register("gym/Snake-v0", "agentzoo_bridge.gym_snake:GymSnakeEnv")
    for name, module in _legacy_ids().items():
        if f"gym/{name}" not in gymnasium.registry:
            gymnasium.register(f"gym/{name}", f"{ENVS}:LegacyGymEnv", kwargs={"name": f"{module}:{name}"})


def _legacy_ids() -> dict[str, str]:
    """Read from the source of gym and of packages named gym_*, because importing them is slow and noisy."""
    gym = importlib.util.find_spec("gym")
    if gym is None or gym.origin is None:
        return {}
    sources = {"gym": Path(gym.origin).parent / "envs" / "__init__.py"}
    for folder in filter(os.path.isdir, sys.path):
        for name in os.listdir(folder):  # noqa: PTH208 (several times faster than Path.glob)
            if name.startswith("gym_") and name.isidentifier():
                sources.setdefault(name, Path(folder, name, "__init__.py"))
    found = {}
    for module, path in sources.items():
        text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
        if "gymnasium" not in text:
            found.update(dict.fromkeys(_REGISTRATION.findall(text), module))
    return found
