"""Observations of any numeric space as the arrays that a network takes."""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from agentzoo.errors import UsageError
from agentzoo.games.spaces import numeric_leaves, ranges, width
from agentzoo.models.network import INPUT

MIN_IMAGE_SIDE = 16


class Encoder:
    """A Box stays as it is. Anything else becomes one vector, one-hot where it counts, and without any text."""

    def __init__(self, space: Space[Any]):
        self.space = space
        self._leaves = [(leaf, _is_one_hot(leaf)) for leaf, _ in numeric_leaves(space)]
        self._is_box = isinstance(space, spaces.Box) and bool(space.shape)
        sizes = [int(ranges(leaf)[1].sum()) if one_hot else width(leaf) for leaf, one_hot in self._leaves]
        self.shape: tuple[int, ...] = space.shape if self._is_box and space.shape else (sum(sizes),)
        #: Which values of the flattened frame are measurements, of a scale that only data can tell.
        self.measured = np.repeat([isinstance(leaf, spaces.Box) for leaf, _ in self._leaves], sizes)
        kinds = [leaf.dtype for leaf, _ in self._leaves if isinstance(leaf, spaces.Box)]
        exact = np.float32 if self.channel_axis is not None else np.result_type(np.float32, *kinds)
        #: It widens if the values turn out not to be the bytes that the space declares.
        self.dtype = np.dtype(np.uint8 if all(kind == np.uint8 for kind in kinds) else exact)

    @property
    def channel_axis(self) -> int | None:
        """Where an image's channels are, 2 for a grey one without that axis; None for anything but an image."""
        shape = self.shape
        if not self._is_box or len(shape) not in (2, 3):
            return None
        axis = 0 if len(shape) == 3 and shape[0] < min(shape[1:]) else 2
        sides = [length for i, length in enumerate(shape) if i != axis]
        return axis if min(sides) >= MIN_IMAGE_SIDE else None

    @property
    def has_byte_pixels(self) -> bool:
        return self.channel_axis is not None and bool(np.all(self.space.high == 255))  # type: ignore[attr-defined]

    @property
    def parts(self) -> dict[str, Encoder]:
        """The encoder of each of a network's inputs."""
        return {INPUT: self}

    def input_shapes(self, history: int) -> dict[str, tuple[int, ...]]:
        return {name: input_shape(part, history) for name, part in self.parts.items()}

    def batch(self, observations: Any) -> np.ndarray:
        """From Gymnasium's batched form to [rows, *shape]."""
        if self._is_box:
            return self._cast(observations)
        values = [np.asarray(value) for _, value in numeric_leaves(self.space, observations)]
        return self._flat([value.reshape(len(value), -1) for value in values])

    def one(self, observation: Any) -> np.ndarray:
        """One observation, with or without a leading axis of one, as [1, *shape]."""
        try:
            if self._is_box:
                frame = self._cast(observation)
                if frame.shape != self.shape and frame.squeeze().shape != tuple(n for n in self.shape if n != 1):
                    raise ValueError(f"its shape is {frame.shape}")
                return frame.reshape(1, *self.shape)
            return self._flat(
                [np.reshape(value, (1, width(leaf))) for leaf, value in numeric_leaves(self.space, observation)]
            )
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise UsageError(f"Expected one observation of {self.space}, but {error}.") from error

    def to_numbers(self) -> np.ndarray | None:
        """The matrix that turns a frame back into its plain numbers, if it has one-hot parts."""
        if not any(one_hot for _, one_hot in self._leaves) or self.shape[0] * width(self.space) > 1 << 24:
            return None
        columns = []
        for leaf, one_hot in self._leaves:
            spans = zip(*ranges(leaf), strict=True) if one_hot else [(1, 1)] * width(leaf)
            columns += [np.arange(start, start + count) for start, count in spans]
        matrix = np.zeros((math.prod(self.shape), len(columns)), np.float32)
        owners = np.repeat(np.arange(len(columns)), list(map(len, columns)))
        matrix[np.arange(len(matrix)), owners] = np.concatenate(columns)
        return matrix

    def _cast(self, given: Any) -> np.ndarray:
        values = np.asarray(given)
        if values.dtype == self.dtype:
            return values
        if self.dtype == np.uint8 and not np.array_equal(values, np.clip(values, 0, 255) // 1):
            self.dtype = np.dtype(np.float32)
        return values.astype(self.dtype)

    def _flat(self, values: list[np.ndarray]) -> np.ndarray:
        values = [
            value if one_hot else self._cast(value) for (_, one_hot), value in zip(self._leaves, values, strict=True)
        ]
        frames = np.zeros((len(values[0]), *self.shape), self.dtype)
        offset = 0
        for (leaf, one_hot), value in zip(self._leaves, values, strict=True):
            if one_hot:
                starts, counts = ranges(leaf)
                digits = value.astype(np.int64) - starts
                if ((digits < 0) | (digits >= counts) | (digits + starts != value)).any():
                    raise UsageError(f"an observation lies outside {leaf}")
                np.put_along_axis(frames, digits + (offset + np.cumsum(counts) - counts), 1, axis=1)
                offset += counts.sum()
            else:
                frames[:, offset : offset + value.shape[1]] = value
                offset += value.shape[1]
        return frames


def _is_one_hot(leaf: Space[Any]) -> bool:
    return isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete)


def input_shape(encoder: Encoder, history: int) -> tuple[int, ...]:
    """A network takes one frame, or with a history, the frames from oldest to newest."""
    return encoder.shape if history == 1 else (history, *encoder.shape)


def all_finite(frames: np.ndarray) -> bool:
    fields = [frames[name] for name in frames.dtype.names] if frames.dtype.names else [frames]
    return all(np.isfinite(field).all() for field in fields)
