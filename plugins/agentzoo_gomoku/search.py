"""Running the tree kernels against a network."""

from typing import NamedTuple

import numpy as np

from agentzoo.models import Network
from agentzoo_gomoku import tree
from agentzoo_gomoku.board import PLANES, frame
from agentzoo_gomoku.tree import CHILDREN, LOST, MOVE, PRIOR, PROOF, ROOT_WIDTH, TOTAL, VISITS, WON

NODES_PER_SIMULATION = tree.WIDTH + 4
#: A node is six int32 and two float32.
BYTES_PER_SIMULATION = 32 * NODES_PER_SIMULATION


class Roots(NamedTuple):
    """Each root's candidate moves, as [games, ROOT_WIDTH]; `real` says which columns hold one."""

    real: np.ndarray
    moves: np.ndarray
    priors: np.ndarray
    visits: np.ndarray
    values: np.ndarray
    #: Which are still worth playing: the proven wins or, failing that, all but the proven losses.
    sound: np.ndarray
    #: For the player to move.
    value: np.ndarray

    def best(self) -> np.ndarray:
        scores = np.where(self.sound, self.visits + self.priors, -1)
        return self.moves[np.arange(len(scores)), scores.argmax(axis=1)]


class Search:
    """A tree for each of `games` boards, with room for `simulations`, each growing by `batch` leaves at a time."""

    def __init__(self, size: int, games: int, simulations: int, batch: int):
        self.size, self.batch, (self._empty, self._cells) = size, batch, frame(size)
        self.capacity = simulations
        room = (simulations + 2 * batch) * NODES_PER_SIMULATION + size * size + 2 * ROOT_WIDTH
        self._positions = np.repeat(self._empty[None], games, axis=0)
        self._nodes, self._sums = np.zeros((games, room, 6), np.int32), np.zeros((games, room, 2), np.float32)
        self._leaves = np.zeros((games * batch, 2), np.int64)
        self._planes = np.zeros((games * batch, size * size, PLANES), np.float32)
        self._allowed = np.zeros((games * batch, size * size), bool)
        tree.KERNELS.compile()

    def start(self, boards: np.ndarray, network: Network, forced_win_budget: int) -> None:
        boards = np.ascontiguousarray(boards, np.uint8)
        tree.KERNELS.run(tree.plant, boards, self._empty, self._cells, self._positions, self._nodes, self._sums)
        self._network, self._budget = network, forced_win_budget
        self.grow(1)

    def grow(self, descents: int) -> None:
        trees = self._cells, self._nodes, self._sums
        asked = self._leaves, self._planes, self._allowed
        rows = tree.KERNELS.run(tree.descend, self._positions, *trees, descents, self._budget, *asked)
        outputs = self._network(self._planes[:rows].reshape(rows, self.size, self.size, PLANES))
        tree.KERNELS.run(tree.expand, *trees, self._leaves, self._allowed, np.ascontiguousarray(outputs))

    @property
    def simulations(self) -> int:
        return int(self._nodes[0, 0, VISITS])

    @property
    def is_settled(self) -> bool:
        """Whether more search cannot change the first game's move."""
        return bool(self._nodes[0, 0, PROOF] or self._nodes[0, 0, CHILDREN] == 1)

    def set_priors(self, priors: np.ndarray, real: np.ndarray) -> None:
        self._sums[:, 1 : 1 + ROOT_WIDTH, PRIOR][real] = priors[real]

    def roots(self) -> Roots:
        nodes, sums = self._nodes[:, 1 : 1 + ROOT_WIDTH], self._sums[:, 1 : 1 + ROOT_WIDTH]
        real = np.arange(ROOT_WIDTH) < self._nodes[:, :1, CHILDREN]
        won, lost, visits = (
            real & (nodes[..., PROOF] == WON),
            real & (nodes[..., PROOF] == LOST),
            real * nodes[..., VISITS],
        )
        sound = np.where(won.any(axis=1, keepdims=True), won, real & ~lost)
        sound = np.where(sound.any(axis=1, keepdims=True), sound, real)
        moves = np.searchsorted(self._cells, real * nodes[..., MOVE])
        values = np.where(won, 1, np.where(lost, -1, real * sums[..., TOTAL] / np.maximum(visits, 1)))
        mean = -self._sums[:, 0, TOTAL] / self._nodes[:, 0, VISITS]
        value = np.select([self._nodes[:, 0, PROOF] == LOST, self._nodes[:, 0, PROOF] == WON], [1, -1], mean)
        return Roots(real, moves, real * sums[..., PRIOR], visits, values, sound, value)
