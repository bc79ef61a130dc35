"""Keras layers in NumPy. An op's fields are its Keras 3 constructor's arguments; data is channels-last.

Every op also takes an empty batch, which is how shapes are worked out without allocating anything. The portable
ones take their functions from their input, so they run on JAX's arrays too.
"""

import functools
import math
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from agentzoo.models.activations import ACTIVATIONS, elu, library_of, softmax

MAX_VALUES = 1 << 26  # in any one array, for one observation
MAX_TIME_STEPS = 4096
#: With this many channels, gathering whole cells beats copying a strided view.
GATHER_FROM_CHANNELS = 16

Shape = tuple[int, ...]
Weights = list[np.ndarray]
Size = Annotated[int, msgspec.Meta(ge=1, le=1 << 24)]
Margin = Annotated[int, msgspec.Meta(ge=0, le=1 << 12)]
Padding = Literal["valid", "same", "causal"]


class Op(msgspec.Struct, kw_only=True):
    def __post_init__(self) -> None:
        for name in ("activation", "recurrent_activation"):
            if getattr(self, name, "linear") not in ACTIVATIONS:
                raise ValueError(f"the activation {getattr(self, name)!r} is not one of {', '.join(ACTIVATIONS)}")

    def weight_shapes(self, shape: Shape) -> list[Shape]:
        """The weights needed for inputs of this shape, which includes the batch axis."""
        return []

    def __call__(self, weights: Weights, *inputs: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class _Unary(Op):
    def __call__(self, weights: Weights, *inputs: np.ndarray) -> np.ndarray:
        (x,) = inputs
        return self.apply(weights, x)

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Dense(_Unary):
    units: Size
    activation: str = "linear"
    use_bias: bool = True

    def weight_shapes(self, shape: Shape) -> list[Shape]:
        return [(shape[-1], self.units), (self.units,)][: 1 + self.use_bias]

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        y = x @ weights[0] if x.ndim == 2 else library_of(x).tensordot(x, weights[0], 1)  # not a product for each row
        if self.use_bias:
            y += weights[1]
        return _activated(y, self.activation)


def _activated(y: np.ndarray, activation: str) -> np.ndarray:
    return np.maximum(y, 0, out=y) if activation == "relu" and type(y) is np.ndarray else ACTIVATIONS[activation](y)


def _windows(x: np.ndarray, size: Shape, strides: Shape, padding: Padding, fill: float = 0) -> np.ndarray:
    """A view shaped [batch, *positions, channels, *size]."""
    if padding != "valid":
        margins = []
        for length, span, stride in zip(x.shape[1:-1], size, strides, strict=True):
            total = max((math.ceil(length / stride) - 1) * stride + span - length, 0)
            margins.append((span - 1, 0) if padding == "causal" else (total // 2, total - total // 2))
        x = np.pad(x, [(0, 0), *margins, (0, 0)], constant_values=fill)
    view = sliding_window_view(x, size, axis=tuple(range(1, x.ndim - 1)))
    view = view[(slice(None), *(slice(None, None, stride) for stride in strides))]
    if math.prod(view.shape[1:]) > MAX_VALUES:
        raise ValueError(f"its windows hold over {MAX_VALUES:,} values")
    return view


class Conv(_Unary):
    filters: Size
    kernel_size: tuple[Size, ...]
    strides: tuple[Size, ...]
    dilation_rate: tuple[Size, ...]
    padding: Padding = "valid"
    activation: str = "linear"
    use_bias: bool = True

    def weight_shapes(self, shape: Shape) -> list[Shape]:
        return [(*self.kernel_size, shape[-1], self.filters), (self.filters,)][: 1 + self.use_bias]

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        geometry = self.kernel_size, self.strides, self.dilation_rate, self.padding
        kernel, count, channels = weights[0].reshape(-1, self.filters), len(x), x.shape[-1]
        if len(kernel) == channels and max(self.strides) == 1:
            patches = x
        elif count and channels >= GATHER_FROM_CHANNELS:
            cells = np.concatenate([np.zeros((count, 1, channels), x.dtype), x.reshape(count, -1, channels)], axis=1)
            patches = cells.take(_patch_cells(x.shape[1:-1], *geometry), axis=1)
        else:
            patches = _patches(np.ascontiguousarray(x), *geometry)  # rows of a window are then copied whole
        positions = patches.shape[1 : x.ndim - 1]
        cells_out = math.prod(positions)
        y = (patches.reshape(count * cells_out, len(kernel)) @ kernel).reshape(count, cells_out * self.filters)
        if self.use_bias and count:  # NumPy adds one long row far faster than many short ones
            y += weights[1][None].repeat(cells_out, axis=0).ravel()
        return _activated(y.reshape(count, *positions, self.filters), self.activation)


def _patches(x: np.ndarray, size: Shape, strides: Shape, gaps: Shape, padding: Padding) -> np.ndarray:
    """A view shaped [batch, *positions, *size, channels]."""
    spans = tuple((side - 1) * gap + 1 for side, gap in zip(size, gaps, strict=True))
    dilated: Any = (..., *(slice(None, None, gap) for gap in gaps))
    return np.moveaxis(_windows(x, spans, strides, padding)[dilated], len(size) + 1, -1)


@functools.lru_cache(16)
def _patch_cells(shape: Shape, size: Shape, strides: Shape, gaps: Shape, padding: Padding) -> np.ndarray:
    """Which cell, counted from 1, lies at each place of each patch; 0 for padding."""
    numbers = np.arange(1, math.prod(shape) + 1).reshape(1, *shape, 1)
    return _patches(numbers, size, strides, gaps, padding)[0, ..., 0].copy()


class MaxPooling(_Unary):
    pool_size: tuple[Size, ...]
    strides: tuple[Size, ...]
    padding: Literal["valid", "same"] = "valid"

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return self._reduce(np.maximum, x, -np.inf)

    def _reduce(self, combine: np.ufunc, x: np.ndarray, fill: float) -> np.ndarray:
        windows = _windows(x, self.pool_size, self.strides, self.padding, fill)
        return combine.reduce(windows, axis=tuple(range(x.ndim, windows.ndim)))


class AveragePooling(MaxPooling):
    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        # Padding does not count towards the mean.
        return self._reduce(np.add, x, 0) / self._reduce(np.add, np.ones_like(x[:1, ..., :1]), 0)


class GlobalMaxPooling(_Unary):
    keepdims: bool = False
    data_format: Literal["channels_last", "channels_first"] = "channels_last"

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        for axis in (axes := self._axes(x)):  # one at a time is several times faster
            x = x.max(axis, keepdims=True)
        return x if self.keepdims else x.squeeze(axes)

    def _axes(self, x: np.ndarray) -> Shape:
        return tuple(range(1, x.ndim - 1) if self.data_format == "channels_last" else range(2, x.ndim))


class GlobalAveragePooling(GlobalMaxPooling):
    def apply(self, weights: Weights, x: Any) -> np.ndarray:
        return x.mean(self._axes(x), keepdims=self.keepdims)


class ZeroPadding1D(_Unary):
    padding: tuple[Margin, Margin]

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return np.pad(x, [(0, 0), self.padding, (0, 0)])


class ZeroPadding2D(_Unary):
    padding: tuple[tuple[Margin, Margin], tuple[Margin, Margin]]

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return np.pad(x, [(0, 0), *self.padding, (0, 0)])


class Cropping1D(_Unary):
    cropping: tuple[Margin, Margin]

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return x[:, self.cropping[0] : max(x.shape[1] - self.cropping[1], 0)]


class BatchNormalization(_Unary):
    axis: int = -1
    epsilon: float = 1e-3
    center: bool = True
    scale: bool = True

    def weight_shapes(self, shape: Shape) -> list[Shape]:
        return [(shape[self.axis],)] * (2 + self.center + self.scale)

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        trailing = x.ndim - 1 - self.axis % x.ndim
        if trailing:
            weights = [weight.reshape(-1, *[1] * trailing) for weight in weights]
        factor = (weights[0] if self.scale else 1) / library_of(x).sqrt(weights[-1] + self.epsilon)
        y = (x - weights[-2]) * factor
        return y + weights[-3] if self.center else y


class LayerNormalization(_Unary):
    axis: tuple[int, ...] = (-1,)
    epsilon: float = 1e-3
    center: bool = True
    scale: bool = True

    def weight_shapes(self, shape: Shape) -> list[Shape]:
        return [tuple(shape[axis] for axis in self.axis)] * (self.center + self.scale)

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        if type(x) is np.ndarray and self.axis in ((-1,), (x.ndim - 1,)):  # the usual case, in half the passes over x
            share = 1 / x.shape[-1]
            y = x - (np.einsum("...i->...", x) * share)[..., None]
            y *= ((np.vecdot(y, y) * share + self.epsilon) ** -0.5)[..., None]
        else:
            axes = {axis % x.ndim for axis in self.axis}
            weights = [library_of(x).expand_dims(weight, sorted(set(range(x.ndim)) - axes)) for weight in weights]
            y = x - x.mean(self.axis, keepdims=True)
            y *= 1 / library_of(x).sqrt((y * y).mean(self.axis, keepdims=True) + self.epsilon)
        if self.scale:
            y *= weights[0]
        if self.center:
            y += weights[-1]
        return y


class Rescaling(_Unary):
    scale: float | list[float] = 1.0
    offset: float | list[float] = 0.0

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return x * np.asarray(self.scale, np.float32) + np.asarray(self.offset, np.float32)


class Flatten(_Unary):
    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), math.prod(x.shape[1:]))


class Reshape(_Unary):
    target_shape: tuple[Annotated[int, msgspec.Meta(ge=-1, le=MAX_VALUES)], ...]

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), *_resolved(x.shape[1:], self.target_shape))


