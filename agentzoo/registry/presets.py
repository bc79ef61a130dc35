"""Tuned settings and shipped weights for pairs of an agent and an environment."""

import contextlib
import functools
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from agentzoo.registry import plugins


@dataclass(frozen=True)
class Preset:
    """An entry in the `PRESETS` list of a module registered under `agentzoo.presets`."""

    agent: str
    #: An id, or an entry point such as "ale_py.env:AtariEnv" for every id of it that has no preset of its own.
    env: str
    settings: dict[str, Any] = field(default_factory=dict)
    env_args: dict[str, Any] = field(default_factory=dict)
    weights: Path | None = None
    #: Given the environment's spec, its arguments and the agent's settings, returns the spec to make instead.
    adapt: Callable[[EnvSpec, Mapping[str, Any], Mapping[str, Any]], EnvSpec] = lambda spec, args, settings: spec
    #: For `weights check`: starts what stands in for hardware, and gives the arguments that reach it.
    stand_in: Callable[[], contextlib.AbstractContextManager[dict[str, Any]]] = lambda: contextlib.nullcontext({})
    #: The arguments under which the weights still play their game: each at any value (None), or from least to most.
    #: Under any other change of an argument, there are no shipped weights.
    good_for: Mapping[str, tuple[float, float] | None] = field(default_factory=dict)

    def covers(self, name: str, value: Any) -> bool:
        """Whether `good_for` has that value, or every one in a list."""
        if (ends := self.good_for.get(name)) is None:
            return name in self.good_for
        values = value if isinstance(value, list | tuple) else [value]
        return all(isinstance(one, numbers.Real) and ends[0] <= float(one) <= ends[1] for one in values)

    @property
    def example_env(self) -> str:
        """An id that it applies to."""
        return next((spec.id for spec in gymnasium.registry.values() if spec.entry_point == self.env), self.env)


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


def find_preset(agent: str, spec: EnvSpec) -> Preset:
    found = all_presets().get((agent, spec.id)) or all_presets().get((agent, str(spec.entry_point)))
    return found[0] if found else Preset(agent, spec.id)


def presets_for(spec: EnvSpec) -> list[Preset]:
    """Each agent's, with those for this very id first."""
    every = [preset for preset, _ in all_presets().values()]
    return [one for key in (spec.id, str(spec.entry_point)) for one in every if one.env == key]


def shipped() -> list[tuple[Preset, str]]:
    return [(preset, source) for preset, source in all_presets().values() if preset.weights]
