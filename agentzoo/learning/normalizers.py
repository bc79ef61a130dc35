"""Running measures of observations and rewards, so that their units do not matter to learning."""

import math
from typing import Any

import numpy as np

from agentzoo.learning.architectures import normalizer_name
from agentzoo.models.encoders import Encoder
from agentzoo.models.network import INPUT, Network

ROWS_PER_UPDATE, PICTURES_PER_UPDATE = 256, 8
#: No value seen so far lands further out than this many spreads, however rare it is.
MAX_DEVIATIONS = 8
#: A mean this many spreads from zero would cost float32 too many of its digits.
FAR_FROM_ZERO = 1024


class ObservationScales:
    """Keeps the normalising layers of some networks at the mean and spread of what they are fed."""

    def __init__(self, networks: list[Network], encoder: Encoder):
        self._scales = {
            name: RunningScale(name, owners, part)
            for name, part in encoder.parts.items()
            if (owners := [network for network in networks if network.find(normalizer_name(name))])
        }

    def update(self, inputs: np.ndarray) -> None:
        for name, scale in self._scales.items():
            scale.update(inputs[name] if inputs.dtype.names else inputs)

    def get_state(self) -> Any:
        states = {name: scale.state for name, scale in self._scales.items()}
        return states[INPUT] if list(states) == [INPUT] else states

    def set_state(self, state: Any) -> None:
        for name, scale in self._scales.items():
            scale.state = state[name] if isinstance(state, dict) else state


class RunningScale:
    """For one input. One-hot values are left as they are, and all the values of an image share one spread."""

    def __init__(self, name: str, networks: list[Network], encoder: Encoder):
        self._networks = networks
        self._layers = [layer for network in networks if (layer := network.find(normalizer_name(name)))]
        network, layer = networks[0], self._layers[0]
        self._is_picture = encoder.has_byte_pixels
        width = len(layer.weights[0]) if encoder.channel_axis is None or self._is_picture else 1
        self._measured = np.resize(encoder.measured, width)
        self._may_offset = name == INPUT and encoder.channel_axis is None and width == math.prod(network.inputs[name])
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
        centre = np.where(self._measured, mean - self._offset(mean, spread), 0)
        variance = np.where(self._measured, spread**2, 1).clip(1e-30, 1e38)
        for layer in self._layers:
            layer.weights[0][:], layer.weights[1][:] = centre, variance

    def _offset(self, mean: np.ndarray, spread: np.ndarray) -> Any:
        """The part of the mean that the network takes off before it rounds its inputs."""
        if not self._may_offset:
            return 0
        offset = 0 if self._networks[0].offset is None else self._networks[0].offset.ravel()
        far = self._measured & (np.abs(mean - offset) > FAR_FROM_ZERO * spread)
        if far.any():
            offset = np.where(far, mean.astype(np.float32), offset).astype(float)  # as Keras holds a constant
            for network in self._networks:
                network.offset = offset.reshape(network.inputs[INPUT])
        return offset


class RewardUnit:
    """The root mean square of the rewards that are not zero: 1 for rewards of ±1, however rare they are."""

    def __init__(self) -> None:
        self.count, self.squares = 0, 0.0

    def update(self, rewards: np.ndarray, episode_start: np.ndarray, gamma: float) -> None:
        self.count += int(np.count_nonzero(rewards))
        self.squares += float(np.dot(rewards, rewards))

    @property
    def value(self) -> float:
        return math.sqrt(self.squares / self.count) if self.squares else 1.0

    def get_state(self) -> list[Any]:
        return [self.count, self.squares]

    def set_state(self, state: list[Any]) -> None:
        self.count, self.squares = state


class ReturnUnit(RewardUnit):
    """The spread of the discounted sums of rewards so far in each episode, but no less than a typical reward."""

    def __init__(self) -> None:
        super().__init__()
        #: Of those sums: how many, their total, and the total of their squares.
        self._moments = np.zeros(3)
        self._sums = np.zeros(0)

    def update(self, rewards: np.ndarray, episode_start: np.ndarray, gamma: float) -> None:
        super().update(rewards, episode_start, gamma)
        earlier = gamma * self._sums * ~episode_start if len(self._sums) == len(episode_start) else 0
        self._sums = sums = np.add(earlier, rewards, dtype=float).reshape(len(episode_start))
        self._moments += len(sums), sums.sum(), sums @ sums

    @property
    def value(self) -> float:
        _, mean, square = self._moments / max(self._moments[0], 1)
        return max(super().value, math.sqrt(max(square - mean**2, 0)))

    def get_state(self) -> list[Any]:
        return [*super().get_state(), self._moments, self._sums]

    def set_state(self, state: list[Any]) -> None:
        self.count, self.squares, self._moments, self._sums = state
