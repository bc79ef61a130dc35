"""The Q-networks that agents start from, as Keras layer configurations."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from agentzoo.errors import UsageError
from agentzoo.models.encoding import Encoder, input_shape
from agentzoo.models.heads import combine_streams
from agentzoo.models.network import Network

#: The layer that holds the observations' running mean and variance.
NORMALIZER = "normalizer"
#: The layer whose output is [actions, quantiles], in a network that has them.
QUANTILES = "quantiles"

#: The last layer, which turns values from the unit that they are learned in into the rewards' own.
UNIT = "reward_unit"
#: Copies of the weights that learning holds: the target's, the optimiser's, gradients and a checkpoint's.
COPIES_IN_LEARNING = 16

# Filters, kernel size and stride: Mnih et al. 2015, and a lighter stack for images too small for it.
NATURE_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
SMALL_CONVOLUTIONS = ((16, 4, 2), (32, 3, 2))
NATURE_FROM_SIDE, POOL_TO_SIDE = 48, 128


@dataclass
class Architecture:
    hidden: tuple[int, ...] = (128, 128)
    activation: str = "relu"
    layer_norm: bool = False
    normalize: bool = True
    dueling: bool = False
    quantiles: int = 1
    history: int = 1
    #: Filters, kernel size and stride of each convolution, end to end.
    convolutions: tuple[int, ...] = ()


def build_network(encoder: Encoder, actions: int, design: Architecture, rng: np.random.Generator) -> Network:
    network = Network(input_shape(encoder, design.history))
    if encoder.has_byte_pixels and design.normalize:
        # With each pixel's mean taken off, the background is zero and what moves stands out.
        network.add("Reshape", target_shape=(design.history, math.prod(encoder.shape)))
        add_normalizer(network, variance=255**2)
        network.add("Reshape", target_shape=network.input_shape)
    elif encoder.has_byte_pixels:
        network.add("Rescaling", scale=1 / 255)
    if encoder.channel_axis is not None:
        _add_channels_last(network, encoder, design.history)
    elif len(network.input_shape) > 1:
        network.add("Flatten")
    if design.normalize and encoder.measured.any() and not encoder.has_byte_pixels:
        add_normalizer(network)
    if encoder.channel_axis is not None:
        _add_convolutions(network, design, rng)
    for units in design.hidden:
        add_hidden(network, units, design, rng)
    add_head(network, actions, design, rng)
    return network


def add_hidden(network: Network, units: int, design: Architecture, rng: np.random.Generator) -> str:
    _add_layer(network, "Dense", (network.output_shape[-1], units), design, rng, units=units)
    return network.output


def add_head(network: Network, actions: int, design: Architecture, rng: np.random.Generator) -> None:
    if len(network.output_shape) > 1:
        network.add("Flatten")
    features, (width,) = network.output, network.output_shape

    def linear(units: int, name: str) -> str:
        _require_memory(network, (width, units))
        return network.add("Dense", [features], initial_weights((width, units), rng), units=units, name=name)

    def stream(rows: int, name: str, shaped_name: str | None = None) -> str:
        linear(rows * design.quantiles, name)
        return network.add("Reshape", target_shape=(rows, design.quantiles), name=shaped_name)

    if design.dueling:
        name = QUANTILES if design.quantiles > 1 else "combined"
        combine_streams(network, stream(1, "value"), stream(actions, "advantage"), name=name)
    elif design.quantiles > 1:
        stream(actions, "returns", QUANTILES)
    else:
        linear(actions, "q")
        return
    network.add("GlobalAveragePooling1D", data_format="channels_first", name="q")


def add_normalizer(network: Network, variance: float = 1) -> None:
    """A layer that a Q-learning agent keeps at the running mean and variance of its inputs."""
    width = network.output_shape[-1]
    frozen: dict[str, Any] = {"center": False, "scale": False, "epsilon": 1e-30, "trainable": False}
    network.add("BatchNormalization", None, [np.zeros(width), np.full(width, variance)], name=NORMALIZER, **frozen)


def _add_channels_last(network: Network, encoder: Encoder, history: int) -> None:
    frame = (*encoder.shape, 1)[:3]
    if encoder.channel_axis == 0:
        network.add("Reshape", target_shape=(-1, *frame[1:]))
        network.add("Permute", dims=(2, 3, 1))
    elif len(encoder.shape) == 2 and history > 1:
        network.add("Permute", dims=(2, 3, 1))
    elif network.input_shape != frame:
        network.add("Reshape", target_shape=(history, *frame))
        network.add("Permute", dims=(2, 3, 1, 4))
        network.add("Reshape", target_shape=(*frame[:2], -1))


def _add_convolutions(network: Network, design: Architecture, rng: np.random.Generator) -> None:
    pool = [math.ceil(side / POOL_TO_SIDE) for side in network.output_shape[:2]]
    if max(pool) > 1:
        network.add("AveragePooling2D", pool_size=pool, strides=pool)
    large = min(network.output_shape[:2]) >= NATURE_FROM_SIDE
    if len(design.convolutions) % 3:
        raise UsageError("convolutions takes three numbers for each layer: filters, kernel size and stride.")
    chosen = np.reshape(design.convolutions, (-1, 3)).tolist()
    for filters, size, stride in chosen or (NATURE_CONVOLUTIONS if large else SMALL_CONVOLUTIONS):
        if size > min(network.output_shape[:2]):
            raise UsageError(f"convolutions: a kernel of {size} does not fit the {network.output_shape[:2]} left.")
        geometry = {"kernel_size": (size, size), "strides": (stride, stride), "dilation_rate": (1, 1)}
        kernel = (size, size, network.output_shape[-1], filters)
        _add_layer(network, "Conv2D", kernel, design, rng, filters=filters, **geometry)
    network.add("Flatten")


def _add_layer(
    network: Network, kind: str, kernel: tuple[int, ...], design: Architecture, rng: np.random.Generator, **config: Any
) -> None:
    _require_memory(network, kernel)
    activation = "linear" if design.layer_norm else design.activation
    network.add(kind, None, initial_weights(kernel, rng), activation=activation, **config)
    if design.layer_norm:
        network.add("LayerNormalization", None, [np.ones(kernel[-1]), np.zeros(kernel[-1])], epsilon=1e-5)
        network.add("Activation", activation=design.activation)


def _require_memory(network: Network, kernel: tuple[int, ...]) -> None:
    import psutil

    count = math.prod(kernel) + sum(weight.size for layer in network.layers for weight in layer.weights)
    needed, available = 4 * COPIES_IN_LEARNING * count, psutil.virtual_memory().available
    if needed > available:
        raise UsageError(
            f"A network of {count:,} weights or more needs {needed / 1e9:,.1f} GB of memory to learn, and "
            f"{available / 1e9:,.1f} GB is free: make it smaller (hidden, convolutions)."
        )


def value_unit(network: Network) -> float:
    layer = network.find(UNIT)
    return 1.0 if layer is None else float(layer.op.scale)  # type: ignore[attr-defined]


def set_value_unit(network: Network, unit: float) -> None:
    network.find(UNIT).op.scale = unit  # type: ignore[union-attr]


def initial_weights(kernel: tuple[int, ...], rng: np.random.Generator) -> list[np.ndarray]:
    bound = math.prod(kernel[:-1]) ** -0.5
    return [rng.uniform(-bound, bound, shape) for shape in (kernel, kernel[-1])]
