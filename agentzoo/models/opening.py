"""From a path to a network that fits an environment."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentzoo.errors import MismatchError, WeightsError, describe
from agentzoo.files import PathLike
from agentzoo.models.assembling import assemble
from agentzoo.models.container import read_contents
from agentzoo.models.encoding import Encoder, input_shape
from agentzoo.models.feeding import MAX_HISTORY, fit_input, fit_output
from agentzoo.models.hdf5 import Refused
from agentzoo.models.hints import Hints, HistoryFill, Reading
from agentzoo.models.inferring import infer
from agentzoo.models.layouts import ModelFile, interpret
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
    else:
        network = assemble(file, hints, reading)
    settings = file.metadata.get("settings")
    if encoder is not None and settings:  # ours, so it states its history and is fed as it stands
        reading.history = min(int(settings.get("history", 1)), MAX_HISTORY)
        reading.history_fill = hints.history_fill or _stated_fill(settings)
        given = input_shape(encoder, reading.history)
        if network.input_shape != given:
            raise MismatchError(f"it takes inputs shaped {network.input_shape}, but gets them shaped {given}")
    elif encoder is not None:
        reading.history_fill = _stated_fill(file.metadata) if file.metadata else reading.history_fill
        network = fit_input(network, encoder, hints, reading)
    fit_output(network, hints.action_count)
    return network, reading


def _stated_fill(description: dict[str, Any]) -> HistoryFill:
    return "zeros" if description.get("history_fill") == "zeros" else "first"


def open_network(path: PathLike, encoder: Encoder | None, hints: Hints) -> tuple[Network, Reading]:
    file = read_model(path)
    with blaming(path):
        return build_network(file, encoder, hints)


def load_network(path: PathLike, activation: str | None = None) -> Network:
    """A file's network as it stands: call it on a batch of inputs. `activation` is for weights-only files."""
    return open_network(path, None, Hints(activation=activation))[0]
