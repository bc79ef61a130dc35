"""A person against an agent, in the terminal."""

import numpy as np

import agentzoo
from agentzoo.games import ONLY_GAME, PLAYING
from agentzoo.viewing import Screen
from agentzoo_gomoku import drawing
from agentzoo_gomoku.board import OTHER, OWN, swapped
from agentzoo_gomoku.env import Boards

CURSOR_KEYS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
HELP = "arrows move   enter or space plays   u undoes   h hints   r restarts   q quits"


def play(screen: Screen, rival: agentzoo.Agent, color: str = "black", **ignored: object) -> None:
    """`color` is the person's."""
    size = (rival.observation_space.shape or (0,))[0]
    games, moves = Boards(1, size), list[int]()
    games.is_white[0] = white = color == "white" or color == "random" and rival.rng.random() < 0.5
    cursor, note, key = size * size // 2 + (size // 2) * (1 - size % 2), "", None

    def show(status: str) -> None:
        brackets = {int(games.last[0]): "()", cursor: "[]"}
        screen.show(f"{drawing.as_text(games.stones(0), brackets)}\nYou are {'O' if white else 'X'}. {status}\n{HELP}")

    def advice(board: np.ndarray) -> int:
        show("Thinking...")
        rival.reset()
        return int(rival.act(board.reshape(size, size), games.masks()[0]))

    while key not in ("q", "escape"):
        games.status[0] = PLAYING
        games.restart(ONLY_GAME)
        for number, move in enumerate(moves):
            games.place(OWN if number % 2 == white else OTHER, ONLY_GAME, np.array([move]))
        playing = games.status[0] == PLAYING
        if playing and len(moves) % 2 != white:
            moves.append(advice(swapped(games.boards[0])))
            continue
        show((note or "Your move.") if playing else ("You lost.", "A draw.", "You won!")[int(games.outcomes[0]) + 1])
        key, note = screen.key(), ""
        if key in CURSOR_KEYS:
            row, column = np.add(divmod(cursor, size), CURSOR_KEYS[key]).clip(0, size - 1).tolist()
            cursor = row * size + column
        elif key in ("enter", "space") and playing:
            moves, note = (moves, "That cell is taken.") if cursor in moves else ([*moves, cursor], "")
        elif key == "h" and playing:
            cursor = advice(games.boards[0])
            note = f"Hint: {drawing.name_of(cursor, size)}."
        elif key == "u" and len(moves) > white:
            moves = moves[: len(moves) - 2 + (len(moves) - white) % 2]
        elif key == "r":
            moves = []
