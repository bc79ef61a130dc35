"""A zoo of Keras reinforcement-learning agents on one Gymnasium registry.

Importing this package registers every plugin's environments. It imports neither TensorFlow nor Numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

from agentzoo.agent import Agent, Origin
from agentzoo.errors import NonFiniteError, UsageError, WeightsError, ZooError
from agentzoo.files import atomic
from agentzoo.kernels import Kernels
from agentzoo.registry.plugins import register_environments
from agentzoo.registry.presets import Preset
from agentzoo.settings import Device, Settings, setting

if TYPE_CHECKING:
    from agentzoo.agents.async_q import AsyncQAgent
    from agentzoo.agents.dqn import DQNAgent, RainbowAgent
    from agentzoo.agents.pqn import PQNAgent
    from agentzoo.agents.q_settings import DQNSettings, PQNSettings
    from agentzoo.agents.scripted import ScriptedAgent
    from agentzoo.reporting.page import report
    from agentzoo.running.acting import act
    from agentzoo.running.comparing import compare
    from agentzoo.running.episodes import Episode
    from agentzoo.running.loading import load_agent
    from agentzoo.running.run import Run
    from agentzoo.running.training import train
    from agentzoo.sweeping.sweep import sweep

_LAZY = {
    "AsyncQAgent": "agents.async_q",
    "DQNAgent": "agents.dqn",
    "DQNSettings": "agents.q_settings",
    "Episode": "running.episodes",
    "RainbowAgent": "agents.dqn",
    "PQNAgent": "agents.pqn",
    "PQNSettings": "agents.q_settings",
    "ScriptedAgent": "agents.scripted",
    "act": "running.acting",
    "load_agent": "running.loading",
    "Run": "running.run",
    "compare": "running.comparing",
    "report": "reporting.page",
    "sweep": "sweeping.sweep",
    "train": "running.training",
}

__all__ = [
    "Agent",
    "AsyncQAgent",
    "Device",
    "DQNAgent",
    "DQNSettings",
    "Episode",
    "Kernels",
    "NonFiniteError",
    "Origin",
    "PQNAgent",
    "PQNSettings",
    "Preset",
    "RainbowAgent",
    "Run",
    "ScriptedAgent",
    "Settings",
    "UsageError",
    "WeightsError",
    "ZooError",
    "act",
    "atomic",
    "compare",
    "load_agent",
    "report",
    "setting",
    "sweep",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'agentzoo' has no attribute {name!r}")
    return getattr(importlib.import_module(f"agentzoo.{_LAZY[name]}"), name)


register_environments()
