"""What each layer of a weights-only file is, as far as its name and its arrays tell."""

import re

from agentzoo.formats.keras_layouts import StoredLayer, class_of
from agentzoo.models.ops import GATES

#: What the name of a layer without weights says that it is. The first match counts.
_BY_NAME = {
    r"^(input|obs|state|frame|screen|image|pixel)|input(s|layer)?\d*$": "Input",
    r"drop|noise|^activityregularization|^identity": "Inert",
    r"^flat": "Flatten",
    r"^reshape": "Reshape",
    r"^permute": "Permute",
    r"global(average|avg)pool": "GlobalAveragePooling",
    r"globalmaxpool": "GlobalMaxPooling",
    r"(average|avg)pool": "AveragePooling",
    r"^(max)?pool": "MaxPooling",
    r"leakyrelu": "LeakyReLU",
    r"^relu\d*$": "ReLU",
    r"^elu\d*$": "ELU",
    r"^softmax": "Softmax",
    r"^activation": "Activation",
    r"^lambda": "Lambda",
    r"^tf(\.|oplayer)": "Operation",
    r"^rescaling": "Rescaling",
    r"^(concatenate|add|subtract|multiply|average|maximum|minimum|merge)$": "Merge",
}


def _label(stored: StoredLayer) -> str:
    return class_of(stored.name.rpartition("/")[2].partition("#")[0])


def kind_of(stored: StoredLayer) -> str:
    label, ranks = _label(stored), [array.ndim for array in stored.arrays]
    if not ranks:
        return next((kind for pattern, kind in _BY_NAME.items() if re.search(pattern, label)), "Unsupported")
    if label.startswith("prelu"):
        return "PReLU"
    if re.search("transpose|depthwise|separable|convlstm|bidirectional", label):
        return "Unsupported"
    if ranks[:2] == [2, 2] and stored.arrays[1].size:
        units, width = stored.arrays[1].shape
        gates = len(ranks) // 3 if len(ranks) > 3 else width / units
        return next((kind for kind, count in GATES.items() if count == gates), "Unsupported")
    if ranks in ([2], [2, 1]):
        return "Dense"
    if ranks[0] in (3, 4) and ranks[1:] in ([], [1]):
        return f"Conv{ranks[0] - 2}D"
    if set(ranks) != {1}:
        return "Unsupported"
    # Two vectors may be those of a layer, group or instance normalisation, or a batch's mean and variance.
    if len(ranks) == 4 or has_array(stored, "moving_mean") or label.startswith("batchnorm") and len(ranks) == 2:
        return "BatchNormalization"
    is_clear = len(ranks) == 2 or has_array(stored, "gamma|beta")
    return "LayerNormalization" if is_clear and re.match(r"layernorm|ln\d*$", label) else "Unsupported"


def has_array(stored: StoredLayer, pattern: str) -> bool:
    return any(re.match(pattern, name.rpartition("/")[2]) for name in stored.array_names)


def is_embedding(stored: StoredLayer) -> bool:
    return len(stored.arrays) == 1 and ("embed" in stored.name.lower() or has_array(stored, "embeddings"))
