"""What a step of an environment costs."""

import contextlib
import time

import numpy as np

from agentzoo.agent import Agent
from agentzoo.games.seeds import TRIAL_SEEDS
from agentzoo.playing.player import Player
from agentzoo.registry.agents import agent_class
from agentzoo.registry.environments import Environment

STEPS, MAX_SECONDS = 5, 0.5


def seconds_per_step(environment: Environment, agent: Agent) -> float:
    """The median of a few random steps, which passes over a first one that compiles or connects."""
    random, times = agent_class("random")(agent.observation_space, agent.action_space), []

    def note(steps: int) -> None:
        times.append(time.perf_counter())
        if len(times) > STEPS or len(times) > 1 and times[-1] - times[0] > MAX_SECONDS:
            raise TimeoutError

    with contextlib.closing(Player(environment)) as player, contextlib.suppress(TimeoutError):
        player.on_steps = note
        list(player.play(random, range(TRIAL_SEEDS, TRIAL_SEEDS + STEPS + 1)))
    return max(float(np.median(np.diff(times))), 1e-9)
