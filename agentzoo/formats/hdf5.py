"""Reads an HDF5 file's bytes into plain data, following no link and allocating nothing unchecked.

Also a script, so that it can run in a child process: damaged files can crash or hang the HDF5 library.
It therefore imports nothing of agentzoo's.
"""

import io
import json
import sys
from typing import Any

import h5py
import numpy as np

MAX_BYTES = 1 << 29
MAX_OBJECTS = 20_000
MAX_DEPTH = 32
#: Weights barely compress, so a file cannot honestly declare much more than its own size.
MAX_EXPANSION = 20
_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32, h5py.h5z.FILTER_LZF}
_TRAINING_ONLY = ("optimizer_weights", "optimizer", "metrics")


class Refused(Exception):
    pass


def read_tree(data: bytes) -> tuple[dict[str, dict[str, Any]], dict[str, np.ndarray]]:
    """The attributes of every group and the values of every dataset, by path."""
    groups: dict[str, dict[str, Any]] = {}
    datasets: dict[str, h5py.Dataset] = {}

    def visit(group: h5py.Group, path: str, depth: int) -> None:
        if depth > MAX_DEPTH or len(groups) + len(datasets) + len(group) > MAX_OBJECTS:
            raise Refused(f"it holds over {MAX_OBJECTS:,} objects, or nests them over {MAX_DEPTH} deep")
        groups[path] = {str(name): _attribute(group, name) for name in group.attrs}
        for name in group:
            where = f"{path}/{name}".lstrip("/")
            if not isinstance(group.get(name, getlink=True), h5py.HardLink):
                raise Refused(f"{where} is a link to another place or file, which is never followed")
            child = group[name]
            if isinstance(child, h5py.Dataset):
                datasets[where] = child
            elif isinstance(child, h5py.Group) and not (
                depth == 0 and name in _TRAINING_ONLY and "layer_names" not in group.attrs
            ):
                visit(child, where, depth + 1)

    try:
        with h5py.File(io.BytesIO(data), "r") as file:
            visit(file, "", 0)
            declared = sum(_declared_bytes(path, dataset) for path, dataset in datasets.items())
            limit = min(MAX_BYTES, MAX_EXPANSION * len(data) + (1 << 20))
            if declared > limit:
                raise Refused(f"it declares {declared:,} bytes of weights, over the limit of {limit:,} for its size")
            with np.errstate(all="ignore"):
                return groups, {path: np.asarray(dataset[()], np.float32) for path, dataset in datasets.items()}
    except Refused:
        raise
    except Exception as error:
        if "truncated file" in str(error):
            raise Refused("it is truncated: copy or download it again") from error
        raise Refused(f"it is damaged ({error})") from error


def _declared_bytes(path: str, dataset: h5py.Dataset) -> int:
    creation = dataset.id.get_create_plist()
    if dataset.is_virtual or creation.get_external_count():
        raise Refused(f"{path} keeps its data in another file, which is never opened")
    if any(creation.get_filter(i)[0] not in _FILTERS for i in range(creation.get_nfilters())):
        raise Refused(f"{path} needs an HDF5 filter plugin, which is never loaded")
    if dataset.dtype.kind not in "fiub" or dataset.shape is None:
        raise Refused(f"{path} holds {dataset.dtype}, not plain numbers")
    counts = [np.prod(shape, dtype=object) for shape in (dataset.shape, dataset.chunks or ())]
    return int(max(counts)) * max(dataset.dtype.itemsize, 4)


def _attribute(group: h5py.Group, name: str) -> Any:
    """Text, a list of texts, or a whole number; None for anything else."""
    described = group.attrs.get_id(name)
    if described.shape is None or np.prod(described.shape, dtype=object) > MAX_OBJECTS:
        return None
    if described.dtype.kind not in "iuf" and not h5py.check_string_dtype(described.dtype):
        return None
    value = group.attrs[name]
    if isinstance(value, np.ndarray):
        return [_text(item) for item in value.ravel().tolist()]
    return int(value) if isinstance(value, np.integer) else _text(value)


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _serve() -> None:
    """Bytes in; a line of JSON and then the raw arrays out."""
    data = sys.stdin.buffer.read()
    if sys.platform == "linux":
        import resource
        from pathlib import Path

        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        ceiling = in_use + (200 << 20) + 2 * min(MAX_BYTES, MAX_EXPANSION * len(data))
        if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_AS, (ceiling, ceiling))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        groups, arrays = read_tree(data)
    except Refused as error:
        print(json.dumps({"refused": str(error)}))
        return
    header = {"groups": groups, "shapes": {path: array.shape for path, array in arrays.items()}}
    sys.stdout.buffer.write(json.dumps(header).encode() + b"\n")
    for array in arrays.values():
        sys.stdout.buffer.write(array.tobytes())


if __name__ == "__main__":
    _serve()
