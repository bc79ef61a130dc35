"""The dueling head (Wang et al. 2016), from stock Keras layers only."""

from typing import Literal

import numpy as np

from agentzoo.errors import WeightsError
from agentzoo.models.network import Network

CLEAR_SHARE = 0.01


def combine_streams(network: Network, value: str, advantage: str, name: str = "q") -> str:
    """Q = V + A − mean(A), for V shaped [1, k] and A shaped [actions, k]."""
    value = network.add("Subtract", [value, network.add("GlobalAveragePooling1D", [advantage], keepdims=True)])
    return network.add("Add", [advantage, value], name=name)


def add_dueling(network: Network, sources: list[str], value_place: Literal["first", "last"]) -> str:
    """From two layers, one of them a single value, or from one that holds the value beside the advantages."""
    if len(sources) == 1:
        width = network.shapes[sources[0]][-1]
        parts = np.split(np.eye(width), [1 if value_place == "first" else -1], axis=1) if 2 < width <= 4096 else []
        sources = [
            network.add("Dense", sources, [part], units=part.shape[1], use_bias=False, trainable=False)
            for part in parts
        ]
    sizes = {source: int(np.prod(network.shapes[source])) for source in sources}
    if len(sizes) != 2 or list(sizes.values()).count(1) != 1:
        raise WeightsError("its last layers run code of their own, and are not a dueling head")
    value, advantage = (
        network.add("Reshape", [source], target_shape=(-1, 1)) for source in sorted(sizes, key=sizes.__getitem__)
    )
    return network.add("Flatten", [combine_streams(network, value, advantage)])


def value_place(weights: list[np.ndarray]) -> Literal["first", "last"] | None:
    """Where a layer that holds both has the value, if its biases tell.

    Taking off the mean makes the advantages' gradients add up to zero, so their biases, which start there, still do.
    """
    if len(weights) < 2:
        return None
    first, last = abs(weights[1][1:].sum()), abs(weights[1][:-1].sum())
    return "first" if first < CLEAR_SHARE * last else "last" if last < CLEAR_SHARE * first else None
