"""Writing a model file in another format."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from agentzoo import settings as settings_module
from agentzoo.agents.learning_agent import LearningAgent
from agentzoo.agents.q_agent import QAgent, QSettings
from agentzoo.errors import UsageError, WeightsError
from agentzoo.files import atomic, refuse_overwrite
from agentzoo.models import files
from agentzoo.models.importing.hints import Hints
from agentzoo.models.keras_config import from_state
from agentzoo.models.network import Network
from agentzoo.playing.setup import build_agent, prepare
from agentzoo.registry.agents import loadable_agents
from agentzoo.sharing import Arguments

log = logging.getLogger("agentzoo")

FORMATS = (".h5", ".keras", ".tflite")


def export_weights(
    path: Path, out: Path, env: str | None, settings: Mapping[str, Any], env_args: Mapping[str, Any], force: bool
) -> None:
    """With `env`, the exported model takes that environment's observations, and guesses get a trial."""
    suffix = out.suffix.lower()
    if suffix not in FORMATS or out.name.endswith(".weights.h5"):
        raise UsageError(f"The output's name chooses its format: end it in {', '.join(FORMATS)} (not .weights.h5).")
    refuse_overwrite(out, force)
    with _as_keras_file(path) as source:
        file = files.read_model(source)
        if env is None:
            network, description = _open_alone(source, settings)
            if origin := QAgent.read_origin(source, {}):  # an older release kept every argument
                description = Arguments.of(origin.env).description(description)
        else:
            name = file.metadata.get("agent", "") if "policy" in file.metadata else "dqn"
            agent = build_agent(prepare(name, env, source, settings, env_args), None)
            assert isinstance(agent, LearningAgent)
            network, description = agent.network, agent.description(0)
    if suffix == ".h5":
        with files.blaming(path):
            companions = {name: from_state(state) for name, state in file.companions.items()}
        files.write_model(out, network, description, companions)
        return
    from agentzoo.learning.keras_models import copy_to_keras, to_keras, to_tflite

    with atomic(out) as scratch:
        if suffix == ".tflite":
            scratch.write_bytes(to_tflite(network))
        else:
            copy_to_keras(network, to_keras(network)).save(scratch)


@contextlib.contextmanager
def _as_keras_file(path: Path) -> Iterator[Path]:
    """The file itself or, if it is in some agent's own format, that agent's translation of it."""
    try:
        files.read_model(path)
    except WeightsError:
        network = next(filter(None, (kind.to_network(path) for kind in loadable_agents().values())), None)
        if network is None:
            raise
        with tempfile.TemporaryDirectory() as scratch:
            files.write_model(translated := Path(scratch, path.name), network, {})
            yield translated
    else:
        yield path


def _open_alone(path: Path, given: Mapping[str, Any]) -> tuple[Network, dict[str, Any]]:
    settings = settings_module.build(QSettings, given)
    for name in given.keys() & {"actions", "input_scale"}:
        raise UsageError(f"{name} is about how the network meets an environment: add --env.")
    architecture = files.read_model(settings.network).config if settings.network else None
    stated = {name: getattr(settings, name) for name in given if name in Hints.__dataclass_fields__}
    network, reading = files.open_network(path, None, Hints(architecture=architecture, **stated))
    for note in reading.notes:
        log.warning("%s: %s.", path, note)
    description = files.read_model(path).metadata
    if not description:  # the layers that showed how its window starts may be gone
        description = {"history_fill": stated.get("history_fill") or reading.history_fill}
    return network, description
