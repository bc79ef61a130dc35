"""Arithmetic on tensors, such as `x / 255` or `v + a - mean(a)`, rewritten as stock layers.

Whatever has no exact equivalent raises ValueError.
"""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from agentzoo.models.network import Network

MAX_SELECTED_WIDTH = 4096
#: The other names that Keras, TensorFlow and NumPy have for an operation, in lower case and without underscores.
_SYNONYMS = {
    **dict.fromkeys(("truediv", "truedivide", "realdiv"), "divide"),
    **dict.fromkeys(("reducemax", "amax"), "max"),
    **{"addv2": "add", "sub": "subtract", "mul": "multiply", "neg": "negative", "reducemean": "mean"},
    **{"tofloat": "cast", "stopgradient": "identity"},
}
_BINARY = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv}
_ACTIVATIONS = ("relu", "tanh", "sigmoid", "softmax", "softplus")
_EXACT_FLOATS = ("float32", "float64", "DT_FLOAT", "DT_DOUBLE")
_KEYWORDS = {"keep_dims": "keepdims", "dim": "axis", "reduction_indices": "axis", "x1": "x", "x2": "y"}


@dataclass(frozen=True)
class Tensor:
    layer: str
    #: One number for each row, as `x[:, 0]` is. Its layer has the shape (1,).
    scalar: bool = False
    #: Of an integer type, whose arithmetic wraps around.
    integer: bool = False


class Arithmetic:
    def __init__(self, network: Network):
        self._network = network

    def apply(self, function: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """The result of calling a function, named with or without its module."""
        name = function.rpartition(".")[2].replace("_", "").lower()
        name = _SYNONYMS.get(name, name)
        kwargs = {
            _KEYWORDS.get(key, key): value for key, value in kwargs.items() if key != "name" and value is not None
        }
        methods: dict[str, Any] = {
            **dict.fromkeys(_BINARY, lambda x, y: self._binary(name, x, y)),
            **dict.fromkeys(("mean", "max"), lambda x, axis=None, keepdims=False: self._pool(name, x, axis, keepdims)),
            **dict.fromkeys(_ACTIVATIONS, lambda x: self._add("Activation", x, activation=name)),
            "negative": lambda x: self._binary("multiply", x, -1),
            "identity": lambda x: x,
            "floatx": lambda: "float32",
            "expanddims": self._expand_dims,
            "getitem": self._getitem,
            "reshape": self._reshape,
            "cast": self._cast,
        }
        if name not in methods:
            raise ValueError(f"{function} is not supported")
        try:
            return methods[name](*args, **kwargs)
        except (TypeError, AttributeError, LookupError, ArithmeticError) as error:
            raise ValueError(f"{function} is not supported with those arguments") from error

    def _shape(self, x: Tensor) -> tuple[int, ...]:
        return () if x.scalar else self._network.shapes[x.layer]

    def _add(self, kind: str, x: Tensor, **config: Any) -> Tensor:
        return Tensor(self._network.add(kind, [x.layer], **config), x.scalar)

    def _binary(self, name: str, x: Any, y: Any) -> Any:
        if name != "divide" and any(isinstance(side, Tensor) and side.integer for side in (x, y)):
            raise ValueError(f"{name} on integers is not supported")
        if isinstance(x, Tensor) and isinstance(y, Tensor):
            if name == "divide" or len({len(self._network.shapes[side.layer]) for side in (x, y)}) > 1:
                raise ValueError(f"{name} of these two tensors is not supported")
            return Tensor(self._network.add(name.title(), [x.layer, y.layer]), x.scalar and y.scalar)
        if isinstance(x, Tensor):
            number = _constant(y)
            if name in ("add", "subtract"):
                return self._rescale(x, 1, _BINARY[name](0, number))
            return self._rescale(x, _BINARY[name](1, number), 0)
        if not isinstance(y, Tensor):
            return _BINARY[name](_constant(x), _constant(y)).tolist()
        if name == "divide":
            raise ValueError("dividing by a tensor is not supported")
        if name == "multiply":
            return self._rescale(y, _constant(x), 0)
        return self._rescale(y, _BINARY[name](0, 1), _constant(x))

    def _rescale(self, x: Tensor, scale: Any, offset: Any) -> Tensor:
        if not np.isfinite(scale + offset).all():
            raise ValueError("its constant is not finite")
        return self._add("Rescaling", x, scale=np.float64(scale).tolist(), offset=np.float64(offset).tolist())

    def _pool(self, name: str, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
        # Without an axis it spans the batch too, and a batch of one is what plays.
        if x.integer or len(self._shape(x)) != 1 or axis not in (None, 1, -1, [1], [-1], (1,), (-1,)):
            raise ValueError(f"{name} is supported only along a vector of floats")
        column = self._add("Reshape", x, target_shape=(-1, 1))
        pooling = "GlobalAveragePooling1D" if name == "mean" else "GlobalMaxPooling1D"
        return Tensor(self._add(pooling, column).layer, scalar=not keepdims)

    def _expand_dims(self, x: Tensor, axis: int = -1) -> Tensor:
        return self._reshape(x, np.expand_dims(np.broadcast_to(0, (0, *self._shape(x))), axis).shape, batch=0)

    def _reshape(self, x: Tensor, shape: Any = None, newshape: Any = None, batch: int = -1) -> Tensor:
        rows, *rest = shape or newshape
        if rows != batch or min(rest, default=0) < 1:
            raise ValueError("changing the batch axis is not supported")
        return Tensor(self._add("Reshape", x, target_shape=rest).layer, integer=x.integer)

    def _getitem(self, x: Any, key: Any) -> Any:
        if not isinstance(x, Tensor):
            return x[operator.index(key)]
        rows, *rest = key
        if x.scalar and rows in (slice(None), ...) and rest == [None]:
            return Tensor(x.layer, integer=x.integer)
        width, *others = self._shape(x)
        if others or width > MAX_SELECTED_WIDTH or rows not in (slice(None), ...) or rest[1:] not in ([], [None]):
            raise ValueError("indexing is supported only along a vector")
        chosen = np.eye(width)[:, rest[0] if isinstance(rest[0], slice) else operator.index(rest[0])]
        kernel = chosen.reshape(width, -1)
        layer = self._network.add("Dense", [x.layer], [kernel], units=kernel.shape[1], use_bias=False, trainable=False)
        selected = Tensor(layer, scalar=chosen.ndim == 1, integer=x.integer)
        return self._expand_dims(selected) if rest[1:] else selected

    def _cast(self, x: Tensor, dtype: Any = "float32") -> Tensor:
        if str(dtype).rpartition(".")[2] not in _EXACT_FLOATS:
            raise ValueError(f"a cast to {dtype} is not supported")
        return Tensor(x.layer, x.scalar)


def _constant(value: Any) -> np.ndarray:
    """A number, or one for each channel."""
    numbers = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(number, int | float) for number in numbers):
        raise ValueError(f"the value of {value if isinstance(value, str) else 'an operand'} is not stored")
    return np.array(value, np.float64)
