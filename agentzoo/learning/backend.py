"""Everything that is particular to TensorFlow: a quiet import, threads, gradients, loops and compiling."""

import contextlib
import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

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
def _without_garbage_collection() -> Iterator[None]:
    """TensorFlow's import makes very many objects that all stay, so looking through them only slows it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
# XLA's older loop emitter does not vectorise a loop that works in place, which makes Adam seven times slower.
if "xla_backend_extra_options" not in (_flags := os.environ.get("XLA_FLAGS", "")):
    os.environ["XLA_FLAGS"] = f"--xla_backend_extra_options=xla_cpu_use_experimental_loop_fusion {_flags}".strip()
with silenced(), _without_garbage_collection():
    import keras
    import tensorflow as tf
    from tensorflow.compiler.tf2xla.python import xla

#: Multiply-adds in one update, below which a second thread costs more than it gives.
THREADED_FROM = 6e6
#: XLA joins this many gradients by copying memory, and fewer element by element.
FAST_JOIN_FROM = 9

State = dict[str, Any]
_PRODUCT_GRADIENT = "AgentzooMatMul"


def choose_threads(work: float) -> None:
    """TensorFlow fixes its thread pools at first use, so the first network in a process decides."""
    if keras.backend.backend() != "tensorflow":
        raise ZooError(f"Training needs KERAS_BACKEND=tensorflow, not {keras.backend.backend()}.")
    with contextlib.suppress(RuntimeError):
        if work < THREADED_FROM and "TF_NUM_INTRAOP_THREADS" not in os.environ:
            tf.config.threading.set_intra_op_parallelism_threads(1)


def gradient(loss: Callable[[Any], tuple[Any, Any]], parameters: Any, fused: bool) -> tuple[Any, Any]:
    """The gradient of `loss`'s first result, and its second result."""
    with tf.compat.v1.get_default_graph().gradient_override_map({"MatMul": _PRODUCT_GRADIENT} if fused else {}):
        value, extras = loss(parameters)
    return tf.convert_to_tensor(tf.gradients(value, parameters)[0]), extras


@tf.RegisterGradient(_PRODUCT_GRADIENT)
def _product_gradient(operation: Any, errors: Any) -> tuple[Any, Any]:
    """The usual gradient of inputs @ kernel, arranged to transpose the smaller arrays.

    On a CPU, transposing a kernel takes longer than multiplying a small batch by it.
    """
    assert not (operation.get_attr("transpose_a") or operation.get_attr("transpose_b"))
    inputs, kernel = operation.inputs
    rows, (fan_in, fan_out) = inputs.shape[0], kernel.shape

    def kept(array: Any) -> Any:  # or XLA would fold the transposes back into the products
        return xla.optimization_barrier(array)[0]

    if 2 * rows <= fan_out:
        backward = tf.transpose(kept(tf.matmul(kernel, errors, transpose_b=True)))
    else:
        backward = errors @ kept(tf.transpose(kernel))
    if 8 * fan_out < min(rows, fan_in):
        return backward, tf.transpose(kept(tf.matmul(errors, inputs, transpose_a=True)))
    return backward, tf.matmul(inputs, errors, transpose_a=True)


def scan(body: Callable[[Any, Any], tuple[Any, Any]], carry: Any, count: int) -> tuple[Any, Any]:
    """Repeat `carry, output = body(carry, i)`; return the last carry and the outputs, stacked."""
    if count == 1:
        carry, output = body(carry, 0)
        return carry, output[None]

    def step(i: Any, carry: Any, outputs: Any) -> tuple[Any, Any, Any]:
        carry, output = body(carry, i)
        return i + 1, carry, outputs.write(i, output)

    start = (0, carry, tf.TensorArray(tf.float32, count))
    _, carry, outputs = tf.while_loop(lambda i, *_: i < count, step, start, parallel_iterations=1)
    return carry, outputs.stack()


class Compiler:
    """Compiles functions `(state, *arrays) -> (state, array)` over one state that stays inside TensorFlow."""

    def __init__(self, state: dict[str, np.ndarray], fuse: bool):
        self._fuse = fuse
        with tf.device("CPU"):
            self._variables = {name: tf.Variable(value) for name, value in state.items()}

    def compile(self, function: Callable[..., tuple[State, Any]], examples: Sequence[np.ndarray]) -> Callable[..., Any]:
        def stateful(*arrays: Any) -> Any:
            state, output = function({name: held.read_value() for name, held in self._variables.items()}, *arrays)
            for name, held in self._variables.items():
                held.assign(state[name])
            return output

        signature = [tf.TensorSpec(example.shape, example.dtype) for example in examples]
        with tf.device("CPU"):
            concrete = tf.function(stateful, jit_compile=self._fuse, autograph=False).get_concrete_function(*signature)

        first_call = [silenced()]  # XLA announces its first compilation, whatever the log level

        def call(*arrays: np.ndarray) -> np.ndarray:
            with first_call.pop() if first_call else contextlib.nullcontext(), tf.device("CPU"):
                return np.asarray(concrete(*map(tf.constant, arrays)))

        return call

    def read(self) -> dict[str, np.ndarray]:
        return {name: held.numpy() for name, held in self._variables.items()}

    def write(self, state: dict[str, np.ndarray]) -> None:
        for name, held in self._variables.items():
            held.assign(state[name])


def to_tflite(model: Any) -> bytes:
    """With a batch of one, which lets LiteRT run recurrent layers with its own operations."""
    signature = tf.TensorSpec((1, *model.input_shape[1:]), tf.float32)
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    with silenced():
        traced = tf.function(lambda x: model(x, training=False), autograph=False).get_concrete_function(signature)
        frozen = convert_variables_to_constants_v2(traced)
        return bytes(tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert())
