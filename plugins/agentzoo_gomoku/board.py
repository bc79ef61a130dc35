"""Positions and what can be read from them, as kernels.

A board is a flat array of size² cells: 0 empty, 1 the player to move, 2 the other. A position is the same in a padded
frame, with each cell's stone and, for both colours, its four lines, which are kept up to date as stones come and go.
`cells` lists where a board's cells lie in that frame.
"""

import functools
from typing import Any

import numpy as np

from agentzoo.kernels import Kernels
from agentzoo_gomoku.patterns import CLASSES, MAKES_FIVE, MAKES_FOUR, OFFSETS, PACKED, POWERS, UNSTOPPABLE

MIN_SIZE, MAX_SIZE = 5, 20
EMPTY, OWN, OTHER, WALL = range(4)
PAD = 4
STRIDE = MAX_SIZE + PAD
STEPS = (1, STRIDE, STRIDE + 1, STRIDE - 1)
STONE, LINES = 0, -3  # columns of a position: the stone, then from LINES + 4 × colour that colour's lines
NO_MOVE = 0
#: The network's input: for each side, in how many directions a stone would make each class; the stones; the board.
CLASS_PLANES, PLANES = 8, 19
MAX_FOURS = 30


@functools.cache
def frame(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The empty position, and the board's cells in it."""
    cells = ((np.arange(size)[:, None] + PAD) * STRIDE + np.arange(size) + PAD).ravel()
    position = np.zeros(((MAX_SIZE + 2 * PAD) * STRIDE + 2 * PAD, 9), np.int16)
    position[:, STONE] = WALL
    position[cells, STONE] = EMPTY
    for direction, step in enumerate(STEPS):
        walled = position[cells[:, None] + step * np.array(OFFSETS), STONE] == WALL
        position[cells, 1 + direction] = position[cells, 5 + direction] = 2 * walled @ POWERS
    return position, cells


def change(position: np.ndarray, cell: int, colour: int, sign: int) -> None:
    """Put a stone down (sign 1) or take it up (−1)."""
    position[cell, STONE] += sign * colour
    own, other = LINES + 4 * colour, LINES + 4 * (3 - colour)
    for direction in range(4):
        for place in range(8):
            neighbour, digit = cell - OFFSETS[place] * STEPS[direction], sign * POWERS[place]
            position[neighbour, own + direction] += digit
            position[neighbour, other + direction] += 2 * digit


def threat(position: np.ndarray, cell: int, colour: int) -> int:
    """What a stone of that colour would make there, in all four directions, packed."""
    first = LINES + 4 * colour
    return int(
        PACKED[position[cell, first]]
        + PACKED[position[cell, first + 1]]
        + PACKED[position[cell, first + 2]]
        + PACKED[position[cell, first + 3]]
    )


def is_near_a_stone(position: np.ndarray, cell: int) -> bool:
    for step in STEPS:
        for distance in (-2, -1, 1, 2):
            if EMPTY < position[cell + distance * step, STONE] < WALL:
                return True
    return False


def survey(position: np.ndarray, cells: np.ndarray, colour: int) -> tuple[int, int, int, int]:
    """A colour's strongest empty cell and its threat; then how many cells make five, and how many are empty."""
    best, strongest, fives, empty = NO_MOVE, 0, 0, 0
    for cell in cells:
        if position[cell, STONE] == EMPTY:
            made = threat(position, cell, colour)
            fives += made >= MAKES_FIVE
            empty += 1
            if made > strongest:
                best, strongest = cell, made
    return best, strongest, fives, empty


def _five_point(position: np.ndarray, around: int, colour: int) -> int:
    for step in STEPS:
        for offset in OFFSETS:
            cell = around + offset * step
            if position[cell, STONE] == EMPTY and threat(position, cell, colour) >= MAKES_FIVE:
                return cell
    return NO_MOVE


def forced_win(position: np.ndarray, cells: np.ndarray, colour: int, budget: int) -> int:
    """The first move of a win by fours, each of which leaves one answer; NO_MOVE if `budget` positions show none."""
    attacks, answers, resume = np.zeros((3, MAX_FOURS + 1), np.int64)
    depth, found = 0, NO_MOVE
    while depth >= 0:
        attack = NO_MOVE
        if found == NO_MOVE and budget > 0 and depth < MAX_FOURS:
            budget -= 1
            attack, made, _, _ = survey(position, cells, colour)
            if MAKES_FOUR <= made < MAKES_FIVE:
                danger, _, fives, _ = survey(position, cells, 3 - colour)
                if fives:  # the one move is to block, which has to make a four as well
                    attack, made = danger, threat(position, danger, colour) * (fives == 1 and resume[depth] == 0)
                    resume[depth] = len(cells)
                elif made < UNSTOPPABLE:
                    made = 0
                    while resume[depth] < len(cells) and made < MAKES_FOUR:
                        attack = cells[resume[depth]]
                        made = threat(position, attack, colour) * (position[attack, STONE] == EMPTY)
                        resume[depth] += 1
            if made >= UNSTOPPABLE:
                found = attacks[0] if depth else attack
            if not MAKES_FOUR <= made < UNSTOPPABLE:
                attack = NO_MOVE
        if attack != NO_MOVE:
            change(position, attack, colour, 1)
            attacks[depth], answers[depth] = attack, _five_point(position, attack, colour)
            change(position, answers[depth], 3 - colour, 1)
            depth += 1
            resume[depth] = 0
        else:
            depth -= 1
            if depth >= 0:
                change(position, attacks[depth], colour, -1)
                change(position, answers[depth], 3 - colour, -1)
    return found


def set_up(board: np.ndarray, empty: np.ndarray, cells: np.ndarray, position: np.ndarray) -> None:
    flat, source = position.reshape(-1), empty.reshape(-1)
    for place in range(len(flat)):
        flat[place] = source[place]
    for index in range(len(cells)):
        if board[index] != EMPTY:
            change(position, cells[index], int(board[index]), 1)


def draw_planes(position: np.ndarray, cells: np.ndarray, colour: int, planes: np.ndarray) -> None:
    """Fills [size², PLANES], as `colour` sees it."""
    for index in range(len(cells)):
        cell, here = cells[index], planes[index]
        here[:] = 0.0
        here[PLANES - 1] = 1.0
        if position[cell, STONE] != EMPTY:
            here[2 * CLASS_PLANES + int(position[cell, STONE] != colour)] = 1.0
            continue
        for side in range(2):
            for direction in range(4):
                kind = CLASSES[position[cell, LINES + 4 * (3 - colour if side else colour) + direction]]
                if kind:
                    here[side * CLASS_PLANES + kind - 1] += 1.0


def draw_boards(boards: np.ndarray, empty: np.ndarray, cells: np.ndarray, planes: np.ndarray) -> None:
    position = empty.copy()
    for row in range(len(boards)):
        set_up(boards[row], empty, cells, position)
        draw_planes(position, cells, OWN, planes[row])


HELPERS: list[Any] = [change, threat, is_near_a_stone, survey, _five_point, forced_win, set_up, draw_planes]
KERNELS = Kernels([draw_boards], HELPERS)


def planes_of(boards: np.ndarray, size: int, compiled: bool = True) -> np.ndarray:
    """The network's input for flat boards. Not `compiled`, it never waits for Numba."""
    planes = np.empty((len(boards), size * size, PLANES), np.float32)
    arguments = (np.ascontiguousarray(boards, np.uint8), *frame(size), planes)
    KERNELS.run(draw_boards, *arguments) if compiled else draw_boards(*arguments)
    return planes.reshape(-1, size, size, PLANES)


def five_points(planes: np.ndarray, side: int = 0) -> np.ndarray:
    """Where the player to move (side 0) or the other (1) would make five, as [boards, size²]."""
    return planes[..., (side + 1) * CLASS_PLANES - 1].reshape(len(planes), -1) > 0


def swapped(boards: np.ndarray) -> np.ndarray:
    """The boards as the other player sees them."""
    return np.array([EMPTY, OTHER, OWN], np.uint8)[boards]
