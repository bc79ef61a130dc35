"""Games of the agent against itself, and the positions that they leave to learn from."""

from typing import Any

import numpy as np

from agentzoo import Episode
from agentzoo.models import Network
from agentzoo_gomoku.board import EMPTY, OWN, five_points, planes_of, swapped
from agentzoo_gomoku.search import Roots, Search

BATCH, FORCED_WIN_BUDGET = 2, 1000
NOISE_SHARE, NOISE_CONCENTRATION = 0.2, 0.3
MAX_OPENING_STONES, SAMPLED_MOVES = 6, 6
#: How strongly a move's searched value changes its prior in the policy's target.
SHARPNESS = 5.0


class SelfPlay:
    """All that it remembers is in `state`, a dict of arrays."""

    def __init__(self, size: int, games: int, simulations: int, capacity: int):
        self._size, self._simulations, cells = size, simulations, size * size
        self._search = Search(size, games, simulations, BATCH)

        def table(name: str, *rows: int) -> dict[str, np.ndarray]:
            kinds = {"boards": ((cells,), np.uint8), "policies": ((cells,), np.float16), "values": ((), np.float32)}
            return {f"{name}_{column}": np.zeros((*rows, *shape), kind) for column, (shape, kind) in kinds.items()}

        self.state: dict[str, Any] = table("open", games, cells) | table("kept", capacity)
        self.state |= {"boards": np.zeros((games, cells), np.uint8), "lengths": np.zeros(games, np.int64), "added": 0}
        grid = np.arange(cells).reshape(size, size)
        self._symmetries = np.array([np.rot90(side, turns).ravel() for side in (grid, grid.T) for turns in range(4)])

    def __len__(self) -> int:
        return min(self.state["added"], len(self.state["kept_values"]))

    def move(self, network: Network, rng: np.random.Generator) -> list[Episode]:
        """One move in every game. Returns those that ended, scored for whoever moved first."""
        state, search = self.state, self._search
        boards, lengths, games = state["boards"], state["lengths"], np.arange(len(state["lengths"]))
        for game in np.flatnonzero(lengths == 0):
            boards[game] = self._opening(rng)
        search.start(boards, network, FORCED_WIN_BUDGET)
        clean = search.roots()
        noise = _normalised(rng.gamma(NOISE_CONCENTRATION, size=clean.real.shape) + 1e-9, clean.real)
        search.set_priors((1 - NOISE_SHARE) * clean.priors + NOISE_SHARE * noise, clean.real)
        for _ in range(self._simulations // BATCH):
            search.grow(BATCH)
        roots = search.roots()._replace(priors=clean.priors)
        improved, policies = _improved_policy(roots), np.zeros(boards.shape)
        np.add.at(policies, (games[:, None], roots.moves), improved)
        drawn = roots.moves[games, (improved / rng.exponential(size=improved.shape)).argmax(axis=1)]
        moves = np.where(lengths < SAMPLED_MOVES, drawn, roots.best())

        for column, values in (("boards", boards), ("policies", policies), ("values", roots.value)):
            state[f"open_{column}"][games, lengths] = values
        won = five_points(planes_of(boards, self._size))[games, moves]
        boards[games, moves] = OWN
        boards[:], lengths[:] = swapped(boards), lengths + 1
        return [self._finish(game, bool(won[game])) for game in np.flatnonzero(won | boards.all(axis=1)).tolist()]

    def sample(self, rows: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Each position in one of its eight symmetries."""
        chosen, turned = rng.integers(len(self), size=rows), self._symmetries[rng.integers(8, size=rows)]
        boards, policies = (self.state[name][chosen[:, None], turned] for name in ("kept_boards", "kept_policies"))
        policies = np.where(boards == EMPTY, policies, -1).astype(np.float32)
        return {
            "planes": planes_of(boards, self._size),
            "policies": policies,
            "values": self.state["kept_values"][chosen],
        }

    def _opening(self, rng: np.random.Generator) -> np.ndarray:
        """A few stones near one spot, which may be by an edge."""
        board, centre = np.zeros(self._size**2, np.uint8), rng.triangular(0, self._size / 2, self._size, 2)
        for _ in range(rng.integers(MAX_OPENING_STONES + 1)):
            row, column = rng.normal(centre, 2).clip(0, self._size - 1).astype(int)
            if board[row * self._size + column] == EMPTY:
                board[row * self._size + column] = OWN
                board = swapped(board)
        return board

    def _finish(self, game: int, won: bool) -> Episode:
        state, length = self.state, int(self.state["lengths"][game])
        outcomes = won * (-1.0) ** np.arange(length)[::-1]
        state["open_values"][game, :length] = (state["open_values"][game, :length] + outcomes) / 2
        rows = (state["added"] + np.arange(length)) % len(state["kept_values"])
        for column in ("boards", "policies", "values"):
            state[f"kept_{column}"][rows] = state[f"open_{column}"][game, :length]
        state["added"] += length
        state["lengths"][game] = 0
        metrics = {"won": outcomes[0] > 0, "lost": outcomes[0] < 0, "drawn": not won, "moves": (length + 1) // 2}
        return Episode(float(outcomes[0]), length, False, {name: float(value) for name, value in metrics.items()})


def _normalised(weights: np.ndarray, among: np.ndarray) -> np.ndarray:
    return weights * among / (weights * among).sum(axis=1, keepdims=True)


def _improved_policy(roots: Roots) -> np.ndarray:
    """Half the visits, half the prior reweighted by values (Danihelka et al. 2022), which suits a small search."""
    advantages = (roots.values - roots.value[:, None]) * roots.visits / (roots.visits + 1)
    by_value = _normalised((roots.priors + 1e-6) * np.exp(SHARPNESS * advantages), roots.sound)
    return (by_value + _normalised(roots.visits + 1e-6, roots.sound)) / 2
