"""A board as text and as a picture. Here 1 is black and 2 is white."""

import numpy as np

COLUMNS = "ABCDEFGHIJKLMNOPQRST"
GLYPHS = ("\x1b[90m·\x1b[0m", "\x1b[1;31mX\x1b[0m", "\x1b[1;36mO\x1b[0m")
WOOD, LINE, BLACK, WHITE, MARK = (222, 184, 120), (90, 66, 36), (24, 24, 28), (246, 246, 240), (220, 50, 50)
PICTURE_PIXELS = 540


def name_of(move: int, size: int) -> str:
    return f"{COLUMNS[move % size]}{move // size + 1}"


def as_text(stones: np.ndarray, brackets: dict[int, str]) -> str:
    """`brackets` puts a pair of marks round some cells."""
    size = len(stones)
    lines = ["   " + "".join(f" {letter} " for letter in COLUMNS[:size])]
    for row in range(size):
        marked = (
            GLYPHS[stone].join(brackets.get(row * size + column, "  ")) for column, stone in enumerate(stones[row])
        )
        lines.append(f"{row + 1:2} " + "".join(marked))
    return "\n".join(lines) + "\n"


def as_picture(stones: np.ndarray, last: int) -> np.ndarray:
    size = len(stones)
    side = PICTURE_PIXELS // size | 1
    across = np.arange(side) - side // 2
    distance = np.hypot(across[:, None], across)[..., None]
    picture = np.full((size * side, size * side, 3), WOOD, float)
    grid, inside = slice(side // 2, None, side), slice(side // 2, size * side - side // 2)
    picture[grid, inside] = picture[inside, grid] = LINE
    for row, column in np.argwhere(stones):
        tile = picture[row * side : (row + 1) * side, column * side : (column + 1) * side]
        discs = [
            (BLACK if stones[row, column] == 1 else WHITE, 0.45),
            (MARK, 0.1 if row * size + column == last else -1),
        ]
        for colour, radius in discs:
            tile += (np.array(colour) - tile) * (radius * side - distance + 0.5).clip(0, 1)
    return picture.astype(np.uint8)
