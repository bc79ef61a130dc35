"""Replay in preallocated arrays: named columns of any type, with each frame stored once."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from agentzoo.learning.priorities import Priorities
from agentzoo.settings import Count, Settings, setting

BYTES_BESIDE_FRAME = 16
MIN_PRIORITY = 1e-4
_OWN_COLUMNS = ("frames", "rewards", "terminated", "last", "age")


class ReplaySettings(Settings, kw_only=True):
    """Replay."""

    buffer_size: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        setting("Transitions kept; by default 100,000 (sac: a million), or what fits in 1 GB."),
    ] = None
    learning_starts: Annotated[int, setting("Steps of random play before the first update.", ge=0)] = 1000
    updates: Annotated[Count, setting("Updates in each round.")] = 64
    n_step: Annotated[int, setting("Steps of real reward before bootstrapping.", ge=1, le=1000)] = 1


class Batch(NamedTuple):
    """The target of a row is `returns + discounts × the value of next_inputs`, or just `returns`."""

    inputs: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray
    next_inputs: np.ndarray | None
    next_legal: np.ndarray | None
    weights: np.ndarray

    def columns(self, **more: Any) -> dict[str, Any]:
        """By name, as a learner takes them."""
        return self._asdict() | more

    @classmethod
    def of_targets(cls, inputs: np.ndarray, actions: np.ndarray, returns: np.ndarray) -> Batch:
        ones = np.ones(len(inputs), np.float32)
        return cls(inputs, actions, returns, 0 * ones, None, None, ones)

    def best_of(self, next_values: np.ndarray) -> np.ndarray:
        """Each row's highest value among the actions that are legal next; among all, if none is."""
        if self.next_legal is not None:
            next_values = np.where(self.next_legal | ~self.next_legal.any(1, keepdims=True), next_values, -np.inf)
        return next_values.max(axis=1)


