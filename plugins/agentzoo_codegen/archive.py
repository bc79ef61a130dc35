"""The programs that the agent replays: its wins or, until it has one, its nearest misses."""

from typing import Any

import numpy as np

from agentzoo_codegen.language import BEST_LENGTH, CLOSENESS, FINGERPRINT

NEWCOMERS = 32
LENGTH_COST = 0.01


class Archive:
    """A program is a row as the observation shows it. Each behaviour gets in once, and fades until it drops out."""

    def __init__(self, width: int, capacity: int, fading: float):
        self._capacity, self._fading = capacity, fading
        self.misses, self._scores = np.zeros((0, width), np.int64), np.zeros(0)
        self.wins = self.misses.copy()
        self._seen: set[float] = set()

    def add_wins(self, programs: np.ndarray) -> None:
        """They stay distinct, and in order of length."""
        if len(programs):
            wins = np.unique(np.concatenate([self.wins, programs]), axis=0)
            self.wins = wins[np.argsort(np.count_nonzero(wins, axis=1), kind="stable")]

    def add_misses(self, programs: np.ndarray, records: np.ndarray, lead: int) -> None:
        scores = records[:, CLOSENESS] - LENGTH_COST * records[:, BEST_LENGTH]
        bar = self._scores[-1] if len(self._scores) == self._capacity else -np.inf
        order, new = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > bar)], []
        for row, fingerprint in zip(order.tolist(), records[order, FINGERPRINT].tolist(), strict=True):
            if fingerprint not in self._seen:
                self._seen.add(fingerprint)
                new.append(row)
                if len(new) == NEWCOMERS:
                    break
        # Only as far as it was at its best, so that what follows is explored anew.
        cut = programs[new] * (np.arange(programs.shape[1]) < lead + records[new, BEST_LENGTH, None])
        scores = np.concatenate([self._scores - self._fading, scores[new]])
        kept = np.argsort(-scores, kind="stable")[: self._capacity]
        self.misses, self._scores = np.concatenate([self.misses, cut])[kept], scores[kept]

    def get_state(self) -> dict[str, Any]:
        return {"misses": self.misses, "scores": self._scores, "wins": self.wins, "seen": np.array(list(self._seen))}

    def set_state(self, state: dict[str, Any]) -> None:
        self.misses, self._scores, self.wins = state["misses"], state["scores"], state["wins"]
        self._seen = set(state["seen"].tolist())
