"""Our model file: a whole Keras model in the .h5 layout, plus one JSON attribute that describes it."""

import io
import json
from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np

from agentzoo.files import PathLike, atomic
from agentzoo.formats.keras_layouts import COMPANIONS, FORMAT_VERSION, METADATA_ATTRIBUTE

#: The Keras whose meaning the stored layers have.
KERAS_VERSION = "3.15.0"


def write_file(
    path: PathLike,
    config: dict[str, Any],
    layers: Mapping[str, list[np.ndarray]],
    description: dict[str, Any],
    companions: Mapping[str, Any],
) -> None:
    """`layers` are in the order that Keras gives them."""
    packed = io.BytesIO()  # the HDF5 library can crash, or carry on, when a write to disk fails
    with h5py.File(packed, "w") as file:
        file.attrs["model_config"] = json.dumps(config)
        file.attrs[METADATA_ATTRIBUTE] = json.dumps({"format_version": FORMAT_VERSION, **description}, default=repr)
        weights = file.create_group("model_weights")
        for group in (file, weights):
            group.attrs["keras_version"], group.attrs["backend"] = KERAS_VERSION, "tensorflow"
        weights.attrs["layer_names"] = np.array(list(layers), "S")
        for layer, arrays in layers.items():
            group = weights.create_group(layer)
            names = [f"{layer}/{index}" for index in range(len(arrays))]
            group.attrs["weight_names"] = np.array(names, "S")
            for name, array in zip(names, arrays, strict=True):
                group.create_dataset(name, data=array, track_times=False)
        for name, state in companions.items():
            _write_companion(file.require_group(COMPANIONS), name, state)
    with atomic(path) as scratch:
        scratch.write_bytes(packed.getbuffer())


def _write_companion(parent: h5py.Group, name: str, state: Any) -> None:
    if isinstance(state, np.ndarray):
        parent.create_dataset(name, data=state, track_times=False)
        return
    group = parent.create_group(name)
    group.attrs["config"] = state["config"]
    for layer, arrays in state["weights"].items():
        for index, array in arrays.items():
            group.create_dataset(f"{layer}/{index}", data=array, track_times=False)
