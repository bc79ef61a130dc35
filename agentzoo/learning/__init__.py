"""The parts of Q-learning. Only `backend`, and the modules that use it, import TensorFlow."""

from agentzoo.learning.networks import Architecture, build_network
from agentzoo.learning.replay import Batch, Replay
from agentzoo.learning.schedules import linear

__all__ = ["Architecture", "Batch", "Replay", "build_network", "linear"]
