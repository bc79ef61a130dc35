"""The parts of Q-learning. Only `backend`, and the modules that use it, import TensorFlow."""

from typing import TYPE_CHECKING, Any

from agentzoo.learning.networks import (
    Architecture,
    add_head,
    add_hidden,
    add_normalizer,
    build_network,
    initial_weights,
)
from agentzoo.learning.replay import Batch, Replay
from agentzoo.learning.schedules import linear

if TYPE_CHECKING:
    from agentzoo.learning.learner import Learner, Rule

__all__ = [
    "Architecture",
    "Batch",
    "Learner",
    "Replay",
    "Rule",
    "add_head",
    "add_hidden",
    "add_normalizer",
    "build_network",
    "initial_weights",
    "linear",
]


def __getattr__(name: str) -> Any:
    if name not in ("Learner", "Rule"):
        raise AttributeError(f"module 'agentzoo.learning' has no attribute {name!r}")
    from agentzoo.learning import learner

    return getattr(learner, name)
