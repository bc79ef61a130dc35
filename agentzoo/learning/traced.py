"""A `Network` as a function of its weights that a backend can compile and differentiate."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from agentzoo.learning import backend as backends
from agentzoo.learning.architectures import UNIT, value_unit
from agentzoo.learning.layout import Layout
from agentzoo.learning.tensors import Tensor, ops, tracing_in
from agentzoo.models.network import INPUT, NEXT_STATE, STATE, Layer, Network, join_outputs
from agentzoo.models.ops import is_portable

#: By a layer's name, and which of its weights.
Weights = dict[tuple[str, int], Tensor]
#: Multiply-adds in one batch's convolutions, from which bfloat16 is faster by enough to be worth its rounding.
WORTH_ROUNDING = 5e7
#: Narrower Dense layers gain nothing from it.
COARSE_FROM_WIDTH = 32
#: Convolutions over this many rows are faster compiled than in NumPy, and over more they outgrow the cache.
COMPILED_FROM, COMPILED_AT_ONCE = 4, 128


def needs_keras(networks: Iterable[Any], settings: Any) -> bool:
    """Dense networks do not, as their own ops run on JAX's arrays; unless they are to use a GPU that JAX lacks."""
    layers = (layer for network in networks for layer in getattr(network, "layers", ()))
    if settings.backend == "keras" or not all(is_portable(one.op) for one in layers):
        return True
    return settings.device == "gpu" and not backends.load(through_keras=False).has_gpu()


class Traced:
    def __init__(self, network: Network, bfloat16: bool = False):
        self.network = network
        self._coarse = coarse_layers(network) if bfloat16 else set()
        self.trainable = {
            (layer.name, index)
            for layer in network.layers
            for index in range(len(layer.weights) - 2 * (layer.kind == "BatchNormalization"))  # but its statistics
            if layer.trainable
        }

    def at(self, weights: Weights, unit: Tensor = None) -> Bound:
        return Bound(self, weights, unit)

    def run(self, layers: Iterable[Layer], weights: Weights, unit: Tensor, values: dict[str, Tensor]) -> None:
        """Add those layers' outputs to `values`."""
        for layer in layers:
            inputs = [values[source] for source in layer.inputs]
            if layer.name == UNIT:
                values[UNIT] = inputs[0] if unit is None else inputs[0] * unit
            else:
                values[layer.name] = self._call(
                    layer, [weights[layer.name, i] for i in range(len(layer.weights))], inputs
                )

    def _call(self, layer: Layer, weights: list[Tensor], inputs: list[Tensor]) -> Tensor:
        dtype = "bfloat16" if layer.name in self._coarse else "float32"
        return layer.under([ops.cast(weight, dtype) for weight in weights], *(ops.cast(x, dtype) for x in inputs))


class TracedInKeras(Traced):
    def __init__(self, network: Network, bfloat16: bool = False):
        from agentzoo.learning import keras_models

        super().__init__(network, bfloat16)
        model = keras_models.to_keras(network, unroll=True, coarse=self._coarse, fed=True)
        self._layers, self._call_under = {layer.name: layer for layer in model.layers}, keras_models.call_under

    def _call(self, layer: Layer, weights: list[Tensor], inputs: list[Tensor]) -> Tensor:
        return self._call_under(self._layers[layer.name], weights, inputs if len(inputs) > 1 else inputs[0])


def coarse_layers(network: Network) -> set[str]:
    """Those that may be in bfloat16. Values differ by less than it can tell, so the last layers keep float32."""
    if not network.has_convolutions:
        dense = (layer for layer in network.layers if layer.kind == "Dense")
        return {layer.name for layer in dense if min(layer.weights[0].shape) >= COARSE_FROM_WIDTH}
    coarse, open_ended = set(), {name for name, shape in network.inputs.items() if len(shape) > 1}
    several = sum(layer.kind == "Dense" for layer in network.layers) > 1
    for layer in network.layers:
        if set(layer.inputs) <= (open_ended if len(network.inputs) > 1 else open_ended | {INPUT}):
            coarse.update([layer.name] if layer.kind != "Dense" or several else [])
            open_ended.update([layer.name] if layer.kind != "Dense" else [])
    return coarse


