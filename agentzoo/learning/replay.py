"""Replay in preallocated arrays, with each frame stored once."""

import math
from typing import Any, NamedTuple

import numpy as np

from agentzoo.learning.priorities import Priorities

BYTES_BESIDE_FRAME = 16
MIN_PRIORITY = 1e-4
_COLUMNS = ("frames", "actions", "rewards", "terminated", "last", "age", "legal")


class Batch(NamedTuple):
    """The target of a row is `returns + discounts × the value of next_inputs`, or just `returns`."""

    inputs: np.ndarray
    actions: np.ndarray
    returns: np.ndarray
    discounts: np.ndarray
    next_inputs: np.ndarray | None
    next_legal: np.ndarray | None
    weights: np.ndarray
    #: For a network of move logits and then a value: each row's target probabilities, −1 where a move is illegal.
    policies: np.ndarray | None = None

    @classmethod
    def of_targets(cls, inputs: np.ndarray, actions: np.ndarray, returns: np.ndarray) -> "Batch":
        ones = np.ones(len(inputs), np.float32)
        return cls(inputs, actions, returns, 0 * ones, None, None, ones)

    def best_of(self, next_values: np.ndarray) -> np.ndarray:
        """Each row's highest value among the actions that are legal next; among all, if none is."""
        if self.next_legal is not None:
            next_values = np.where(self.next_legal | ~self.next_legal.any(1, keepdims=True), next_values, -np.inf)
        return next_values.max(axis=1)


