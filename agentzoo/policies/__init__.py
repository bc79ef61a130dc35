"""From a network's outputs to actions."""

from agentzoo.games.spaces import is_continuous, is_countable
from agentzoo.policies.categorical import Categorical
from agentzoo.policies.continuous import Deterministic, Gaussian, Squashed
from agentzoo.policies.greedy import EpsilonGreedy
from agentzoo.policies.policy import Policy

__all__ = [
    "Categorical",
    "Deterministic",
    "EpsilonGreedy",
    "Gaussian",
    "Policy",
    "Squashed",
    "is_continuous",
    "is_countable",
]
