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
from agentzoo.settings import Device, Settings, includes, setting

if TYPE_CHECKING:
    from agentzoo.agents.agent_settings import OffPolicySettings, PolicySettings
    from agentzoo.agents.async_q import AsyncQAgent
    from agentzoo.agents.dqn import DQNAgent, DQNSettings, RainbowAgent
    from agentzoo.agents.learning_agent import LearningAgent
    from agentzoo.agents.policy_agent import PolicyAgent
    from agentzoo.agents.ppo import PPOAgent, PPOSettings
    from agentzoo.agents.pqn import PQNAgent, PQNSettings
    from agentzoo.agents.sac import SACAgent, SACSettings
    from agentzoo.agents.scripted import ScriptedAgent
    from agentzoo.games.vectors import Episode
    from agentzoo.playing.act import act
    from agentzoo.playing.compare import compare
    from agentzoo.playing.setup import load_agent
    from agentzoo.reporting.page import report
    from agentzoo.training.run import Run
    from agentzoo.training.sweeps.sweep import sweep
    from agentzoo.training.train import train

_LAZY = {
    "AsyncQAgent": "agents.async_q",
    "DQNAgent": "agents.dqn",
    "DQNSettings": "agents.dqn",
    "Episode": "games.vectors",
    "LearningAgent": "agents.learning_agent",
    "OffPolicySettings": "agents.agent_settings",
    "PolicyAgent": "agents.policy_agent",
    "PolicySettings": "agents.agent_settings",
    "PPOAgent": "agents.ppo",
    "PPOSettings": "agents.ppo",
    "PQNAgent": "agents.pqn",
    "PQNSettings": "agents.pqn",
    "RainbowAgent": "agents.dqn",
    "Run": "training.run",
    "SACAgent": "agents.sac",
    "SACSettings": "agents.sac",
    "ScriptedAgent": "agents.scripted",
    "act": "playing.act",
    "compare": "playing.compare",
    "load_agent": "playing.setup",
    "report": "reporting.page",
    "sweep": "training.sweeps.sweep",
    "train": "training.train",
}

__all__ = [
    "Agent",
    "AsyncQAgent",
    "DQNAgent",
    "DQNSettings",
    "Device",
    "Episode",
    "Kernels",
    "LearningAgent",
    "NonFiniteError",
    "OffPolicySettings",
    "Origin",
    "PPOAgent",
    "PPOSettings",
    "PQNAgent",
    "PQNSettings",
    "PolicyAgent",
    "PolicySettings",
    "Preset",
    "RainbowAgent",
    "Run",
    "SACAgent",
    "SACSettings",
    "ScriptedAgent",
    "Settings",
    "UsageError",
    "WeightsError",
    "ZooError",
    "act",
    "atomic",
    "compare",
    "includes",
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
