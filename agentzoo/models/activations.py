"""Keras 3's activation functions."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

_erf = np.vectorize(math.erf, otypes=[np.float32])


def library_of(x: Any) -> Any:
    return np if type(x) is np.ndarray else x.__array_namespace__()


def relu(x: np.ndarray) -> np.ndarray:
    """JAX differentiates a choice more cheaply than a maximum, and as Keras does at zero."""
    return np.maximum(x, 0) if type(x) is np.ndarray else library_of(x).where(x > 0, x, 0)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 * library_of(x).tanh(0.5 * x) + 0.5


def softmax(x: np.ndarray, axis: int = -1) -> np.ndarray:
    powers = library_of(x).exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def elu(x: np.ndarray, alpha: float = 1.0) -> np.ndarray:
    return library_of(x).where(x > 0, x, alpha * library_of(x).expm1(library_of(x).minimum(x, 0)))


ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda x: x,
    "relu": relu,
    "relu6": lambda x: library_of(x).clip(x, 0, 6),
    "leaky_relu": lambda x: library_of(x).maximum(x, 0.2 * x),
    "elu": elu,
    "selu": lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772),
    "gelu": lambda x: 0.5 * x * (1 + _erf(x / math.sqrt(2))),
    "silu": lambda x: x * sigmoid(x),
    "mish": lambda x: x * library_of(x).tanh(library_of(x).logaddexp(x, 0)),
    "tanh": lambda x: library_of(x).tanh(x),
    "sigmoid": sigmoid,
    "hard_sigmoid": lambda x: library_of(x).clip(x / 6 + 0.5, 0, 1),
    "softmax": softmax,
    "softplus": lambda x: library_of(x).logaddexp(x, 0),
    "softsign": lambda x: x / (1 + library_of(x).abs(x)),
    "exponential": lambda x: library_of(x).exp(x),
}

if TYPE_CHECKING:
    ActivationName = str
else:
    ActivationName = Literal[tuple(ACTIVATIONS)]
