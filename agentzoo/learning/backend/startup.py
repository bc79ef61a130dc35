"""Importing Keras quietly, with its backend set up for learning."""

import os
import platform

from agentzoo.learning.backend import TENSORFLOW_XLA_FLAG
from agentzoo.learning.backend.quiet import quiet_import

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
# A small network would otherwise claim all of a GPU's memory.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
if platform.machine().lower() in ("x86_64", "amd64"):  # by itself, TensorFlow turns oneDNN on only with AVX-512
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
if "xla_backend_extra_options" not in (_flags := os.environ.get("XLA_FLAGS", "")):
    os.environ["XLA_FLAGS"] = f"{TENSORFLOW_XLA_FLAG} {_flags}".strip()
with quiet_import():
    import keras

__all__ = ["keras"]
