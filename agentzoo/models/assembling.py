"""A `Network` from a stored architecture and weights, without running any stored code."""

import re
import struct
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from agentzoo.errors import WeightsError
from agentzoo.models.graph import Graph, Node, read_graph
from agentzoo.models.heads import Centre, add_dueling
from agentzoo.models.layouts import ModelFile
from agentzoo.models.lowering import add_layer
from agentzoo.models.network import INPUT, Network

_WEIGHTED = re.compile(r"Dense|Conv|Normalization|LSTM|GRU|RNN|PReLU|Embedding")
_GLUE = ("Add", "Subtract", "Concatenate", "RepeatVector", "Flatten", "Reshape")
_DUELING_OPERATION = re.compile(r"add|sub|mean|max|expanddims|getitem|stridedslice|reshape|tile|repeat")
_BINARY_OPERATIONS = {"add": "Add", "addv2": "Add", "subtract": "Subtract", "multiply": "Multiply"}
_MARSHALLED_255 = (struct.pack("<d", 255.0), struct.pack("<d", 1 / 255), b"\xe9\xff\0\0\0", b"i\xff\0\0\0")


def assemble(file: ModelFile, notes: list[str], architecture: Any = None, window: int | None = None) -> Network:
    """`architecture` is a configuration to use instead of the file's own; `window` fills an open time axis."""
    graph = read_graph(architecture or file.config)
    weights = _match_weights(graph, file, by_name=architecture is None)
    head = _dueling_head(graph)
    order = [node for node in graph.in_order() if node not in head]
    network = Network(_input_shape(graph, order, weights, window))
    names: dict[Node, str] = {}
    for node in order:
        inputs = [names[source] for source in node.inputs if source.kind != "SecondInput"]
        if node.kind in ("InputLayer", "SecondInput"):
            names[node] = INPUT
        elif len(inputs) < len(node.inputs):
            if node is not graph.output or node.kind != "Multiply" or len(inputs) != 1:
                raise WeightsError("its model takes more than one input")
            notes.append("its second input only selects among the outputs, and is taken as all ones")
            names[node] = inputs[0]
        elif node.is_operation:
            names[node] = _add_operation(network, node, inputs)
        elif node.kind == "Lambda":
            names[node] = _add_pixel_scaling(network, node, inputs, notes)
        elif node.kind == "Embedding":
            (table,) = weights[node]
            names[node] = network.add("Dense", inputs, [table], name=node.name, units=table.shape[1], use_bias=False)
        else:
            names[node] = add_layer(network, node.kind, node.config, inputs, weights.get(node, []), file)
    if head:
        sources = dict.fromkeys(names[source] for node in head for source in node.inputs if source not in head)
        centre = _centre(head, len(sources))
        add_dueling(network, list(sources), centre)
        notes.append(f"its last layers are code, which was not run: they are read as a dueling head ({centre})")
    elif names[graph.output] != network.output:
        network.add("Activation", [names[graph.output]], activation="linear")
    return network


def _match_weights(graph: Graph, file: ModelFile, by_name: bool) -> dict[Node, list[np.ndarray]]:
    stored = {layer.name: layer.arrays for layer in file.layers if layer.arrays}
    if file.by_class and all(name in {node.class_path for node in graph.nodes} for name in stored):
        return {node: stored.get(node.class_path, []) for node in graph.nodes}
    if by_name and stored.keys() <= {node.name for node in graph.nodes}:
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


def _dueling_head(graph: Graph) -> list[Node]:
    """The weightless layers at the end, if some are code that can only be recognised."""
    head: list[Node] = []
    waiting = [graph.output]
    while waiting:
        node = waiting.pop()
        linear = node.kind == "Activation" and node.config.get("activation") == "linear"
        glue = _DUELING_OPERATION.search(_operation(node)) if node.is_operation else node.kind in (*_GLUE, "Lambda")
        if (glue or linear) and node not in head:
            head.append(node)
            waiting += node.inputs
    plain = [node for node in head if node.is_operation and len(node.inputs) == 2]
    opaque = any(node.kind == "Lambda" or node.is_operation for node in head if node not in plain)
    return head if opaque else []


def _centre(head: list[Node], sources: int) -> Centre:
    # A name in marshalled code follows its length, which tells it from a file name with the word inside.
    text = b" ".join(b"\x04" + _operation(node).encode() if node.is_operation else node.code for node in head).lower()
    found: Callable[[bytes], Any] = lambda word: re.search(rb"[\x00-\x10](reduce_?)?" + word, text)  # noqa: E731
    centre: Centre = "mean" if found(b"mean") else "max" if found(b"max") else "none"
    if sources == 1 and not found(rb"(expand_?dims|getitem|stridedslice)"):
        raise WeightsError(f"its layer {head[0].name} is code of its own, which is never run")
    return centre


def _operation(node: Node) -> str:
    name = node.config.get("function") or node.config.get("node_def", {}).get("op") or node.kind
    return str(name).rpartition(".")[2].replace("_", "").lower()


def _add_operation(network: Network, node: Node, inputs: list[str]) -> str:
    """Arithmetic written straight on tensors, such as `x / 255` or `a + b`."""
    operation = _operation(node)
    if operation == "cast" and "float" in str(node.call) + str(node.config):
        return inputs[0]
    if len(inputs) == 2 and operation in _BINARY_OPERATIONS:
        return network.add(_BINARY_OPERATIONS[operation], inputs, name=node.name)
    constants = list(_trailing_constants(node.call[0]))
    if len(inputs) == len(constants) == 1:
        (constant,) = constants
        if operation in ("truediv", "truedivide", "divide", "multiply"):
            return network.add("Rescaling", inputs, scale=constant if operation == "multiply" else 1 / constant)
        if operation in ("add", "subtract"):
            return network.add("Rescaling", inputs, offset=constant if operation == "add" else -constant)
    raise WeightsError(f"its model uses the operation {operation} ({node.name}), which is not supported")


def _trailing_constants(call: Any) -> Iterator[float]:
    values = call["args"][1:] if isinstance(call, dict) else [call[3].get("y")] if len(call) > 3 else []
    return (float(value) for value in values if isinstance(value, int | float))


def _add_pixel_scaling(network: Network, node: Node, inputs: list[str], notes: list[str]) -> str:
    code = node.code
    other_floats = len(re.findall(rb"[\xe7g]\0{5}...", code, re.DOTALL)) - code.count(_MARSHALLED_255[0])
    before_weights = not any(layer.weights for layer in network.layers)
    if not (before_weights and any(mark in code for mark in _MARSHALLED_255)) or other_floats > 0:
        raise WeightsError(
            f"its layer {node.name} is a Lambda, whose code is never run. Give the same model without it "
            "(--set network=FILE, or network=MODEL in Python)"
        )
    notes.append(f"its Lambda {node.name} was not run: it is read as a division by 255")
    return network.add("Rescaling", inputs, name=node.name, scale=1 / 255)
