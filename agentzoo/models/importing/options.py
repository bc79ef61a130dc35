"""Which of a layer's options may be passed over. Any other that is set and not implemented refuses the model."""

import re
from collections.abc import Collection
from typing import Any

from agentzoo.errors import WeightsError

#: They bear on building, on training, on speed, or on masks, which no model that opens has.
_WITHOUT_EFFECT = re.compile(
    r"name|custom_name|trainable|autocast|(input_)?dtype|(batch_)?input_shape|batch_shape|input_(dim|length)|seed"
    r"|(\w+_)?(init|initializer|regularizer|constraint)|unit_forget_bias|(recurrent_)?dropout(_[WU])?"
    r"|(renorm_)?momentum|renorm_clipping|synchronized|fused|unroll|implementation|consume_less|use_cudnn"
    r"|cache_enabled|zero_output_for_mask|robust_masking"
)
#: Options that are rewritten as others, for the classes that match.
_REWRITTEN = {
    r"Conv|Pooling|ZeroPadding|Flatten": ("data_format", "dim_ordering"),
    r"Conv": ("nb_row", "nb_col", "groups", "depth_multiplier"),
    r"LeakyReLU": ("alpha",),
    r"ThresholdedReLU": ("theta",),
    r"^Normalization": ("mean", "variance"),
    # Keras 1 had one Merge layer for all of these.
    r"^(Add|Multiply|Concatenate|Average|Maximum)$": (
        *("mode", "mode_type", "axis", "dot_axes"),
        *("output_shape", "output_shape_type", "output_mask_type"),
    ),
}
_ACTS_IN_TRAINING = re.compile(r"Dropout|Noise|BatchNormalization")


def refuse_other_options(name: str, kind: str, config: dict[str, Any], implemented: Collection[str]) -> None:
    rewritten = [key for pattern, keys in _REWRITTEN.items() if re.search(pattern, kind) for key in keys]
    for key, value in config.items():
        is_off = value is None or value is False or value in ([], {}) or (key, value) == ("mode", 0)
        known = key in implemented or key in rewritten or _WITHOUT_EFFECT.fullmatch(key)
        spans_batch = key == "axis" and value in (0, [0])
        quantized = key == "dtype" and "_from_" in str(value)
        if not (is_off or known) or spans_batch or quantized:
            raise WeightsError(f"layer {name} ({kind}) has {key}={value!r:.80}, which is not supported")


def refuse_call_options(name: str, kind: str, config: dict[str, Any], options: dict[str, Any]) -> None:
    """`options` are the keywords that the layer, or a model around it, was called with."""
    inner = config.get("layer") or {"class_name": kind, "config": config}
    has_dropout = any(inner["config"].get(key) for key in ("dropout", "recurrent_dropout"))
    harmless = () if has_dropout or _ACTS_IN_TRAINING.search(inner["class_name"]) else ("training",)
    for key, value in options.items():
        values = value if isinstance(value, list) else [value]
        if key not in harmless and any(item is not None and item is not False for item in values):
            raise WeightsError(f"layer {name} ({kind}) is called with {key}={value!r:.80}, which is not supported")