class Replay:
    """A ring of rows, each with one transition for every environment.

    Entry i is followed in time by entry i + num_envs, whose frame is its next frame. Where an episode is cut
    short, that frame is about to be replaced by a new episode's first, so it moves to `_cut_frames`.
    """

    def __init__(
        self,
        capacity: int,
        frame_shape: tuple[int, ...],
        dtype: Any,
        num_envs: int = 1,
        history: int = 1,
        priority_exponent: float | None = None,
        history_fill: str = "first",
    ):
        self._zero_fill = history_fill == "zeros"
        self.num_envs, self._history, self._exponent = num_envs, history, priority_exponent
        self.capacity = max(capacity // num_envs, 1) * num_envs
        self._size = self.capacity + history * num_envs  # room for the oldest history and the newest next frame
        self.frames = np.zeros((self._size, *frame_shape), dtype)
        #: `actions`, `legal` and any others, each made when it is first given.
        self._columns: dict[str, np.ndarray] = {}
        self.rewards = np.zeros(self._size, np.float32)
        self.terminated = np.zeros(self._size, bool)
        #: Whether no later transition of the same episode is stored.
        self.last = np.zeros(self._size, bool)
        #: How many earlier frames of the same episode there are, up to history − 1.
        self.age = np.zeros(self._size, np.int16)
        self._cut_frames: dict[int, np.ndarray] = {}
        self.added = 0
        self._priorities = None if priority_exponent is None else Priorities(self._size)
        self._top_priority = 1.0

    @staticmethod
    def bytes_needed(capacity: int, frame_shape: tuple[int, ...], dtype: Any) -> int:
        return capacity * (math.prod(frame_shape) * np.dtype(dtype).itemsize + BYTES_BESIDE_FRAME)

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def follows(self, frames: np.ndarray) -> bool:
        """Whether these are the next frames of the newest row."""
        return self.added > 0 and np.array_equal(self.frames[self._row(0)], frames)

    def add(
        self,
        frames: np.ndarray,
        actions: Any,
        rewards: Any,
        next_frames: np.ndarray,
        terminated: Any,
        episode_start: np.ndarray,
        next_legal: np.ndarray | None = None,
        **more: np.ndarray | None,
    ) -> None:
        """Add a row. `episode_start` marks the environments that do not carry on from the row before.

        One may carry on after `terminated`, as at a lost life: the return ends there and the history does not.
        `more` are further columns. Where a row gives None, a column of flags, such as a mask, holds True.
        """
        row, previous = self._row(0), self._row(-1)
        episode_start = episode_start | (self.added == 0)
        if next_frames.dtype != self.frames.dtype:
            self._widen(next_frames)
        if self._cut_frames:
            for index in self._cut_frames.keys() & range(row.start, row.stop):
                del self._cut_frames[index]
        if np.count_nonzero(episode_start):
            for index in np.flatnonzero(episode_start & ~self.terminated[previous]).tolist() if self.added else []:
                self._cut_frames[previous.start + index] = self.frames[row.start + index].copy()
            self.frames[row][episode_start] = frames[episode_start]
        self.last[previous], self.last[row] = episode_start | self.terminated[previous], True
        if self._history > 1:
            self.age[row] = np.where(episode_start, 0, np.minimum(self.age[previous] + 1, self._history - 1))
        self.frames[self._row(1)] = next_frames
        self.rewards[row], self.terminated[row] = rewards, terminated
        for name, values in {"actions": actions, "legal": next_legal, **more}.items():
            if name in self._columns:
                self._columns[name][row] = self._columns[name].dtype == bool if values is None else values
            elif values is not None:
                self._new_column(name, np.asarray(values))[row] = values
        if self._priorities is not None:
            expired = self._row(self._history)
            indices = np.r_[row, expired]
            self._priorities.set(indices, np.repeat([self._top_priority, 0.0], self.num_envs))
        self.added += self.num_envs

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self._priorities is not None:
            return self._priorities.sample(count, rng)
        return (self.added - 1 - rng.integers(len(self), size=count)) % self._size

    def in_order(self) -> np.ndarray:
        """Every entry, oldest row first."""
        return np.arange(self.added - len(self), self.added) % self._size

    def gather(self, indices: np.ndarray, gamma: float, n_step: int = 1, correction: float = 1.0) -> Batch:
        """Returns of up to `n_step` steps, which stop at an episode's end and at the newest row."""
        ends, returns = indices, self.rewards[indices]
        discounts = np.full(len(indices), gamma, np.float32)
        for _ in range(n_step - 1):
            going = ~self.last[ends]
            ends = (ends + going * self.num_envs) % self._size
            returns += going * discounts * self.rewards[ends]
            discounts[going] *= gamma
        discounts[self.terminated[ends]] = 0
        next_inputs = self.frames.take((ends + self.num_envs) % self._size, axis=0)
        if self._cut_frames:
            for row in np.flatnonzero(self.last[ends] & ~self.terminated[ends]).tolist():
                next_inputs[row] = self._cut_frames.get(int(ends[row]), next_inputs[row])
        if self._history > 1:
            next_inputs = np.concatenate([self._inputs(ends)[:, 1:], next_inputs[:, None]], axis=1)
        weights = np.ones(len(indices), np.float32)
        if self._priorities is not None:
            weights[:] = self._priorities.values[indices] ** -correction
            weights /= weights.mean()
        actions, legal = self._columns["actions"][indices], self.column("legal", ends)
        return Batch(self._inputs(indices), actions, returns, discounts, next_inputs, legal, weights)

    def column(self, name: str, indices: np.ndarray) -> np.ndarray | None:
        """None if no row has given it."""
        return self._columns[name][indices] if name in self._columns else None

    def prioritise(self, indices: np.ndarray, errors: np.ndarray, drawn_at: int | None = None) -> None:
        """Given what `added` was at the draw, entries that have left the replay since are passed over."""
        if self._priorities is not None:
            priorities = (errors.astype(np.float64) + MIN_PRIORITY) ** (self._exponent or 0)
            since = 0 if drawn_at is None else self.added - drawn_at
            kept = (self.added - since - 1 - indices) % self._size + since < self.capacity
            self._priorities.set(indices[kept], priorities[kept])
            self._top_priority = float(priorities.max())

    def get_state(self) -> dict[str, Any]:
        used = min(self.added + self.num_envs, self._size)
        every = {name: getattr(self, name) for name in _OWN_COLUMNS} | self._columns
        columns = {name: column[:used] for name, column in every.items()}
        return {
            "num_envs": self.num_envs,
            "added": self.added,
            "columns": columns,
            "cut_indices": np.array(list(self._cut_frames), np.int64),
            "cut_frames": np.array(list(self._cut_frames.values()), self.frames.dtype),
            "priorities": None if self._priorities is None else self._priorities.values[:used],
            "top_priority": self._top_priority,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.added, self._top_priority = state["added"], state["top_priority"]
        self._widen(state["columns"]["frames"])
        for name, column in state["columns"].items():
            if name not in _OWN_COLUMNS:
                self._new_column(name, column)[: len(column)] = column
            elif len(column) == self._size and column.dtype == getattr(self, name).dtype:
                setattr(self, name, column)  # a full replay is not held twice
            else:
                getattr(self, name)[: len(column)] = column
        self._cut_frames = dict(zip(state["cut_indices"].tolist(), state["cut_frames"], strict=True))
        if self._priorities is not None:
            self._priorities.set(np.arange(len(state["priorities"])), state["priorities"])

    def _widen(self, frames: np.ndarray) -> None:
        self.frames = self.frames.astype(np.promote_types(self.frames.dtype, frames.dtype), copy=False)

    def _new_column(self, name: str, like: np.ndarray) -> np.ndarray:
        self._columns[name] = (np.ones if like.dtype == bool else np.zeros)((self._size, *like.shape[1:]), like.dtype)
        return self._columns[name]

    def _row(self, offset: int) -> slice:
        start = (self.added + offset * self.num_envs) % self._size
        return slice(start, start + self.num_envs)

    def _inputs(self, indices: np.ndarray) -> np.ndarray:
        if self._history == 1:
            return self.frames.take(indices, axis=0)
        back, age = np.arange(self._history)[::-1], self.age[indices, None]
        windows = self.frames.take((indices[:, None] - np.minimum(back, age) * self.num_envs) % self._size, axis=0)
        if self._zero_fill:
            windows[back > age] = 0
        return windows
