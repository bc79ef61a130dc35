"""Tuned settings and shipped weights for pairs of an agent and an environment."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentzoo.registry import plugins


@dataclass(frozen=True)
class Preset:
    """An entry in the `PRESETS` list of a module registered under `agentzoo.presets`."""

    agent: str
    env: str
    settings: dict[str, Any] = field(default_factory=dict)
    env_args: dict[str, Any] = field(default_factory=dict)
    weights: Path | None = None


@functools.cache
def all_presets() -> dict[tuple[str, str], tuple[Preset, str]]:
    """Each (agent, environment) pair's preset, with the distribution that it came from."""
    found: dict[tuple[str, str], tuple[Preset, str]] = {}
    for source, point in plugins.entries(plugins.PRESETS):
        with plugins.guarded(source, f"loading presets from {point.value}"):
            for preset in point.load().PRESETS:
                if found.setdefault((preset.agent, preset.env), (preset, source))[0] is not preset:
                    plugins.report(source, f"its preset for {preset.agent} on {preset.env} is ignored: there is one.")
    return found


def find_preset(agent: str, env: str) -> Preset:
    found = all_presets().get((agent, env))
    return found[0] if found else Preset(agent, env)


def shipped() -> list[tuple[Preset, str]]:
    return [(preset, source) for preset, source in all_presets().values() if preset.weights]
