"""A model configuration of any Keras version, as one flat list of nodes."""

import base64
import collections
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agentzoo.errors import WeightsError
from agentzoo.models.layouts import class_of
from agentzoo.models.lowering import modern_kind, untuple
from agentzoo.models.network import MAX_LAYERS

MODELS = ("Sequential", "Functional", "Model")
MAX_NESTING = 8


@dataclass(eq=False)
class Node:
    kind: str
    config: dict[str, Any]
    inputs: list["Node"]
    #: Where Keras 3 keeps this layer's weights, as `layouts` spells it.
    class_path: str = ""
    #: The arguments of the call, which for an operation such as `x / 255` hold its constants.
    call: Any = None
    is_operation: bool = False

    @property
    def name(self) -> str:
        return str(self.config.get("name", self.kind))

    @property
    def code(self) -> bytes:
        """A Lambda's stored bytes, to be searched for names. They are never unmarshalled or run."""
        function = self.config.get("function", self.config.get("mode", ""))
        while isinstance(function := untuple(function), list | dict):
            function = function[0] if isinstance(function, list) else function.get("config", function.get("code"))
        text = str(function)
        try:
            return base64.b64decode(text.replace("\n", ""), validate=True) if "\n" in text else text.encode()
        except ValueError:  # before Keras 2.1 the bytes were stored as they are
            return text.encode("latin-1", "replace")


@dataclass
class Graph:
    nodes: list[Node]  # in the configuration's order, which is the order of a weights-only file
    output: Node
    input_shape: list[int | None] | None

    def in_order(self) -> list[Node]:
        """The nodes that the output depends on, each after its inputs."""
        needed: dict[Node, None] = {}
        waiting = [self.output]
        while waiting:
            node = waiting.pop()
            if node not in needed:
                needed[node] = None
                waiting += node.inputs
        sources = [node for node in needed if not node.inputs]
        return [*sources, *(node for node in self.nodes if node in needed and node.inputs)]


def read_graph(config: dict[str, Any]) -> Graph:
    nodes: list[Node] = []
    if config["class_name"] not in MODELS and "layers" not in config["config"]:
        raise WeightsError(f"its model is a custom class, {config['class_name']}")
    source = Node("InputLayer", {}, [])
    output = _read_model(config, source, "", nodes, 0)
    return Graph(nodes, output, _input_shape(config, 0))


def _layers(model: dict[str, Any]) -> list[dict[str, Any]]:
    return model["config"] if isinstance(model["config"], list) else model["config"]["layers"]


def _input_shape(model: dict[str, Any], depth: int) -> list[int | None] | None:
    layers = _layers(model)
    first = layers[0]
    if model["class_name"] != "Sequential":
        wanted = next(_references(model["config"]["input_layers"]))
        first = next(layer for layer in layers if layer.get("name") == wanted)
    if first["class_name"] in MODELS and depth < MAX_NESTING:
        return _input_shape(first, depth + 1)
    built = model["config"].get("build_input_shape") if isinstance(model["config"], dict) else None
    shape = untuple(first["config"].get("batch_shape") or first["config"].get("batch_input_shape") or built)
    if isinstance(shape, dict):  # tf.keras's tagged TensorShape
        shape = shape["items"]
    return None if shape is None else shape[1:]


def _read_model(model: dict[str, Any], source: Node, scope: str, nodes: list[Node], depth: int) -> Node:
    if depth > MAX_NESTING or len(nodes) + len(_layers(model)) > MAX_LAYERS:
        raise WeightsError(f"its model has over {MAX_LAYERS} layers, or models nested over {MAX_NESTING} deep")
    sequential = model["class_name"] == "Sequential"
    counts: collections.Counter[str] = collections.Counter()
    named: dict[str, Node] = {}
    last = source
    for layer in _layers(model):
        kind, config = layer["class_name"], layer["config"]
        class_path = f"{scope}{class_of(kind)}#{counts[class_of(kind)]}"
        counts[class_of(kind)] += 1
        name: Any = layer.get("name") or (config.get("name") if isinstance(config, dict) else None)
        if kind == "InputLayer":
            is_main = sequential or name == next(_references(model["config"]["input_layers"]))
            named[name] = source if is_main else Node("SecondInput", config, [])
            continue
        calls = layer.get("inbound_nodes") or []
        if len(calls) > 1 and not sequential:
            raise WeightsError(f"its layer {name} is used more than once, which is not supported")
        inputs = [last] if sequential else [named[reference] for reference in _references(calls)]
        if kind in MODELS:
            last = _read_model(layer, inputs[0], class_path + "/", nodes, depth + 1)
        else:
            operation = ".ops." in str(layer.get("module")) or kind in _OPERATION_LAYERS or _is_bare_operation(layer)
            last = Node(
                modern_kind(kind, config), {**config, "name": name or kind}, inputs, class_path, calls, operation
            )
            nodes.append(last)
        named[name] = last
    if sequential:
        return last
    outputs = list(_references(model["config"]["output_layers"]))
    if len(outputs) != 1:
        raise WeightsError(f"its model has {len(outputs)} outputs, where a Q-network has one")
    return named[outputs[0]]


_OPERATION_LAYERS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")


def _is_bare_operation(layer: dict[str, Any]) -> bool:
    """Keras 3's .h5 files do not say which module a node is from, but only layers are trainable or not."""
    calls = layer.get("inbound_nodes") or [None]
    return isinstance(calls[0], dict) and "trainable" not in layer["config"]


def _references(value: Any) -> Iterator[str]:
    """The layer names in a call's arguments, each written somewhere inside as [name, node, tensor]."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        if len(value) >= 3 and isinstance(value[0], str) and type(value[1]) is type(value[2]) is int:
            yield value[0]
        for item in value:
            yield from _references(item)
