"""Settling a guess about a weights file by playing it."""

import contextlib
import logging

import numpy as np

from agentzoo.agent import Agent
from agentzoo.registry.agents import agent_class
from agentzoo.registry.environments import Environment
from agentzoo.running.episodes import HEAVY_FROM, Player
from agentzoo.running.plan import TRIAL_SEEDS
from agentzoo.spaces import width

EPISODES, HEAVY_EPISODES, MAX_STEPS = 12, 4, 1000
STANDARD_ERRORS = 3

log = logging.getLogger("agentzoo")


def better_guess(environment: Environment, usual: Agent, rival: Agent) -> Agent:
    """The usual reading, unless the rival clearly beats both it and random play."""
    random = agent_class("random")(usual.observation_space, usual.action_space)
    count = EPISODES if width(usual.observation_space) < HEAVY_FROM else HEAVY_EPISODES
    with contextlib.closing(Player(environment, MAX_STEPS)) as player:
        scores = [player.evaluate(agent, range(TRIAL_SEEDS, TRIAL_SEEDS + count)) for agent in (usual, rival, random)]
    switch = clearly_better(*scores)
    ((name, value),) = usual.second_guess.items()
    kept = getattr(usual.settings, name)
    log.warning(
        "In a trial of %d episodes %s scored %.1f, %s %.1f and random play %.1f: using %s (or use --set %s=%s).",
        *(count, kept, scores[0].mean(), value, scores[1].mean(), scores[2].mean()),
        *((value, name, kept) if switch else (kept, name, value)),
    )
    return rival if switch else usual


def clearly_better(usual: np.ndarray, rival: np.ndarray, random: np.ndarray) -> bool:
    """Beyond chance against both, and with at least twice the usual reading's gain over random play."""

    def beats(other: np.ndarray) -> bool:
        standard_error = np.sqrt((rival.var(ddof=1) + other.var(ddof=1)) / len(rival))
        return bool(rival.mean() - other.mean() > STANDARD_ERRORS * standard_error)

    return beats(usual) and beats(random) and rival.mean() - random.mean() > 2 * (usual.mean() - random.mean())
