"""The networks that agents start from: an encoder for each part of an observation, hidden layers and heads."""

import math
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, Self

import numpy as np

from agentzoo.errors import UsageError
from agentzoo.models.activations import ActivationName
from agentzoo.models.encoders import Encoder, input_shape
from agentzoo.models.heads import combine_streams
from agentzoo.models.importing.inputs import MAX_HISTORY
from agentzoo.models.network import INPUT, NEXT_STATE, STATE, Network
from agentzoo.settings import Count, Settings, setting

#: The layer that holds the observations' running mean and variance.
NORMALIZER = "normalizer"
#: The layer whose output is [actions, quantiles], in a network that has them.
QUANTILES = "quantiles"

#: The layer that turns values from the unit that they are learned in into the rewards' own.
UNIT = "reward_unit"
#: Copies of the weights that learning holds: the target's, the optimiser's, gradients and a checkpoint's.
COPIES_IN_LEARNING = 16

# Filters, kernel size and stride: Mnih et al. 2015, and a lighter stack for images too small for it.
NATURE_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
SMALL_CONVOLUTIONS = ((16, 4, 2), (32, 3, 2))
NATURE_FROM_SIDE, POOL_TO_SIDE = 48, 128
#: A grid's lowest codes that get an embedding, the width of a cell's embedding, and that of a part's features.
EMBEDDED_CODES, CELL_WIDTH, PART_WIDTH = 16, 8, 128


class NetworkSettings(Settings, kw_only=True):
    """The network."""

    hidden: Annotated[tuple[Count, ...], setting("Widths of the hidden Dense layers.", "structure")] = (128, 128)
    activation: Annotated[
        ActivationName, setting("Activation of the hidden layers, also of a file that stores none.", "structure")
    ] = "relu"
    layer_norm: Annotated[bool, setting("Normalise each hidden layer before its activation.", "structure")] = False
    normalize: Annotated[bool, setting("Scale observations by their running mean and spread.", "structure")] = True
    history: Annotated[
        int, setting("How many of the latest observations the network sees.", "structure", ge=1, le=MAX_HISTORY)
    ] = 1
    history_fill: Annotated[
        Literal["first", "zeros"], setting("What a history holds before an episode: first or zeros.", "structure")
    ] = "first"
    convolutions: Annotated[
        tuple[Count, ...], setting("Filters, kernel size and stride of each convolution, end to end.", "structure")
    ] = ()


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

    @classmethod
    def of(cls, settings: Any, **changes: Any) -> Self:
        given = {field.name: getattr(settings, field.name) for field in fields(cls) if hasattr(settings, field.name)}
        return cls(**given | changes)


def build_network(encoder: Encoder, actions: int, design: Architecture, rng: np.random.Generator) -> Network:
    """A Q-network."""
    network = observation_features(encoder, design, rng)
    for units in design.hidden:
        add_hidden(network, units, design, rng)
    add_head(network, actions, design, rng)
    return network


def observation_features(encoder: Encoder, design: Architecture, rng: np.random.Generator) -> Network:
    """The start of any network: from the encoder's frames to one vector."""
    if list(encoder.parts) == [INPUT]:
        return _plain_features(encoder, design, rng)
    network, ends = Network(encoder.input_shapes(design.history)), []
    for name, part in encoder.parts.items():
        branch = _plain_features(part, design, rng)
        if name != INPUT and part.channel_axis is None:
            _add_code_embedding(branch, part, design, rng)
        add_hidden(branch, PART_WIDTH, design, rng)  # equal widths, so that a picture does not drown a few numbers
        ends.append(network.extend(branch, name, prefix=normalizer_name(name).removesuffix(NORMALIZER)))
    if len(ends) > 1:
        network.add("Concatenate", ends)
    return network


def normalizer_name(input_name: str) -> str:
    return NORMALIZER if input_name == INPUT else f"{input_name}_{NORMALIZER}"


