"""One layer of any Keras version, rewritten as the few channels-last Keras 3 layers that `ops` runs."""

import math
import re
from typing import Any

import numpy as np

from agentzoo.errors import WeightsError
from agentzoo.formats.keras_calls import untuple
from agentzoo.formats.keras_graph import modern_kind
from agentzoo.formats.keras_layouts import ModelFile
from agentzoo.models.importing.options import refuse_other_options
from agentzoo.models.network import Network
from agentzoo.models.ops import GATES, MAX_VALUES, OPS

#: Layers that do nothing once training is over.
INERT = re.compile(r"(Spatial|Alpha|Gaussian)?Dropout(\dD)?|GaussianNoise|ActivityRegularization|Identity")
_OLD_KEYS = {
    "output_dim": "units",
    "nb_filter": "filters",
    "filter_length": "kernel_size",
    "subsample": "strides",
    "subsample_length": "strides",
    "stride": "strides",
    "pool_length": "pool_size",
    "atrous_rate": "dilation_rate",
    "border_mode": "padding",
    "bias": "use_bias",
    "inner_activation": "recurrent_activation",
    "concat_axis": "axis",
}
#: Before Keras 3, hard_sigmoid(x) was what is now hard_sigmoid(1.2 x).
OLD_HARD_SIGMOID = 1.2


def add_layer(
    network: Network, kind: str, config: dict[str, Any], inputs: list[str], weights: list[Any], file: ModelFile
) -> str:
    """Append the layer, and return the name of its output."""
    name = str(config.get("name", kind))
    options: dict[str, Any] = {"name": name, "trainable": config.get("trainable") is not False}
    if kind in ("TimeDistributed", "TimeDistributedDense"):
        kind, config = (
            (config["layer"]["class_name"], config["layer"]["config"]) if "layer" in config else ("Dense", config)
        )
        options["per_step"] = True
    kind, config = modern_kind(kind, config), _modern_config(config)
    if INERT.fullmatch(kind):
        return inputs[0]

    stated = kind, dict(config)
    rank = len(network.shapes[inputs[0]]) - ("per_step" in options)
    channels_first = config.get("data_format") == "channels_first" and not kind.startswith("Global") and rank > 1
    per_step = {"per_step": "per_step" in options}
    if channels_first:
        inputs = [network.add("Permute", inputs, dims=[*range(2, rank + 1), 1], **per_step)]  # type: ignore[arg-type]
    if "Conv" in kind:
        kind, weights = _as_plain_convolution(kind, config, weights, network.shapes[inputs[0]][-1], file)
    elif kind in GATES:
        weights = _as_fused_gates(kind, config, weights, file)
    else:
        kind, weights = _as_simple_layer(kind, config, weights, rank)
    if kind not in OPS:
        raise WeightsError(f"layer {name} is a {kind}, which is not supported; docs/weights.md lists what is")
    refuse_other_options(name, *stated, OPS[kind].__struct_fields__)
    if file.theano and config.get("padding") == "same":
        inputs = _pad_as_theano(network, name, kind, config, inputs, "per_step" in options)

    old_hard_sigmoid = file.major < 3 and config.get("activation") == "hard_sigmoid" and kind not in GATES
    if old_hard_sigmoid:
        config["activation"] = "linear"
    fields = {key: config[key] for key in OPS[kind].__struct_fields__ if config.get(key) is not None}
    output = network.add(kind, inputs, weights, **options, **fields)
    if old_hard_sigmoid:
        network.add("Rescaling", scale=OLD_HARD_SIGMOID)
        output = network.add("Activation", activation="hard_sigmoid")
    if channels_first and kind != "Flatten":
        output = network.add("Permute", dims=[rank, *range(1, rank)], **per_step)  # type: ignore[arg-type]
    return output


def _pad_as_theano(
    network: Network, name: str, kind: str, config: dict[str, Any], inputs: list[str], per_step: bool
) -> list[str]:
    """Theano's `same` puts a fixed margin before the image, where TensorFlow's centres the windows on it."""
    sizes, lengths = config.get("kernel_size") or config["pool_size"], network.shapes[inputs[0]][per_step:-1]
    gaps, margins, differs = config.get("dilation_rate") or [1] * len(sizes), [], False
    for length, size, gap, stride in zip(lengths, sizes, gaps, config["strides"], strict=True):
        span = (size - 1) * gap + 1
        total = max((math.ceil(length / stride) - 1) * stride + span - length, 0)
        before = span // 2 if "Conv" in kind else span - 1 - (span > 2 and span % 2)
        margins.append([before, max(total - before, 0)])
        differs |= before != total // 2
    if not differs:
        return inputs
    if kind not in ("Conv1D", "Conv2D"):
        raise WeightsError(f"layer {name} ({kind}) has Theano's padding=same, which is not supported there")
    config["padding"] = "valid"
    padding = margins if kind == "Conv2D" else margins[0]
    return [network.add(f"ZeroPadding{kind[-2:]}", inputs, per_step=per_step, padding=padding)]


