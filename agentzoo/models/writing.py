"""Our model file: a whole Keras model in the .h5 layout, plus one JSON attribute that describes it."""

import io
import json
from typing import Any

import h5py
import numpy as np

from agentzoo.files import PathLike, atomic
from agentzoo.models.assembling import assemble
from agentzoo.models.hints import Hints, Reading
from agentzoo.models.layouts import FORMAT_VERSION, METADATA_ATTRIBUTE, ModelFile, StoredLayer
from agentzoo.models.network import INPUT, OFFSET, Layer, Network

#: The Keras whose meaning the stored layers have.
KERAS_VERSION = "3.15.0"


def model_config(network: Network) -> dict[str, Any]:
    shape = [None, *network.input_shape]
    first = {"class_name": "InputLayer", "config": {"name": INPUT, "batch_input_shape": shape, "dtype": "float32"}}
    layers = [{**first, "name": INPUT, "inbound_nodes": []}, *map(_layer_config, network.layers)]
    if network.offset is not None:
        layers = _with_offset(layers, network)
    ends = {"input_layers": [INPUT, 0, 0], "output_layers": [network.output, 0, 0]}
    return {"class_name": "Functional", "config": {"name": "q_network", "layers": layers, **ends}}


def _with_offset(layers: list[dict[str, Any]], network: Network) -> list[dict[str, Any]]:
    first, *rest = layers
    first["config"]["dtype"] = "float64"
    for layer in rest:
        for source in layer["inbound_nodes"][0]:
            source[0] = OFFSET if source[0] == INPUT else source[0]
    config = {"config": network.offset_config, "inbound_nodes": [[[INPUT, 0, 0, {}]]]}
    return [first, {"class_name": "Rescaling", "name": OFFSET, **config}, *rest]


def _layer_config(layer: Layer) -> dict[str, Any]:
    kind, config = layer.kind, layer.config
    if layer.per_step:
        kind, config = "TimeDistributed", {"layer": {"module": "keras.layers", "class_name": kind, "config": config}}
    return {
        "class_name": kind,
        "name": layer.name,
        "config": {"name": layer.name, "trainable": layer.trainable, **config},
        "inbound_nodes": [[[source, 0, 0, {}] for source in layer.inputs]],
    }


def write_model(path: PathLike, network: Network, description: dict[str, Any]) -> None:
    """Write atomically. `description` is stored as JSON."""
    packed = io.BytesIO()  # the HDF5 library can crash, or carry on, when a write to disk fails
    with h5py.File(packed, "w") as file:
        file.attrs["model_config"] = json.dumps(model_config(network))
        file.attrs[METADATA_ATTRIBUTE] = json.dumps({"format_version": FORMAT_VERSION, **description}, default=repr)
        weights = file.create_group("model_weights")
        for group in (file, weights):
            group.attrs["keras_version"], group.attrs["backend"] = KERAS_VERSION, "tensorflow"
        weights.attrs["layer_names"] = np.array([layer.name for layer in _in_keras_order(network)], "S")
        for layer in network.layers:
            group = weights.create_group(layer.name)
            names = [f"{layer.name}/{index}" for index in range(len(layer.weights))]
            group.attrs["weight_names"] = np.array(names, "S")
            for name, array in zip(names, layer.weights, strict=True):
                group.create_dataset(name, data=array, track_times=False)
    with atomic(path) as scratch:
        scratch.write_bytes(packed.getbuffer())


def _in_keras_order(network: Network) -> list[Layer]:
    """Keras matches weights to layers by position: deepest first, then as met walking back from the output."""
    by_name = {layer.name: layer for layer in network.layers}
    depths = {network.output: 0}
    for layer in reversed(network.layers):
        for source in layer.inputs:
            depths[source] = max(depths.get(source, 0), depths.get(layer.name, 0) + 1)
    met: dict[str, Layer] = {}
    waiting = [network.output]
    while waiting:
        name = waiting.pop()
        if name != INPUT and name not in met:
            met[name] = by_name[name]
            waiting += reversed(by_name[name].inputs)
    return sorted(met.values(), key=lambda layer: -depths[layer.name])


def to_state(network: Network) -> dict[str, Any]:
    """The network as a checkpoint holds it."""
    weights = {layer.name: {str(i): array for i, array in enumerate(layer.weights)} for layer in network.layers}
    return {"config": json.dumps(model_config(network)), "weights": weights}


def from_state(state: dict[str, Any]) -> Network:
    layers = [StoredLayer(name, list(arrays.values())) for name, arrays in state["weights"].items()]
    return assemble(ModelFile("checkpoint", layers, json.loads(state["config"])), Hints(), Reading())
