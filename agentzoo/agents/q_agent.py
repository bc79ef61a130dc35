"""The learning half of a Q-learning agent: memory, the training loop and checkpoints."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from agentzoo.agent import for_learning
from agentzoo.agents.q_player import QPlayer
from agentzoo.errors import NonFiniteError, UsageError
from agentzoo.files import PathLike
from agentzoo.learning.forks import is_forked
from agentzoo.learning.networks import NORMALIZER, UNIT, set_value_unit
from agentzoo.learning.replay import Batch, Replay
from agentzoo.learning.scaling import RewardUnit, RunningScale
from agentzoo.learning.schedules import linear
from agentzoo.models import writing
from agentzoo.models.network import Network

if TYPE_CHECKING:
    from agentzoo.learning.learner import Learner, Outcome
    from agentzoo.running.collecting import Collector
    from agentzoo.running.run import Run

#: Past its horizon, a run that goes on keeps at least this share of its first learning rate.
OVERTIME_RATE = 0.1
LIVES = "lives"
#: What even a short run has, and the most that it spends on its warm-up.
MIN_ROUNDS, MIN_TARGET_MOVES, WARM_UP_SHARE = 40, 8, 0.1
MAX_UPDATES_PER_STEP = 4


class QAgent(QPlayer):
    """A subclass says how large its memory is, and what one round of updates does."""

    built_in = frozenset({"buffer_size", "prioritized", "priority_exponent", "noisy", "device", "precision"})

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        super().__init__(observation_space, action_space, seed=seed, **settings)
        self._memory: Replay | None = None
        self._learner: Learner | None = None
        self._scale: RunningScale | None = None
        self._unit = RewardUnit() if self.settings.reward_scale is None else None
        #: The state of a learner that has been pickled, until it is needed.
        self._learner_state: dict[str, Any] | None = None
        #: What `fit_to_budget` changed, as it was before.
        self._unfitted: dict[str, Any] = {}
        self._lanes_history = self._new_history()
        self._precision: str | None = None  # what `auto` came to, which a resumed run keeps
        self._rounds = 0
        #: The run whose default loop it is in.
        self._run: Run | None = None
        self._figures: dict[str, float] = {}
        self._meanwhile: Callable[[], None] | None = None
        self._latest: tuple[Any, Any] = (None, None)

    def _capacity(self, lanes: int) -> int:
        raise NotImplementedError

    def _rows_per_round(self) -> int:
        raise NotImplementedError

    def _round(self) -> float | None:
        """Run one round of updates, and return its loss."""
        raise NotImplementedError

    def _warming_up(self) -> bool:
        return False

    @property
    def memory(self) -> Replay:
        if self._memory is None:
            self._memory = self._new_memory(1)
        return self._memory

    def _new_memory(self, lanes: int) -> Replay:
        self.check_trainable()
        settings, encoder = self.settings, self._encoder
        exponent = settings.priority_exponent if getattr(settings, "prioritized", False) else None
        layout = (encoder.shape, encoder.dtype, lanes, settings.history)
        return Replay(self._capacity(lanes), *layout, exponent, settings.history_fill)

    def check_trainable(self) -> None:
        import psutil

        self.network  # noqa: B018 (one that cannot be built is refused now)
        shape, dtype, capacity = (self._encoder.shape, self._encoder.dtype, self._capacity(self.settings.num_envs))
        needs = {
            f"A replay of {capacity:,} transitions (buffer_size)": Replay.bytes_needed(capacity, shape, dtype),
            f"A round of {self._rows_per_round():,} transitions (batch_size and updates)": Replay.bytes_needed(
                2 * self.settings.history * self._rows_per_round(), shape, np.float32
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
            limits["target_every"] = max(steps // MIN_TARGET_MOVES, 1)
        for name, limit in limits.items():
            if name not in self.user_settings and getattr(settings, name, 0) > limit:
                self._unfitted[name] = getattr(settings, name)
                setattr(settings, name, limit)

    def description(self, steps: int) -> dict[str, Any]:
        """A later run that starts from the model has a budget of its own."""
        described = super().description(steps)
        return described | {"settings": described["settings"] | self._unfitted}

    @property
    def is_untrained(self) -> bool:
        return not (self.updates or self._from_weights and self.origin.updates != 0)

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
        frame, next_frame = self._encoder.one(state), self._encoder.one(next_state)
        reward = float(np.asarray(reward).item())
        choice, ended = self._actions.index(action), terminated or truncated
        if not (math.isfinite(reward) and np.isfinite(frame).all() and np.isfinite(next_frame).all()):
            raise NonFiniteError(f"{'An observation' if math.isfinite(reward) else 'The reward'} is not finite.")
        self.learning = True
        self.steps += 1
        self.progress = self.steps / self.settings.horizon if self._run is None else self._run.progress
        first, earlier, held = self._unfinished or (frame.copy(), 0.0, 0)
        self._unfinished = (first, earlier + reward, held + 1)
        if ended or held + 1 == self.settings.action_repeat:
            if self.memory.lanes != 1:
                self._memory = self._new_memory(1)
            fresh = np.array([self._starting or not self.memory.follows(first)])
            legal = self._legal(next_frame, None if next_mask is None else [next_mask])
            self.memory.add(first, choice, self._shaped(earlier + reward), next_frame, terminated, fresh, legal)
            self._starting, self._unfinished = False, None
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

    def learn(self, run: Run) -> None:
        with run.untimed():
            import agentzoo.learning.learner  # noqa: F401
        if self._has_step_hooks():
            self._learn_step_by_step(run)
            return
        settings = self.settings
        envs = self.environments(run)
        if self._memory is None or self._memory.lanes != envs.size:
            self._memory = self._new_memory(envs.size)

        def collect() -> None:
            run.log(epsilon=self._collect(envs))
            self.steps = run.steps

        def collect_a_round() -> None:
            while not self._round_is_due() and run.steps < (run.plan.budget.steps or math.inf):
                collect()

        def in_turn() -> None:
            collect()
            self._update_if_due()

        def overlapped() -> None:
            if not self._round_is_due():
                collect()
            if self._round_is_due():
                self._next_round()

        advance, self._meanwhile = (overlapped, collect_a_round) if settings.overlap else (in_turn, None)
        try:
            while run.keep_going():
                self.progress = run.progress
                advance()
                run.log(**self._figures)
        finally:
            self._meanwhile = None

    @classmethod
    def _has_step_hooks(cls) -> bool:
        """Whether a subclass has changed a hook of single steps, which the batched loop would pass over."""
        loops = [cls.definer(name) for name in ("learn", "environments")]
        return any(
            not any(issubclass(loop, cls.definer(hook)) for loop in loops) for hook in ("act", "observe", "remember")
        )

    def _learn_step_by_step(self, run: Run) -> None:
        self._run = run
        try:
            run.play_and_learn(lambda: run.log(epsilon=self.epsilon, **self._figures))
        finally:
            self._run = None

    def environments(self, run: Run) -> Collector:
        """What `learn` steps. A subclass with `network_spaces` of its own wraps them."""
        return run.environments(self.settings.num_envs)

    def _collect(self, envs: Collector) -> float:
        """One step of every environment, into the memory. Returns the ε that it took."""
        settings, encoder = self.settings, self._encoder
        seen, encoded = self._latest
        frames, fresh = encoded if seen is envs.observations else encoder.batch(envs.observations), envs.fresh
        epsilon = 1.0 if self.is_untrained else self.epsilon
        choices = self._choose(self._lanes_history.push(frames, fresh=fresh), self._legal(frames, envs.masks), epsilon)
        lives = envs.info(LIVES) if settings.life_loss else 0
        step = envs.step(self._actions.actions(choices), settings.action_repeat)
        next_frames = encoder.batch(step.observations)
        self._latest = (step.observations, next_frames)  # resizing pictures is too dear to do twice
        terminated = (
            step.terminated | (envs.info(LIVES) < lives) & ~envs.fresh if settings.life_loss else step.terminated
        )
        legal = self._legal(next_frames, step.masks)
        self.memory.add(frames, choices, self._shaped(step.rewards), next_frames, terminated, fresh, legal)
        return epsilon

    def _shaped(self, rewards: Any) -> Any:
        settings = self.settings
        if settings.reward_shift:
            rewards = rewards + settings.reward_shift
        if settings.penalty_scale != 1:
            rewards = np.where(rewards < 0, rewards * settings.penalty_scale, rewards)
        if settings.reward_scale is not None:
            rewards = rewards * settings.reward_scale
        if settings.reward_clip is not None:
            rewards = np.clip(rewards, -settings.reward_clip, settings.reward_clip)
        if self._unit is not None:
            self._unit.update(rewards)
        return rewards

    def _update_if_due(self) -> float | None:
        loss = None
        while self._round_is_due():
            loss = self._next_round()
        return loss

    def _round_is_due(self) -> bool:
        return bool(self._rounds < self.steps // self.settings.train_every)

    def _next_round(self) -> float | None:
        self._rounds += 1
        return self._round() if len(self.memory) and not self._warming_up() else None

    def update(self, batch: Batch, updates: int, blend: float = 0.0) -> Outcome:
        """Learn from a batch in `updates` equal parts. A subclass may change the batch first, or bring its own."""
        learner = self.learner
        if self._scale is not None:
            self._scale.update(batch.inputs)
        self._apply_unit()
        rule, settings = learner.rule, self.settings  # these may be assigned to at any time
        rule.double, rule.loss, rule.gradient_clip = (
            getattr(settings, "double", False),
            settings.loss,
            settings.gradient_clip,
        )
        outcome = learner.update(batch, updates, self._learning_rate(), blend, self.rng, self._meanwhile)
        self.updates += updates
        self._figures = {"loss": outcome.loss, "mean_q": outcome.mean_q}
        return outcome

    def _apply_unit(self) -> None:
        if self._unit is not None and self.network.find(UNIT):
            set_value_unit(self.network, self._unit.value)

    def _learning_rate(self) -> float:
        first, final = self.settings.learning_rate, self.settings.learning_rate_final
        if final is None:
            return float(first)
        return linear(first, final, self.progress) if self.progress <= 1 else float(max(final, OVERTIME_RATE * first))

    @property
    def learner(self) -> Learner:
        network = self.network
        if self._learner is None:
            from agentzoo.learning.learner import Learner, Rule
            from agentzoo.learning.traced import resumed_precision

            settings = self.settings
            rule = Rule(getattr(settings, "double", False), settings.loss, settings.gradient_clip, settings.noisy)
            rule.device, rule.precision = settings.device, resumed_precision(settings.precision, self._precision)
            self._learner = Learner(network, rule, settings.batch_size)
            if self._learner_state is not None:
                self._learner.set_state(self._learner_state)
                self._learner_state = None
        return self._learner

    def _acting_values(self, inputs: np.ndarray) -> np.ndarray:
        network = self.network
        explores = self._learner or self._learner_state or self.settings.noisy
        return self.learner.explore(inputs) if self.learning and explores and not is_forked() else network(inputs)

    def _first_network(self) -> Network:
        network = self.new_network()
        if self._own_model is None and self.settings.network is None and network.find(NORMALIZER):
            self._scale = RunningScale(network, self._encoder)
        if self._unit is not None and not network.find(UNIT):
            network.add("Rescaling", name=UNIT)
        return network

    def _adopt(self, network: Network) -> None:
        """Weights from elsewhere keep the scaling that they were trained with."""
        super()._adopt(network)
        self._learner = self._learner_state = self._scale = self._unit = None

    def __getstate__(self) -> dict[str, Any]:
        """For pickle and copy. What is compiled stays behind, and is made again when it is needed."""
        if self._model_is_lent:
            self._take_back_model()
        compiled = {"_learner_state": self._learner.get_state()} if self._learner else {}
        return vars(self) | compiled | dict.fromkeys(("_learner", "_keras_model", "_meanwhile", "_run"))

    def load(self, path: PathLike) -> None:
        def layout() -> tuple[Any, ...]:
            return self.settings.history, self.settings.history_fill, self.settings.actions, self._encoder.shape

        before = layout()
        super().load(path)
        self._rounds, self._lanes_history = 0, self._new_history()
        if before != layout():
            self._memory = None

    def get_state(self) -> dict[str, Any]:
        return {
            "network": writing.to_state(self.network),
            "learner": self._learner.get_state() if self._learner else self._learner_state,
            "precision": self._learner and self._learner.precision,
            "scale": self._scale and self._scale.state,
            "unit": self._unit and [self._unit.count, self._unit.squares],
            "unfitted": self._unfitted,
            "memory": None if self._memory is None else self._memory.get_state(),
            "history": self._lanes_history.frames,
            "counts": {name: getattr(self, name) for name in self._checkpointed},
        }

    _checkpointed: tuple[str, ...] = ("steps", "progress", "_rounds", "_from_weights", "_figures")

    def set_state(self, state: dict[str, Any]) -> None:
        self._adopt(writing.from_state(state["network"]))
        for name in self._checkpointed:
            setattr(self, name, state["counts"][name])
        self._precision = state.get("precision")
        if state["learner"] is not None:
            self.learner.set_state(state["learner"])
        if state["scale"] is not None:
            self._scale = RunningScale(self.network, self._encoder)
            self._scale.state = state["scale"]
        self._unit, self._unfitted = state.get("unit") and RewardUnit(*state["unit"]), state.get("unfitted", {})
        if state["memory"] is not None:
            self._memory = self._new_memory(state["memory"]["lanes"])
            self._memory.set_state(state["memory"])
        self._lanes_history.frames = state["history"]
