"""The ways in which each Keras laid out a file, all read into one `ModelFile`."""

import itertools
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agentzoo.errors import WeightsError
from agentzoo.formats.container import Contents, parse_json

FORMAT_VERSION = 1
METADATA_ATTRIBUTE = "agentzoo"
#: The group of what only further training needs, such as critics. Keras passes over it.
COMPANIONS = "agentzoo_companions"
_CONTAINERS = ("layers", "_layer_checkpoint_dependencies", "_operations", "operations")


@dataclass
class StoredLayer:
    name: str
    arrays: list[np.ndarray]
    array_names: list[str] = field(default_factory=list)


@dataclass
class ModelFile:
    layout: str
    layers: list[StoredLayer]
    config: Any = None
    metadata: dict[str, Any] = field(default_factory=dict)
    keras_version: str = ""
    #: Keras 3 names a layer's weights by its class, and stores no order between classes.
    by_class: bool = False
    #: Theano convolves, where the other backends correlate.
    theano: bool = False
    #: By name: an array, or a network's configuration and weights.
    companions: dict[str, Any] = field(default_factory=dict)

    @property
    def major(self) -> int:
        return int(self.keras_version[0]) if self.keras_version[:1] in ("0", "1", "2", "3") else 3


def interpret(contents: Contents) -> ModelFile:
    root = contents.groups[""]
    for path, array in contents.arrays.items():
        if not np.isfinite(array).all():
            raise WeightsError(f"{path} holds NaN or infinite values: the training that wrote it had diverged")
    if "model_weights" in contents.groups or _listed(root, "layer_names") is not None:
        file = _listed_layers(contents, "model_weights" if "model_weights" in contents.groups else "")
    elif isinstance(root.get("nb_layers"), int):
        file = _numbered_layers(contents)
    elif any(path.endswith("vars") for path in contents.groups):
        file = _class_named_layers(contents)
    elif isinstance(contents.archive_config, dict) and "class_name" in contents.archive_config:
        config = contents.archive_config
        file = ModelFile("architecture only (JSON)", [], config, keras_version=str(config.get("keras_version", "")))
    else:
        raise WeightsError("it holds no Keras model")
    if METADATA_ATTRIBUTE in root:
        file.metadata, file.layout = _metadata(root[METADATA_ATTRIBUTE]), "agentzoo whole model"
        file.companions = _companions(contents)
    return file


def _companions(contents: Contents) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for path in sorted(contents.arrays, key=natural_order):
        match path.split("/"):
            case [top, name] if top == COMPANIONS:
                found[name] = contents.arrays[path]
            case [top, name, layer, index] if top == COMPANIONS:
                state = found.setdefault(name, {"config": contents.groups[f"{top}/{name}"]["config"], "weights": {}})
                state["weights"].setdefault(layer, {})[index] = contents.arrays[path]
    return found


def _metadata(text: Any) -> dict[str, Any]:
    metadata = parse_json(text, "description")
    version = metadata.get("format_version") if isinstance(metadata, dict) else None
    if not isinstance(version, int):
        raise WeightsError("its description has no format version")
    if version > FORMAT_VERSION:
        raise WeightsError(f"it has format version {version}, and this agentzoo reads {FORMAT_VERSION}: upgrade it")
    return metadata


def _listed(attributes: dict[str, Any], name: str) -> list[str] | None:
    """Keras splits a long list over name0, name1 and so on."""
    keys = (
        [name]
        if name in attributes
        else itertools.takewhile(attributes.__contains__, (f"{name}{i}" for i in itertools.count()))
    )
    parts = [attributes[key] for key in keys]
    if not parts or not all(isinstance(part, list) for part in parts):
        return None
    return [item for part in parts for item in part]


