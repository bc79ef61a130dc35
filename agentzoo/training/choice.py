"""The agent and settings for an environment with no preset. They follow from a probe of it, never from its id."""

import os
from dataclasses import dataclass, field
from typing import Any

import psutil
from gymnasium import Space

from agentzoo.agents.policy_agent import PolicyAgent
from agentzoo.errors import UsageError
from agentzoo.games.spaces import count_actions, has_numbers, is_continuous, is_countable, numeric_leaves, width
from agentzoo.models.parts import make_encoder
from agentzoo.registry.agents import agent_class, fitting_agents
from agentzoo.training.probe import DEAR_FROM, HISTORY, Probe

#: Beyond these, Q-learning falls behind PPO where steps are cheap.
FEW_NUMBERS, FEW_ACTIONS = 16, 8
#: Up to this many, all can be visited often.
FEW_STATES = 10_000
#: A step of this many seconds outweighs sending it to another process.
WORTH_WORKERS, MOST_WORKERS = 5e-4, 8


@dataclass
class Choice:
    settings: dict[str, Any] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)

    def add(self, name: str, value: Any, reason: str) -> None:
        self.settings[name] = value
        self.reasons.append(f"{name}={value}, since {reason}")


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
    """A Discrete is one number, however wide its one-hot code."""
    observations, actions = found.spaces
    numbers = sum(width(leaf) for leaf, _ in numeric_leaves(observations))
    return numbers <= FEW_NUMBERS and count_actions(actions) <= FEW_ACTIONS


def _count_numbers(space: Space[Any]) -> int | None:
    """None where there is a picture, which has defaults of its own."""
    parts = make_encoder(space, None, False).parts.values()
    return None if any(part.channel_axis is not None for part in parts) else sum(len(part.measured) for part in parts)


def has_recipe(kind: type) -> bool:
    """One of its own: a parent's would overrule the defaults that make a subclass what it is."""
    return "recipe" in vars(kind)


def choose_settings(kind: type[PolicyAgent], found: Probe, given: set[str], may_copy: bool) -> Choice:
    """Never one that is `given`."""
    choice, is_dear = Choice(), found.seconds_per_step >= DEAR_FROM
    cost = f"a step takes {1000 * found.seconds_per_step:.2g} ms"
    if has_recipe(kind) and "network" not in given and (numbers := _count_numbers(found.spaces[0])):
        choice.settings = {name: value for name, value in kind.recipe(numbers, is_dear).items() if name not in given}
        if "learning_rate" in given and "learning_rate_final" in choice.settings:
            choice.settings["learning_rate_final"] = 0.0  # the recipe's may be above the rate that is given
        work = "few environments and many updates" if is_dear else "many environments and few updates"
        choice.reasons.append(f"{work}, since {cost}")
    if found.needs_history and has_recipe(kind):
        choice.add("history", HISTORY, "earlier observations show what the latest hides")
    elif "n_step" in choice.settings and is_countable(found.spaces[0]) and count_actions(found.spaces[0]) <= FEW_STATES:
        choice.add("n_step", 1, "there are few states, and longer returns would count the cost of exploring")
    workers = min(_cores(), MOST_WORKERS)
    if found.seconds_per_step >= WORTH_WORKERS and may_copy and workers > 1 and "workers" not in given:
        choice.add("workers", workers, cost)
    return choice


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count(logical=False) or 1
