"""A checkpoint: nested dicts of arrays and JSON values in one .npz file, with no pickle."""

import json
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from agentzoo.errors import ZooError, describe
from agentzoo.files import atomic

FORMAT_VERSION = 2
_ARRAY = "__array__"


def write_checkpoint(path: Path, state: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Path):
            return str(value)
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise ZooError(f"A checkpoint holds numeric arrays and JSON values, not a {type(value).__name__}.")
        arrays[name := f"array{len(arrays)}"] = value
        return {_ARRAY: name}

    outline = json.dumps({"format_version": FORMAT_VERSION, **state}, default=set_aside)
    with atomic(path) as scratch:
        np.savez(scratch, outline=np.frombuffer(outline.encode(), np.uint8), **arrays)


def read_checkpoint(path: Path, with_arrays: bool = True) -> dict[str, Any]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            state: dict[str, Any] = json.loads(
                archive["outline"].tobytes(),
                object_hook=lambda item: archive[item[_ARRAY]] if with_arrays and _ARRAY in item else item,
            )
        version = state["format_version"]
    except (zipfile.BadZipFile, ValueError, LookupError, EOFError, TypeError, MemoryError, RecursionError) as error:
        raise ZooError(f"{path} is damaged, or not a checkpoint ({describe(error)}).") from error
    if version > FORMAT_VERSION:
        raise ZooError(f"{path} has format version {version}, and this agentzoo reads {FORMAT_VERSION}: upgrade it.")
    return state


def read_part[Part](path: Path, state: dict[str, Any], name: str, kind: type[Part]) -> Part:
    """An entry of what `read_checkpoint(path)` gave, checked against its type."""
    try:
        return msgspec.convert(state[name], kind)
    except (KeyError, msgspec.ValidationError) as error:
        raise ZooError(f"{path} does not describe a run: {error}") from error
