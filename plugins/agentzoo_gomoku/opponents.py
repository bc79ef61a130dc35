"""The rules of a move, and the scripted opponents, as kernels over a batch."""

import numpy as np

from agentzoo.games import TERMINATED
from agentzoo.kernels import Kernels, uniform
from agentzoo_gomoku import board
from agentzoo_gomoku.board import EMPTY, LINES, NO_MOVE, OTHER, OWN, STONE, change, forced_win, survey, threat
from agentzoo_gomoku.patterns import CLASSES, MAKES_FIVE, MAKES_FOUR, MAKES_THREE, OPEN_FOUR

#: What each class of line is worth to the expert.
WORTH = (0, 1, 4, 12, 12, 40, 45, 400, 4000)
EXPERT_CHOICES, EXPERT_BUDGET = 12, 200


def play(
    positions: np.ndarray,
    boards: np.ndarray,
    cells: np.ndarray,
    colour: int,
    games: np.ndarray,
    moves: np.ndarray,
    status: np.ndarray,
    outcomes: np.ndarray,
) -> None:
    """A finished game's outcome is 1, −1 or 0 for OWN. A move on a taken cell loses."""
    for game in games:
        cell, sign = cells[moves[game]], 1 if colour == OWN else -1
        if boards[game, moves[game]] != EMPTY:
            status[game], outcomes[game] = TERMINATED, -sign
            continue
        if threat(positions[game], cell, colour) >= MAKES_FIVE:
            status[game], outcomes[game] = TERMINATED, sign
        change(positions[game], cell, colour, 1)
        boards[game, moves[game]] = colour
        if boards[game].all():
            status[game] = TERMINATED


def _longest(position: np.ndarray, cell: int, colour: int) -> int:
    longest = 0
    for direction in range(4):
        longest = max(longest, int(CLASSES[position[cell, LINES + 4 * colour + direction]]))
    return longest


def choose_simply(
    positions: np.ndarray, cells: np.ndarray, streams: np.ndarray, games: np.ndarray, thinking: bool, moves: np.ndarray
) -> None:
    """`random` or, `thinking`, `beginner`: win, block a four, block an open three, extend the longest line."""
    for game in games:
        position, best, ties = positions[game], -1, 0
        for index in range(len(cells)):
            if position[cells[index], STONE] == EMPTY:
                rank = 0
                if thinking:
                    own, other = _longest(position, cells[index], OTHER), _longest(position, cells[index], OWN)
                    rank = 30 if own > OPEN_FOUR else 10 + other if other >= OPEN_FOUR else own
                if rank > best:
                    best, ties = rank, 0
                ties += rank == best
                if rank == best and uniform(streams[game]) * ties < 1:
                    moves[game] = index


def _win_from_a_three(position: np.ndarray, cells: np.ndarray, colour: int) -> int:
    """An open three to which every defence loses to a run of fours."""
    for cell in cells:
        if position[cell, STONE] != EMPTY or not MAKES_THREE <= threat(position, cell, colour) < MAKES_FOUR:
            continue
        change(position, cell, colour, 1)
        wins = forced_win(position, cells, 3 - colour, EXPERT_BUDGET) == NO_MOVE
        for defence in cells:
            if wins and position[defence, STONE] == EMPTY and threat(position, defence, colour) >= MAKES_FOUR:
                change(position, defence, 3 - colour, 1)
                wins = forced_win(position, cells, colour, EXPERT_BUDGET) != NO_MOVE
                change(position, defence, 3 - colour, -1)
        change(position, cell, colour, -1)
        if wins:
            return cell
    return NO_MOVE


def _risk(position: np.ndarray, cells: np.ndarray, cell: int) -> int:
    """After the expert's move there: 2 if it loses to fours, 1 if to a three and then fours, else 0."""
    is_four = threat(position, cell, OTHER) >= MAKES_FOUR
    change(position, cell, OTHER, 1)
    block = survey(position, cells, OTHER)[0] if is_four else NO_MOVE  # a four only puts the question off
    if is_four:
        change(position, block, OWN, 1)
    risk = 2 if forced_win(position, cells, OWN, EXPERT_BUDGET) else 1 if _win_from_a_three(position, cells, OWN) else 0
    if is_four:
        change(position, block, OWN, -1)
    change(position, cell, OTHER, -1)
    return risk


def _expert(position: np.ndarray, cells: np.ndarray, stream: np.ndarray) -> int:
    move = forced_win(position, cells, OTHER, 10 * EXPERT_BUDGET)
    danger, _, fives, _ = survey(position, cells, OWN)
    move = move or (danger if fives else _win_from_a_three(position, cells, OTHER))
    if move:
        return move
    scores = np.full(len(cells), -1.0)
    for index in range(len(cells)):
        if position[cells[index], STONE] == EMPTY:
            scores[index] = 4 * uniform(stream)
            for direction in range(4):
                scores[index] += WORTH[CLASSES[position[cells[index], LINES + 4 * OTHER + direction]]]
                scores[index] += 0.8 * WORTH[CLASSES[position[cells[index], LINES + 4 * OWN + direction]]]
    least = 3
    for _ in range(EXPERT_CHOICES):
        index = int(np.argmax(scores))
        if scores[index] < 0 or least == 0:
            break
        scores[index], risk = -1.0, _risk(position, cells, cells[index])
        if risk < least:
            move, least = cells[index], risk
    return move


def choose_expertly(
    positions: np.ndarray, cells: np.ndarray, streams: np.ndarray, games: np.ndarray, moves: np.ndarray
) -> None:
    for game in games:
        moves[game] = np.argmax(cells == _expert(positions[game], cells, streams[game]))


KERNELS = Kernels([play, choose_simply, choose_expertly], [*board.HELPERS, _longest, _win_from_a_three, _risk, _expert])
