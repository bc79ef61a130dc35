"""Weights of several networks end to end in one vector, which those networks then read."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agentzoo.learning.layout import Layout, join
from agentzoo.models.network import Network

#: A network's name, a layer's name and which of its weights; for a bare array, only its name.
Place = tuple[Any, ...]
#: XLA joins this many gradients by copying memory, and fewer element by element.
FAST_JOIN_FROM = 9


def places(networks: Mapping[str, Network | np.ndarray]) -> dict[Place, np.ndarray]:
    found: dict[Place, np.ndarray] = {}
    for name, network in networks.items():
        if isinstance(network, np.ndarray):
            found[name,] = network
        else:
            found |= {(name, layer.name, i): w for layer in network.layers for i, w in enumerate(layer.weights)}
    return found


class WeightVector:
    def __init__(self, arrays: dict[Place, np.ndarray], is_trained: bool = False):
        #: Without the spare values at the end, which checkpoints leave out.
        self.size = sum(array.size for array in arrays.values())
        spare = {(None, i): np.zeros(1) for i in range(len(arrays), FAST_JOIN_FROM * is_trained)}
        self.layout = Layout({place: array.shape for place, array in (arrays | spare).items()})
        self.flat = join((arrays | spare).values())
        self._bare: list[tuple[np.ndarray, np.ndarray]] = []

    def bind(self, networks: Mapping[str, Network | np.ndarray], flat: np.ndarray | None = None) -> None:
        """From now on the networks read their weights in this vector, or in `flat`, which is laid out like it."""
        layers = {(n, layer.name): layer for n, net in networks.items() for layer in getattr(net, "layers", ())}
        for place, view in self.layout.split(self.flat if flat is None else flat).items():
            if len(place) == 3:
                layers[place[:2]].weights[place[2]] = view
            elif len(place) == 1:
                self._bare.append((networks[place[0]], view))  # type: ignore[arg-type]

    def write(self, values: np.ndarray) -> None:
        self.flat[: len(values)] = values
        for array, view in self._bare:
            array[...] = view
