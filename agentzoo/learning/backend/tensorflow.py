"""The backend in TensorFlow."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import numpy as np

from agentzoo.learning.backend.quiet import quiet_import, silenced
from agentzoo.learning.backend.startup import keras

with quiet_import():
    import tensorflow as tf

ops = keras.ops
#: Multiply-adds in one update, below which a second thread costs more than it gives.
THREADED_FROM = 6e6
_PRODUCT_GRADIENT = "AgentzooMatMul"


def choose_threads(work: float) -> None:
    """TensorFlow fixes its thread pools at first use, so the first network in a process decides."""
    with contextlib.suppress(RuntimeError):
        if work < THREADED_FROM and "TF_NUM_INTRAOP_THREADS" not in os.environ:
            tf.config.threading.set_intra_op_parallelism_threads(1)


def has_gpu() -> bool:
    with silenced():
        return bool(tf.config.get_visible_devices("GPU"))


def gradient(loss: Callable[[Any], tuple[Any, Any]], parameters: Any, dense_on_cpu: bool) -> tuple[Any, Any]:
    """The gradient of `loss`'s first result, and its second result."""
    overrides = {"MatMul": _PRODUCT_GRADIENT} if dense_on_cpu else {}
    with tf.compat.v1.get_default_graph().gradient_override_map(overrides):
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

    def kept(array: Any) -> Any:  # changes no number, but XLA cannot fold a transpose back into a product across it
        return tf.maximum(array, tf.float32.min)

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


def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a plain graph for XLA to compile."""
    return tf.function(function, jit_compile=True, autograph=False)


class Compiler:
    """Compiles functions `(state, *arrays) -> (changes to the state, array)`. The state stays on the device."""

    def __init__(self, state: dict[Any, np.ndarray], fuse: bool, device: str):
        self._fuse, self._device = fuse, device.upper()
        with tf.device(self._device):
            self._variables = {name: tf.Variable(value) for name, value in state.items()}

    def compile(self, function: Callable[..., Any], examples: Sequence[np.ndarray]) -> Callable[..., np.ndarray]:
        def stateful(*arrays: Any) -> Any:
            changes, output = function({name: held.read_value() for name, held in self._variables.items()}, *arrays)
            for name, value in changes.items():
                self._variables[name].assign(value)
            return output

        signature = [tf.TensorSpec(example.shape, example.dtype) for example in examples]
        with tf.device(self._device):
            concrete = tf.function(stateful, jit_compile=self._fuse, autograph=False).get_concrete_function(*signature)

        def run(*arrays: np.ndarray) -> np.ndarray:
            with tf.device(self._device):
                return np.asarray(concrete(*map(tf.constant, arrays)))

        has_run = False

        def call(*arrays: np.ndarray, meanwhile: Callable[[], None] | None = None) -> np.ndarray:
            nonlocal has_run
            if has_run and meanwhile:
                with ThreadPoolExecutor(1) as thread:
                    working = thread.submit(run, *arrays)
                    meanwhile()
                    return working.result()
            with contextlib.nullcontext() if has_run else silenced():  # XLA announces its first compilation
                output, has_run = run(*arrays), True
            if meanwhile:
                meanwhile()
            return output

        return call

    def read(self) -> dict[Any, np.ndarray]:
        return {name: held.numpy() for name, held in self._variables.items()}

    def write(self, state: dict[Any, np.ndarray]) -> None:
        for name, held in self._variables.items():
            held.assign(state[name])


def to_tflite(function: Callable[..., Any], inputs: dict[str, tuple[int, ...]]) -> bytes:
    """A function of those keywords, whose weights are constants. A batch of one lets LiteRT run recurrent layers."""
    signature = {name: tf.TensorSpec((1, *shape), tf.float32, name) for name, shape in inputs.items()}
    # The converter leaves temporary files behind if it cannot write them.
    with silenced(), tempfile.TemporaryDirectory() as scratch, mock.patch.object(tempfile, "tempdir", scratch):
        module = tf.Module()
        module.serve = tf.function(function, autograph=False)
        traced = module.serve.get_concrete_function(**signature)
        return bytes(tf.lite.TFLiteConverter.from_concrete_functions([traced], module).convert())
