"""Running measures of observations and rewards, so that their units do not matter to learning."""

import math
from typing import Any

import numpy as np

from agentzoo.learning.networks import NORMALIZER
from agentzoo.models.encoding import Encoder
from agentzoo.models.network import Network

ROWS_PER_UPDATE, PICTURES_PER_UPDATE = 256, 8
#: No value seen so far lands further out than this many spreads, however rare it is.
MAX_DEVIATIONS = 8
#: A mean this many spreads from zero would cost float32 too many of its digits.
FAR_FROM_ZERO = 1024


class RunningScale:
    """Keeps a network's normalising layer at the mean and spread of what it is fed.

    One-hot inputs are left as they are, and all the values of an image share one spread.
    """

    def __init__(self, network: Network, encoder: Encoder):
        layer = network.find(NORMALIZER)
        assert layer is not None
        self._network, self._layer = network, layer
        self._is_picture = encoder.has_byte_pixels
        width = len(layer.weights[0]) if encoder.channel_axis is None or self._is_picture else 1
        self._measured = np.resize(encoder.measured, width)
        self._may_offset = encoder.channel_axis is None and width == math.prod(network.input_shape)
        #: Rows: count, mean, sum of squared deviations, lowest, highest.
        self.state = np.zeros((5, width))
        self.state[3], self.state[4] = np.inf, -np.inf

    def update(self, inputs: np.ndarray) -> None:
        count, mean, squares, lowest, highest = self.state
        rows = (
            inputs[: PICTURES_PER_UPDATE if self._is_picture else ROWS_PER_UPDATE]
            .reshape(-1, len(mean))
            .astype(np.float64)
        )
        shift, added = rows.mean(0) - mean, len(rows)
        squares += rows.var(0) * added + shift**2 * count * added / (count + added)
        count += added
        mean += shift * added / count
        np.minimum(lowest, rows.min(0), out=lowest)
        np.maximum(highest, rows.max(0), out=highest)
        spread = np.maximum(np.sqrt(squares / count), (highest - lowest) / MAX_DEVIATIONS)
        spread = np.where(highest > lowest, spread, np.maximum(np.abs(mean), 1))
        if self._is_picture:
            spread[:] = max(np.sqrt((squares / count).mean()), (highest - lowest).max() / MAX_DEVIATIONS) or 1
        self._layer.weights[0][:] = np.where(self._measured, mean - self._offset(mean, spread), 0)
        self._layer.weights[1][:] = np.where(self._measured, spread**2, 1).clip(1e-30, 1e38)

    def _offset(self, mean: np.ndarray, spread: np.ndarray) -> Any:
        """The part of the mean that the network takes off before it rounds its inputs."""
        network = self._network
        offset = 0 if network.offset is None else network.offset.ravel()
        far = self._measured & (np.abs(mean - offset) > FAR_FROM_ZERO * spread)
        if self._may_offset and far.any():
            offset = np.where(far, mean.astype(np.float32), offset).astype(float)  # as Keras holds a constant
            network.offset = offset.reshape(network.input_shape)
        return offset


class RewardUnit:
    """The root mean square of the rewards that are not zero: 1 for rewards of ±1, however rare they are."""

    def __init__(self, count: int = 0, squares: float = 0.0):
        self.count, self.squares = count, squares

    def update(self, rewards: Any) -> None:
        self.count += int(np.count_nonzero(rewards))
        self.squares += float(np.dot(rewards, rewards))

    @property
    def value(self) -> float:
        return math.sqrt(self.squares / self.count) if self.squares else 1.0
