"""A `Network` from a stored architecture and weights, without running any stored code."""

import dataclasses
import re
from typing import Any

import numpy as np

from agentzoo.errors import WeightsError
from agentzoo.formats.keras_calls import operation_call
from agentzoo.formats.keras_graph import Graph, Node, read_graph, references
from agentzoo.formats.keras_layouts import ModelFile
from agentzoo.models.heads import add_dueling
from agentzoo.models.importing.arithmetic import Arithmetic, Tensor
from agentzoo.models.importing.hints import KERAS_RL_OPENINGS, Hints, Reading
from agentzoo.models.importing.lambdas import add_lambda
from agentzoo.models.importing.layers import INERT, add_layer
from agentzoo.models.importing.options import refuse_call_options, refuse_other_options
from agentzoo.models.network import INPUT, OFFSET, Network

_WEIGHTED = re.compile(r"Dense|Conv|Normalization|LSTM|GRU|RNN|PReLU|Embedding")
_IGNORES_MASKS = re.compile(rf"Embedding|Dense|Flatten|Reshape|Activation|(Leaky)?ReLU|Conv1D|{INERT.pattern}")
_KEEPS_INTEGERS = re.compile(rf"Flatten|Reshape|Permute|{INERT.pattern}")


def assemble(file: ModelFile, hints: Hints, reading: Reading) -> Network:
    """From `hints.architecture` if there is one, or else the file's own. `hints.history` fills an open time axis."""
    graph = read_graph(hints.architecture or file.config)
    if file.by_class and "keras_version" in (hints.architecture or {}):  # such weights do not say who wrote them
        file = dataclasses.replace(file, keras_version=str(hints.architecture["keras_version"]))
    weights = _match_weights(graph, file, by_name=hints.architecture is None)
    order = graph.in_order()
    network = Network(_input_shape(graph, order, weights, hints.history))
    if re.match("u?int|bool", graph.input_dtype):
        reading.integer_input = graph.input_dtype
    opening = next((node.kind for node in order if node.inputs), "")
    if len(network.input_shape) > 1 and opening in KERAS_RL_OPENINGS:
        reading.history_fill = "zeros"
    tensors: dict[Node, Tensor] = {}
    for node in order:
        inputs = [tensors[source] for source in node.inputs if source.kind != "SecondInput"]
        if "float16" in str(node.config.get("dtype")):
            reading.note("some of its layers computed in 16 bits, and now do in 32")
        if node.kind in ("InputLayer", "SecondInput"):
            tensors[node] = Tensor(INPUT, integer=reading.integer_input is not None)
        elif (node.kind, node.name) == ("Rescaling", OFFSET) and not network.layers and node.config["scale"] == 1:
            network.offset = -np.reshape(node.config["offset"], network.input_shape).astype(float)
            tensors[node] = Tensor(INPUT)
        elif len(inputs) < len(node.inputs):
            if node is not graph.output or node.kind != "Multiply" or len(inputs) != 1:
                raise WeightsError("its model takes more than one input")
            reading.note("its second input only selects among the outputs, and is taken as all ones")
            tensors[node] = inputs[0]
        elif node.is_operation:
            tensors[node] = _add_operation(network, node, inputs)
        elif node.kind == "Lambda":
            tensors[node] = _add_lambda(network, node, inputs, hints if node is graph.output else Hints())
        elif node.kind == "Embedding":
            tensors[node] = _add_embedding(network, node, weights[node], order)
            reading.vocabulary = network.input_shape[-1]
        else:
            refuse_call_options(node.name, node.kind, node.config, node.options)
            sources = [tensor.layer for tensor in inputs]
            layer = add_layer(network, node.kind, node.config, sources, weights.get(node, []), file)
            tensors[node] = Tensor(layer, integer=inputs[0].integer and bool(_KEEPS_INTEGERS.fullmatch(node.kind)))
    if tensors[graph.output].layer != network.output:
        network.add("Activation", [tensors[graph.output].layer], activation="linear")
    return network


