"""A Keras network as plain data, and its forward pass in NumPy."""

import copy
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from agentzoo.errors import WeightsError
from agentzoo.formats.keras_graph import MAX_LAYERS
from agentzoo.models.ops import MAX_VALUES, OPS, Op, Shape

INPUT = "observation"
#: The layer that stands for `Network.offset` in a Keras model.
OFFSET = "observation_offset"
#: The input and the output that carry a recurrent network's memory from step to step.
STATE, NEXT_STATE = "state", "next_state"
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
        return self.under(self.weights, *inputs) if self.per_step else self.op(self.weights, *inputs)

    def under(self, weights: list[Any], *inputs: Any) -> Any:
        """Its output with other weights."""
        if not self.per_step:
            return self.op(weights, *inputs)
        (x,) = inputs
        y = self.op(weights, x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]))
        return y.reshape(*x.shape[:2], *y.shape[1:])


class Network:
    """Layers in the order of evaluation, each checked as it is added. The last is the output, unless some are named."""

    def __init__(self, input_shape: Sequence[int] | Mapping[str, Sequence[int]]):
        """It takes one input of that shape, or named ones."""
        self.layers: list[Layer] = []
        self.inputs: dict[str, Shape] = {}
        #: The layer that gives each named output.
        self.outputs: dict[str, str] = {}
        self.shapes: dict[str, Shape] = {}
        #: Taken off the input `observation` in float64, since float32 would lose a small signal on a large constant.
        self.offset: np.ndarray | None = None
        self._chunk_rows = 1
        self._values = 0
        self._needed: dict[tuple[str, ...], set[str]] = {}
        for name, shape in (input_shape if isinstance(input_shape, Mapping) else {INPUT: input_shape}).items():
            self.add_input(name, shape)

    def add_input(self, name: str, shape: Sequence[int]) -> str:
        if min(shape, default=0) < 1 or math.prod(shape) > MAX_VALUES - sum(map(math.prod, self.inputs.values())):
            raise WeightsError(f"the input shape {tuple(shape)} is empty or over {MAX_VALUES:,} values")
        if name != self._unused(name):
            raise WeightsError(f"an input cannot be called {name!r}")
        self.inputs[name] = self.shapes[name] = tuple(shape)
        return name

    @property
    def input_shape(self) -> Shape:
        """Of the first input."""
        return next(iter(self.inputs.values()))

    @property
    def observation_shapes(self) -> dict[str, Shape]:
        return {name: shape for name, shape in self.inputs.items() if name.startswith(INPUT)}

    @property
    def state_size(self) -> int:
        return self.inputs[STATE][0] if STATE in self.inputs else 0

    @property
    def output(self) -> str:
        return self.layers[-1].name if self.layers else next(iter(self.inputs))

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

    def extend(self, other: Network, source: str | None = None, prefix: str = "") -> str:
        """Append a copy of a network with one input, fed by `source` or else by this one's output."""
        if other.offset is not None and (self.layers or self.offset is not None):
            self.add("Rescaling", offset=(-other.offset).ravel().tolist())
        elif other.offset is not None:
            self.offset = other.offset
        renamed = {INPUT: source or self.output}
        for layer in other.layers:
            inputs = [renamed[name] for name in layer.inputs]
            flags: dict[str, Any] = {"trainable": layer.trainable, "per_step": layer.per_step, **layer.config}
            renamed[layer.name] = self.add(layer.kind, inputs, layer.weights, name=prefix + layer.name, **flags)
        return renamed[other.output]

    def find(self, name: str) -> Layer | None:
        return next((layer for layer in self.layers if layer.name == name), None)

    def copy(self) -> Network:
        return copy.deepcopy(self)

    def __call__(self, batch: Any, outputs: Iterable[str] | None = None, **more: np.ndarray) -> Any:
        """The output for a batch shaped [rows, *input_shape]: a dict of all named outputs, or of just `outputs`.

        Named inputs come as a dict, as the fields of a structured array, or as keywords. `state` is zero if not given.
        """
        fed = self.feed(batch) | more
        rows = len(next(iter(fed.values())))
        if rows <= self._chunk_rows:
            return self._evaluate(fed, rows, outputs)
        pieces = [
            self._evaluate(piece, len(next(iter(piece.values()))), outputs)
            for start in range(0, rows, self._chunk_rows)
            if (piece := {name: values[start : start + self._chunk_rows] for name, values in fed.items()})
        ]
        return join_outputs(pieces)

    def _evaluate(self, fed: dict[str, np.ndarray], rows: int, outputs: Iterable[str] | None) -> Any:
        values = {name: np.asarray(array, np.float32) for name, array in fed.items()}
        if not self.outputs:
            for layer in self.layers:
                values[layer.name] = layer(*[values[source] for source in layer.inputs])
            return values[self.output]
        if self.state_size and STATE not in values:
            values[STATE] = np.zeros((rows, self.state_size), np.float32)
        wanted = {name: self.outputs[name] for name in outputs or self.outputs}
        for layer in self.layers_for(tuple(wanted.values())):
            values[layer.name] = layer(*[values[source] for source in layer.inputs])
        return {name: values[layer] for name, layer in wanted.items()}

    def layers_for(self, ends: tuple[str, ...]) -> list[Layer]:
        """Those that the named layers depend on, and themselves, in order."""
        if ends not in self._needed:
            needed = set(ends)
            for layer in reversed(self.layers):
                needed.update(layer.inputs if layer.name in needed else ())
            self._needed[ends] = needed
        return [layer for layer in self.layers if layer.name in self._needed[ends]]

    def feed(self, batch: Any) -> dict[str, np.ndarray]:
        """Observations as the first layers get them, by input: float32, or bytes."""
        if not isinstance(batch, Mapping):
            batch = np.asarray(batch)
            names = batch.dtype.names
            batch = {name: batch[name] for name in names} if names else {next(iter(self.inputs)): batch}
        fed = {}
        for name, given in batch.items():
            values = np.asarray(given) if self.offset is None or name != INPUT else given - self.offset
            fed[name] = values if values.dtype == np.uint8 else values.astype(np.float32, copy=False)
        return fed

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


def join_outputs(pieces: list[Any]) -> Any:
    """What a network gave for each piece of a batch, as for the whole."""
    if isinstance(pieces[0], dict):
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    return np.concatenate(pieces)
