"""Between a `Network` and a live Keras model."""

from collections.abc import Container, Iterator
from typing import Any

from agentzoo.errors import ZooError
from agentzoo.formats.keras_layouts import ModelFile, StoredLayer
from agentzoo.learning.backend.startup import keras
from agentzoo.models.files import blaming
from agentzoo.models.importing.from_config import assemble
from agentzoo.models.importing.hints import Hints, Reading
from agentzoo.models.keras_config import model_name
from agentzoo.models.network import INPUT, Network
from agentzoo.models.ops import GATES


def to_keras(network: Network, unroll: bool = False, coarse: Container[str] = (), fed: bool = False) -> Any:
    """A functional model with the network's layers. Its weights are zero until `copy_to_keras`.

    The `coarse` layers work in bfloat16. With `fed`, it takes what `Network.feed` gives.
    """
    exact = INPUT if network.offset is not None and not fed else None
    given = {
        name: keras.Input(shape, name=name, dtype="float64" if name == exact else "float32")
        for name, shape in network.inputs.items()
    }
    tensors = given | ({INPUT: keras.layers.Rescaling(**network.offset_config)(given[INPUT])} if exact else {})
    for layer in network.layers:
        config = {**layer.config, "dtype": "mixed_bfloat16" if layer.name in coarse else "float32"}
        if layer.kind == "Dense" or "Conv" in layer.kind or layer.kind in GATES:
            config["kernel_initializer"] = "zeros"  # drawing weights that are about to be replaced is slow
        if layer.kind in GATES:
            config.update(recurrent_initializer="zeros", unroll=unroll)
        kind = getattr(keras.layers, layer.kind)
        named = {"name": layer.name, "trainable": layer.trainable}
        made = keras.layers.TimeDistributed(kind(**config), **named) if layer.per_step else kind(**config, **named)
        inputs = [tensors[source] for source in layer.inputs]
        tensors[layer.name] = made(inputs if len(inputs) > 1 else inputs[0])
    outputs = {name: tensors[layer] for name, layer in network.outputs.items()} or tensors[network.output]
    return keras.Model(given[INPUT] if list(given) == [INPUT] else given, outputs, name=model_name(network))


def call_under(layer: Any, weights: list[Any], inputs: Any) -> Any:
    """A Keras layer's output, with those weights in place of its own."""
    with keras.StatelessScope(list(zip(layer.weights, weights, strict=True))):
        return layer(inputs)


def copy_to_keras(network: Network, model: Any) -> Any:
    for layer in network.layers:
        model.get_layer(layer.name).set_weights(layer.weights)
    return model


def to_tflite(network: Network) -> bytes:
    if keras.backend.backend() != "tensorflow":
        raise ZooError(f"Writing a .tflite needs KERAS_BACKEND=tensorflow, not {keras.backend.backend()}.")
    from agentzoo.learning.backend import tensorflow

    model = to_keras(network, unroll=True)
    held = [(model.get_layer(layer.name).weights, layer.weights) for layer in network.layers]

    def serve(**inputs: Any) -> Any:
        with keras.StatelessScope([pair for both in held for pair in zip(*both, strict=True)]):  # as constants
            return model(inputs[INPUT] if list(inputs) == [INPUT] else inputs, training=False)

    return tensorflow.to_tflite(serve, network.inputs)


def configuration(model: Any) -> Any:
    return keras.saving.serialize_keras_object(model)


def from_keras(model: Any, history: int | None = None) -> Network:
    with blaming("the Keras model"):
        stored = [StoredLayer(layer.name, layer.get_weights()) for layer in _innermost(model)]
        return assemble(ModelFile("Keras model", stored, configuration(model)), Hints(history=history), Reading())


def _innermost(model: Any) -> Iterator[Any]:
    for layer in model.layers:
        yield from _innermost(layer) if isinstance(layer, keras.Model) else [layer]