@functools.lru_cache(256)
def _resolved(shape: Shape, target: Shape) -> Shape:
    return np.broadcast_to(0, math.prod(shape)).reshape(target).shape


class Permute(_Unary):
    dims: tuple[Size, ...]

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return x.transpose(0, *self.dims)


class RepeatVector(_Unary):
    n: Size

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return x[:, None].repeat(self.n, axis=1)


class Activation(_Unary):
    activation: str

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return ACTIVATIONS[self.activation](x)


class ReLU(_Unary):
    max_value: float | None = None
    negative_slope: float = 0.0
    threshold: float = 0.0

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        y = library_of(x).where(x > self.threshold, x, self.negative_slope * (x - self.threshold))
        return y if self.max_value is None else library_of(x).minimum(y, self.max_value)


class ELU(_Unary):
    alpha: float = 1.0

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return elu(x, self.alpha)


class PReLU(_Unary):
    shared_axes: list[int] | None = None

    def weight_shapes(self, shape: Shape) -> list[Shape]:
        return [tuple(1 if axis in (self.shared_axes or ()) else shape[axis] for axis in range(1, len(shape)))]

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return library_of(x).where(x > 0, x, weights[0] * x)


class Softmax(_Unary):
    axis: int = -1

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return softmax(x, self.axis)


