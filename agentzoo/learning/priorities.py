"""Sampling in proportion to priority (Schaul et al. 2016), on a wide sum tree that suits NumPy."""

import numpy as np

BRANCHES = 16


class Priorities:
    def __init__(self, size: int):
        self._levels: list[np.ndarray] = []
        while not self._levels or size > 1:
            size = -(-size // BRANCHES)
            self._levels.append(np.zeros((size, BRANCHES)))

    @property
    def values(self) -> np.ndarray:
        return self._levels[0].reshape(-1)

    def set(self, indices: np.ndarray, priorities: np.ndarray | float) -> None:
        self.values[indices] = priorities
        for level, above in zip(self._levels, self._levels[1:], strict=False):
            indices = np.unique(indices // BRANCHES)
            above.reshape(-1)[indices] = level[indices].sum(axis=1)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A fresh draw at each level, so that rounding can never lead to an entry of priority zero."""
        nodes = np.zeros(count, np.int64)
        for level in reversed(self._levels):
            totals = level[nodes].cumsum(axis=1)
            marks = (1 - rng.random(count)) * totals[:, -1]
            nodes = nodes * BRANCHES + (totals < marks[:, None]).sum(axis=1)
        return nodes
