"""Reading an SB3 zip without unpickling it: its plain JSON fields, and tensors through `weights_only`."""

import contextlib
import io
import json
import pickle
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from agentzoo import Origin, WeightsError

DESCRIPTION, STATISTICS = "agentzoo.json", "agentzoo_statistics.json"
FORMAT_VERSION = 1
MAX_JSON_BYTES, MAX_TENSOR_BYTES = 1 << 28, 1 << 30
#: What shapes a policy's outputs, and is plain JSON.
_PLAIN_ARGUMENTS = (
    *("net_arch", "features_extractor_kwargs", "normalize_images", "share_features_extractor", "n_critics"),
    *("full_std", "use_expln", "squash_output", "clip_mean"),
)
#: What bears only on training, or is read apart.
_OTHER_ARGUMENTS = re.compile(
    r":\w+:|optimizer_\w+|ortho_init|log_std_init|device|use_sde|activation_fn|features_extractor_class"
)
_STANDARD_EXTRACTORS = re.compile(r"<class 'stable_baselines3\.common\.torch_layers\.\w+'>")


class Archive:
    def __init__(self, path: Any):
        self.path = Path(path)
        with self.blaming():
            if not zipfile.is_zipfile(self.path):
                self.path.stat()
                raise ValueError("it is not a whole zip, as Stable-Baselines3 saves (Keras files are for --agent dqn)")
            with zipfile.ZipFile(self.path) as archive:
                self._names = set(archive.namelist())
            if not {"data", "policy.pth"} <= self._names:
                raise ValueError("it is a zip with no Stable-Baselines3 model")
            self.data: dict[str, Any] = dict(json.loads(self._read("data", MAX_JSON_BYTES)))
            described = json.loads(self._read(DESCRIPTION, MAX_JSON_BYTES)) if DESCRIPTION in self._names else {}
            self.is_ours = DESCRIPTION in self._names
            if described.get("format_version", 0) > FORMAT_VERSION:
                raise ValueError("a newer agentzoo wrote it: upgrade")
            self.origin = msgspec.convert(described, Origin)

    @contextlib.contextmanager
    def blaming(self) -> Iterator[None]:
        """A stranger's file can be wrong in any way."""
        try:
            yield
        except WeightsError:
            raise
        except OSError as error:
            raise WeightsError(f"Cannot read {self.path}: {error.strerror or error}.") from error
        except Exception as error:
            cause = str(error) if type(error) is ValueError else f"it is damaged ({type(error).__name__}: {error})"
            raise WeightsError(f"Cannot use {self.path}: {' '.join(cause.split())[:400]}.") from error

    @property
    def algorithm(self) -> str:
        marks = {"clip_range": "PPO", "gae_lambda": "A2C", "target_entropy": "SAC", "policy_delay": "TD3"}
        found = (name for key, name in marks.items() if key in self.data)
        return next(found, "DQN" if "exploration_rate" in self.data else "an unknown algorithm")

    def policy_arguments(self) -> dict[str, Any]:
        """With `activation_fn` as the name of a class in torch.nn."""
        given, module = self.data.get("policy_kwargs") or {}, self.data["policy_class"].get("__module__", "")
        extractor = given.get("features_extractor_class")
        if not module.startswith("stable_baselines3.") or extractor and not _STANDARD_EXTRACTORS.fullmatch(extractor):
            raise ValueError("its policy or feature extractor is custom code, which only unpickling could bring back")
        for name, value in given.items():
            if value is not None and name not in _PLAIN_ARGUMENTS and not _OTHER_ARGUMENTS.fullmatch(name):
                raise ValueError(f"its policy has {name}={value}, which is not supported")
        arguments = {name: given[name] for name in _PLAIN_ARGUMENTS if name in given}
        layers = arguments.get("net_arch")
        if isinstance(layers, list) and layers and isinstance(layers[-1], dict):  # before SB3 1.8, after shared layers
            arguments["net_arch"] = {side: layers[:-1] + layers[-1].get(side, []) for side in ("pi", "vf")}
        if "activation_fn" in given:
            match = re.fullmatch(r"<class 'torch\.nn\.modules\.activation\.(\w+)'>", given["activation_fn"])
            if not match:
                raise ValueError(f"its activation {given['activation_fn']} is not one of PyTorch's")
            arguments["activation_fn"] = match[1]
        return arguments

    def tensors(self, member: str = "policy.pth") -> dict[str, Any]:
        from agentzoo_sb3.library import torch

        packed = io.BytesIO(self._read(member, MAX_TENSOR_BYTES))
        with zipfile.ZipFile(packed) as inner:
            if sum(item.file_size for item in inner.infolist()) > MAX_TENSOR_BYTES:
                raise ValueError(f"its tensors are over the limit of {MAX_TENSOR_BYTES:,} bytes")
        packed.seek(0)
        try:
            tensors = dict(torch.load(packed, map_location="cpu", weights_only=True))
        except pickle.UnpicklingError:
            raise ValueError(f"its {member} holds more than tensors, and is not unpickled") from None
        if sum(tensor.numel() for tensor in tensors.values()) * 4 > MAX_TENSOR_BYTES:
            raise ValueError(f"its tensors are over the limit of {MAX_TENSOR_BYTES:,} bytes")
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("some of its weights are not finite")
        return _with_todays_names(tensors) if self.algorithm in ("PPO", "A2C") else tensors

    def member(self, name: str) -> bytes | None:
        return self._read(name, MAX_JSON_BYTES) if name in self._names else None

    def _read(self, name: str, limit: int) -> bytes:
        with zipfile.ZipFile(self.path) as archive:
            if archive.getinfo(name).file_size > limit:
                raise ValueError(f"its {name} is over the limit of {limit:,} bytes")
            return archive.read(name)


def _with_todays_names(tensors: dict[str, Any]) -> dict[str, Any]:
    """Actor and critic each have their own name for the extractor since SB3 1.7, and share no layer since 1.8."""
    shared = 2 * sum(bool(re.fullmatch(r"mlp_extractor\.shared_net\.\d+\.weight", name)) for name in tensors)
    renamed: dict[str, Any] = {}
    for name, tensor in tensors.items():
        if match := re.fullmatch(r"mlp_extractor\.(\w+)\.(\d+)\.(\w+)", name):
            net, index, part = match.groups()
            places = [("policy_net", 0), ("value_net", 0)] if net == "shared_net" else [(net, shared)]
            renamed |= {f"mlp_extractor.{side}.{int(index) + offset}.{part}": tensor for side, offset in places}
        else:
            renamed[name] = tensor
        if name.startswith("features_extractor.") and f"pi_{name}" not in tensors:
            renamed |= {f"pi_{name}": tensor, f"vf_{name}": tensor}
    return renamed
