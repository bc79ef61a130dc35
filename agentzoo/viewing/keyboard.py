"""A full terminal screen that a person plays on."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from agentzoo.errors import UsageError


class Screen:
    def __init__(self, terminal: Any):
        self._terminal = terminal

    def show(self, text: str) -> None:
        terminal = self._terminal
        lines = "".join(f"{line}{terminal.clear_eol}\n" for line in text.splitlines())
        print(terminal.home + lines + terminal.clear_eos, end="", flush=True)

    def key(self, timeout: float | None = None) -> str | None:
        """A letter in lower case, or up, down, left, right, enter, space or escape. None if the time runs out."""
        pressed = self._terminal.inkey(timeout)
        if not pressed:
            return None
        return "space" if pressed == " " else str(pressed.name or pressed).removeprefix("KEY_").lower()


@contextlib.contextmanager
def full_screen() -> Iterator[Screen]:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("Playing needs a terminal, and input or output is redirected.")
    import blessed

    terminal = blessed.Terminal()
    with terminal.fullscreen(), terminal.cbreak(), terminal.hidden_cursor():
        yield Screen(terminal)
