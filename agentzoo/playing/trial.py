"""Settling a guess about a weights file by playing it."""

import contextlib
import itertools
import logging
from typing import Any

import numpy as np

from agentzoo.agent import Agent
from agentzoo.games.seeds import TRIAL_SEEDS
from agentzoo.games.spaces import width
from agentzoo.playing.player import HEAVY_FROM, Player
from agentzoo.registry.agents import agent_class
from agentzoo.registry.environments import Environment

EPISODES, HEAVY_EPISODES, MAX_STEPS = 12, 4, 1000
STANDARD_ERRORS = 3

log = logging.getLogger("agentzoo")


def other_readings(usual: Agent) -> list[dict[str, Any]]:
    """The settings of every other way to settle what the agent had to guess."""
    guesses = usual.second_guess.items()
    return [dict(chosen) for count in range(len(guesses)) for chosen in itertools.combinations(guesses, count + 1)]


def better_guess(environment: Environment, usual: Agent, *rivals: Agent) -> Agent:
    """The usual reading, unless a rival clearly beats both it and random play. Rivals are as in `other_readings`."""
    random = agent_class("random")(usual.observation_space, usual.action_space)
    count = EPISODES if width(usual.observation_space) < HEAVY_FROM else HEAVY_EPISODES
    seeds = range(TRIAL_SEEDS, TRIAL_SEEDS + count)
    with contextlib.closing(Player(environment, MAX_STEPS)) as player:
        first, *others, chance = (player.evaluate(agent, seeds) for agent in (usual, *rivals, random))
    best = int(np.argmax([scores.mean() for scores in others]))
    switch, changes = clearly_better(first, others[best], chance), other_readings(usual)[best]
    kept = {name: getattr(usual.settings, name) or "default" for name in changes}
    used, unused = (changes, kept) if switch else (kept, changes)
    log.warning(
        "In a trial of %d episodes %s scored %.1f, %s %.1f and random play %.1f: using %s (or use %s).",
        *(count, _spelled(kept), first.mean(), _spelled(changes), others[best].mean(), chance.mean()),
        *(_spelled(used), " ".join(f"--set {name}={value}" for name, value in unused.items())),
    )
    if max(first.mean(), others[best].mean()) <= chance.mean():
        log.warning(
            "No reading beat random play, so the trial settles nothing: the network is barely trained, or was built or "
            "fed in another way. If you have its architecture, give it with --set network=FILE."
        )
    return rivals[best] if switch else usual


def _spelled(settings: dict[str, Any]) -> str:
    return " with ".join(value if name == "activation" else f"{name}={value}" for name, value in settings.items())


def clearly_better(usual: np.ndarray, rival: np.ndarray, random: np.ndarray) -> bool:
    """Beyond chance against both, and with at least twice the usual reading's gain over random play."""

    def beats(other: np.ndarray) -> bool:
        standard_error = np.sqrt((rival.var(ddof=1) + other.var(ddof=1)) / len(rival))
        return bool(rival.mean() - other.mean() > STANDARD_ERRORS * standard_error)

    return beats(usual) and beats(random) and rival.mean() - random.mean() > 2 * (usual.mean() - random.mean())