def _modern_config(config: dict[str, Any]) -> dict[str, Any]:
    config = {_OLD_KEYS.get(key, key): untuple(value) for key, value in config.items()}
    if "nb_row" in config:
        config["kernel_size"] = [config["nb_row"], config["nb_col"]]
    if config.get("dim_ordering") == "th":
        config["data_format"] = "channels_first"
    for key in ("activation", "recurrent_activation"):
        if isinstance(config.get(key), dict) and config[key].get("class_name") == "function":
            config[key] = config[key]["config"]
        if config.get(key) == "swish":
            config[key] = "silu"
    return config


def _per_axis(value: Any, kind: str) -> Any:
    return [value] * int(kind[-2]) if isinstance(value, int) else value


def _as_plain_convolution(
    kind: str, config: dict[str, Any], weights: list[Any], channels: int, file: ModelFile
) -> tuple[str, list[Any]]:
    """Grouped, depthwise and separable convolutions become ordinary ones with the same outputs."""
    if not re.fullmatch(r"(Depthwise|Separable)?Conv[123]D", kind):
        return kind, weights
    for key in ("kernel_size", "strides", "dilation_rate"):
        config[key] = _per_axis(config.get(key) or 1, kind)
    rank, (kernel, *rest) = int(kind[-2]), weights
    if file.major < 2 and rank == 1 and kernel.ndim == 4:
        kernel = (
            kernel[:, 0] if kernel.shape[1] == 1 and kernel.shape[0] == config["kernel_size"][0] else kernel[..., 0].T
        )
    elif file.major < 2 and config.get("data_format") == "channels_first":
        kernel = np.moveaxis(kernel, (0, 1), (-1, -2))
    if file.theano:
        if not kind.startswith("Conv"):
            raise WeightsError(f"its {kind} was made for Theano, which is not supported")
        kernel = np.flip(kernel, tuple(range(rank)))
    groups = config.get("groups", 1)
    if not kind.startswith("Conv"):
        kernel, groups = kernel.reshape(*kernel.shape[:rank], 1, -1), channels
    if groups != 1:
        if kernel.shape[-2] * groups != channels or kernel.size * groups > MAX_VALUES:
            raise WeightsError(f"its {kind} has groups that do not fit {channels} channels, or too many of them")
        blocks = np.kron(
            np.eye(groups, dtype=np.float32), np.ones((kernel.shape[-2], kernel.shape[-1] // groups), bool)
        )
        kernel = np.tile(kernel, (groups, 1)) * blocks
    if kind.startswith("Separable"):
        kernel = kernel @ rest.pop(0).reshape(kernel.shape[-1], -1)
    config["filters"] = kernel.shape[-1]
    return kind[-6:], [kernel, *rest]


def _as_fused_gates(kind: str, config: dict[str, Any], weights: list[Any], file: ModelFile) -> list[Any]:
    if len(weights) > 3:  # Keras 1 kept each gate's three arrays apart, and an LSTM's as i, c, f, o
        order = (0, 2, 1, 3) if kind == "LSTM" else (0, 1, 2)
        weights = [np.concatenate([weights[3 * gate + part] for gate in order], -1) for part in range(3)]
    if file.major < 3 and config.get("activation") == "hard_sigmoid":
        raise WeightsError(f"its {kind} has the old hard_sigmoid as its main activation, which is not supported")
    if file.major < 3 and config.get("recurrent_activation") == "hard_sigmoid":
        gates = np.full(GATES[kind], OLD_HARD_SIGMOID)
        gates[2] = 1  # the candidate, in both LSTM and GRU
        weights = [weight * gates.repeat(weight.shape[-1] // len(gates)) for weight in weights]
    return weights


def _as_simple_layer(kind: str, config: dict[str, Any], weights: list[Any], rank: int) -> tuple[str, list[Any]]:
    if kind in ("BatchNormalization", "Softmax", "Normalization") and isinstance(config.get("axis"), list):
        if len(config["axis"]) != 1:
            raise WeightsError(f"its {kind} has axis={config['axis']}, and only a single axis is supported")
        (config["axis"],) = config["axis"]
    if kind == "LayerNormalization" and isinstance(config.get("axis"), int):
        config["axis"] = [config["axis"]]
    elif kind == "LeakyReLU":
        config["negative_slope"] = config.get("negative_slope", config.get("alpha"))
        return "ReLU", weights
    elif kind == "ThresholdedReLU":
        config["threshold"] = config["theta"]
        return "ReLU", weights
    elif kind == "Normalization" and config.get("axis") is None:
        raise WeightsError("its Normalization has axis=None, and only a single axis is supported")
    elif kind == "Normalization":
        mean, variance = weights[:2] or (np.ravel(_array(config[key])) for key in ("mean", "variance"))
        config.update(center=False, scale=False, epsilon=1e-14)
        return "BatchNormalization", [mean, variance]
    elif "Pooling" in kind and not kind.startswith("Global"):
        config["pool_size"] = _per_axis(config["pool_size"], kind)
        config["strides"] = _per_axis(config.get("strides") or config["pool_size"], kind)
    elif kind.startswith("ZeroPadding"):
        sides = np.array(config["padding"])
        sides = sides[:, None] if sides.ndim == 1 and rank == 3 else sides
        config["padding"] = np.broadcast_to(sides, (2, 2) if rank == 3 else 2).tolist()
    return kind, weights


def _array(value: Any) -> np.ndarray:
    return np.asarray(value["config"]["value"] if isinstance(value, dict) else value, np.float32)
