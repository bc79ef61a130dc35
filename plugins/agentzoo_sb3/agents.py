"""SB3's algorithms behind the Agent interface."""

import contextlib
import functools
import io
import json
import math
import re
import zipfile
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec
import numpy as np
from gymnasium import Space, spaces

import agentzoo
from agentzoo import WeightsError
from agentzoo_sb3 import settings
from agentzoo_sb3.archive import DESCRIPTION, FORMAT_VERSION, STATISTICS, Archive
from agentzoo_sb3.normalization import WHOLE, Statistics, find_statistics
from agentzoo_sb3.spaces import Recorded, for_sb3, reshaped, suits_cnn

if TYPE_CHECKING:
    from agentzoo.models import Network

FLAT = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
#: Weights in a policy, below which a second thread costs more than it gives.
THREADED_FROM = 100_000
_COUNTERS = ("num_timesteps", "_n_updates", "_n_calls", "exploration_rate")
_REPLAY = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


class SB3Agent(agentzoo.Agent):
    """A subclass has the name of its algorithm."""

    weights_suffix = ".zip"
    action_kinds: ClassVar[tuple[type, ...]] = FLAT
    _model: Any = None
    #: The policy's arguments, where a file gave them.
    _shape: dict[str, Any] | None = None
    #: Those of the VecNormalize that the weights were trained under. Further training leaves them as they are.
    _statistics: Statistics | None = None
    _trains = False

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        if not isinstance(action_space, cls.action_kinds):
            return f"needs {' or '.join(kind.__name__ for kind in cls.action_kinds)} actions, not {action_space}"
        if isinstance(action_space, spaces.Box) and not action_space.is_bounded():
            return f"needs bounded actions, not {action_space}"
        parts = list(observation_space.values()) if isinstance(observation_space, spaces.Dict) else [observation_space]
        for part in (*parts, action_space):
            if not isinstance(part, FLAT) or np.any(getattr(part, "start", 0)):
                return f"takes no Tuple, nested Dict or space that starts above or below 0, such as {part}"
        return None

    @property
    def model(self) -> Any:
        """The SB3 model. Until training starts it has no room for replay."""
        if self._model is None:
            self._model = self._build(self._shape, self.settings)
        return self._model

    def act(self, observation: Any, mask: Any = None) -> Any:
        if isinstance(observation, dict):
            row: Any = {key: np.asarray(part)[None] for key, part in observation.items()}
        else:
            row = np.asarray(observation)[None]
        action = self.act_batch(row, None if mask is None else [mask])[0]
        return int(action) if isinstance(self.action_space, spaces.Discrete) else action

    def act_batch(self, observations: Any, masks: Any = None, slots: Any = None) -> Any:
        from agentzoo_sb3.library import torch

        policy, observations = self.model.policy, self._prepare(observations)
        if masks is None:
            actions = policy.predict(observations, deterministic=True)[0]
            return reshaped(actions, self.action_space).astype(self.action_space.dtype)
        if not isinstance(self.action_space, spaces.Discrete):
            raise agentzoo.UsageError(
                f"SB3 agents take action masks for Discrete actions only, not {self.action_space}."
            )
        with torch.no_grad():
            inputs = policy.obs_to_tensor(observations)[0]
            scores = (
                policy.q_net(inputs) if isinstance(self, DQN) else policy.get_distribution(inputs).distribution.logits
            )
        legal = [np.ones(self.action_space.n, bool) if mask is None else mask for mask in masks]
        return np.where(np.asarray(legal, bool), scores.numpy(), -np.inf).argmax(axis=1)

    @functools.cached_property
    def _seen_space(self) -> Space[Any]:
        return for_sb3(self.observation_space)

    def _prepare(self, observations: Any) -> Any:
        rows = reshaped(observations, self._seen_space)
        return rows if self._statistics is None else self._statistics(rows)

    @property
    def plays_in_batches(self) -> bool:
        """A batch rounds differently, which would change a continuous action and so the episode of a seed."""
        return super().plays_in_batches and (self.evaluating or not isinstance(self.action_space, spaces.Box))

    @property
    def is_untrained(self) -> bool:
        return not self.updates and self.origin.updates == 0

    def check_trainable(self) -> None:
        self._make_room()

    def learn(self, run: agentzoo.Run) -> None:
        from agentzoo_sb3.library import sb3
        from agentzoo_sb3.stepping import Finished

        envs = run.environments(self.settings.num_envs)
        if envs.size != self.settings.num_envs:  # only one copy can run at a time
            self.settings.num_envs, self._trains = envs.size, False
        self._make_room()
        model = self.model
        model.set_logger(sb3.common.logger.Logger(None, []))
        logged = model.logger.name_to_value

        def keep_going() -> bool:
            if self.updates != model._n_updates:
                self.updates = model._n_updates
                loss = next(
                    logged[key] for key in ("train/loss", "train/critic_loss", "train/value_loss") if key in logged
                )
                if not math.isfinite(loss):
                    raise agentzoo.ZooError(f"The loss is not finite at step {run.steps:,}: try a lower learning_rate.")
                run.log(loss=loss, **({"epsilon": model.exploration_rate} if isinstance(self, DQN) else {}))
            return run.keep_going()

        def follow_the_run(*ignored: int) -> None:
            model._current_progress_remaining = max(1 - run.progress, 0.0)

        stepper = model.env.unwrapped
        stepper.envs, stepper.keep_going = envs, keep_going
        stepper.prepare = self._prepare
        model._update_current_progress_remaining = follow_the_run
        try:
            with contextlib.suppress(Finished):
                model.learn(1 << 60, log_interval=None, reset_num_timesteps=False)
        finally:
            del model._update_current_progress_remaining

    def save(self, path: Any) -> None:
        packed = io.BytesIO()
        self.model.save(packed, exclude=["_update_current_progress_remaining"])
        described = {"format_version": FORMAT_VERSION, **self.description(self.model.num_timesteps)}
        with zipfile.ZipFile(packed, "a") as archive:
            archive.writestr(DESCRIPTION, json.dumps(described))
            if self._statistics is not None:
                archive.writestr(STATISTICS, msgspec.json.encode(self._statistics))
        with agentzoo.atomic(path) as scratch:
            scratch.write_bytes(packed.getvalue())

    @classmethod
    def read_origin(cls, weights: Any, settings: dict[str, Any]) -> agentzoo.Origin | None:
        return None if weights is None else Archive(weights).origin

    def load(self, path: Any) -> None:
        from agentzoo_sb3.library import torch

        archive = Archive(path)
        with archive.blaming():
            if archive.algorithm != type(self).__name__:
                raise ValueError(f"it holds {archive.algorithm}: use --agent sb3-{archive.algorithm.lower()}")
            self._check_spaces(archive)
            shape, tensors = archive.policy_arguments(), archive.tensors()
            shape["images"] = any(".cnn." in name for name in tensors)
            # The layers are allocated before their weights are compared, so their widths must be ones that it has.
            widths = json.dumps([shape.get(key) for key in ("net_arch", "features_extractor_kwargs", "n_critics")])
            numbers = [int(word) for word in re.findall(r"\d+", widths)]
            if len(numbers) > len(tensors) or max(numbers, default=0) > max(
                max(t.shape, default=0) for t in tensors.values()
            ):
                raise ValueError("its layers are declared larger than its weights")
            sde = {"use_sde": bool(archive.data.get("use_sde"))} if hasattr(self.settings, "use_sde") else {}
            changed = msgspec.structs.replace(self.settings, **sde)
            model = self._build(shape, changed)
            ours = {name: tensor.shape for name, tensor in model.policy.state_dict().items()}
            if ours != {name: tensor.shape for name, tensor in tensors.items()}:
                raise WeightsError(
                    f"Cannot use {path}: its layers do not fit observations of {self.observation_space} and actions of "
                    f"{self.action_space}. It was trained on another environment, or behind wrappers."
                )
            with torch.no_grad():
                model.policy.load_state_dict(tensors)
            statistics = find_statistics(archive, self.settings.vec_normalize)
            parts = self._seen_space if isinstance(self._seen_space, spaces.Dict) else {WHOLE: self._seen_space}
            for key, (mean, _) in statistics.parts.items() if statistics else ():
                if key not in parts.keys() or len(mean) != math.prod(parts[key].shape or ()):  # noqa: SIM118
                    raise ValueError(f"the VecNormalize statistics are not for observations of {self._seen_space}")
        self._model, self._shape, self.settings, self.origin = model, shape, changed, archive.origin
        self._statistics, self.learning = statistics, False

    def _check_spaces(self, archive: Archive) -> None:
        """Layers of the right sizes are not enough: SB3 scales images, and actions to their bounds, by the space."""
        for what, space in (("observation", self._seen_space), ("action", for_sb3(self.action_space))):
            recorded = Recorded(archive.data[f"{what}_space"])
            if not recorded.matches(space, bounds=what == "action"):
                raise WeightsError(
                    f"Cannot use {archive.path}: it was made for {what}s of {recorded}, which do not fit {space}. "
                    "It was trained on another environment, or behind wrappers."
                )

    def get_state(self) -> dict[str, Any]:
        from agentzoo_sb3.library import torch

        model, packed = self.model, io.BytesIO()
        torch.save({"parameters": model.get_parameters(), "entropy": getattr(model, "log_ent_coef", None)}, packed)
        state = {name: getattr(model, name) for name in _COUNTERS if hasattr(model, name)}
        state = {"counters": state, "shape": self._shape, "tensors": np.frombuffer(packed.getvalue(), np.uint8)}
        state |= {"statistics": msgspec.json.encode(self._statistics).decode(), "num_envs": model.n_envs}
        if replay := getattr(model, "replay_buffer", None):
            state["replay"] = {name: rows[: replay.size()] for name, rows in _columns(replay).items()}
            state["position"] = [replay.pos, replay.full]
        return state

    def set_state(self, state: dict[str, Any]) -> None:
        from agentzoo_sb3.library import torch

        self._shape, self._trains, self._model = state["shape"], True, None
        self._statistics = msgspec.json.decode(state.get("statistics", "null"), type=Statistics | None)
        self.settings.num_envs = state.get("num_envs", self.settings.num_envs)
        model, saved = self.model, torch.load(io.BytesIO(state["tensors"].tobytes()), weights_only=True)
        model.set_parameters(saved["parameters"])
        if saved["entropy"] is not None:
            model.log_ent_coef.data.copy_(saved["entropy"])
        vars(model).update({name: state["counters"][name] for name in _COUNTERS if name in state["counters"]})
        model.set_random_seed(model.num_timesteps % (1 << 32))
        if "replay" in state:
            model.replay_buffer.pos, model.replay_buffer.full = state["position"]
            for name, rows in _columns(model.replay_buffer).items():
                rows[: len(state["replay"][name])] = state["replay"][name]

    def _make_room(self) -> None:
        if not self._trains:
            playing, self._model, self._trains = self._model, None, True
            model = self.model
            if playing is not None:
                model.policy.load_state_dict(playing.policy.state_dict())

    def _algorithm_arguments(self, values: dict[str, Any]) -> dict[str, Any]:
        return values

    def _build(self, shape: dict[str, Any] | None, chosen: Any) -> Any:
        from agentzoo_sb3.library import sb3, torch
        from agentzoo_sb3.stepping import Stepper

        values = msgspec.structs.asdict(chosen)
        hidden, activation, count, threads = map(values.pop, ("hidden", "activation", "num_envs", "threads"))
        del values["vec_normalize"]
        if shape is None:
            shape = {"images": suits_cnn(self.observation_space)}
            shape |= {} if hidden is None else {"net_arch": list(hidden)}
            shape |= {} if activation is None else {"activation_fn": {"relu": "ReLU", "tanh": "Tanh"}[activation]}
        arguments = {key: value for key, value in shape.items() if key != "images"}
        if "activation_fn" in arguments:
            arguments["activation_fn"] = getattr(torch.nn.modules.activation, arguments["activation_fn"])
        policy = (
            "MultiInput" if isinstance(self.observation_space, spaces.Dict) else "Cnn" if shape["images"] else "Mlp"
        )
        if not self._trains:
            count = 1
            values |= {name: 2 for name in ("buffer_size", "n_steps", "batch_size") if name in values}
        model = getattr(sb3, type(self).__name__)(
            f"{policy}Policy",
            Stepper(count, self.observation_space, self.action_space, self.rng),
            policy_kwargs=arguments,
            seed=int(self.rng.integers(1 << 31)),
            device="cpu",
            **self._algorithm_arguments(values),
        )
        if threads or sum(weight.numel() for weight in model.policy.parameters()) < THREADED_FROM:
            torch.set_num_threads(threads or 1)
        return model


