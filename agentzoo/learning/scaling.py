"""Keeps a network's normalising layer at the running mean and spread of what it is fed."""

import numpy as np

from agentzoo.models.encoding import Encoder
from agentzoo.models.network import Layer

ROWS_PER_UPDATE, PICTURES_PER_UPDATE = 256, 8
#: No value seen so far lands further out than this many spreads, however rare it is.
MAX_DEVIATIONS = 8


class RunningScale:
    """One-hot inputs are left as they are, and all the values of an image share one spread."""

    def __init__(self, layer: Layer, encoder: Encoder):
        self._layer = layer
        self._is_picture = encoder.has_byte_pixels
        width = len(layer.weights[0]) if encoder.channel_axis is None or self._is_picture else 1
        self._measured = np.resize(encoder.measured, width)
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
            spread[:] = max(np.sqrt((squares / count).mean()), (highest - lowest).max() / MAX_DEVIATIONS, 1)
        self._layer.weights[0][:] = np.where(self._measured, mean, 0)
        self._layer.weights[1][:] = np.where(self._measured, spread**2, 1).clip(1e-30, 1e38)
