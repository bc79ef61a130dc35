"""Telling what a file is by its content, and getting the HDF5 tree and configuration out of it."""

import io
import json
import math
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import agentzoo_weights
from agentzoo.errors import WeightsError
from agentzoo.formats import hdf5

MAX_JSON_BYTES = 1 << 22
CHILD_SECONDS, CHILD_BYTES_PER_SECOND = 10, 10e6
HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"

_OTHER_THINGS = {
    b"version https://git-lfs": "it is a Git LFS pointer, not the weights: run `git lfs pull` where it came from",
    **{
        b"\x80" + bytes([protocol]): "it is a pickle, which would run code if opened: save it from Keras as .h5"
        for protocol in range(2, 6)
    },
    b"\x89HDF\n": "its line endings were converted, as if it were text: get it again in binary mode",
    b"\x1f\x8b": "it is compressed with gzip: unpack it first",
    b"<": "it is a web page, not the weights: download the raw file",
}


class Contents(NamedTuple):
    groups: dict[str, dict[str, Any]]
    arrays: dict[str, np.ndarray]
    archive_config: Any = None
    archive_metadata: Any = None


def parse_json(text: Any, what: str) -> Any:
    try:
        if len(text) > MAX_JSON_BYTES:
            raise ValueError(f"over the limit of {MAX_JSON_BYTES:,} bytes")
        return json.loads(text)
    except (ValueError, TypeError, RecursionError) as error:
        raise WeightsError(f"its {what} is not readable JSON ({error})") from error


def read_contents(path: Path) -> Contents:
    if path.stat().st_size > hdf5.MAX_BYTES:
        raise WeightsError(f"it is over the limit of {hdf5.MAX_BYTES:,} bytes")
    data = path.read_bytes()
    if data.startswith(HDF5_MAGIC):
        installed = path.resolve().is_relative_to(agentzoo_weights.FOLDER)
        return Contents(*(hdf5.read_tree(data) if installed else _read_in_child(data)))
    if data.startswith(b"PK"):
        return _read_archive(data)
    if data.lstrip().startswith(b"{"):
        return Contents({"": {}}, {}, parse_json(data, "content"))
    if not data:
        raise WeightsError("it is empty")
    if HDF5_MAGIC.startswith(data):
        raise WeightsError("it is truncated: copy or download it again")
    for start, cause in _OTHER_THINGS.items():
        if data[:1000].lstrip().startswith(start):
            raise WeightsError(cause)
    if data.endswith(b".") and data[:1] in b"(c":
        raise WeightsError(_OTHER_THINGS[b"\x80\x02"])
    raise WeightsError("it is neither an HDF5 file nor a .keras archive")


def _read_archive(data: bytes) -> Contents:
    def member(name: str, limit: int) -> bytes:
        described = archive.getinfo(name)
        if described.file_size > limit:
            raise WeightsError(f"its {name} unpacks to {described.file_size:,} bytes, over the limit of {limit:,}")
        if described.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise WeightsError(f"its {name} is compressed in a way that Keras does not write")
        with archive.open(name) as opened:
            return opened.read(described.file_size)

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = archive.namelist()
            if not {"config.json", "model.weights.h5"} <= set(names):
                if "policy.pth" in names:
                    raise WeightsError("it is a Stable-Baselines3 zip, for sb3-dqn, sb3-ppo or another sb3- agent")
                pickled = any(name.endswith((".pkl", ".pth")) for name in names)
                raise WeightsError(f"it is {'a PyTorch file (a pickle)' if pickled else 'a zip'} with no Keras model")
            weights = member("model.weights.h5", min(hdf5.MAX_BYTES, hdf5.MAX_EXPANSION * len(data) + (1 << 22)))
            config, metadata = (
                parse_json(member(name, MAX_JSON_BYTES), name) if name in names else None
                for name in ("config.json", "metadata.json")
            )
    except WeightsError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError) as error:
        raise WeightsError(f"it is a truncated or damaged zip ({error})") from error
    return Contents(*_read_in_child(weights), config, metadata)


def _read_in_child(data: bytes) -> tuple[dict[str, dict[str, Any]], dict[str, np.ndarray]]:
    seconds = CHILD_SECONDS + len(data) / CHILD_BYTES_PER_SECOND
    try:
        command = [sys.executable, "-P", hdf5.__file__]
        child = subprocess.run(command, input=data, capture_output=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        raise WeightsError(f"it is damaged: the HDF5 library was still reading after {seconds:.0f} s") from None
    if child.returncode:
        said = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise WeightsError(f"it is damaged: the HDF5 library crashed on it ({said or f'status {child.returncode}'})")
    offset = child.stdout.index(b"\n") + 1
    header = json.loads(child.stdout[:offset])
    if "refused" in header:
        raise WeightsError(header["refused"])
    arrays = {}
    for path, shape in header["shapes"].items():
        arrays[path] = np.frombuffer(child.stdout, np.float32, math.prod(shape), offset).reshape(shape)
        offset += arrays[path].nbytes
    return header["groups"], arrays
