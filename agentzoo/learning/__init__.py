"""What algorithms are built from. A backend is imported only when a learner starts."""

from agentzoo.learning.architectures import (
    Architecture,
    add_dense,
    add_head,
    add_hidden,
    add_memory,
    add_normalizer,
    add_unit,
    build_network,
    initial_weights,
    observation_features,
)
from agentzoo.learning.learner import Learner, LearnerSettings, Outcome
from agentzoo.learning.replay import Batch, Replay
from agentzoo.learning.rollout import Rollout
from agentzoo.learning.schedules import linear
from agentzoo.learning.tensors import ops
from agentzoo.learning.updates import Adam, Update

__all__ = [
    "Adam",
    "Architecture",
    "Batch",
    "Learner",
    "LearnerSettings",
    "Outcome",
    "Replay",
    "Rollout",
    "Update",
    "add_dense",
    "add_head",
    "add_hidden",
    "add_memory",
    "add_normalizer",
    "add_unit",
    "build_network",
    "initial_weights",
    "linear",
    "observation_features",
    "ops",
]