class Concatenate(Op):
    axis: int = -1

    def __call__(self, weights: Weights, *inputs: np.ndarray) -> np.ndarray:
        return library_of(inputs[0]).concatenate(inputs, self.axis)


def _merge(function: str, divide: bool = False) -> type[Op]:
    class Merge(Op):
        def __call__(self, weights: Weights, *inputs: np.ndarray) -> np.ndarray:
            combine = getattr(library_of(inputs[0]), function)
            rank = max(x.ndim for x in inputs)  # Keras pads shorter shapes just after the batch axis
            y = functools.reduce(combine, (x.reshape(len(x), *[1] * (rank - x.ndim), *x.shape[1:]) for x in inputs))
            return y / len(inputs) if divide else y

    return Merge


class SimpleRNN(_Unary):
    units: Size
    activation: str = "tanh"
    use_bias: bool = True
    return_sequences: bool = False
    go_backwards: bool = False

    def weight_shapes(self, shape: Shape) -> list[Shape]:
        width = self.units * GATES[type(self).__name__]
        bias: Shape = (2, width) if getattr(self, "reset_after", False) else (width,)
        return [(shape[-1], width), (self.units, width), bias][: 2 + self.use_bias]

    def apply(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        if x.ndim != 3 or x.shape[1] > MAX_TIME_STEPS:
            raise ValueError(f"it needs a window of at most {MAX_TIME_STEPS} vectors, not the shape {x.shape[1:]}")
        biases = np.atleast_2d(weights[2]) if self.use_bias else np.zeros((2, 1), np.float32)
        projected = x @ weights[0] + biases[0]
        hidden = cell = np.zeros((len(x), self.units), np.float32)
        outputs = []
        for step in np.moveaxis(projected, 1, 0)[:: -1 if self.go_backwards else 1]:
            hidden, cell = self.advance(step, hidden, cell, weights[1], biases[-1])
            outputs.append(hidden)
        return np.stack(outputs, 1) if self.return_sequences else hidden

    def advance(self, x: Any, hidden: Any, cell: Any, recurrent: Any, recurrent_bias: Any) -> tuple[Any, Any]:
        return ACTIVATIONS[self.activation](x + hidden @ recurrent), cell


class LSTM(SimpleRNN):
    recurrent_activation: str = "sigmoid"

    def advance(self, x: Any, hidden: Any, cell: Any, recurrent: Any, recurrent_bias: Any) -> tuple[Any, Any]:
        gate, squash = ACTIVATIONS[self.recurrent_activation], ACTIVATIONS[self.activation]
        admit, keep, candidate, emit = np.split(x + hidden @ recurrent, 4, axis=1)
        cell = gate(keep) * cell + gate(admit) * squash(candidate)
        return gate(emit) * squash(cell), cell


class GRU(SimpleRNN):
    recurrent_activation: str = "sigmoid"
    reset_after: bool = False

    def advance(self, x: Any, hidden: Any, cell: Any, recurrent: Any, recurrent_bias: Any) -> tuple[Any, Any]:
        gate, gated = ACTIVATIONS[self.recurrent_activation], 2 * self.units
        recalled = hidden @ recurrent + (recurrent_bias if self.reset_after else 0)
        keep, reset = np.split(gate(x[:, :gated] + recalled[:, :gated]), 2, axis=1)
        memory = reset * recalled[:, gated:] if self.reset_after else (reset * hidden) @ recurrent[:, gated:]
        return keep * hidden + (1 - keep) * ACTIVATIONS[self.activation](x[:, gated:] + memory), cell


GATES = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}

_SPATIAL = (Conv, MaxPooling, AveragePooling, GlobalMaxPooling, GlobalAveragePooling)
_PLAIN = (
    *(Dense, BatchNormalization, LayerNormalization, Rescaling, Flatten, Reshape, Permute, RepeatVector),
    *(Activation, ReLU, ELU, PReLU, Softmax, Concatenate, SimpleRNN, LSTM, GRU, ZeroPadding1D, ZeroPadding2D),
    Cropping1D,
)
#: The op of each Keras class.
OPS: dict[str, type[Op]] = {
    **{op.__name__: op for op in _PLAIN},
    **{f"{op.__name__}{rank}D": op for op in _SPATIAL for rank in (1, 2, 3)},
    "Add": _merge("add"),
    "Subtract": _merge("subtract"),
    "Multiply": _merge("multiply"),
    "Average": _merge("add", divide=True),
    "Maximum": _merge("maximum"),
    "Minimum": _merge("minimum"),
}


def is_portable(op: Op) -> bool:
    unportable = (Conv, MaxPooling, ZeroPadding1D, ZeroPadding2D, SimpleRNN)
    return not isinstance(op, unportable) and getattr(op, "activation", None) != "gelu"
