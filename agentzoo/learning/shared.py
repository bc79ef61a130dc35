"""Weights that several processes train at once without locks (Mnih et al. 2016)."""

import numpy as np

from agentzoo.learning.architectures import UNIT, set_value_unit, value_unit
from agentzoo.learning.weights import WeightVector, places
from agentzoo.models.network import Network

DECAY, RMS_EPSILON = 0.99, 1e-8


class SharedWeights:
    """`vectors` holds the online weights, the target's, and RMSProp's mean squares: in memory that may be shared."""

    def __init__(self, network: Network, vectors: np.ndarray | None = None):
        """Without `vectors`, it starts from the network's weights. Either way the network then reads them here."""
        self._vector = WeightVector(places({"": network}))
        start = self._vector.flat
        self.vectors = np.array([start, start, np.zeros_like(start)]) if vectors is None else vectors
        self._online, self._target = network, network.copy()
        self.bind()

    def bind(self) -> None:
        for network, flat in zip((self._online, self._target), self.vectors, strict=False):
            self._vector.bind({"": network}, flat)

    @property
    def target(self) -> Network:
        self._target.offset = self._online.offset
        if self._target.find(UNIT):
            set_value_unit(self._target, value_unit(self._online))
        return self._target

    def copy_to_target(self) -> None:
        self.vectors[1] = self.vectors[0]

    def descend(self, gradient: np.ndarray, learning_rate: float) -> None:
        online, _, square = self.vectors
        # From a private copy, so that another process cannot make the divisor smaller than this gradient's share.
        updated = DECAY * square + (1 - DECAY) * gradient * gradient
        square[:] = updated
        online -= np.float32(learning_rate) * gradient / np.sqrt(updated + RMS_EPSILON)
