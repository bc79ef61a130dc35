"""The two places where a simulator can run. Both offer `spaces`, `call(method, *arguments)` and `close()`."""

import contextlib
import io
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from agentzoo import UsageError, ZooError
from agentzoo_bridge.simulators import legacy_gym, worker

PACKAGES = {"gym": "gym", "gym_snake": "gym-snake", "nes_py": "nes-py", "mlagents_envs": "mlagents-envs"}
PACKAGES["grpc"] = PACKAGES["mlagents_envs"]
#: gym-snake asks for pygame, which has no build for this Python. Our pygame-ce stands in for it.
PIP_ARGUMENTS = {"gym-snake": "--no-deps gym-snake"}
CLOSING_SECONDS = 5


def _missing(module: str, python: str | None = None) -> ZooError:
    package = PACKAGES.get(module.partition(".")[0], module.partition(".")[0])
    pip = f"{python} -m pip" if python else "pip"
    wanted = PIP_ARGUMENTS.get(package, package)
    return ZooError(f"This environment needs {package}. Install it with: {pip} install {wanted}")


class ThisProcess:
    """Legacy gym beside us. Each copy gets the global generators to itself, since old games draw from those."""

    def __init__(self, **arguments: Any):
        self._generators = np.random.MT19937(), random.Random().getstate()
        try:
            # gym and its packages greet on import.
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()), self._own():
                self.simulator = legacy_gym.Simulator(**arguments)
        except ModuleNotFoundError as error:
            raise _missing(error.name or "gym") from error
        self.spaces = self.simulator.spaces()

    def call(self, method: str, *arguments: Any) -> Any:
        with self._own():
            return getattr(self.simulator, method)(*arguments)

    def close(self) -> None:
        self.simulator.close()

    @contextlib.contextmanager
    def _own(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        bits, state = self._generators
        self._generators = np.random.get_bit_generator(), random.getstate()  # type: ignore[assignment]
        np.random.set_bit_generator(bits)
        random.setstate(state)


class ChildProcess:
    """A simulator under any Python. It and whatever it starts form one process group, which always ends with us."""

    def __init__(self, simulator: str, python: str | None, timeout: float, arguments: dict[str, Any]):
        if os.name != "posix":
            raise ZooError("Simulators in a child process need Linux, macOS or WSL.")
        if not (isinstance(timeout, int | float) and 0 < timeout < 1e6):
            raise UsageError(f"timeout must be a positive number of seconds, not {timeout!r}.")
        self._name, self._python, self._timeout = simulator, python, timeout
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(timeout)
        self._stream, self._output = self._socket.makefile("rwb"), tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with theirs:
                self._process = subprocess.Popen(
                    [python or sys.executable, worker.__file__, simulator, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=self._output,
                    stderr=self._output,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # also keeps Ctrl-C from it, so that a run can finish its step
                )
        except OSError as error:
            raise UsageError(f"Cannot run python={python}: {error.strerror}.") from error
        self._stop = weakref.finalize(self, _kill, self._process, self._stream, self._socket, self._output)
        self.spaces = self.call("open", arguments)

    def call(self, method: str, *arguments: Any) -> Any:
        if not self._stop.alive:
            raise ZooError(f"The {self._name} simulator has been closed.")
        try:
            return self._exchange(method, arguments)
        except BaseException:  # Ctrl-C too: the reply would be taken for the next call's
            self._stop()
            raise

    def close(self) -> None:
        if self._stop.alive:
            self._socket.settimeout(min(self._timeout, CLOSING_SECONDS))
            with contextlib.suppress(ZooError):
                self.call("close")
            self._stop()

    def _exchange(self, method: str, arguments: tuple[Any, ...]) -> Any:
        try:
            worker.send(self._stream, [method, arguments])
            reply = worker.receive(self._stream)
        except TimeoutError:
            raise ZooError(
                f"The {self._name} simulator hung: it did not answer `{method}` in {self._timeout:g} s, and was "
                "stopped. If it is only slow, raise --env-arg timeout=SECONDS."
            ) from None
        except EOFError, ConnectionError:
            raise ZooError(f"The {self._name} simulator died during `{method}`{self._last_words()}.") from None
        if reply.get("missing"):
            raise _missing(reply["missing"], self._python)
        if "error" in reply:
            raise ZooError(f"The {self._name} simulator failed during `{method}`: {reply['error']}")
        return reply["result"]

    def _last_words(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        status = self._process.returncode or 0
        self._output.seek(max(os.fstat(self._output.fileno()).st_size - 500, 0))
        said = self._output.read().decode(errors="replace").strip().rpartition("\n")[2]
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return f" ({ending})" + (f". Its last output: {said.rstrip('.')}" if said else "")


def _kill(process: subprocess.Popen[bytes], *opened: Any) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    for item in opened:
        with contextlib.suppress(OSError):
            item.close()
