"""What is written once for each backend: the gradient, the loop, compiling, and finding a GPU."""

import importlib
from typing import Any

from agentzoo.errors import UsageError, ZooError

State = dict[Any, Any]
#: Without it, TensorFlow's XLA does not vectorise a loop that works in place, which makes Adam seven times slower.
#: JAX is slower with it.
TENSORFLOW_XLA_FLAG = "--xla_backend_extra_options=xla_cpu_use_experimental_loop_fusion"


def load(through_keras: bool) -> Any:
    """The module for the backend that Keras has, or else for JAX, which starts and compiles several times sooner."""
    name = "jax"
    if through_keras:
        from agentzoo.learning.backend.startup import keras

        if (name := keras.backend.backend()) not in ("tensorflow", "jax"):
            raise ZooError(f"Training this network needs KERAS_BACKEND=tensorflow or jax, not {name}.")
    return importlib.import_module(f"{__name__}.{name}")


def choose_device(backend: Any, wanted: str) -> str:
    """cpu or gpu, for one of those or auto."""
    if wanted != "cpu" and backend.has_gpu():
        return "gpu"
    if wanted == "gpu":
        name = backend.__name__.rpartition(".")[2]
        extra = "jax[cuda]" if name == "jax" else "tensorflow[and-cuda]"
        raise UsageError(f"--device gpu: {name} finds no GPU. NVIDIA's need: pip install '{extra}'")
    return "cpu"