def _match_weights(graph: Graph, file: ModelFile, by_name: bool) -> dict[Node, list[np.ndarray]]:
    stored = {layer.name: layer.arrays for layer in file.layers if layer.arrays}
    if file.by_class and all(name in {node.class_path for node in graph.nodes} for name in stored):
        return {node: stored.get(node.class_path, []) for node in graph.nodes}
    is_unique = len(stored) == sum(bool(layer.arrays) for layer in file.layers)  # inner models may repeat a name
    if by_name and is_unique and stored.keys() <= {node.name for node in graph.nodes}:
        return {node: stored.get(node.name, []) for node in graph.nodes}
    weighted = [node for node in graph.nodes if _WEIGHTED.search(str(node.config.get("layer", node.kind)))]
    arrays = [layer.arrays for layer in file.layers if layer.arrays]
    if len(weighted) != len(arrays):
        unknown = ", ".join(sorted({node.kind for node in graph.nodes}))
        raise WeightsError(f"it has weights for {len(arrays)} layers, but the model ({unknown}) takes {len(weighted)}")
    return dict(zip(weighted, arrays, strict=True))


def _input_shape(graph: Graph, order: list[Node], weights: dict[Node, Any], window: int | None) -> list[int]:
    shape = graph.input_shape
    first = next((node for node in order if weights.get(node)), None)
    if shape is None and first is not None and first.kind == "Dense":
        shape = [weights[first][0].shape[0]]
    if first is not None and first.kind == "Embedding":  # a lookup is a Dense layer on one-hot states
        shape = [*(length or window or 1 for length in shape or [None]), len(weights[first][0])]
    if shape is None or None in shape[1:]:
        raise WeightsError("its model does not state the shape of its input")
    if shape[0] is None and window is None:
        raise WeightsError("its model takes a window of any length: say which with --set history=N")
    return [window if length is None else length for length in shape]  # type: ignore[misc]


def _add_embedding(network: Network, node: Node, weights: list[np.ndarray], order: list[Node]) -> Tensor:
    readers = [other for other in order if any(source.kind == "InputLayer" for source in other.inputs)]
    if node not in readers or any(other.kind != "Embedding" for other in readers):
        raise WeightsError(f"its Embedding {node.name} is not alone in taking the input, which is not supported")
    masks_matter = not all(_IGNORES_MASKS.fullmatch(other.kind) for other in order if other.inputs)
    refuse_other_options(node.name, node.kind, node.config, ["output_dim"] + ["mask_zero"] * (not masks_matter))
    (table,) = weights
    return Tensor(network.add("Dense", [INPUT], [table], name=node.name, units=table.shape[1], use_bias=False))


def _add_operation(network: Network, node: Node, inputs: list[Tensor]) -> Tensor:
    """Arithmetic written straight on tensors, such as `x / 255` or `a + b`."""
    by_name = dict(zip(references(node.call), inputs, strict=True))
    function, call = operation_call(node.kind, node.config, node.call[0], by_name.__getitem__)
    try:
        return Arithmetic(network).apply(function, *call)
    except ValueError as error:
        raise WeightsError(f"its operation {node.name} cannot be read: {error}") from error


def _add_lambda(network: Network, node: Node, inputs: list[Tensor], hints: Hints) -> Tensor:
    try:
        return add_lambda(Arithmetic(network), node.config, inputs)
    except ValueError as error:
        if hints.dueling:
            return Tensor(add_dueling(network, [tensor.layer for tensor in inputs], hints.dueling_value or "first"))
        raise WeightsError(
            f"its layer {node.name} is a Lambda, whose code is never run, and it cannot be read: {error}. Give the "
            "model with stock layers in its place (--set network=FILE, or network=MODEL in Python), or if it is a "
            "dueling head, say so with --set dueling=true"
        ) from error
