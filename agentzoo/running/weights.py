"""Looking into a model file, and writing it in another format."""

import contextlib
import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec

from agentzoo import settings as settings_module
from agentzoo.agents.q_player import QPlayer
from agentzoo.agents.q_settings import QSettings
from agentzoo.errors import UsageError, WeightsError, ZooError
from agentzoo.files import atomic, refuse_overwrite
from agentzoo.models import opening
from agentzoo.models.encoding import Encoder
from agentzoo.models.hints import Hints
from agentzoo.models.kinds import kind_of
from agentzoo.models.layouts import ModelFile
from agentzoo.models.network import Network
from agentzoo.models.writing import write_model
from agentzoo.registry.agents import loadable_agents
from agentzoo.registry.environments import Environment, list_specs
from agentzoo.running.loading import build_agent, prepare
from agentzoo.running.result import Result
from agentzoo.sharing import Arguments
from agentzoo.spaces import count_actions

log = logging.getLogger("agentzoo")

FORMATS = (".h5", ".keras", ".tflite")
#: Packages whose environments are quick to make, and do nothing else when made.
_QUICK = tuple(f"gymnasium.envs.{family}" for family in ("classic_control", "toy_text", "box2d")) + ("agentzoo_",)


def inspect_weights(path: Path) -> Result:
    file = opening.read_model(path)
    result = Result(file=str(path), layout=file.layout, keras_version=file.keras_version, metadata=file.metadata)
    result["parameters"] = sum(array.size for layer in file.layers for array in layer.arrays)
    stored: list[tuple[Any, ...]]
    try:
        with opening.blaming(path):
            network, reading = opening.build_network(file, None, Hints())
    except ZooError as error:
        stored = [(layer.name, kind_of(layer), "", None, layer.arrays) for layer in file.layers if layer.arrays]
        result.update(input_shape=None, notes=[str(error)])
    else:
        stored = [
            (layer.name, layer.kind, layer.config.get("activation", ""), network.shapes[layer.name], layer.weights)
            for layer in network.layers
        ]
        result.update(input_shape=network.input_shape, notes=reading.notes)
    keys = ("name", "kind", "activation", "output_shape", "weight_shapes")
    rows = [(*row[:-1], [array.shape for array in row[-1]]) for row in stored]
    result["layers"] = [dict(zip(keys, row, strict=True)) for row in rows]
    result["environments"] = list(_fitting_environments(file))
    return result


def _fitting_environments(file: ModelFile) -> Iterator[str]:
    for spec in list_specs():
        if spec.id == file.metadata.get("env"):  # also where its agent prepares what the network sees
            yield spec.id
        elif str(spec.entry_point).startswith(_QUICK) and not spec.nondeterministic and not spec.namespace:
            with contextlib.suppress(ZooError), warnings.catch_warnings(action="ignore"), opening.blaming(spec.id):
                if _fits(file, spec):
                    yield spec.id


def _fits(file: ModelFile, spec: EnvSpec) -> bool:
    harmless = Environment(spec).metadata.get("harmless_args", ())
    args = {key: value for key, value in file.metadata.get("env_args", {}).items() if key in harmless}
    with contextlib.closing(Environment(spec, args).make()) as env:
        if QPlayer.misfit(env.observation_space, env.action_space):
            return False
        encoder = Encoder(env.observation_space)
        count = len(file.metadata.get("settings", {}).get("actions", ())) or count_actions(env.action_space)
    opening.build_network(file, encoder, Hints(encoder.shape, count))
    return True


def export_weights(
    path: Path, out: Path, env: str | None, settings: Mapping[str, Any], env_args: Mapping[str, Any], force: bool
) -> None:
    """With `env`, the exported model takes that environment's observations, and guesses get a trial."""
    suffix = out.suffix.lower()
    if suffix not in FORMATS or out.name.endswith(".weights.h5"):
        raise UsageError(f"The output's name chooses its format: end it in {', '.join(FORMATS)} (not .weights.h5).")
    refuse_overwrite(out, force)
    with _as_keras_file(path) as source:
        if env is None:
            network, description = _open_alone(source, settings)
            if origin := QPlayer.read_origin(source, {}):  # an older release kept every argument
                description = Arguments.of(origin.env).description(description)
        else:
            agent = build_agent(prepare("dqn", env, source, settings, env_args), None)
            assert isinstance(agent, QPlayer)
            network, description = agent.network, agent.description(0)
    if suffix == ".h5":
        write_model(out, network, description)
        return
    from agentzoo.learning.backend import keras
    from agentzoo.learning.backend.tensorflow import to_tflite
    from agentzoo.learning.keras_models import copy_to_keras, to_keras

    if suffix == ".tflite" and keras.backend.backend() != "tensorflow":
        raise ZooError(f"Writing a .tflite needs KERAS_BACKEND=tensorflow, not {keras.backend.backend()}.")
    model = copy_to_keras(network, to_keras(network, unroll=suffix == ".tflite"))
    with atomic(out) as scratch:
        if suffix == ".tflite":
            scratch.write_bytes(to_tflite(model))
        else:
            model.save(scratch)


@contextlib.contextmanager
def _as_keras_file(path: Path) -> Iterator[Path]:
    """The file itself or, if it is in some agent's own format, that agent's translation of it."""
    try:
        opening.read_model(path)
    except WeightsError:
        network = next(filter(None, (kind.to_network(path) for kind in loadable_agents().values())), None)
        if network is None:
            raise
        with tempfile.TemporaryDirectory() as scratch:
            write_model(translated := Path(scratch, path.name), network, {})
            yield translated
    else:
        yield path


def _open_alone(path: Path, given: Mapping[str, Any]) -> tuple[Network, dict[str, Any]]:
    settings = settings_module.build(QSettings, given)
    for name in given.keys() & {"actions", "input_scale"}:
        raise UsageError(f"{name} is about how the network meets an environment: add --env.")
    architecture = opening.read_model(settings.network).config if settings.network else None
    stated = {name: getattr(settings, name) for name in given if name in Hints.__dataclass_fields__}
    network, reading = opening.open_network(path, None, Hints(architecture=architecture, **stated))
    for note in reading.notes:
        log.warning("%s: %s.", path, note)
    description = opening.read_model(path).metadata
    if not description:  # the layers that showed how its window starts may be gone
        description = {"history_fill": stated.get("history_fill") or reading.history_fill}
    return network, description
