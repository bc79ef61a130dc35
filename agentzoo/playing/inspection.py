"""Looking into a model file."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec

from agentzoo.agents.q_agent import QAgent
from agentzoo.errors import ZooError
from agentzoo.formats.keras_layouts import ModelFile
from agentzoo.games.spaces import count_actions
from agentzoo.models import files
from agentzoo.models.encoders import Encoder
from agentzoo.models.importing.hints import Hints
from agentzoo.models.importing.layer_kinds import kind_of
from agentzoo.playing.result import Result
from agentzoo.registry.environments import Environment, list_specs

#: Packages whose environments are quick to make, and do nothing else when made.
_QUICK = tuple(f"gymnasium.envs.{family}" for family in ("classic_control", "toy_text", "box2d")) + ("agentzoo_",)


def inspect_weights(path: Path) -> Result:
    file = files.read_model(path)
    result = Result(file=str(path), layout=file.layout, keras_version=file.keras_version, metadata=file.metadata)
    result["parameters"] = sum(array.size for layer in file.layers for array in layer.arrays)
    stored: list[tuple[Any, ...]]
    try:
        with files.blaming(path):
            network, reading = files.build_network(file, None, Hints())
    except ZooError as error:
        stored = [(layer.name, kind_of(layer), "", None, layer.arrays) for layer in file.layers if layer.arrays]
        result.update(input_shape=None, inputs={}, notes=[str(error)])
    else:
        stored = [
            (layer.name, layer.kind, layer.config.get("activation", ""), network.shapes[layer.name], layer.weights)
            for layer in network.layers
        ]
        result.update(input_shape=network.input_shape, notes=reading.notes, inputs=network.inputs)
    keys = ("name", "kind", "activation", "output_shape", "weight_shapes")
    rows = [(*row[:-1], [array.shape for array in row[-1]]) for row in stored]
    result["layers"] = [dict(zip(keys, row, strict=True)) for row in rows]
    result["environments"] = list(_fitting_environments(file))
    return result


def _fitting_environments(file: ModelFile) -> Iterator[str]:
    for spec in list_specs():
        if spec.id == file.metadata.get("env"):  # also where its agent prepares what the network sees
            yield spec.id
        elif "policy" in file.metadata:
            continue
        elif str(spec.entry_point).startswith(_QUICK) and not spec.nondeterministic and not spec.namespace:
            with contextlib.suppress(ZooError), warnings.catch_warnings(action="ignore"), files.blaming(spec.id):
                if _fits(file, spec):
                    yield spec.id


def _fits(file: ModelFile, spec: EnvSpec) -> bool:
    harmless = Environment(spec).metadata.get("harmless_args", ())
    args = {key: value for key, value in file.metadata.get("env_args", {}).items() if key in harmless}
    with contextlib.closing(Environment(spec, args).make()) as env:
        if QAgent.misfit(env.observation_space, env.action_space):
            return False
        encoder = Encoder(env.observation_space)
        count = len(file.metadata.get("settings", {}).get("actions", ())) or count_actions(env.action_space)
    files.build_network(file, encoder, Hints(encoder.shape, count))
    return True
