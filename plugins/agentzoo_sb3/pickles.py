"""A pickle as plain data. Nothing that it names is imported or called: each name gives an inert `Record`."""

import io
import pickle
import pickletools
import re
from typing import Any

import numpy as np


class Record(dict[Any, Any]):
    """What would have been an object: its class's name, its arguments, its state and any items."""

    name = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any, **keywords: Any):
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[Record]:
        return type("Record", (Record,), {"name": name})


def read_pickle(data: bytes) -> Any:
    """Raises ValueError if it is not a sound pickle."""
    try:
        # The unpickler allocates whatever a length or a memo's index declares, so they are checked first.
        if any(
            code.name.endswith("PUT") and int(index or 0) > len(data) for code, index, _ in pickletools.genops(data)
        ):
            raise ValueError("its memo is too large")
        return _InertUnpickler(io.BytesIO(data)).load()
    except Exception as error:
        raise ValueError(f"it is not a sound pickle ({error})") from error


def as_array(record: Any) -> np.ndarray:
    """A pickled NumPy array or scalar of plain numbers. Raises ValueError for anything else."""
    match getattr(record, "name", None), getattr(record, "arguments", None), getattr(record, "state", None):
        case "_reconstruct", _, (_, shape, kind, fortran, data):
            order = "F" if fortran else "C"
        case "_frombuffer", (data, kind, shape, order), _:
            pass
        case "scalar", (kind, data), _:
            shape, order = (), "C"
        case _:
            if isinstance(record, int | float):
                return np.array(record)
            raise ValueError("it holds something else in place of an array")
    if not re.fullmatch(r"[<>|=][fiub]\d", dtype := f"{kind.state[1]}{kind.arguments[0]}"):
        raise ValueError("it holds an array of something other than numbers")
    return np.frombuffer(data, dtype).reshape(shape, order=order)  # type: ignore[call-overload]
