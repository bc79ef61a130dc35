"""A `Network` as a function of its weights that a backend can compile and differentiate."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from agentzoo.learning import backend
from agentzoo.learning.keras_models import to_keras
from agentzoo.learning.losses import Tensor, ops
from agentzoo.learning.networks import QUANTILES, UNIT, value_unit
from agentzoo.models.network import Network

Place = tuple[str, int]  # a layer's name, and which of its weights
#: Multiply-adds in one batch's convolutions, from which bfloat16 is faster by enough to be worth its rounding.
WORTH_ROUNDING = 5e7


class Traced:
    """It takes what `Network.rounded` gives, and its values are in the unit that they are learned in."""

    def __init__(self, network: Network, device: str, bfloat16: bool = False):
        self.network, self.device, self.bfloat16 = network, device, bfloat16
        #: Whether XLA compiles all of it. On a CPU, oneDNN's convolutions are faster.
        self.fused = device != "cpu" or not network.has_convolutions
        has_quantiles = len(network.shapes.get(QUANTILES, ())) == 2
        last = network.layers[-1]
        output = QUANTILES if has_quantiles else last.inputs[0] if last.name == UNIT else None
        self._model = to_keras(network, output, unroll=True, bfloat16=bfloat16, rounded=True)
        self._places: dict[int, Place] = {}
        self.trained: dict[Any, np.ndarray] = {}
        self.fixed: dict[Place, np.ndarray] = {}
        for layer in network.layers:
            variables = self._model.get_layer(layer.name).weights if layer.weights else []
            for index, (variable, weight) in enumerate(zip(variables, layer.weights, strict=True)):
                self._places[id(variable)] = (layer.name, index)
                (self.trained if variable.trainable else self.fixed)[layer.name, index] = weight

    def __call__(self, weights: dict[Any, Tensor], inputs: Tensor) -> Tensor:
        """[rows, actions, quantiles], with one quantile for a plain network."""
        model = self._model
        groups = (model.trainable_variables, model.non_trainable_variables)
        # A recurrent layer also has the state of a random generator, which only dropout would use.
        values = [
            [weights[self._places[id(v)]] if id(v) in self._places else v.value for v in group] for group in groups
        ]
        outputs, _ = model.stateless_call(*values, ops.cast(inputs, "float32"), training=False)
        return ops.reshape(outputs, (inputs.shape[0], self.network.output_shape[0], -1))

    def gradient(self, loss: Callable[[Tensor], tuple[Tensor, Tensor]], weights: Tensor) -> tuple[Tensor, Tensor]:
        return backend.gradient(loss, weights, self.fused and self.device == "cpu")


@functools.cache
def has_bfloat16() -> bool:
    from llvmlite.binding import get_host_cpu_features

    return bool(get_host_cpu_features().get("avx512bf16"))


def resumed_precision(asked: str, used: str | None) -> str:
    """A run keeps what `auto` came to, unless this CPU would have to emulate it."""
    return asked if used is None or used == "bfloat16" and not has_bfloat16() else used


def trace(network: Network, device: str, precision: str, batch_size: int) -> Traced:
    """`auto` goes by the size of the convolutions and not by a timed trial, so that a run repeats."""
    convolutions = [layer for layer in network.layers if "Conv" in layer.kind]
    work = batch_size * sum(math.prod(network.shapes[one.name][:-1]) * one.weights[0].size for one in convolutions)
    pays = precision == "auto" and device == "cpu" and work >= WORTH_ROUNDING and has_bfloat16()
    return Traced(network, device, pays or precision == "bfloat16")


class Evaluator:
    """A compiled forward pass, with a copy of the weights that only `refresh` changes."""

    def __init__(self, traced: Traced, network: Network):
        self._traced, self._network = traced, network
        self._compiler = backend.Compiler(self._weights(), traced.fused, traced.device)
        self._compiled: dict[Any, Callable[..., np.ndarray]] = {}

    def refresh(self) -> None:
        self._compiler.write(self._weights())

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        inputs = self._network.rounded(inputs)
        if (key := (len(inputs), inputs.dtype)) not in self._compiled:
            self._compiled[key] = self._compiler.compile(self._forward, [inputs])
        return self._compiled[key](inputs) * np.float32(value_unit(self._network))

    def _weights(self) -> dict[Any, np.ndarray]:
        layers = self._network.layers
        return {(layer.name, index): weight for layer in layers for index, weight in enumerate(layer.weights)}

    def _forward(self, state: backend.State, inputs: Tensor) -> tuple[backend.State, Tensor]:
        return {}, ops.mean(self._traced(state, inputs), axis=2)
