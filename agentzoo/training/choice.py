"""The agent and the settings for an environment that has no preset. They follow from a probe of it, never from its id."""

import os
from dataclasses import dataclass, field
from typing import Any

import psutil

from agentzoo import settings as settings_module
from agentzoo.agent import Agent
from agentzoo.errors import UsageError
from agentzoo.games.spaces import count_actions, has_numbers, is_continuous, is_countable
from agentzoo.models.parts import make_encoder
from agentzoo.registry.agents import agent_class, fitting_agents
from agentzoo.training.probe import DEAR_FROM, HISTORY, Probe

#: Beyond these, Q-learning falls behind PPO where steps are cheap.
FEW_NUMBERS, FEW_ACTIONS = 16, 8
#: A step of this many seconds outweighs sending it to another process.
WORTH_WORKERS, MOST_WORKERS = 5e-4, 8


@dataclass
class Choice:
    settings: dict[str, Any] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)

    def add(self, settings: dict[str, Any], reason: str) -> None:
        if settings:
            self.settings |= settings
            spelled = " ".join(f"{name}={settings_module.as_text(value)}" for name, value in settings.items())
            self.reasons.append(f"{spelled}, since {reason}")


def choose_agent(found: Probe) -> tuple[str, str]:
    """Its name, and why."""
    observations, actions = found.spaces
    if is_continuous(actions):
        name, reason = "sac", "the actions are continuous"
    elif found.seconds_per_step >= DEAR_FROM and not agent_class("dqn").misfit(*found.spaces):
        name, reason = "dqn", "steps are dear, and replay uses each many times"
    elif is_countable(actions) and has_numbers(observations) and _is_small(found):
        name, reason = "dqn", "there are few actions and few numbers to see"
    else:
        name, reason = "ppo", "steps are cheap, and there is much to see or to choose among"
    if misfit := agent_class(name).misfit(*found.spaces):
        raise UsageError(f"Name an agent: {name} {misfit}. Those that fit: {', '.join(fitting_agents(*found.spaces))}.")
    return name, reason


def _is_small(found: Probe) -> bool:
    encoder = make_encoder(found.spaces[0], None, False)
    return (
        not encoder.dtype.names
        and len(encoder.measured) <= FEW_NUMBERS
        and count_actions(found.spaces[1]) <= FEW_ACTIONS
    )


def choose_settings(kind: type[Agent], found: Probe, given: set[str], may_copy: bool) -> Choice:
    """Never one that is `given`."""
    choice, cost = Choice(), f"a step takes {1000 * found.seconds_per_step:.2g} ms"

    def offer(settings: dict[str, Any], reason: str) -> None:
        choice.add({name: value for name, value in settings.items() if name not in given}, reason)

    if found.needs_history:
        offer({"history": HISTORY}, "earlier observations show what the latest hides")
    if found.seconds_per_step >= DEAR_FROM and not given & kind.dear_step_defaults.keys():
        offer(kind.dear_step_defaults, cost)
    if found.seconds_per_step >= WORTH_WORKERS and may_copy and (workers := min(_cores(), MOST_WORKERS)) > 1:
        offer({"workers": workers}, cost)
    return choice


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count(logical=False) or 1
