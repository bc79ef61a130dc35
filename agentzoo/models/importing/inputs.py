"""Working out from the shapes how a stranger's network was fed, and adding the layers that feed it so."""

import itertools
import math
import operator

import numpy as np
from gymnasium import spaces

from agentzoo.errors import MismatchError
from agentzoo.games.spaces import leaves
from agentzoo.models.encoders import Encoder, input_shape
from agentzoo.models.importing.hints import Hints, Reading
from agentzoo.models.network import Network

MAX_HISTORY = 256


def fit_input(network: Network, encoder: Encoder, hints: Hints, reading: Reading) -> Network:
    """The same network, taking the encoder's frames, with `reading.history` set to how many."""
    wanted = network.input_shape
    if encoder.dtype.names:
        raise MismatchError(f"it takes one input shaped {wanted}, but the observations have parts")
    to_numbers = encoder.to_numbers()
    frames = [encoder.shape] if to_numbers is None else [encoder.shape, to_numbers.shape[1:]]
    if reading.vocabulary:
        if to_numbers is None or encoder.measured.any() or len(to_numbers) != reading.vocabulary * frames.pop()[0]:
            raise MismatchError(f"its Embedding looks up one of {reading.vocabulary} states, unlike {encoder.space}")
    elif reading.integer_input and not _holds(reading.integer_input, encoder):
        raise MismatchError(f"it casts its input to {reading.integer_input}, which cannot hold {encoder.space}")
    for frame in frames:
        history, remainder = divmod(math.prod(wanted), math.prod(frame))
        # A long flat input is more likely another environment's one-hot state than a history of numbers.
        limit = MAX_HISTORY if frame is encoder.shape or hints.history or len(wanted) > 1 else 1
        if remainder or history > limit or hints.history not in (None, history):
            continue
        order = _axis_order((history, *frame), wanted)
        if order is None:
            continue
        fed = Network(input_shape(encoder, history))
        if frame is not encoder.shape:
            assert to_numbers is not None
            fed.add("Dense", None, [to_numbers], units=frame[0], use_bias=False, trainable=False, name="numbers")
        _scale(fed, network, encoder, hints, reading)
        if order != sorted(order):
            fed.add("Reshape", target_shape=(history, *frame))
            fed.add("Permute", dims=[axis + 1 for axis in order])
        if fed.output_shape != wanted:
            fed.add("Reshape", target_shape=wanted)
        fed.extend(network)
        if history > 1 and hints.history is None:
            reading.notes.append(f"its input is {history} observations long: it gets the last {history}, oldest first")
        reading.history = history
        _settle_fill(wanted, hints, reading)
        return fed
    given = encoder.shape if hints.history in (None, 1) else (hints.history, *encoder.shape)
    raise MismatchError(f"it takes inputs shaped {wanted}, but the observations are shaped {given}")


def _holds(dtype: str, encoder: Encoder) -> bool:
    """Whether a cast to that integer type leaves every observation as it is."""
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    boxes = (leaf for leaf, _ in leaves(encoder.space) if isinstance(leaf, spaces.Box))
    return all(box.dtype.kind != "f" and low <= box.low.min() and box.high.max() <= high for box in boxes)


def _settle_fill(wanted: tuple[int, ...], hints: Hints, reading: Reading) -> None:
    """`reading.history_fill` is zeros so far if the model starts as keras-rl's do."""
    if reading.history == 1 or len(wanted) > 1 and wanted[0] != reading.history:
        reading.history_fill = "first"
    if hints.history_fill:
        reading.history_fill = hints.history_fill
    elif reading.history > 1:
        start = {"zeros": "zeros, as in keras-rl", "first": "copies of the first observation"}[reading.history_fill]
        other = "first" if reading.history_fill == "zeros" else "zeros"
        reading.note(f"an episode's window starts filled with {start} (or use --set history_fill={other})")


def _axis_order(stack: tuple[int, ...], wanted: tuple[int, ...]) -> list[int] | None:
    """The order of a stack's axes that gives the wanted shape once neighbours are merged."""
    rest = list(range(1, len(stack)))
    orders = [[0, *rest], [*rest, 0]]
    if len(rest) == 3:  # frames side by side in the channels; channels first; channels last
        orders = [[0, 1, 2, 3], [1, 2, 0, 3], [0, 3, 1, 2], [2, 3, 0, 1]]
    boundaries = set(itertools.accumulate(wanted, operator.mul)) - {1}
    for order in orders:
        if boundaries <= set(itertools.accumulate((stack[axis] for axis in order), operator.mul)):
            return order
    return None


def _scale(fed: Network, network: Network, encoder: Encoder, hints: Hints, reading: Reading) -> None:
    scale = hints.input_scale
    opening = itertools.takewhile(lambda layer: "Conv" not in layer.kind and layer.kind != "Dense", network.layers)
    scales_itself = any(layer.kind in ("Rescaling", "BatchNormalization") for layer in opening)
    if scale is None and encoder.has_byte_pixels and not (scales_itself or reading.integer_input):
        scale = 1 / 255
        reading.notes.append("pixels are divided by 255, as is usual (--set input_scale=1 feeds them raw)")
    if scale not in (None, 1):
        fed.add("Rescaling", scale=scale)


def fit_output(network: Network, action_count: int | None) -> None:
    if len(network.output_shape) > 1 and math.prod(network.output_shape[:-1]) == 1:
        network.add("Flatten")
    if action_count is not None and network.output_shape != (action_count,):
        outputs = " × ".join(map(str, network.output_shape))
        fewer = math.prod(network.output_shape) < action_count
        remedy = ". Say which action each output means, as in --set actions=0,2" if fewer else ""
        raise MismatchError(f"it has {outputs} outputs, but there are {action_count} actions{remedy}")
