"""The arguments that a layer or an operation was called with, as each Keras wrote them."""

from collections.abc import Callable
from typing import Any

Call = tuple[list[Any], dict[str, Any]]


def untuple(value: Any) -> Any:
    """Keras writes a tuple as a tagged object."""
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        value = value["items"] if "items" in value else value["config"]["value"]
    return [untuple(item) for item in value] if isinstance(value, list | tuple) else value


def is_reference(value: Any) -> bool:
    """A tensor is written as [layer name, node, tensor]."""
    return (
        isinstance(value, list | tuple)
        and len(value) >= 3
        and isinstance(value[0], str)
        and type(value[1]) is type(value[2]) is int
        and value[1] >= 0
    )


def keywords(call: Any) -> dict[str, Any]:
    if isinstance(call, dict):
        return dict(call.get("kwargs", {}))
    entry = call if isinstance(call[0], str) else call[0]
    return dict(entry[3]) if len(entry) > 3 else {}


def operation_call(kind: str, config: dict[str, Any], call: Any, tensor: Callable[[str], Any]) -> tuple[str, Call]:
    """An operation's name and arguments, with what `tensor` gives for each layer's name."""

    def value(stored: Any) -> Any:
        stored = untuple(stored)
        if is_reference(stored):
            return tensor(stored[0])
        if isinstance(stored, list):
            return value(stored[2]) if stored[:1] == ["_CONSTANT_VALUE"] else [value(item) for item in stored]
        if not isinstance(stored, dict):
            return stored
        fields = stored.get("config", stored)
        if "keras_history" in fields:
            return tensor(fields["keras_history"][0])
        if "stop" in fields:
            return slice(fields["start"], fields["stop"], fields["step"])
        return ... if stored.get("class_name") == "__ellipsis__" else plain(stored)

    kwargs = {key: value(item) for key, item in keywords(call).items()}
    if isinstance(call, dict):
        options = {key: value(item) for key, item in config.items() if key != "dtype" or kind == "Cast"}
        return kind, (value(call["args"]), options | kwargs)
    if "node_def" in config:
        return _graph_call(config, value(call))
    if "slice_spec" in kwargs:
        kwargs["key"] = kwargs.pop("slice_spec")
    return str(config["function"]), ([value(call if isinstance(call[0], str) else call[0])], kwargs)


def plain(stored: Any) -> Any:
    """A stored constant without its tags."""
    stored = untuple(stored)
    is_array = isinstance(stored, dict) and stored.get("class_name") in ("__numpy__", "__tensor__")
    return stored["config"]["value"] if is_array else stored


def _graph_call(config: dict[str, Any], args: list[Any]) -> tuple[str, Call]:
    """Up to TensorFlow 2.3 an operation was stored as a node of its graph."""
    name, attributes = config["node_def"]["op"], config["node_def"].get("attr", {})
    for place, constant in sorted(config.get("constants", {}).items()):
        args.insert(int(place), constant)
    if name == "Cast":
        args.append(attributes["DstT"]["type"])
    elif "keep_dims" in attributes:
        args.append(attributes["keep_dims"].get("b", False))
    elif name == "StridedSlice":

        def flagged(mask: str, axis: int) -> int:
            return int(attributes[f"{mask}_mask"].get("i", 0)) >> axis & 1

        def index(axis: int, start: int, stop: int, step: int) -> Any:
            for mask, meaning in (("ellipsis", ...), ("new_axis", None), ("shrink_axis", start)):
                if flagged(mask, axis):
                    return meaning
            first, last = (None if flagged(mask, axis) else end for mask, end in (("begin", start), ("end", stop)))
            return slice(first, last, None if step == 1 else step)

        name, args = "getitem", [args[0], [index(i, *part) for i, part in enumerate(zip(*args[1:], strict=True))]]
    return name, (args, {})
