"""A `Network` as a function of its weights that a backend can compile and differentiate."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__

from agentzoo.learning import backend
from agentzoo.learning.keras_models import to_keras
from agentzoo.learning.losses import Tensor, ops
from agentzoo.learning.networks import QUANTILES
from agentzoo.models.network import Network

Place = tuple[str, int]  # a layer's name, and which of its weights
#: bfloat16 must be this much faster to be worth its rounding.
WORTH_ROUNDING = 1.15


class Traced:
    def __init__(self, network: Network, device: str, bfloat16: bool = False):
        self.network, self.device, self.bfloat16 = network, device, bfloat16
        #: Whether XLA compiles all of it. On a CPU, oneDNN's convolutions are faster.
        self.fused = device != "cpu" or not network.has_convolutions
        has_quantiles = len(network.shapes.get(QUANTILES, ())) == 2
        self._model = to_keras(network, QUANTILES if has_quantiles else None, unroll=True, bfloat16=bfloat16)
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

    def seconds_to_learn(self, rows: int) -> float:
        """The best of a few timings of a forward and a backward pass."""
        weights, first = self.trained | self.fixed, next(iter(self.trained))

        def backward(state: backend.State, inputs: Tensor) -> tuple[backend.State, Tensor]:
            def loss(kernel: Tensor) -> tuple[Tensor, Tensor]:
                return ops.sum(self(weights | {first: kernel}, inputs)), kernel

            return {}, self.gradient(loss, state["first"])[0]

        inputs = np.ones((rows, *self.network.input_shape), np.float32)
        call = backend.Compiler({"first": weights[first]}, self.fused, self.device).compile(backward, [inputs])
        times = []
        for _ in range(4):
            before = time.perf_counter()
            call(inputs)
            times.append(time.perf_counter() - before)
        return min(times)


def _has_bfloat16() -> bool:
    return bool(__cpu_features__.get("AVX512BF16"))


def resumed_precision(asked: str, used: str | None) -> str:
    """A run keeps what `auto` came to, unless this CPU would have to emulate it."""
    return asked if used is None or used == "bfloat16" and not _has_bfloat16() else used


def trace(network: Network, device: str, precision: str, batch_size: int) -> Traced:
    """With `precision` auto: bfloat16 for convolutions, if the CPU has it and a trial finds it faster."""
    traced = Traced(network, device, precision == "bfloat16")
    if precision == "auto" and not traced.fused and traced.trained and _has_bfloat16():
        coarse = Traced(network, device, bfloat16=True)
        if coarse.seconds_to_learn(batch_size) * WORTH_ROUNDING < traced.seconds_to_learn(batch_size):
            return coarse
    return traced


class Evaluator:
    """A compiled forward pass, with a copy of the weights that only `refresh` changes."""

    def __init__(self, traced: Traced, network: Network):
        self._traced, self._network = traced, network
        self._compiler = backend.Compiler(self._weights(), traced.fused, traced.device)
        self._compiled: dict[int, Callable[..., np.ndarray]] = {}

    def refresh(self) -> None:
        self._compiler.write(self._weights())

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        if len(inputs) not in self._compiled:
            self._compiled[len(inputs)] = self._compiler.compile(self._forward, [inputs])
        return self._compiled[len(inputs)](inputs).copy()

    def _weights(self) -> dict[Any, np.ndarray]:
        layers = self._network.layers
        return {(layer.name, index): weight for layer in layers for index, weight in enumerate(layer.weights)}

    def _forward(self, state: backend.State, inputs: Tensor) -> tuple[backend.State, Tensor]:
        return {}, ops.mean(self._traced(state, inputs), axis=2)
