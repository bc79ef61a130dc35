"""An SB3 DQN as a Keras network."""

from typing import Any

import numpy as np

from agentzoo.models import Network
from agentzoo_sb3.archive import Archive
from agentzoo_sb3.normalization import WHOLE, find_statistics
from agentzoo_sb3.spaces import Recorded

ACTIVATIONS = {"ReLU": "relu", "Tanh": "tanh", "ELU": "elu", "SELU": "selu", "SiLU": "silu", "GELU": "gelu"}
NATURE_STRIDES = (4, 2, 1)


def to_network(archive: Archive) -> Network:
    if archive.algorithm != "DQN":
        raise ValueError(f"it holds {archive.algorithm}, and only a DQN's Q-network can be exported")
    arguments = archive.policy_arguments()
    activation = arguments.get("activation_fn", "ReLU")
    if activation not in {*ACTIVATIONS, "LeakyReLU"}:
        raise ValueError(f"its activation {activation} is not one of {', '.join(ACTIVATIONS)} and LeakyReLU")
    space = Recorded(archive.data["observation_space"])
    if space.kind == "Dict":
        raise ValueError("it takes Dict observations, which cannot be exported")
    tensors = {name: tensor.numpy() for name, tensor in archive.tensors().items()}

    def layers(prefix: str) -> list[list[Any]]:
        stems = [name.removesuffix("weight") for name in tensors if name.startswith(prefix) and name.endswith("weight")]
        return [[tensors[stem + "weight"].T, tensors[stem + "bias"]] for stem in stems]

    *hidden, head = layers("q_net.q_net.")
    extractor = layers("q_net.features_extractor.")
    network = _prepared_input(archive, space, len([*hidden, head][0][0]), arguments.get("normalize_images", True))
    if extractor:
        network.add("Permute", dims=(2, 3, 1))
        for (kernel, bias), stride in zip(extractor[:-1], NATURE_STRIDES, strict=True):
            geometry = {"kernel_size": kernel.shape[:2], "strides": (stride, stride), "dilation_rate": (1, 1)}
            network.add("Conv2D", None, [kernel.swapaxes(0, 1), bias], filters=len(bias), activation="relu", **geometry)
        network.add("Permute", dims=(3, 1, 2))  # PyTorch flattens channels first
        network.add("Flatten")
        network.add("Dense", None, extractor[-1], units=len(extractor[-1][1]), activation="relu")
    elif len(network.output_shape) > 1:
        network.add("Flatten")
    for weights in hidden:
        network.add("Dense", None, weights, units=len(weights[1]), activation=ACTIVATIONS.get(activation, "linear"))
        if activation == "LeakyReLU":
            network.add("ReLU", negative_slope=0.01)
    network.add("Dense", None, head, units=len(head[1]), name="q")
    return network


def _prepared_input(archive: Archive, space: Recorded, width: int, normalize_images: bool) -> Network:
    """The layers that do what SB3 does to an observation before its network sees it."""
    shape = space.shape if space.kind == "Box" else (width,)
    # SB3 records an image as it is after moving the channels first, which it does unless the first axis is shortest.
    was_moved = space.is_image and np.argmin((*shape[1:], shape[0])) > 0
    network = Network((*shape[1:], shape[0]) if was_moved else shape)
    if space.kind == "Box":  # also a scale of 1, so that nobody takes it for a network that needs its pixels scaled
        network.add("Rescaling", scale=1 / 255 if space.is_image and normalize_images else 1)
    if was_moved:
        network.add("Permute", dims=(3, 1, 2))
    if (statistics := find_statistics(archive, None)) and statistics.parts:
        (mean, deviation), clip = np.array(statistics.parts[WHOLE]), statistics.clip
        network.add("Flatten")
        network.add("Rescaling", scale=(1 / deviation).tolist(), offset=(clip - mean / deviation).tolist())
        network.add("ReLU", max_value=2 * clip)
        network.add("Rescaling", offset=-clip)
        network.add("Reshape", target_shape=shape)
    return network
