"""Ending on a signal in good order, so that `finally` blocks run and no file is left half made."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Any

#: Those that end a process on the spot, unless it says otherwise.
ENDING = tuple(getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
_received: list[int] = []


class Terminated(SystemExit):
    """What `KeyboardInterrupt` is to Ctrl-C. Its code is the shell's: 128 + the signal's number."""


@contextlib.contextmanager
def handling(numbers: Iterable[int], handler: Any) -> Iterator[None]:
    """Only the main thread gets signals, so in any other this does nothing."""
    numbers = numbers if _in_main_thread() else ()
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, signal.SIG_DFL if earlier is None else earlier)


@contextlib.contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Raise `Terminated` on an ending signal. One that the program handles or ignores is left to it."""
    unhandled = [number for number in ENDING if signal.getsignal(number) == signal.SIG_DFL]
    try:
        with handling(unhandled, _terminate):
            yield
    finally:
        # Python drops an exception that is raised in a finaliser, and some libraries catch every kind.
        lost = _received[0] if _received and _in_main_thread() and not _is_unwinding() else None
        if lost or unhandled and _in_main_thread():
            _received.clear()
        if lost:
            raise Terminated(128 + lost)


def _terminate(number: int, frame: Any) -> None:
    _received.append(number)
    if not _is_unwinding():  # `timeout` sends its signal twice, and the second must not cut the cleaning up short
        raise Terminated(128 + number)


def _is_unwinding() -> bool:
    error = sys.exception()
    while error is not None and not isinstance(error, Terminated):
        error = error.__context__
    return error is not None


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C and the ending signals wait until this short block is over."""
    waiting: list[int] = []
    numbers = [number for number in (signal.SIGINT, *ENDING) if signal.getsignal(number) is not None]
    try:
        with handling(numbers, lambda number, frame: waiting.append(number)):
            yield
    finally:
        for number in waiting:
            signal.raise_signal(number)
