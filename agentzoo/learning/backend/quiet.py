"""Keeping a backend's import short, and its chatter off the terminal."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """TensorFlow's C++ writes some lines to the file descriptors before it reads any log level."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with Path(os.devnull).open("w") as nowhere, contextlib.redirect_stdout(nowhere):
        try:
            for descriptor in saved:
                os.dup2(nowhere.fileno(), descriptor)
            yield
        finally:
            for descriptor, original in saved.items():
                os.dup2(original, descriptor)
                os.close(original)


@contextlib.contextmanager
def quiet_import() -> Iterator[None]:
    """The import makes very many objects that all stay, so collecting garbage only slows it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        with silenced():
            yield
    finally:
        if was_enabled:
            gc.enable()
