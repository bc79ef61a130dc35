"""gomoku-v0: a batch of games against one opponent."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

import agentzoo
from agentzoo.games import PLAYING, BatchedGames, Games, SingleGame, require_choice, require_number
from agentzoo.kernels import uniform
from agentzoo_gomoku import drawing, opponents
from agentzoo_gomoku.board import EMPTY, MAX_SIZE, MIN_SIZE, OTHER, OWN, frame, swapped

SCRIPTS = ("random", "beginner", "expert")
#: A saved opponent searches this much, and not by the clock, so that a seed gives the same game.
RIVAL_SIMULATIONS = 200


class Boards(Games):
    """The games alone, with nobody to answer a move."""

    def __init__(self, count: int, size: int):
        super().__init__(count)
        require_number("size", size, MIN_SIZE, MAX_SIZE, whole=True)
        self.size, (self._empty, self._cells) = size, frame(size)
        self.observation_space = spaces.Box(0, OTHER, (size, size), np.uint8)
        self.action_space = spaces.Discrete(size * size)
        self._positions = np.repeat(self._empty[None], count, axis=0)
        self.boards = np.zeros((count, size * size), np.uint8)
        self.outcomes, self.last = np.zeros(count), np.full(count, -1)
        self.is_white, self.illegal = np.zeros(count, bool), np.zeros(count, bool)
        opponents.KERNELS.compile(count)

    def restart(self, games: np.ndarray) -> None:
        self._positions[games], self.boards[games], self.outcomes[games] = self._empty, EMPTY, 0
        self.last[games], self.illegal[games] = -1, False

    def place(self, colour: int, games: np.ndarray, moves: np.ndarray) -> None:
        self.illegal[games], self.last[games] = self.boards[games, moves[games]] != EMPTY, moves[games]
        arrays = self._positions, self.boards, self._cells
        opponents.KERNELS.run(opponents.play, *arrays, colour, games, moves, self.status, self.outcomes)

    def observe(self, changed: np.ndarray) -> np.ndarray:
        return self.boards.reshape(-1, self.size, self.size).copy()

    def masks(self) -> np.ndarray:
        return (self.boards == EMPTY).astype(np.int8)

    def stones(self, game: int) -> np.ndarray:
        """The board with 1 for black and 2 for white."""
        return (swapped(self.boards[game]) if self.is_white[game] else self.boards[game]).reshape(self.size, -1)

    def render(self, game: int, mode: str) -> Any:
        stones, last = self.stones(game), int(self.last[game])
        return drawing.as_text(stones, {last: "()"}) if mode == "ansi" else drawing.as_picture(stones, last)


class Gomoku(Boards):
    """Get five or more stones in a row before the opponent does.

    ## Observation Space
    The board: 0 empty, 1 own, 2 the opponent's.

    ## Action Space
    row × size + column, with a mask. A move on a taken cell loses, and sets `info["illegal_move"]`.

    ## Rewards
    +1 for a win, −1 for a loss and 0 for a full board, at the end.

    ## Arguments
    - `size`: 5 to 20. `color`: `black`, who moves first, `white` or `random`.
    - `opponent`: `random`; `beginner`, who wins if it can, else blocks fours and open threes, else extends its longest
      line; `expert`, who searches runs of fours, and threes that lead to them, for both sides; or a weights file
      of the `gomoku` agent or of `dqn`.
    """

    metadata = {
        "render_modes": ["ansi", "rgb_array"],
        "render_fps": 2,
        "metrics": ["won", "lost", "drawn", "moves"],
        "harmless_args": ["size", "color"],
        "harmless_values": {"opponent": ["random", "beginner", "expert"]},
        "always_ends": True,
        "table": "agentzoo_gomoku.table:play",
        "table_agent": "gomoku",
    }

    def __init__(self, count: int, size: int = 9, color: str = "black", opponent: str | os.PathLike[str] = "beginner"):
        super().__init__(count, size)
        require_choice("color", color, ("black", "white", "random"))
        self._color, self._opponent = color, opponent
        self._rival = None if opponent in SCRIPTS else self._load_rival(Path(str(opponent)))
        if opponent == "expert":
            opponents.KERNELS.compile()

    def _load_rival(self, path: Path) -> agentzoo.Agent:
        from agentzoo_gomoku.agent import GomokuAgent

        if not path.is_file():
            raise agentzoo.UsageError(f"opponent must be {', '.join(SCRIPTS)} or a weights file, not {str(path)!r}.")
        searches = getattr(GomokuAgent.read_origin(path, {}), "agent", None) == "gomoku"
        both = self.observation_space, self.action_space
        rival = GomokuAgent(*both, simulations=RIVAL_SIMULATIONS) if searches else agentzoo.DQNAgent(*both)
        rival.load(path)
        return rival

    def restart(self, games: np.ndarray) -> None:
        super().restart(games)
        for game in games.tolist():
            self.is_white[game] = uniform(self.streams[game]) < {"black": 0, "white": 1, "random": 0.5}[self._color]
        self._answer(games[self.is_white[games]])

    def move(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        self.place(OWN, games, actions)
        self._answer(games[self.status[games] == PLAYING])
        rewards[games] = self.outcomes[games]

    def _answer(self, games: np.ndarray) -> None:
        moves, arrays = np.zeros(len(self.boards), np.int64), (self._positions, self._cells, self.streams, games)
        if self._rival is not None:
            for game in games.tolist():
                self._rival.reset()
                self._rival.rng = np.random.default_rng([int(uniform(self.streams[game]) * 2**32)])
                moves[game] = self._rival.act(
                    swapped(self.boards[game]).reshape(self.size, -1), self.boards[game] == EMPTY
                )
        elif self._opponent == "expert":
            opponents.KERNELS.run(opponents.choose_expertly, *arrays, moves)
        else:
            opponents.KERNELS.run(opponents.choose_simply, *arrays, self._opponent == "beginner", moves)
        self.place(OTHER, games, moves)

    def metrics(self) -> dict[str, np.ndarray]:
        won, lost, moves = self.outcomes > 0, self.outcomes < 0, (self.boards == OWN).sum(axis=1)
        return {"won": won, "lost": lost, "drawn": ~won & ~lost, "moves": moves, "illegal_move": self.illegal.copy()}


class GomokuEnv(SingleGame):
    rules = Gomoku


class GomokuVectorEnv(BatchedGames):
    rules = Gomoku
