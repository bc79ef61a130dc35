"""Learning from a policy's own steps: collecting them, keeping them, and running a round of updates when it is due."""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from agentzoo.agent import Origin, for_learning
from agentzoo.agents.acting_agent import ActingAgent
from agentzoo.errors import NonFiniteError, UsageError
from agentzoo.learning.architectures import UNIT, set_value_unit, value_unit
from agentzoo.learning.learner import Outcome
from agentzoo.learning.normalizers import ObservationScales, ReturnUnit, RewardUnit
from agentzoo.learning.replay import Batch, Replay
from agentzoo.learning.rollout import Rollout
from agentzoo.models.encoders import Encoder, all_finite
from agentzoo.models.network import STATE, Network
from agentzoo.policies.scouts import Scouts
from agentzoo.runs import RunProtocol

LIVES = "lives"
DEFAULT_BYTES = 10**9
#: What even a short run has, and the most that it spends on its warm-up.
MIN_ROUNDS, MIN_TARGET_MOVES, WARM_UP_SHARE = 40, 8, 0.1
MAX_UPDATES_PER_STEP, MIN_BATCH = 4, 16


class PolicyAgent(ActingAgent):
    """An algorithm gives `build_policy`, `build_networks`, `build_learner` and `update`."""

    #: Whether `update` gets the latest rollout, whole and in order, or else a draw from replay.
    on_policy: ClassVar[bool] = False
    #: How the unit that values are learned in is measured.
    unit_kind: ClassVar[type[RewardUnit]] = ReturnUnit
    #: Transitions in replay, unless `buffer_size` says, or fewer fit in `DEFAULT_BYTES`.
    default_capacity: ClassVar[int] = 100_000
    built_in = ActingAgent.built_in | {"buffer_size"}
    checkpointed = ActingAgent.checkpointed | {"rounds": "_rounds"}

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        super().__init__(observation_space, action_space, seed=seed, **settings)
        self._memory: Any = None
        self._scales: ObservationScales | None = None
        self._unit = self.unit_kind() if self.settings.reward_scale is None else None
        #: What `fit_to_budget` changed, as it was before.
        self._unfitted: dict[str, Any] = {}
        self._collecting = self._new_context()
        self._rounds, self._scouts = 0, Scouts()
        #: The run whose default loop it is in.
        self._run: RunProtocol | None = None
        self._latest: tuple[Any, Any] = (None, None)

    def update(self, batch: Batch, updates: int) -> Outcome:
        """Learn from the batch, by `descend`. Off-policy, it is `updates` minibatches."""
        raise NotImplementedError

    def train_round(self) -> Outcome:
        settings = self.settings
        if not self.on_policy:
            return self._learn_from_replay(settings.updates, settings.batch_size)
        rollout = self.memory.batch(settings.gamma)
        self.measure(rollout.inputs[:: max(len(rollout.inputs) // 256, 1) | 1])  # an odd stride meets every environment
        return self.update(rollout, settings.epochs)

    def _learn_from_replay(self, updates: int, size: int) -> Outcome:
        settings, memory = self.settings, self.memory
        batch = memory.gather(memory.draw(updates * size, self.rng), settings.gamma, settings.n_step)
        self.measure(batch.inputs)
        return self.update(batch, updates)

    def replay(self, batch_size: int | None = None) -> float | None:
        """Off-policy, one update; on-policy, a round if `train_every` new steps are in. Returns the loss, or None."""
        if self.on_policy:
            return self._update_if_due()
        size = self.settings.batch_size if batch_size is None else batch_size
        if size < 1:
            raise UsageError(f"The batch size must be at least 1, not {size}.")
        if len(self.memory) < size or ("learning_starts" in self.user_settings and self._warming_up()):
            return None
        return self._learn_from_replay(1, size).loss

    def descend(self, batch: dict[str, Any], updates: int, **targets: Any) -> Outcome:
        return super().descend(self._as_learned(batch), updates, **targets)

    def _as_learned(self, batch: dict[str, Any]) -> dict[str, Any]:
        """With observations as the first layers get them, and `returns` in the `unit` that values are learned in."""
        fed = {
            name: self.network.feed(batch[name]) for name in ("inputs", "next_inputs") if batch.get(name) is not None
        }
        unit = self.unit
        return batch | fed | {"returns": batch["returns"] / unit, "unit": unit}

    @property
    def unit(self) -> float:
        return next((value_unit(network) for network in self._layered() if network.find(UNIT)), 1.0)

    def measure(self, inputs: np.ndarray | None) -> None:
        """Bring the networks' scaling of observations, by some more of them, and of values up to date."""
        networks = self._layered()
        if self._scales is not None and inputs is not None:
            self._scales.update(inputs)
        for network in networks if self._unit is not None else ():
            if network.find(UNIT):
                set_value_unit(network, self._unit.value)  # type: ignore[union-attr]
        if self._learner:
            self._learner.refresh()

    def _layered(self) -> list[Network]:
        return [network for network in self.networks.values() if isinstance(network, Network)]

    def _first_networks(self) -> dict[str, Any]:
        self._networks = super()._first_networks()
        self._scales = ObservationScales(self._layered(), self.encoder)
        return self._networks

    def adopt(self, networks: dict[str, Any]) -> None:
        """Weights from elsewhere keep the scaling that they were trained with."""
        super().adopt(networks)
        self._scales = self._unit = None
        if self.encoder.dtype.names and self.network.observation_shapes.keys() != self.encoder.parts.keys():
            self.encoder = Encoder(self._seen)  # it takes all the parts as one vector

    def start_from(self, networks: dict[str, Any], origin: Origin) -> None:
        super().start_from(networks, origin)
        self._rounds, self._collecting = 0, self._new_context()
        if self._memory is not None and (self.on_policy or self._memory_layout != self._layout()):
            self._memory = None

    @property
    def memory(self) -> Any:
        """The `Replay` or the `Rollout`."""
        return self._memory_for(1) if self._memory is None else self._memory

    def _memory_for(self, num_envs: int) -> Any:
        if self._memory is None or self._memory.num_envs != num_envs:
            self.check_trainable()
            settings, encoder = self.settings, self.encoder
            exponent = settings.priority_exponent if getattr(settings, "prioritized", False) else None
            layout = (encoder.shape, encoder.dtype, num_envs, settings.history, exponent, settings.history_fill)
            self._memory = (Rollout if self.on_policy else Replay)(self._capacity(num_envs), *layout)
            self._memory_layout = self._layout()
        return self._memory

    def _layout(self) -> tuple[Any, ...]:
        settings = self.settings
        return settings.history_fill, getattr(settings, "actions", ()), self.encoder.input_shapes(settings.history)

    def _capacity(self, num_envs: int) -> int:
        settings = self.settings
        if self.on_policy:
            games = min(num_envs, settings.num_envs)  # a team has several rows in each
            return math.ceil(settings.train_every / settings.action_repeat / games) * num_envs
        fitting = DEFAULT_BYTES // Replay.bytes_needed(1, self.encoder.shape, self.encoder.dtype)
        return int(settings.buffer_size or min(self.default_capacity, fitting))

    def _rows_per_round(self) -> int:
        settings = self.settings
        return self._capacity(settings.num_envs) if self.on_policy else int(settings.updates * settings.batch_size)

    def check_trainable(self) -> None:
        import psutil

        super().check_trainable()
        settings, capacity, rows = self.settings, self._capacity(self.settings.num_envs), self._rows_per_round()
        values = sum(math.prod(shape) for shape in self.encoder.input_shapes(settings.history).values())
        size = "train_every" if self.on_policy else "buffer_size"
        needs = {
            f"A memory of {capacity:,} transitions ({size})": Replay.bytes_needed(
                capacity, self.encoder.shape, self.encoder.dtype
            ),
            f"A round of {rows:,} transitions (batch_size and updates)": Replay.bytes_needed(
                2 * rows, (values,), np.float32
            ),
        }
        available = psutil.virtual_memory().available
        if sum(needs.values()) > available:
            what = max(needs, key=needs.__getitem__)
            raise UsageError(
                f"{what} needs {needs[what] / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free: lower it."
            )

    def fit_to_budget(self, steps: int) -> None:
        """Where steps are few or dear, the rounds come sooner and closer together."""
        settings, every = self.settings, max(steps // MIN_ROUNDS, 1)
        limits = {"learning_starts": int(WARM_UP_SHARE * steps)}
        if every < settings.train_every and "train_every" not in self.user_settings:
            limits |= {"train_every": every, "num_envs": every, "updates": MAX_UPDATES_PER_STEP * every}
            # Replayed so often, a longer return's luck would be learned by heart.
            limits |= {"target_every": max(steps // MIN_TARGET_MOVES, 1), "n_step": 1}
            limits |= {"batch_size": max(every // 4, MIN_BATCH)} if self.on_policy else {}
        for name, limit in limits.items():
            if name not in self.user_settings and getattr(settings, name, 0) > limit:
                self._unfitted[name] = getattr(settings, name)
                setattr(settings, name, limit)

    def description(self, steps: int) -> dict[str, Any]:
        """A later run that starts from the model has a budget of its own."""
        described = super().description(steps)
        return described | {"settings": described["settings"] | self._unfitted}

    def reset(self) -> None:
        super().reset()
        self._starting = True
        self._unfinished: tuple[np.ndarray, float, int] | None = None

    def remember(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        terminated: bool,
        truncated: bool = False,
        next_mask: Any = None,
    ) -> None:
        frame, next_frame = self.encoder.one(state), self.encoder.one(next_state)
        reward, ended = float(np.asarray(reward).item()), terminated or truncated
        drawn, columns = self._decision or ([None], {})
        choice = self.action_policy.choice(action, drawn[0])
        if not (math.isfinite(reward) and all_finite(frame) and all_finite(next_frame)):
            raise NonFiniteError(f"{'An observation' if math.isfinite(reward) else 'The reward'} is not finite.")
        self.learning = True
        self.steps += 1
        self.progress = self.steps / self.settings.horizon if self._run is None else self._run.progress
        first, earlier, held = self._unfinished or (frame.copy(), 0.0, 0)
        self._unfinished = (first, earlier + reward, held + 1)
        if ended or held + 1 == self.settings.action_repeat:
            starts = np.array([self._starting or not self._memory_for(1).follows(first)])
            step = (np.array([earlier + reward]), next_frame, terminated, None if next_mask is None else [next_mask])
            self._store(first, (np.array([choice]), columns), starts, *step)
            self._starting, self._unfinished, self._decision = False, None, None
        if ended:
            self.reset()

    @for_learning
    def observe(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        terminated: bool,
        truncated: bool,
        next_mask: Any = None,
    ) -> None:
        if self.learning:
            masked = {} if next_mask is None else {"next_mask": next_mask}
            self.remember(state, action, reward, next_state, terminated, truncated, **masked)
            self._update_if_due()

    def learn(self, run: RunProtocol) -> None:
        """A subclass that changed a hook of single steps, which the batched loop would pass over, learns by those."""
        loops = [self.definer(name) for name in ("learn", "environments", "collecting")]
        hooks = [self.definer(name) for name in ("act", "observe", "remember")]
        if all(any(issubclass(loop, hook) for loop in loops) for hook in hooks):
            super().learn(run)
            return
        with run.untimed():
            self.import_backend()
        self._run = run
        try:
            run.play_and_learn(lambda: run.log(**self.metrics))
        finally:
            self._run = None

    @contextlib.contextmanager
    def collecting(self, run: RunProtocol) -> Iterator[Any]:
        with super().collecting(run) as envs:
            self._meanwhile = functools.partial(self._collect_a_round, run, envs) if self.settings.overlap else None
            try:
                yield envs
            finally:
                self._meanwhile = None

    def iterate(self, run: RunProtocol, source: Any) -> bool | None:
        if not (self._meanwhile and self._round_is_due()):
            self.collect(source)
            self.steps = run.steps
        if not self._meanwhile:
            self._update_if_due()
        elif self._round_is_due():
            self._next_round()
        return None

    def _collect_a_round(self, run: RunProtocol, envs: Any) -> None:
        while not self._round_is_due() and run.steps < run.step_limit:
            self.collect(envs)
            self.steps = run.steps

    def collect(self, envs: Any) -> None:
        """One step of every environment, into the memory."""
        settings, (seen, encoded) = self.settings, self._latest
        frames, starts = (
            encoded if seen is envs.observations else self.encoder.batch(envs.observations),
            envs.episode_start,
        )
        legal = self._legal(frames, envs.masks)
        decision = self._decide(self._collecting, frames, legal, self._collects_at_random(), None, starts)
        share = 0 if self._from_weights or legal is not None else getattr(settings, "scouts", 0)
        if scouts := share and self._scouts.count(share, len(frames), self.progress):
            self._scouts.take_over(decision[0], scouts, self.action_policy, self.rng)
        lives = envs.info(LIVES) if settings.life_loss else 0
        step = envs.step(self.action_policy.actions(decision[0]), settings.action_repeat)
        self._scouts.endings += int(np.count_nonzero(step.terminated)) if scouts else 0
        next_frames = self.encoder.batch(step.observations)
        self._latest = (step.observations, next_frames)  # resizing pictures is too dear to do twice
        lost_life = settings.life_loss and (envs.info(LIVES) < lives) & ~envs.episode_start
        self._store(frames, decision, starts, step.rewards, next_frames, step.terminated | lost_life, step.masks)

    def _collects_at_random(self) -> bool:
        return self.is_untrained

    def _store(
        self,
        frames: np.ndarray,
        decision: Any,
        starts: np.ndarray,
        rewards: np.ndarray,
        next_frames: np.ndarray,
        terminated: Any,
        next_masks: Any,
    ) -> None:
        (choices, columns), settings = decision, self.settings
        if settings.reward_shift:
            rewards = rewards + settings.reward_shift
        if settings.penalty_scale != 1:
            rewards = np.where(rewards < 0, rewards * settings.penalty_scale, rewards)
        if settings.reward_scale is not None:
            rewards = rewards * settings.reward_scale
        if settings.reward_clip is not None:
            rewards = np.clip(rewards, -settings.reward_clip, settings.reward_clip)
        if self._unit is not None:
            self._unit.update(rewards, starts, settings.gamma)
        if self.action_policy.outputs and (size := self.network.state_size):
            columns = {STATE: np.zeros((len(frames), size), np.float32), "state_resets": starts} | columns
        legal = self._legal(next_frames, next_masks)
        self._memory_for(len(frames)).add(frames, choices, rewards, next_frames, terminated, starts, legal, **columns)

    def _warming_up(self) -> bool:
        memory = self.memory
        return bool(len(memory) < memory.capacity if self.on_policy else self.steps <= self.settings.learning_starts)

    def _update_if_due(self) -> float | None:
        loss = None
        while self._round_is_due():
            loss = self._next_round()
        return loss

    def _round_is_due(self) -> bool:
        return bool(self._rounds < self.steps // self.settings.train_every)

    def _next_round(self) -> float | None:
        self._rounds += 1
        return self.train_round().loss if len(self.memory) and not self._warming_up() else None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_run": None}

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {
            "scale": self._scales and self._scales.get_state(),
            "unit": self._unit and self._unit.get_state(),
            "unfitted": self._unfitted,
            "scouts": self._scouts.get_state(),
            "memory": None if self._memory is None else self._memory.get_state(),
            "history": self._collecting.frames,
            "recurrent_state": self._collecting.state,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if state["scale"] is not None:
            self._scales = ObservationScales(self._layered(), self.encoder)
            self._scales.set_state(state["scale"])
        if state["unit"] is not None:
            self._unit = self.unit_kind()
            self._unit.set_state(state["unit"])
        if state["scouts"] is not None:
            self._scouts.set_state(state["scouts"])
        self._unfitted, self._memory = state["unfitted"], None
        if state["memory"] is not None:
            self._memory_for(state["memory"]["num_envs"]).set_state(state["memory"])
        self._collecting.frames, self._collecting.state = state["history"], state["recurrent_state"]