def _listed_layers(contents: Contents, top: str) -> ModelFile:
    attributes = {**contents.groups[top], **contents.groups[""]}
    layers = []
    seen: set[str] = set()
    for name in _listed(attributes, "layer_names") or []:
        group = f"{top}/{name}".lstrip("/")
        names = _listed(contents.groups.get(group, {}), "weight_names") or []
        paths = [f"{group}/{weight}" for weight in names]
        if group not in contents.groups or not contents.arrays.keys() >= set(paths):
            raise WeightsError(f"the weights of its layer {name} are missing")
        if seen & set(paths) or len(set(paths)) < len(paths):
            raise WeightsError(f"it lists the weights of its layer {name} twice")
        seen.update(paths)
        layers += _split_nested(StoredLayer(name, [contents.arrays[path] for path in paths], names))
    weight_names = [name for layer in layers for name in layer.array_names]
    first_keras = any(re.search(r"_W(_\w)?(:0)?$|^param_\d", name) for name in weight_names)
    version = str(attributes.get("keras_version") or ("1" if first_keras else "2"))
    unstated_theano = first_keras and not any(name.endswith(":0") for name in weight_names)
    config = parse_json(attributes["model_config"], "model configuration") if "model_config" in attributes else None
    layout = f"Keras {version[:1]} {'whole model' if config else 'weights only'}"
    theano = attributes.get("backend", "theano" if unstated_theano else "") == "theano"
    return ModelFile(layout, layers, config, keras_version=version, theano=theano)


def _split_nested(stored: StoredLayer) -> list[StoredLayer]:
    """A model used as a layer keeps all its layers' weights in one group, told apart by their names."""
    inner: dict[str, StoredLayer] = {}
    for name, array in zip(stored.array_names, stored.arrays, strict=True):
        folders = [part for part in name.split("/")[:-1] if not re.search(r"cell(_\d+)?$", part)]
        owner = folders[-1] if folders else stored.name
        layer = inner.setdefault(owner, StoredLayer(owner, []))
        layer.arrays.append(array)
        layer.array_names.append(name)
    return list(inner.values()) if len(inner) > 1 else [stored]


def _numbered_layers(contents: Contents) -> ModelFile:
    """The layout from before Keras 1.0: layer_0/param_0."""
    layers: dict[str, StoredLayer] = {}
    for path in sorted(contents.arrays, key=natural_order):
        owner = path.partition("/")[0]
        layers.setdefault(owner, StoredLayer(owner, [])).arrays.append(contents.arrays[path])
    return ModelFile("Keras 0 weights only", list(layers.values()), keras_version="0", theano=True)


def natural_order(name: str) -> list[Any]:
    """Sorts dense_2 before dense_10."""
    return [int(part[:18]) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def class_of(name: str) -> str:
    """`dense_2` and `Dense` both give `dense`."""
    return re.sub(r"_\d+$", "", name).replace("_", "").lower()


def _class_named_layers(contents: Contents) -> ModelFile:
    """Layers come out named as `sequential#0/dense#1`: the second Dense in the first nested Sequential."""
    layers: dict[str, StoredLayer] = {}
    ordinals: dict[tuple[str, str], list[str]] = {}
    paths = [*(path for path in contents.groups if path.endswith("/vars")), *contents.arrays]
    for path in sorted(paths, key=lambda path: [natural_order(part) for part in re.split(r"[/\\]", path)]):
        name = ""
        for part in itertools.takewhile(lambda part: part != "vars", re.split(r"[/\\]", path)):
            if part in ("cell", "layer", "seed_generator") and name or part in _CONTAINERS:
                continue
            siblings = ordinals.setdefault((name, class_of(part)), [])
            if part not in siblings:
                siblings.append(part)
            name = f"{name}/{class_of(part)}#{siblings.index(part)}".lstrip("/")
        layer = layers.setdefault(name, StoredLayer(name, []))
        if path in contents.arrays and "seed_generator" not in path:
            layer.arrays.append(contents.arrays[path])
    metadata = contents.archive_metadata if isinstance(contents.archive_metadata, dict) else {}
    layout = ".keras archive" if contents.archive_config else "Keras 3 weights only"
    version = str(metadata.get("keras_version", "3"))
    return ModelFile(layout, list(layers.values()), contents.archive_config, keras_version=version, by_class=True)
