"""A Keras network as plain data, and its forward pass in NumPy."""

import copy
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from agentzoo.errors import WeightsError
from agentzoo.models.ops import MAX_VALUES, OPS, Op, Shape

INPUT = "observation"
#: The layer that stands for `Network.offset` in a Keras model.
OFFSET = "observation_offset"
MAX_LAYERS = 1000
#: Large batches go through in pieces of about this many values a layer, which stay in the cache.
CHUNK_VALUES = 1 << 17


@dataclass
class Layer:
    name: str
    kind: str
    op: Op
    inputs: list[str]
    weights: list[np.ndarray]
    trainable: bool = True
    per_step: bool = False  # wrapped in TimeDistributed

    @property
    def config(self) -> dict[str, Any]:
        return msgspec.to_builtins(self.op)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"op": self.config}  # some classes of op are made by a function, out of pickle's reach

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, op=msgspec.convert(state["op"], OPS[state["kind"]]))

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        if not self.per_step:
            return self.op(self.weights, *inputs)
        (x,) = inputs
        y = self.op(self.weights, x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]))
        return y.reshape(*x.shape[:2], *y.shape[1:])


class Network:
    """Layers in the order of evaluation; the last one is the output. Each is checked as it is added."""

    def __init__(self, input_shape: Sequence[int]):
        self.input_shape = tuple(input_shape)
        if min(self.input_shape, default=0) < 1 or math.prod(self.input_shape) > MAX_VALUES:
            raise WeightsError(f"the input shape {self.input_shape} is empty or over {MAX_VALUES:,} values")
        self.layers: list[Layer] = []
        self.shapes: dict[str, Shape] = {INPUT: self.input_shape}
        #: Taken off the inputs in float64, since float32 would lose a small signal on a large constant.
        self.offset: np.ndarray | None = None
        self._chunk_rows = 1
        self._values = 0

    @property
    def output(self) -> str:
        return self.layers[-1].name if self.layers else INPUT

    @property
    def output_shape(self) -> Shape:
        return self.shapes[self.output]

    @property
    def has_convolutions(self) -> bool:
        return any("Conv" in layer.kind for layer in self.layers)

    def add(
        self,
        kind: str,
        inputs: Sequence[str] | None = None,
        weights: Sequence[np.ndarray] = (),
        *,
        name: str | None = None,
        trainable: bool = True,
        per_step: bool = False,
        **config: Any,
    ) -> str:
        """Append a layer of a Keras class, fed by the last layer unless `inputs` says otherwise."""
        if len(self.layers) >= MAX_LAYERS:
            raise WeightsError(f"the model has over {MAX_LAYERS} layers")
        name = self._unused(name or kind.lower())
        try:
            arrays = [np.array(weight, np.float32, order="C") for weight in weights]
            op = msgspec.convert(config, OPS[kind])
            layer = Layer(name, kind, op, list(inputs or [self.output]), arrays, trainable, per_step)
            empties = [np.zeros((0, *self.shapes[source]), np.float32) for source in layer.inputs]
            needed = op.weight_shapes(empties[0].shape[per_step:])
            if needed != [array.shape for array in arrays]:
                raise ValueError(f"it needs weights shaped {needed}, but has {[array.shape for array in arrays]}")
            with np.errstate(all="ignore"):
                shape = layer(*empties).shape[1:]
            if not shape or not 0 < math.prod(shape) <= MAX_VALUES - self._values:
                raise ValueError(f"its output shape {shape} is empty or takes the model over {MAX_VALUES:,} values")
        except (ValueError, IndexError, TypeError, ArithmeticError) as error:
            raise WeightsError(f"layer {name} ({kind}) is not usable: {error}") from error
        self.layers.append(layer)
        self.shapes[name] = shape
        self._values += math.prod(shape)
        self._chunk_rows = max(4, CHUNK_VALUES // max(map(math.prod, self.shapes.values())))
        return name

    def extend(self, other: "Network") -> None:
        """Append a copy of another network, fed by this one's output."""
        if other.offset is not None and (self.layers or self.offset is not None):
            self.add("Rescaling", offset=(-other.offset).ravel().tolist())
        elif other.offset is not None:
            self.offset = other.offset
        renamed = {INPUT: self.output}
        for layer in other.layers:
            inputs = [renamed[source] for source in layer.inputs]
            flags: dict[str, Any] = {"name": layer.name, "trainable": layer.trainable, "per_step": layer.per_step}
            renamed[layer.name] = self.add(layer.kind, inputs, layer.weights, **flags, **layer.config)

    def find(self, name: str) -> Layer | None:
        return next((layer for layer in self.layers if layer.name == name), None)

    def copy(self) -> "Network":
        return copy.deepcopy(self)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        """Outputs for a batch shaped [rows, *input_shape]."""
        if len(batch) > self._chunk_rows:
            starts = range(0, len(batch), self._chunk_rows)
            return np.concatenate([self(batch[start : start + self._chunk_rows]) for start in starts])
        y = np.asarray(self.rounded(np.asarray(batch)), np.float32)
        values = {INPUT: y}
        for layer in self.layers:
            y = values[layer.name] = layer(*[values[source] for source in layer.inputs])
        return y

    def rounded(self, batch: np.ndarray) -> np.ndarray:
        """What the first layer gets: float32, or bytes."""
        if self.offset is not None:
            batch = batch - self.offset
        return batch if batch.dtype == np.uint8 else batch.astype(np.float32, copy=False)

    @property
    def offset_config(self) -> dict[str, Any]:
        """For a Keras Rescaling layer that takes the offset off."""
        assert self.offset is not None
        return {"name": OFFSET, "scale": 1.0, "offset": (-self.offset).tolist(), "dtype": "float64"}

    def _unused(self, wanted: str) -> str:
        stem = re.sub(r"\W", "_", wanted, flags=re.ASCII).strip("_")[:100] or "layer"
        name, number = stem, 0
        while name in self.shapes:
            number += 1
            name = f"{stem}_{number}"
        return name
