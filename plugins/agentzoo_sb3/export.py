"""An SB3 DQN as a Keras network."""

from typing import Any

from agentzoo.models import Network
from agentzoo_sb3.archive import Archive

ACTIVATIONS = {"ReLU": "relu", "Tanh": "tanh", "ELU": "elu", "SELU": "selu", "SiLU": "silu", "GELU": "gelu"}
NATURE_STRIDES = (4, 2, 1)


def to_network(archive: Archive) -> Network:
    if archive.algorithm != "DQN":
        raise ValueError(f"it holds {archive.algorithm}, and only a DQN's Q-network can be exported")
    arguments = archive.policy_arguments()
    activation = arguments.get("activation_fn", "ReLU")
    if activation not in {*ACTIVATIONS, "LeakyReLU"}:
        raise ValueError(f"its activation {activation} is not one of {', '.join(ACTIVATIONS)} and LeakyReLU")
    if "Dict" in archive.data["observation_space"][":type:"]:
        raise ValueError("it takes Dict observations, which cannot be exported")
    tensors = {name: tensor.numpy() for name, tensor in archive.tensors().items()}

    def layers(prefix: str) -> list[list[Any]]:
        stems = [name.removesuffix("weight") for name in tensors if name.startswith(prefix) and name.endswith("weight")]
        return [[tensors[stem + "weight"].T, tensors[stem + "bias"]] for stem in stems]

    *hidden, head = layers("q_net.q_net.")
    if extractor := layers("q_net.features_extractor."):
        channels, *sides = archive.data["observation_space"]["_shape"]
        network = Network((*sides, channels))
        network.add("Rescaling", scale=1 / 255 if arguments.get("normalize_images", True) else 1)
        for (kernel, bias), stride in zip(extractor[:-1], NATURE_STRIDES, strict=True):
            geometry = {"kernel_size": kernel.shape[:2], "strides": (stride, stride), "dilation_rate": (1, 1)}
            network.add("Conv2D", None, [kernel.swapaxes(0, 1), bias], filters=len(bias), activation="relu", **geometry)
        network.add("Permute", dims=(3, 1, 2))  # PyTorch flattens channels first
        network.add("Flatten")
        network.add("Dense", None, extractor[-1], units=len(extractor[-1][1]), activation="relu")
    else:
        network = Network([len([*hidden, head][0][0])])
    for weights in hidden:
        network.add("Dense", None, weights, units=len(weights[1]), activation=ACTIVATIONS.get(activation, "linear"))
        if activation == "LeakyReLU":
            network.add("ReLU", negative_slope=0.01)
    network.add("Dense", None, head, units=len(head[1]), name="q")
    return network
