"""The policy and value network. No layer knows the board's size."""

from typing import Any

import numpy as np

from agentzoo.learning import initial_weights
from agentzoo.models import Network
from agentzoo_gomoku.board import PLANES


def build(size: int, channels: int, blocks: int, rng: np.random.Generator) -> Network:
    """Its output is a logit for each cell, then the value for the player to move."""
    network = Network((size, size, PLANES))

    def convolve(source: str, filters: int, side: int = 1, gap: int = 1, activation: str = "relu") -> str:
        weights = initial_weights((side, side, network.shapes[source][-1], filters), rng)
        geometry: dict[str, Any] = {"kernel_size": (side, side), "strides": (1, 1), "dilation_rate": (gap, gap)}
        padding = "same" if side > 1 else "valid"
        return network.add(
            "Conv2D", [source], weights, filters=filters, activation=activation, padding=padding, **geometry
        )

    def dense(units: int, activation: str) -> str:
        weights = initial_weights((network.output_shape[-1], units), rng)
        return network.add("Dense", None, weights, units=units, activation=activation)

    trunk = convolve(convolve(network.output, 2 * channels), channels)
    for block in range(blocks):  # a dilated 3×3 kernel looks along the four lines
        trunk = network.add("Add", [trunk, convolve(trunk, channels, 3, gap=1 + block % 2)])
    features = convolve(trunk, 2 * channels)
    policy = network.add("Flatten", [convolve(features, 1, activation="linear")], name="policy")
    network.add("GlobalMaxPooling2D", [features])
    dense(2 * channels, "relu")
    network.add("Concatenate", [policy, dense(1, "tanh")], name="policy_and_value")
    return network


def resized(network: Network, size: int) -> Network:
    other = Network((size, size, PLANES))
    other.extend(network)
    return other
