"""From a model file to a network that fits an environment, and from a network to a file."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from agentzoo.errors import MismatchError, WeightsError, describe
from agentzoo.files import PathLike
from agentzoo.formats.container import read_contents
from agentzoo.formats.hdf5 import Refused
from agentzoo.formats.keras_layouts import ModelFile, interpret
from agentzoo.formats.model_file import write_file
from agentzoo.models.encoders import Encoder
from agentzoo.models.importing.from_config import assemble
from agentzoo.models.importing.from_weights import infer
from agentzoo.models.importing.hints import Hints, HistoryFill, Reading
from agentzoo.models.importing.inputs import MAX_HISTORY, fit_input, fit_output
from agentzoo.models.keras_config import from_own_config, has_named_ends, in_keras_order, model_config, to_state
from agentzoo.models.network import Network


@contextlib.contextmanager
def blaming(what: object) -> Iterator[None]:
    """Name the file in each error. Its configuration is a stranger's JSON, which can be wrong in any way."""
    try:
        yield
    except (WeightsError, Refused) as error:
        kind = type(error) if isinstance(error, WeightsError) else WeightsError
        raise kind(f"Cannot use {what}: {error}.") from error
    except OSError as error:
        raise WeightsError(f"Cannot read {what}: {error.strerror}.") from error
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError, StopIteration) as error:
        raise WeightsError(f"Cannot use {what}: its model is malformed ({describe(error)}).") from error


def read_model(path: PathLike) -> ModelFile:
    """The result is shared between calls: do not change it."""
    file = Path(path)
    with blaming(file):
        if Path(f"{file}.index").is_file() and not file.exists() or (file / "saved_model.pb").is_file():
            raise WeightsError("it is a TensorFlow checkpoint or SavedModel. Save it again with a name ending in .h5")
        if file.exists() and not file.is_file():
            raise WeightsError("it is a folder or a device, not a file")
        status = file.stat()
        return _read_version(file.resolve(), (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@functools.lru_cache(maxsize=1)
def _read_version(path: Path, version: tuple[int, ...]) -> ModelFile:
    return interpret(read_contents(path))


def build_network(file: ModelFile, encoder: Encoder | None, hints: Hints) -> tuple[Network, Reading]:
    reading = Reading()
    if not file.layers:
        raise WeightsError("it holds an architecture but no weights")
    if file.config is None and hints.architecture is None:
        network = infer(file, hints, reading)
    elif file.metadata and hints.architecture is None and has_named_ends(file.config):
        network = from_own_config(file)
    else:
        network = assemble(file, hints, reading)
    settings = file.metadata.get("settings")
    if encoder is not None and settings:  # ours, so it states its history and is fed as it stands
        reading.history = min(int(settings.get("history", 1)), MAX_HISTORY)
        reading.history_fill = hints.history_fill or _stated_fill(settings)
        if (wanted := network.observation_shapes) != (given := encoder.input_shapes(reading.history)):
            raise MismatchError(f"it takes inputs shaped {_spelled(wanted)}, but gets them shaped {_spelled(given)}")
    elif encoder is not None:
        reading.history_fill = _stated_fill(file.metadata) if file.metadata else reading.history_fill
        network = fit_input(network, encoder, hints, reading)
    if not network.outputs:
        fit_output(network, hints.action_count)
    elif hints.action_count is not None:
        raise MismatchError(f"it holds a policy and no Q-values: use --agent {file.metadata.get('agent')}")
    return network, reading


def _spelled(shapes: dict[str, tuple[int, ...]]) -> Any:
    return shapes if len(shapes) > 1 else next(iter(shapes.values()), ())


def _stated_fill(description: dict[str, Any]) -> HistoryFill:
    return "zeros" if description.get("history_fill") == "zeros" else "first"


def takes_parts(path: PathLike) -> bool:
    """Whether it has an input for each part of a Dict or Tuple observation, and not one vector for them all."""
    file = read_model(path)
    with blaming(path):
        return bool(file.metadata and file.config and has_named_ends(file.config))


def open_network(path: PathLike, encoder: Encoder | None, hints: Hints) -> tuple[Network, Reading]:
    file = read_model(path)
    with blaming(path):
        return build_network(file, encoder, hints)


def load_network(path: PathLike, activation: str | None = None) -> Network:
    """A file's network as it stands: call it on a batch of inputs. `activation` is for weights-only files."""
    return open_network(path, None, Hints(activation=activation))[0]


def write_model(
    path: PathLike, network: Network, description: dict[str, Any], companions: Mapping[str, Any] | None = None
) -> None:
    """Write atomically. `description` is stored as JSON. `companions` are the other networks that training needs."""
    layers = {layer.name: layer.weights for layer in in_keras_order(network)}
    states = {name: to_state(companion) for name, companion in (companions or {}).items()}
    write_file(path, model_config(network), layers, description, states)
