"""Sailing's exact optimum."""

import numpy as np

import agentzoo
from agentzoo_sailing import rules
from agentzoo_sailing.env import Sailing

WINDY = {"spread": 3, "gust": 3}


def optimum():
    """For each of the nine starts, by dynamic programming over what the environment itself does in a steady wind."""
    headings = np.arange(-5, 25)
    heading, stalled, action = (axis.ravel() for axis in np.meshgrid(headings, (0, 1), (0, 1), indexing="ij"))
    boats, rewards = Sailing(len(action)), np.zeros(len(action))
    boats.states[:, rules.HEADING], boats.states[:, rules.IS_STALLED] = heading, stalled
    boats.move(np.arange(len(action)), action, rewards)
    after = boats.states[:, [rules.HEADING, rules.IS_STALLED]].astype(int)
    values = np.zeros((len(headings), 2))
    for _ in range(rules.STEPS):
        values = (rewards + values[after[:, 0] - headings[0], after[:, 1]]).reshape(-1, 2, 2).max(axis=2)
    return np.array([values[start - headings[0], int(start >= 12)] for start in rules.STARTS])


def nine_starts(agent, weights=None):
    return [agentzoo.act("sailing-v0", agent, weights=weights, env_args={"heading": start}) for start in rules.STARTS]


def share_of_optimum(results):
    return np.mean([result.mean_return for result in results]) / optimum().mean()
