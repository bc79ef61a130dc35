"""Importing Keras quietly, with its backend set up for learning."""

import contextlib
import gc
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

from agentzoo.errors import ZooError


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
    except ModuleNotFoundError as error:
        if error.name != "jax":
            raise
        raise ZooError("KERAS_BACKEND=jax needs JAX. Install it with: pip install jax") from error
    finally:
        if was_enabled:
            gc.enable()


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
# A small network would otherwise claim all of a GPU's memory.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
if platform.machine().lower() in ("x86_64", "amd64"):  # by itself, TensorFlow turns oneDNN on only with AVX-512
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# XLA's older loop emitter does not vectorise a loop that works in place, which makes Adam seven times slower.
if "xla_backend_extra_options" not in (_flags := os.environ.get("XLA_FLAGS", "")):
    os.environ["XLA_FLAGS"] = f"--xla_backend_extra_options=xla_cpu_use_experimental_loop_fusion {_flags}".strip()
with quiet_import():
    import keras

__all__ = ["keras", "quiet_import", "silenced"]
