"""The child process, and the messages that both ends exchange: a line of JSON, then the bytes of its arrays.

python worker.py SIMULATOR SOCKET
"""

from __future__ import annotations

import importlib
import json
import os
import signal
import socket
import sys
import threading
import time
from typing import Any

import numpy as np


def send(stream: Any, message: Any) -> None:
    arrays = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            return repr(value)
        arrays.append(value.tobytes())
        return {"__array__": value.dtype.str, "shape": value.shape}

    line = json.dumps(message, default=set_aside, skipkeys=True).encode() + b"\n"
    stream.write(b"".join([line, *arrays]))
    stream.flush()


def receive(stream: Any) -> Any:
    def fill(item: dict[str, Any]) -> Any:
        if "__array__" not in item:
            return item
        array = np.empty(item["shape"], item["__array__"])
        if stream.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes:
            raise EOFError
        return array

    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return json.loads(line, object_hook=fill)


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(0, signal.SIGKILL)


def serve(name: str, descriptor: int) -> None:
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    os.set_inheritable(descriptor, False)
    stream = socket.socket(fileno=descriptor).makefile("rwb")
    sys.path.append(os.getcwd())  # noqa: PTH109
    simulator: Any = None
    try:
        while True:
            method, arguments = receive(stream)
            try:
                if method == "open":
                    simulator, method = importlib.import_module(name).Simulator(**arguments.pop()), "spaces"
                reply = {"result": getattr(simulator, method)(*arguments)}
            except Exception as error:
                missing = error.name if isinstance(error, ModuleNotFoundError) else None
                reply = {"error": f"{type(error).__name__}: {error}", "missing": missing}
            send(stream, reply)
    except (EOFError, ConnectionError):
        os.killpg(0, signal.SIGKILL)  # this process leads a group that holds all that the simulator started


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
