"""Between a `Network` and a live Keras model."""

from collections.abc import Iterator
from typing import Any

from agentzoo.learning.backend import keras
from agentzoo.models.assembling import assemble
from agentzoo.models.hints import Hints, Reading
from agentzoo.models.layouts import ModelFile, StoredLayer
from agentzoo.models.network import INPUT, Network
from agentzoo.models.opening import blaming
from agentzoo.models.ops import GATES


def to_keras(
    network: Network, output: str | None = None, unroll: bool = False, bfloat16: bool = False, rounded: bool = False
) -> Any:
    """A functional model with the network's layers. Its weights are zero until `copy_to_keras`.

    With `rounded`, it takes what `Network.rounded` gives.
    """
    has_offset = network.offset is not None and not rounded
    given = keras.Input(network.input_shape, name=INPUT, dtype="float64" if has_offset else "float32")
    tensors = {INPUT: keras.layers.Rescaling(**network.offset_config)(given) if has_offset else given}
    # Q-values differ by less than bfloat16 can tell, so whatever follows the first Dense layer keeps float32.
    kinds = [layer.kind for layer in network.layers]
    coarse = kinds.index("Dense") + (kinds.count("Dense") > 1) if bfloat16 and "Dense" in kinds else 0
    for index, layer in enumerate(network.layers):
        config = {**layer.config, "dtype": "mixed_bfloat16" if index < coarse else "float32"}
        if layer.kind == "Dense" or "Conv" in layer.kind or layer.kind in GATES:
            config["kernel_initializer"] = "zeros"  # drawing weights that are about to be replaced is slow
        if layer.kind in GATES:
            config.update(recurrent_initializer="zeros", unroll=unroll)
        kind = getattr(keras.layers, layer.kind)
        named = {"name": layer.name, "trainable": layer.trainable}
        made = keras.layers.TimeDistributed(kind(**config), **named) if layer.per_step else kind(**config, **named)
        inputs = [tensors[source] for source in layer.inputs]
        tensors[layer.name] = made(inputs if len(inputs) > 1 else inputs[0])
    return keras.Model(given, tensors[output or network.output], name="q_network")


def copy_to_keras(network: Network, model: Any) -> Any:
    for layer in network.layers:
        model.get_layer(layer.name).set_weights(layer.weights)
    return model


def configuration(model: Any) -> Any:
    return keras.saving.serialize_keras_object(model)


def from_keras(model: Any, history: int | None = None) -> Network:
    with blaming("the Keras model"):
        stored = [StoredLayer(layer.name, layer.get_weights()) for layer in _innermost(model)]
        return assemble(ModelFile("Keras model", stored, configuration(model)), Hints(history=history), Reading())


def _innermost(model: Any) -> Iterator[Any]:
    for layer in model.layers:
        yield from _innermost(layer) if isinstance(layer, keras.Model) else [layer]
