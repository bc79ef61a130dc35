"""Child processes that run one function of ours and talk through pipes.

They start a fresh interpreter and never import the user's script, so it needs no `__main__` guard.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import cloudpickle

from agentzoo.errors import ZooError, describe

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
    "1",
)
SECONDS_TO_EXIT = 5


class ChildError(ZooError):
    """A worker or an actor failed or died."""


class Pipe:
    """One end of the conversation. Both ends are this program, so pickles are safe here."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]):
        self._incoming, self._outgoing = incoming, outgoing

    def send(self, message: Any) -> None:
        self._outgoing.write(cloudpickle.dumps(message))
        self._outgoing.flush()

    def receive(self) -> Any:
        return pickle.load(self._incoming)


class Child:
    """Runs `function(pipe, *arguments)`. It ends when that returns, or when the parent's end of the pipe closes."""

    def __init__(self, name: str):
        self.name = name
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as children; children.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join([*sys.path, str(Path.cwd())])},
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        assert self._process.stdout and self._process.stdin
        self._pipe = Pipe(self._process.stdout, self._process.stdin)

    def start(self, function: Callable[..., None], *arguments: Any) -> None:
        self.send((function, arguments))

    def send(self, message: Any) -> None:
        with contextlib.suppress(BrokenPipeError):  # `receive` will tell why
            self._pipe.send(message)

    def receive(self) -> Any:
        try:
            message = self._pipe.receive()
        except EOFError, pickle.UnpicklingError:
            status = self._process.wait()
            how = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
            raise ChildError(f"{self.name} {how}.") from None
        if isinstance(message, _Failure):
            raise message.kind(f"{self.name} failed: {message.text}")
        return message

    def close(self) -> None:
        assert self._process.stdout and self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(SECONDS_TO_EXIT)
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()


class _Failure:
    def __init__(self, error: Exception):
        self.kind = type(error) if isinstance(error, ZooError) else ChildError
        self.text = str(error) if isinstance(error, ZooError) else f"{describe(error).rstrip('.')}."


def serve() -> None:
    pipe = Pipe(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # what an environment prints must stay out of the pipe
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with contextlib.suppress(EOFError, BrokenPipeError):
        try:
            function, arguments = pipe.receive()
            function(pipe, *arguments)
        except Exception as error:
            pipe.send(_Failure(error))
    sys.stdout.flush()
    os._exit(0)  # tearing TensorFlow down takes a second
