"""A `Network` as the configuration of a functional Keras model, and back."""

import json
from typing import Any

import numpy as np

from agentzoo.formats.container import parse_json
from agentzoo.formats.keras_layouts import ModelFile, StoredLayer
from agentzoo.models.importing.from_config import assemble
from agentzoo.models.importing.hints import Hints, Reading
from agentzoo.models.network import INPUT, OFFSET, Layer, Network


def model_config(network: Network) -> dict[str, Any]:
    """Several inputs, and named outputs, are dicts to Keras."""
    has_offset = network.offset is not None
    layers = [_input_config(name, shape, has_offset and name == INPUT) for name, shape in network.inputs.items()]
    if has_offset:
        layers.append(_node("Rescaling", OFFSET, network.offset_config, [INPUT]))
    layers += [_layer_config(layer, {INPUT: OFFSET} if has_offset else {}) for layer in network.layers]
    inputs = {name: [name, 0, 0] for name in network.inputs}
    outputs = {name: [layer, 0, 0] for name, layer in network.outputs.items()}
    ends = {
        "input_layers": inputs[INPUT] if list(inputs) == [INPUT] else inputs,
        "output_layers": outputs or [network.output, 0, 0],
    }
    return {"class_name": "Functional", "config": {"name": model_name(network), "layers": layers, **ends}}


def model_name(network: Network) -> str:
    return "policy" if network.outputs else "q_network"


def _node(kind: str, name: str, config: dict[str, Any], sources: list[str]) -> dict[str, Any]:
    calls = [[[source, 0, 0, {}] for source in sources]] if sources else []
    return {"class_name": kind, "name": name, "config": {"name": name, **config}, "inbound_nodes": calls}


def _input_config(name: str, shape: tuple[int, ...], is_exact: bool) -> dict[str, Any]:
    config = {"batch_input_shape": [None, *shape], "dtype": "float64" if is_exact else "float32"}
    return _node("InputLayer", name, config, [])


def _layer_config(layer: Layer, renamed: dict[str, str]) -> dict[str, Any]:
    kind, config = layer.kind, layer.config
    if layer.per_step:
        kind, config = "TimeDistributed", {"layer": {"module": "keras.layers", "class_name": kind, "config": config}}
    sources = [renamed.get(source, source) for source in layer.inputs]
    return _node(kind, layer.name, {"trainable": layer.trainable, **config}, sources)


def in_keras_order(network: Network) -> list[Layer]:
    """Keras matches weights to layers by position: deepest first, then as met walking back from the outputs."""
    by_name = {layer.name: layer for layer in network.layers}
    depths: dict[str, int] = {}
    for layer in reversed(network.layers):
        for source in layer.inputs:
            depths[source] = max(depths.get(source, 0), depths.get(layer.name, 0) + 1)
    met: dict[str, Layer] = {}
    waiting = [network.outputs[name] for name in sorted(network.outputs, reverse=True)] or [network.output]
    while waiting:
        name = waiting.pop()
        if name in by_name and name not in met:
            met[name] = by_name[name]
            waiting += reversed(by_name[name].inputs)
    return sorted(met.values(), key=lambda layer: -depths.get(layer.name, 0))


def has_named_ends(config: Any) -> bool:
    return any(isinstance(config["config"].get(end), dict) for end in ("input_layers", "output_layers"))


def from_own_config(file: ModelFile) -> Network:
    """Undoes `model_config`."""
    if not has_named_ends(file.config):
        return assemble(file, Hints(), Reading())
    model, weights = file.config["config"], {layer.name: layer.arrays for layer in file.layers}
    inputs = [layer["config"] for layer in model["layers"] if layer["class_name"] == "InputLayer"]
    network = Network({config["name"]: config["batch_input_shape"][1:] for config in inputs})
    for layer in model["layers"][len(inputs) :]:
        kind, config = layer["class_name"], dict(layer["config"])
        if config["name"] == OFFSET:
            network.offset = -np.reshape(config["offset"], network.inputs[INPUT]).astype(float)
            continue
        if kind == "TimeDistributed":
            inner = config.pop("layer")
            kind, config = inner["class_name"], config | inner["config"] | {"per_step": True}
        sources = [INPUT if source == OFFSET else source for source, *_ in layer["inbound_nodes"][0]]
        network.add(kind, sources, weights.get(config["name"], []), **config)
    if isinstance(model["output_layers"], dict):
        network.outputs = {name: layer for name, (layer, *_) in model["output_layers"].items()}
    if unknown := set(network.outputs.values()) - network.shapes.keys():
        raise LookupError(f"no layer {min(unknown)}")
    return network


def to_state(network: Network | np.ndarray) -> Any:
    """A network as a checkpoint holds it. A bare array of weights stays as it is."""
    if isinstance(network, np.ndarray):
        return network
    weights = {layer.name: {str(i): array for i, array in enumerate(layer.weights)} for layer in network.layers}
    return {"config": json.dumps(model_config(network)), "weights": weights}


def from_state(state: Any) -> Any:
    if isinstance(state, np.ndarray):
        return np.array(state, np.float32)
    layers = [StoredLayer(name, list(arrays.values())) for name, arrays in state["weights"].items()]
    return from_own_config(ModelFile("checkpoint", layers, parse_json(state["config"], "model configuration")))
