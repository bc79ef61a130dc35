"""What a stone would make of the line through it.

A line is the four cells on each side, as the digits of a number in base 3: 0 empty, 1 own, 2 blocked.
"""

import numpy as np

DEAD, ONE, TWO, OPEN_TWO, THREE, OPEN_THREE, FOUR, OPEN_FOUR, FIVE = range(9)
OFFSETS = (-4, -3, -2, -1, 1, 2, 3, 4)
POWERS = tuple(3**place for place in range(8))


def _classify() -> np.ndarray:
    """Each class is defined by the best that one more stone can make of it."""
    lines = np.arange(3**8)
    digits = lines[:, None] // np.array(POWERS) % 3
    windows = np.stack([digits[:, start : start + 4] for start in range(5)], axis=1)
    is_five, is_live = (windows == 1).all(axis=2).any(axis=1), (windows != 2).all(axis=2).any(axis=1)
    grown = np.where(digits == 0, lines[:, None] + np.array(POWERS), -1)
    classes = np.where(is_five, FIVE, np.where(is_live, ONE, DEAD))
    ways_to_five = np.append(is_five, False)[grown].sum(axis=1)
    classes[~is_five & (ways_to_five > 0)] = FOUR
    classes[~is_five & (ways_to_five > 1)] = OPEN_FOUR
    for reached in (OPEN_FOUR, FOUR, OPEN_THREE, THREE):
        classes[(classes == ONE) & (np.append(classes, DEAD)[grown] == reached).any(axis=1)] = reached - 2
    return classes


CLASSES = _classify().astype(np.int8)
#: Three bits for each class, so that a sum over four directions counts them all, the strongest on top.
PACKED = (1 << 3 * CLASSES.astype(np.int32)).astype(np.int32)
MAKES_THREE, MAKES_FOUR, MAKES_FIVE = (1 << 3 * kind for kind in (OPEN_THREE, FOUR, FIVE))
#: An open four, or two fours at once.
UNSTOPPABLE = 2 * MAKES_FOUR