class Replay:
    """A ring of rows, each with one transition for every lane (an environment).

    Entry i is followed in time by entry i + lanes, whose frame is its next frame. Where an episode is cut
    short, that frame is about to be replaced by a new episode's first, so it moves to `_cut_frames`.
    """

    def __init__(
        self,
        capacity: int,
        frame_shape: tuple[int, ...],
        dtype: Any,
        lanes: int = 1,
        history: int = 1,
        priority_exponent: float | None = None,
        history_fill: str = "first",
    ):
        self._zero_fill = history_fill == "zeros"
        self.lanes, self._history, self._exponent = lanes, history, priority_exponent
        self.capacity = max(capacity // lanes, 1) * lanes
        self._size = self.capacity + history * lanes  # room for the oldest history and the newest next frame
        self.frames = np.zeros((self._size, *frame_shape), dtype)
        self.actions = np.zeros(self._size, np.int32)
        self.rewards = np.zeros(self._size, np.float32)
        self.terminated = np.zeros(self._size, bool)
        #: Whether no later transition of the same episode is stored.
        self.last = np.zeros(self._size, bool)
        #: How many earlier frames of the same episode there are, up to history − 1.
        self.age = np.zeros(self._size, np.int16)
        self.legal: np.ndarray | None = None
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
        fresh: np.ndarray,
        next_legal: np.ndarray | None = None,
    ) -> None:
        """Add a row. `fresh` marks the lanes that do not carry on from the row before.

        A lane may carry on after `terminated`, as at a lost life: the return ends there and the history does not.
        """
        row, previous = self._row(0), self._row(-1)
        fresh = fresh | (self.added == 0)
        if next_frames.dtype != self.frames.dtype:
            self._widen(next_frames)
        if self._cut_frames:
            for index in self._cut_frames.keys() & range(row.start, row.stop):
                del self._cut_frames[index]
        if np.count_nonzero(fresh):
            for lane in np.flatnonzero(fresh & ~self.terminated[previous]).tolist() if self.added else []:
                self._cut_frames[previous.start + lane] = self.frames[row.start + lane].copy()
            self.frames[row][fresh] = frames[fresh]
        self.last[previous], self.last[row] = fresh | self.terminated[previous], True
        if self._history > 1:
            self.age[row] = np.where(fresh, 0, np.minimum(self.age[previous] + 1, self._history - 1))
        self.frames[self._row(1)] = next_frames
        self.actions[row], self.rewards[row], self.terminated[row] = actions, rewards, terminated
        if next_legal is not None and self.legal is None:
            self.legal = np.ones((self._size, next_legal.shape[1]), bool)
        if self.legal is not None:
            self.legal[row] = True if next_legal is None else next_legal
        if self._priorities is not None:
            expired = self._row(self._history)
            indices = np.r_[row, expired]
            self._priorities.set(indices, np.repeat([self._top_priority, 0.0], self.lanes))
        self.added += self.lanes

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
            ends = (ends + going * self.lanes) % self._size
            returns += going * discounts * self.rewards[ends]
            discounts[going] *= gamma
        discounts[self.terminated[ends]] = 0
        next_inputs = self.frames.take((ends + self.lanes) % self._size, axis=0)
        if self._cut_frames:
            for row in np.flatnonzero(self.last[ends] & ~self.terminated[ends]).tolist():
                next_inputs[row] = self._cut_frames.get(int(ends[row]), next_inputs[row])
        if self._history > 1:
            next_inputs = np.concatenate([self._inputs(ends)[:, 1:], next_inputs[:, None]], axis=1)
        weights = np.ones(len(indices), np.float32)
        if self._priorities is not None:
            weights[:] = self._priorities.values[indices] ** -correction
            weights /= weights.mean()
        legal = None if self.legal is None else self.legal[ends]
        return Batch(self._inputs(indices), self.actions[indices], returns, discounts, next_inputs, legal, weights)

    def prioritise(self, indices: np.ndarray, errors: np.ndarray, drawn_at: int | None = None) -> None:
        """Given what `added` was at the draw, entries that have left the replay since are passed over."""
        if self._priorities is not None:
            priorities = (errors.astype(np.float64) + MIN_PRIORITY) ** (self._exponent or 0)
            since = 0 if drawn_at is None else self.added - drawn_at
            kept = (self.added - since - 1 - indices) % self._size + since < self.capacity
            self._priorities.set(indices[kept], priorities[kept])
            self._top_priority = float(priorities.max())

    def get_state(self) -> dict[str, Any]:
        used = min(self.added + self.lanes, self._size)
        columns = {name: column[:used] for name in _COLUMNS if (column := getattr(self, name)) is not None}
        return {
            "lanes": self.lanes,
            "added": self.added,
            "columns": columns,
            "cut_indices": np.array(list(self._cut_frames), np.int64),
            "cut_frames": np.array(list(self._cut_frames.values()), self.frames.dtype),
            "priorities": None if self._priorities is None else self._priorities.values[:used],
            "top_priority": self._top_priority,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.added, self._top_priority = state["added"], state["top_priority"]
        if "legal" in state["columns"]:
            self.legal = np.ones((self._size, state["columns"]["legal"].shape[1]), bool)
        self._widen(state["columns"]["frames"])
        for name, column in state["columns"].items():
            if len(column) == self._size and column.dtype == getattr(self, name).dtype:
                setattr(self, name, column)  # a full replay is not held twice
            else:
                getattr(self, name)[: len(column)] = column
        self._cut_frames = dict(zip(state["cut_indices"].tolist(), state["cut_frames"], strict=True))
        if self._priorities is not None:
            self._priorities.set(np.arange(len(state["priorities"])), state["priorities"])

    def _widen(self, frames: np.ndarray) -> None:
        if self.frames.dtype.kind != "f" and frames.dtype.kind == "f":
            self.frames = self.frames.astype(frames.dtype)

    def _row(self, offset: int) -> slice:
        start = (self.added + offset * self.lanes) % self._size
        return slice(start, start + self.lanes)

    def _inputs(self, indices: np.ndarray) -> np.ndarray:
        if self._history == 1:
            return self.frames.take(indices, axis=0)
        back, age = np.arange(self._history)[::-1], self.age[indices, None]
        windows = self.frames.take((indices[:, None] - np.minimum(back, age) * self.lanes) % self._size, axis=0)
        if self._zero_fill:
            windows[back > age] = 0
        return windows
