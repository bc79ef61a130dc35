"""The backend in JAX."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np


def choose_threads(work: float) -> None:
    """XLA sizes JAX's thread pool by itself."""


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
        compiled = jax.jit(function).lower(self._state, *jax.device_put(examples, self._device)).compile()

        def call(*arrays: np.ndarray) -> np.ndarray:
            changes, output = compiled(self._state, *jax.device_put(arrays, self._device))
            self._state |= changes
            return np.asarray(output)

        return call

    def read(self) -> dict[Any, np.ndarray]:
        return {name: np.array(held) for name, held in self._state.items()}

    def write(self, state: dict[Any, np.ndarray]) -> None:
        # On a CPU, JAX would share an array that its owner goes on changing.
        self._state = {name: jax.device_put(value.copy(), self._device) for name, value in state.items()}
