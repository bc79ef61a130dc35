"""The environments that a run learns in: always mid-episode, counted, checked and resumable."""

import collections
import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space

from agentzoo.errors import NonFiniteError
from agentzoo.games.launch import make_batch, start_batch
from agentzoo.games.seeds import training_seeds
from agentzoo.games.spaces import from_numbers, numeric_leaves, to_numbers
from agentzoo.games.vectors import EnvironmentMaker, Episode

#: An episode of more decisions than this is not played again on a resume, so that the log of them stays small.
MAX_REPLAYED = 250_000


class Step(NamedTuple):
    """`observations` and `masks` are those that the actions led to, even where the episode then ended."""

    observations: Any
    masks: Any
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


def _all_finite(values: np.ndarray) -> bool:
    return np.count_nonzero(np.isfinite(values)) == values.size  # on a few values, several times faster than all()


class Collector:
    """`observations`, `masks` and `episode_start` describe what to act on next.

    A checkpoint holds each current episode's seed and actions, and a resume plays them again. That restores
    any environment that its seed determines, with no pickle.
    """

    def __init__(
        self,
        environment: EnvironmentMaker,
        spaces: tuple[Space[Any], Space[Any]],
        size: int,
        first_seed: int,
        on_step: Callable[[int, list[Episode]], None],
        state: dict[str, Any] | None = None,
    ):
        """There may be fewer than `size`: see `start_batch`."""
        self._environment, self._on_step = environment, on_step
        self._observation_space, self._action_space = spaces
        self._next_seed = state["next_seed"] if state else first_seed
        seeds = training_seeds(self._next_seed + np.arange(size))
        self._batch, self.size = start_batch(environment, seeds.tolist())
        self._all, self._seeds, self._totals = np.arange(self.size), seeds[: self.size], np.zeros(self.size)
        self._lengths, self._decisions = np.zeros((2, self.size), np.int64)
        self._log: collections.deque[tuple[Any, int]] = collections.deque(maxlen=MAX_REPLAYED)
        self.episode_start, self.failed = np.ones(self.size, bool), False
        self.infos: dict[str, np.ndarray] = {}
        if state:
            self._restore(state)
        else:
            self._next_seed += self.size
            self.observations, self.masks = self._look()

    def step(self, actions: Any, repeat: int = 1) -> Step:
        """Take each action `repeat` times or until its episode ends, and restart the episodes that ended."""
        self.failed = True  # until the step is whole
        rewards, terminated, truncated, steps = self._advance(self._all, actions, repeat)
        if not _all_finite(rewards):
            raise NonFiniteError(
                f"{self._environment.id} gave a reward that is not finite: {rewards[~np.isfinite(rewards)][0]}."
            )
        self.observations, self.masks = self._look()
        step = Step(self.observations, self.masks, rewards, terminated, truncated)
        if self.infos:
            self.keep_infos(*self.infos)
        self._log.append((actions, repeat))
        self.episode_start = terminated | truncated
        ended = self.episode_start.nonzero()[0]
        episodes = [
            Episode(
                float(self._totals[slot]), int(self._lengths[slot]), not terminated[slot], self._batch.metrics(slot)
            )
            for slot in ended.tolist()
        ]
        if episodes:
            self._restart(ended)
            self.observations, self.masks = self._look()
            for _ in range(len(self._log) - self._decisions.max()):
                self._log.popleft()
        self.failed = False
        self._on_step(steps, episodes)
        return step

    def info(self, name: str) -> np.ndarray:
        """An entry of the `info` that came with `observations`, for each environment; 0 where it is missing."""
        return self._batch.info(name)

    def keep_infos(self, *names: str) -> None:
        """From now on `infos` holds these entries of each step's `info`, with a row for each environment."""
        self.infos = {name: self._batch.info(name) for name in names}

    def get_state(self) -> dict[str, Any]:
        # After a failure, a resume starts new episodes, rather than walk into it again.
        if self.failed or self._decisions.max() > len(self._log):
            return {"next_seed": self._next_seed, "seeds": []}
        spelled = [
            actions if isinstance(actions, np.ndarray) else [to_numbers(self._action_space, a) for a in actions]
            for actions, _ in self._log
        ]
        return {
            "next_seed": self._next_seed,
            "seeds": self._seeds,
            "decisions": self._decisions,
            "actions": np.array([np.reshape(row, (self.size, -1)) for row in spelled]),
            "repeats": np.array([repeat for _, repeat in self._log], np.int64),
            "observations": self._flat(self.observations),
        }

    @contextlib.contextmanager
    def set_aside(self) -> Iterator[None]:
        """Close the environments for a while, so that another copy can run, and then carry on as a resume does."""
        state, self.failed = self.get_state(), True
        self._batch.close()
        yield
        self._batch = make_batch(self._environment, self.size)
        self._restore(state)
        self.failed = False

    def close(self) -> None:
        self._batch.close()

    def _restore(self, state: dict[str, Any]) -> None:
        self._log.clear()
        if not self._replay(state):
            self._log.clear()
            self._restart(self._all)
            self.episode_start = np.ones(self.size, bool)
        self.observations, self.masks = self._look()

    def _advance(self, slots: np.ndarray, actions: Any, repeat: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """Rewards, terminated and truncated for those slots, and the number of steps taken."""
        self._decisions[slots] += 1
        rewards, terminated, truncated = self._step_once(slots, actions)
        steps = len(slots)
        for _ in range(repeat - 1):
            if len(going := (~(terminated | truncated)).nonzero()[0]):
                more, terminated[going], truncated[going] = self._step_once(slots[going], [actions[i] for i in going])
                rewards[going] += more
                steps += len(going)
        return rewards, terminated, truncated, steps

    def _step_once(self, slots: np.ndarray, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rewards, terminated, truncated = self._batch.step(slots, actions)
        self._lengths[slots] += 1
        self._totals[slots] += rewards
        return rewards, terminated, truncated

    def _restart(self, slots: np.ndarray) -> None:
        self._begin(slots, training_seeds(self._next_seed + np.arange(len(slots))))
        self._next_seed += len(slots)

    def _begin(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        self._seeds[slots] = seeds
        self._lengths[slots] = self._decisions[slots] = self._totals[slots] = 0
        self._batch.reset(slots, seeds.tolist())

    def _look(self) -> tuple[Any, Any]:
        observations = self._batch.observations(self._all)
        for _, part in numeric_leaves(self._observation_space, observations):
            if np.asarray(part).dtype.kind == "f" and not _all_finite(part):
                raise NonFiniteError(f"{self._environment.id} gave an observation that is not finite.")
        return observations, self._batch.masks(self._all)

    def _flat(self, observations: Any) -> np.ndarray:
        return np.concatenate([part for _, part in numeric_leaves(self._observation_space, observations)], axis=None)

    def _replay(self, state: dict[str, Any]) -> bool:
        """Whether playing the logged actions again led back to the logged observations."""
        if self._environment.spec.nondeterministic or len(state["seeds"]) != self.size:
            return False
        count = len(state["actions"])
        starts = count - state["decisions"]
        for now in range(count + 1):
            if len(starting := np.flatnonzero(starts == now)):
                self._begin(starting, state["seeds"][starting])
            if now == count:
                break
            actions = [from_numbers(self._action_space, iter(row)) for row in state["actions"][now].tolist()]
            self._log.append((actions, int(state["repeats"][now])))
            if len(playing := np.flatnonzero(starts <= now)):
                _, terminated, truncated, _ = self._advance(playing, [actions[i] for i in playing], self._log[-1][1])
                if terminated.any() or truncated.any():
                    return False
        self.episode_start = state["decisions"] == 0
        return np.array_equal(self._flat(self._batch.observations(self._all)), state["observations"])