def _columns(replay: Any) -> dict[str, np.ndarray]:
    columns: dict[str, Any] = {}
    for name in _REPLAY:
        rows = getattr(replay, name)
        columns |= {f"{name}.{key}": part for key, part in rows.items()} if isinstance(rows, dict) else {name: rows}
    return columns


class A2C(SB3Agent):
    """Stable-Baselines3's advantage actor-critic."""

    Settings = settings.A2CSettings
    defaults = {"learning_rate": 7e-4}


class PPO(SB3Agent):
    """Stable-Baselines3's proximal policy optimisation."""

    Settings = settings.PPOSettings
    defaults = {"n_steps": 2048, "gae_lambda": 0.95}


class DQN(SB3Agent):
    """Stable-Baselines3's deep Q-learning."""

    Settings = settings.DQNSettings
    defaults = {"learning_rate": 1e-4, "batch_size": 32, "tau": 1.0, "train_freq": 4}
    action_kinds = (spaces.Discrete,)

    @classmethod
    def to_network(cls, weights: Any) -> Network | None:
        from agentzoo_sb3.export import to_network

        try:
            archive = Archive(weights)
        except WeightsError:
            return None
        with archive.blaming():
            return to_network(archive)


class SAC(SB3Agent):
    """Stable-Baselines3's soft actor-critic, for continuous actions."""

    Settings = settings.SACSettings
    action_kinds = (spaces.Box,)

    def _algorithm_arguments(self, values: dict[str, Any]) -> dict[str, Any]:
        return values | {"ent_coef": values["ent_coef"] or "auto"}


class TD3(SB3Agent):
    """Stable-Baselines3's twin delayed DDPG, for continuous actions."""

    Settings = settings.TD3Settings
    defaults = {"learning_rate": 1e-3}
    action_kinds = (spaces.Box,)

    def _algorithm_arguments(self, values: dict[str, Any]) -> dict[str, Any]:
        from agentzoo_sb3.library import sb3

        spread = np.full(self.action_space.shape or (), values.pop("noise"))
        return values | {"action_noise": sb3.common.noise.NormalActionNoise(0 * spread, spread)}
