"""A model configuration of any Keras version, as one flat list of nodes."""

import collections
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agentzoo.errors import WeightsError
from agentzoo.formats.keras_calls import is_reference, keywords, untuple
from agentzoo.formats.keras_layouts import class_of

MODELS = ("Sequential", "Functional", "Model")
MAX_LAYERS, MAX_NESTING = 1000, 8
_OLD_KINDS = {"Convolution": "Conv", "MaxPool": "MaxPooling", "AvgPool": "AveragePooling", "Atrous": ""}
_OLD_MERGES = {"sum": "Add", "mul": "Multiply", "concat": "Concatenate", "ave": "Average", "max": "Maximum"}
_KERAS_PACKAGES = ("keras", "tf_keras", "tensorflow")


@dataclass(eq=False)
class Node:
    kind: str
    config: dict[str, Any]
    inputs: list[Node]
    #: Where Keras 3 keeps this layer's weights, as `layouts` spells it.
    class_path: str = ""
    #: The arguments of the call, which for an operation such as `x / 255` hold its constants.
    call: Any = None
    is_operation: bool = False
    #: The keywords that a layer was called with.
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.config.get("name", self.kind))


@dataclass
class Graph:
    nodes: list[Node]  # in the configuration's order, which is the order of a weights-only file
    output: Node
    input_shape: list[int | None] | None
    input_dtype: str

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


def modern_kind(kind: str, config: dict[str, Any]) -> str:
    if kind == "Merge":
        return _OLD_MERGES.get(str(config.get("mode")), "Lambda")
    return re.sub(r"Convolution|MaxPool(?!ing)|AvgPool|Atrous", lambda match: _OLD_KINDS[match[0]], kind)


def read_graph(config: dict[str, Any]) -> Graph:
    nodes: list[Node] = []
    if config["class_name"] not in MODELS and "layers" not in config["config"]:
        raise WeightsError(f"its model is a custom class, {config['class_name']}")
    source = Node("InputLayer", {}, [])
    output = _read_model(config, source, "", nodes, 0)
    return Graph(nodes, output, *_input(config, 0))


def _layers(model: dict[str, Any]) -> list[dict[str, Any]]:
    return model["config"] if isinstance(model["config"], list) else model["config"]["layers"]


def _input(model: dict[str, Any], depth: int) -> tuple[list[int | None] | None, str]:
    layers = _layers(model)
    first = layers[0]
    if model["class_name"] != "Sequential":
        wanted = next(references(model["config"]["input_layers"]))
        first = next(layer for layer in layers if layer.get("name") == wanted)
    if first["class_name"] in MODELS and depth < MAX_NESTING:
        return _input(first, depth + 1)
    built = model["config"].get("build_input_shape") if isinstance(model["config"], dict) else None
    shape = untuple(first["config"].get("batch_shape") or first["config"].get("batch_input_shape") or built)
    if isinstance(shape, dict):  # tf.keras's tagged TensorShape
        shape = shape["items"]
    dtype = first["config"].get("input_dtype") or first["config"].get("dtype")
    return None if shape is None else shape[1:], dtype if isinstance(dtype, str) else "float32"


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
            is_main = sequential or name == next(references(model["config"]["input_layers"]))
            named[name] = source if is_main else Node("SecondInput", config, [])
            continue
        calls = layer.get("inbound_nodes") or []
        if len(calls) > 1 and not sequential:
            raise WeightsError(f"its layer {name} is used more than once, which is not supported")
        inputs = [last] if sequential else [named[reference] for reference in references(calls)]
        options = keywords(calls[0]) if calls and not sequential else {}
        if kind in MODELS:
            if len(inputs) != 1:
                raise WeightsError(f"its inner model {name} takes more than one input")
            start = len(nodes)
            last = _read_model(layer, inputs[0], class_path + "/", nodes, depth + 1)
            for node in nodes[start:]:
                node.options |= {key: value for key, value in options.items() if value}
        else:
            operation = ".ops." in str(layer.get("module")) or kind in _OPERATION_LAYERS or _is_bare_operation(layer)
            if (layer.get("module") or "keras").partition(".")[0] not in _KERAS_PACKAGES:
                kind = f"{layer['module']}.{kind}"  # whatever its name, it is not Keras's class
            elif layer.get("module", "") is None and layer.get("registered_name"):
                kind = f"custom {kind}"
            config = {**config, "name": name or kind}
            last = Node(modern_kind(kind, config), config, inputs, class_path, calls, operation, options)
            nodes.append(last)
        named[name] = last
    if sequential:
        return last
    outputs = list(references(model["config"]["output_layers"]))
    if len(outputs) != 1:
        raise WeightsError(f"its model has {len(outputs)} outputs, where a Q-network has one")
    return named[outputs[0]]


_OPERATION_LAYERS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")


def _is_bare_operation(layer: dict[str, Any]) -> bool:
    """Keras 3's .h5 files do not say which module a node is from, but only layers are trainable or not."""
    calls = layer.get("inbound_nodes") or [None]
    return isinstance(calls[0], dict) and "trainable" not in layer["config"]


def references(value: Any) -> Iterator[str]:
    """The layer names in a call's arguments, each written somewhere inside as [name, node, tensor]."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        if is_reference(value):
            yield value[0]
        for item in value:
            yield from references(item)