def _add_code_embedding(network: Network, grid: Encoder, design: Architecture, rng: np.random.Generator) -> None:
    """Beside the grid's plain numbers: what each cell's codes mean, learned once for all cells."""
    plain, space = network.output, grid.space
    lowest = int(space.low.min())  # type: ignore[attr-defined]
    codes = lowest + np.arange(min(EMBEDDED_CODES, int(space.high.max()) - lowest + 1))  # type: ignore[attr-defined]
    channels = grid.shape[-1] if len(grid.shape) == 3 and grid.shape[-1] == min(grid.shape) else 1
    network.add("Reshape", [INPUT], target_shape=(-1, channels))
    spread = [np.kron(np.eye(channels), np.ones(len(codes))), -np.tile(codes, channels)]
    distance = network.add("Dense", None, spread, units=channels * len(codes), trainable=False)
    sides = [network.add("Rescaling", [distance], scale=sign, offset=1) for sign in (1, -1)]
    network.add("ReLU", [network.add("Minimum", sides)], name="one_hot")
    table = rng.normal(0, channels**-0.5, (channels * len(codes), CELL_WIDTH))
    network.add("Dense", None, [table], units=CELL_WIDTH, use_bias=False, name="embedding")
    network.add("Concatenate", [plain, network.add("Flatten")])


def _plain_features(encoder: Encoder, design: Architecture, rng: np.random.Generator) -> Network:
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
    return network


def add_hidden(
    network: Network, units: int | tuple[int, ...], design: Architecture, rng: np.random.Generator, source: str = ""
) -> str:
    """A hidden layer, or several, on `source` or else on the last layer."""
    source = source or network.output
    for width in (units,) if isinstance(units, int) else units:
        _add_layer(network, "Dense", source, (network.shapes[source][-1], width), design, rng, units=width)
        source = network.output
    return source


def add_dense(
    network: Network, units: int, rng: np.random.Generator, source: str = "", gain: float = 1, **config: Any
) -> str:
    """A plain Dense layer, whose first weights are `gain` times the usual."""
    source = source or network.output
    _require_memory(network, kernel := (network.shapes[source][-1], units))
    return network.add("Dense", [source], [gain * w for w in initial_weights(kernel, rng)], units=units, **config)


def add_unit(network: Network) -> str:
    """After a network's values: it gives them in the rewards' own unit, while losses see them without it."""
    return network.add("Rescaling", name=UNIT)


def add_memory(network: Network, size: int, rng: np.random.Generator) -> str:
    """A GRU cell (Cho et al. 2014) with its state as an input and an output. Returns that beside what it was fed."""
    features, state = network.output, network.add_input(STATE, (size,))
    both = network.add("Concatenate", [features, state])
    update, reset = (add_dense(network, size, rng, both, activation="sigmoid") for _ in range(2))
    recalled = network.add("Concatenate", [features, network.add("Multiply", [reset, state])])
    change = network.add("Subtract", [add_dense(network, size, rng, recalled, activation="tanh"), state])
    network.outputs[NEXT_STATE] = network.add("Add", [state, network.add("Multiply", [update, change])], name="memory")
    return network.add("Concatenate", [features, network.output])


def add_head(network: Network, actions: int, design: Architecture, rng: np.random.Generator) -> None:
    """Q-values."""
    if len(network.output_shape) > 1:
        network.add("Flatten")
    features = network.output

    def linear(units: int, name: str) -> str:
        return add_dense(network, units, rng, features, name=name)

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
    """A layer that an agent keeps at the running mean and variance of its inputs."""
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
        _add_layer(network, "Conv2D", network.output, kernel, design, rng, filters=filters, **geometry)
    network.add("Flatten")


def _add_layer(
    network: Network,
    kind: str,
    source: str,
    kernel: tuple[int, ...],
    design: Architecture,
    rng: np.random.Generator,
    **config: Any,
) -> None:
    _require_memory(network, kernel)
    activation = "linear" if design.layer_norm else design.activation
    network.add(kind, [source], initial_weights(kernel, rng), activation=activation, **config)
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