class Bound:
    """A network in a loss. Its values are in the unit that they are learned in."""

    def __init__(self, traced: Traced, weights: Weights, unit: Tensor):
        self._traced, self.weights, self._unit = traced, weights, unit
        self.network = traced.network

    def with_weights(self, weights: Weights) -> Bound:
        return Bound(self._traced, self.weights | weights, self._unit)

    def __call__(self, inputs: Any, layer: str | None = None, episode_start: Tensor = None, **more: Tensor) -> Any:
        """Its output, a dict of its named outputs, or the output of `layer`.

        Given `episode_start`, the rows are sequences of equal length, and `state` has a row for the start of each.
        """
        network = self.network
        given = (inputs if isinstance(inputs, dict) else {next(iter(network.inputs)): inputs}) | more
        values = {name: ops.cast(value, "float32") for name, value in given.items() if value is not None}
        layers = network.layers_for((layer,) if layer else tuple(network.outputs.values()) or (network.output,))
        if network.state_size and episode_start is not None:
            layers = self._unroll(layers, values, episode_start)
        self._traced.run(layers, self.weights, self._unit, values)
        if layer or not network.outputs:
            return ops.cast(values[layer or network.output], "float32")
        return {name: ops.cast(values[end], "float32") for name, end in network.outputs.items()}

    def _unroll(self, layers: list[Layer], values: dict[str, Tensor], episode_start: Tensor) -> list[Layer]:
        """Only the layers between the state and the next one go step by step. Returns those that are left to run."""
        network, recalling = self.network, {STATE}
        for layer in layers:
            recalling.update([layer.name] if recalling.intersection(layer.inputs) else [])
        cell = [layer for layer in network.layers_for((network.outputs[NEXT_STATE],)) if layer.name in recalling]
        state = values.pop(STATE)
        self._traced.run((layer for layer in layers if layer.name not in recalling), self.weights, self._unit, values)

        def by_step(rows: Tensor) -> list[Tensor]:
            return list(ops.unstack(ops.reshape(rows, (state.shape[0], -1, *rows.shape[1:])), axis=1))

        fed = {source: by_step(values[source]) for layer in cell for source in layer.inputs if source in values}
        steps = []
        for time, starts in enumerate(by_step(episode_start)):
            steps.append({name: rows[time] for name, rows in fed.items()} | {STATE: state * (1 - starts[:, None])})
            self._traced.run(cell, self.weights, self._unit, steps[-1])
            state = steps[-1][network.outputs[NEXT_STATE]]
        for name in (STATE, *(layer.name for layer in cell)):
            values[name] = ops.reshape(ops.stack([step[name] for step in steps], axis=1), (-1, *network.shapes[name]))
        return [layer for layer in layers if layer.name not in values]


@functools.cache
def has_bfloat16() -> bool:
    from llvmlite.binding import get_host_cpu_features

    return bool(get_host_cpu_features().get("avx512bf16"))


def choose_precision(networks: list[Network], device: str, settings: Any, used: str | None) -> str:
    """`auto` goes by the size of the convolutions and not by a timed trial, so that a run repeats.

    A resumed run keeps what it `used`, unless this CPU would have to emulate that.
    """
    asked = settings.precision if used is None or used == "bfloat16" and not has_bfloat16() else used
    if asked != "auto":
        return str(asked)
    convolutions = [(network, layer) for network in networks for layer in network.layers if "Conv" in layer.kind]
    work = sum(math.prod(network.shapes[layer.name][:-1]) * layer.weights[0].size for network, layer in convolutions)
    pays = device == "cpu" and settings.batch_size * work >= WORTH_ROUNDING and has_bfloat16()
    return "bfloat16" if pays else "float32"


class Evaluator:
    """A compiled forward pass, with a copy of the weights that it takes again once `is_stale` is set."""

    def __init__(self, traced: Traced, network: Network, backend: Any, all_xla: bool, device: str):
        self._traced, self._network, self._backend, self.is_stale = traced, network, backend, False
        self._compiler = backend.Compiler(self._weights(), all_xla, device)
        self._compiled: dict[Any, Callable[..., np.ndarray]] = {}

    def __call__(self, inputs: np.ndarray, outputs: Iterable[str] | None, more: dict[str, np.ndarray]) -> Any:
        if self.is_stale:
            self._compiler.write(self._weights())
            self.is_stale = False
        network, pieces = self._network, []
        ends = {name: network.outputs[name] for name in outputs or network.outputs} or {"": network.output}
        for start in range(0, len(inputs), COMPILED_AT_ONCE):
            rows = slice(start, start + COMPILED_AT_ONCE)
            fed = network.feed(inputs[rows]) | {
                name: np.asarray(values[rows], np.float32) for name, values in more.items()
            }
            arrays = [np.array(value_unit(network), np.float32), *fed.values()]
            if (key := (*ends, *((name, a.shape, a.dtype) for name, a in fed.items()))) not in self._compiled:
                with tracing_in(self._backend):
                    self._compiled[key] = self._compiler.compile(functools.partial(self._forward, [*fed], ends), arrays)
            layout = Layout({name: (len(arrays[1]), *network.shapes[end]) for name, end in ends.items()})
            pieces.append(layout.split(self._compiled[key](*arrays)))
        joined = join_outputs(pieces)
        return joined if network.outputs else joined[""]

    def _weights(self) -> dict[Any, np.ndarray]:
        layers = self._network.layers
        return {(layer.name, index): weight for layer in layers for index, weight in enumerate(layer.weights)}

    def _forward(self, names: list[str], ends: dict[str, str], state: Any, unit: Tensor, *arrays: Tensor) -> Any:
        values = {name: ops.cast(array, "float32") for name, array in zip(names, arrays, strict=True)}
        self._traced.run(self._network.layers_for(tuple(ends.values())), state, unit, values)
        return {}, ops.concatenate([ops.reshape(ops.cast(values[end], "float32"), (-1,)) for end in ends.values()])
