"""What is written once for each backend: the gradient, the loop, compiling, and finding a GPU."""

from typing import Any

from agentzoo.errors import UsageError, ZooError
from agentzoo.learning.backend.startup import keras, silenced

State = dict[Any, Any]

if keras.backend.backend() == "jax":
    from agentzoo.learning.backend.jax import Compiler, choose_threads, fused, gradient, has_gpu, scan
else:
    from agentzoo.learning.backend.tensorflow import (  # type: ignore[assignment]
        Compiler,
        choose_threads,
        fused,
        gradient,
        has_gpu,
        scan,
    )

__all__ = ["Compiler", "State", "choose_device", "choose_threads", "fused", "gradient", "keras", "scan", "silenced"]


def choose_device(wanted: str) -> str:
    """cpu or gpu, for one of those or auto."""
    if keras.backend.backend() not in ("tensorflow", "jax"):
        raise ZooError(f"Training needs KERAS_BACKEND=tensorflow or jax, not {keras.backend.backend()}.")
    if wanted != "cpu" and has_gpu():
        return "gpu"
    if wanted == "gpu":
        extra = "jax[cuda]" if keras.backend.backend() == "jax" else "tensorflow[and-cuda]"
        raise UsageError(f"--device gpu: {keras.backend.backend()} finds no GPU. NVIDIA's need: pip install '{extra}'")
    return "cpu"
