"""The backend in JAX."""

import contextlib
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import numpy as np
import platformdirs

from agentzoo.learning.backend import TENSORFLOW_XLA_FLAG
from agentzoo.learning.backend.quiet import quiet_import

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or a small network claims all of a GPU's memory
with quiet_import():
    import jax
    import jax.numpy as jnp

CACHE_BYTES = 200 << 20
#: Multiply-adds in one update, below which more threads cost more than they give.
THREADED_FROM = 3e7


class _Operations:
    """The functions that `keras.ops` shares with NumPy, and its activations."""

    stop_gradient, rsqrt = staticmethod(jax.lax.stop_gradient), staticmethod(jax.lax.rsqrt)

    @staticmethod
    def cast(x: Any, dtype: str) -> Any:
        return jnp.asarray(x, dtype)

    def __getattr__(self, name: str) -> Any:
        return getattr(jnp, name, None) or getattr(jax.nn, name)


ops = _Operations()


def _keep_what_is_compiled() -> None:
    """Unless the user has a cache of their own, or there is nowhere to write."""
    with contextlib.suppress(OSError):
        folder = platformdirs.user_cache_path("agentzoo", False) / "compiled"
        if jax.config.values["jax_compilation_cache_dir"] is None:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


_keep_what_is_compiled()


def choose_threads(work: float) -> None:
    """JAX starts its threads and reads its flags once, so the first network in a process decides."""
    variables = {"PJRT_NPROC": os.environ.get("PJRT_NPROC", "1")} if work < THREADED_FROM else {}
    variables["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "").replace(TENSORFLOW_XLA_FLAG, "")
    with mock.patch.dict(os.environ, variables):
        jax.devices()
        jax.jit(lambda: None).lower().compile()


def has_gpu() -> bool:
    return bool(jax.default_backend() == "gpu")


def gradient(loss: Callable[[Any], tuple[Any, Any]], parameters: Any, dense_on_cpu: bool) -> tuple[Any, Any]:
    return jax.grad(loss, has_aux=True)(parameters)


def scan(body: Callable[[Any, Any], tuple[Any, Any]], carry: Any, count: int) -> tuple[Any, Any]:
    return jax.lax.scan(body, carry, np.arange(count, dtype=np.int32))


def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    return function  # JAX fuses everything


class Compiler:
    def __init__(self, state: dict[Any, np.ndarray], fuse: bool, device: str):
        self._device = jax.devices(device)[0]
        self.write(state)

    def compile(self, function: Callable[..., Any], examples: Sequence[np.ndarray]) -> Callable[..., np.ndarray]:
        with jax.default_device(self._device), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Error .* persistent compilation cache")  # it then only compiles again
            compiled = jax.jit(function).lower(self._state, *examples).compile()

        def call(*arrays: np.ndarray, meanwhile: Callable[[], None] | None = None) -> np.ndarray:
            changes, output = compiled(self._state, *arrays)
            self._state |= changes
            if meanwhile:  # JAX has only set the work off
                meanwhile()
            return np.asarray(output)

        return call

    def read(self) -> dict[Any, np.ndarray]:
        return {name: np.array(held) for name, held in self._state.items()}

    def write(self, state: dict[Any, np.ndarray]) -> None:
        # On a CPU, JAX would share an array that its owner goes on changing.
        self._state = {name: jax.device_put(value.copy(), self._device) for name, value in state.items()}
