"""`keras.ops`, imported at first use, so that a module with a loss in it still plays without TensorFlow."""

from typing import Any

Tensor = Any


class _Operations:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # tools that inspect a module must not set the import off
            raise AttributeError(name)
        from agentzoo.learning.backend import keras

        return getattr(keras.ops, name)


ops: Any = _Operations()
