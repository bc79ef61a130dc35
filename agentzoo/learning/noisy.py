"""Learned factorised Gaussian noise on a network's Dense layers (Fortunato et al. 2018)."""

import copy
from typing import Any

import numpy as np

from agentzoo.learning.layout import Layout, join
from agentzoo.models.network import Network

INITIAL_SCALE = 0.5


class NoisyLayers:
    def __init__(self, network: Network):
        self._network = network
        layers = [layer for layer in network.layers if layer.kind == "Dense" and layer.trainable]
        self._noise = Layout({layer.name: (sum(layer.weights[0].shape),) for layer in layers})
        weights = {(layer.name, index): w for layer in layers for index, w in enumerate(layer.weights)}
        self._layout = Layout({place: weight.shape for place, weight in weights.items()})
        fan_in = {layer.name: len(layer.weights[0]) for layer in layers}
        #: How far the noise moves each weight. A learner trains these beside the network.
        self.scales = join(np.full(w.shape, INITIAL_SCALE / fan_in[name] ** 0.5) for (name, _), w in weights.items())
        #: The draw that the explorer has.
        self.noise = np.zeros(self._noise.size, np.float32)
        self._explorer = copy.copy(network)
        self._explorer.layers = [copy.copy(one) if one.name in fan_in else one for one in network.layers]

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        normal = rng.standard_normal((count, self._noise.size), np.float32)
        return np.sign(normal) * np.sqrt(np.abs(normal))

    def perturb(self, weights: dict[Any, Any], scales: Any, noise: Any, library: Any = np) -> dict[Any, Any]:
        draws, perturbed = self._noise.split(noise, library), {}
        for (name, index), scale in self._layout.split(scales, library).items():
            fan_in = self._layout.shapes[name, 0][0]
            inward, outward = draws[name][:fan_in], draws[name][fan_in:]
            perturbed[name, index] = weights[name, index] + scale * (outward if index else inward[:, None] * outward)
        return perturbed

    def explore_with(self, noise: np.ndarray) -> None:
        """Give the explorer the network's present weights under this draw."""
        weights = {(one.name, i): w for one in self._network.layers for i, w in enumerate(one.weights)}
        self.noise, perturbed = noise, self.perturb(weights, self.scales, noise)
        for layer in self._explorer.layers:
            if layer.name in self._noise.shapes:
                layer.weights = [perturbed[layer.name, index] for index in range(len(layer.weights))]

    @property
    def explorer(self) -> Network:
        """The network to act with while learning. It shares every other layer."""
        self._explorer.offset = self._network.offset
        return self._explorer
