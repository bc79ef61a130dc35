"""The sail and its flow, as kernels over a batch. The model and its tables are those of tristan-ka/IBOAT_RL."""

import math

import numpy as np

from agentzoo.games import TRUNCATED
from agentzoo.kernels import Kernels, uniform

# Angles of attack in degrees, and the speeds at them in m/s.
ATTACHED = np.array(
    [
        [0, 0.4, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16],
        [0, 0.547, 0.673, 0.862, 1.025, 1.167, 1.295, 1.422, 1.545, 1.663, 1.757, 1.846, 1.931,
         2.001, 2.049, 2.099, 2.115, 2.127],
    ]
)  # fmt: skip
STALLED = np.array(
    [
        [6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 22, 24, 26, 28, 29],
        [1.434, 1.502, 1.530, 1.530, 1.544, 1.573, 1.580, 1.572, 1.560, 1.551, 1.557,
         1.569, 1.591, 1.611, 1.627, 1.677, 1.719, 1.748, 1.740, 1.760],
    ]
)  # fmt: skip
STALLS_AT, REATTACHES_BELOW = 16.0, 6.0
HIGHEST_ANGLE, SPEED_ABOVE_IT, SPEED_BELOW_ZERO = 29.47, 1.5, 0.007
#: The angle of attack at heading 0 in the mean wind: 45° of wind less 40° of sail.
TRIM = 5.0
SAMPLES, SEEN, STEPS, GUST_STEP, REWARD_SPEED = 10, 30, 80, 40, 2.4
BEAR_OFF, LUFF = range(2)
STARTS = tuple(range(-3, 22, 3))
# Columns of the state.
HEADING, IS_STALLED, STEP, SPREAD, GUST, STALLED_SAMPLES, DISTANCE = range(7)
STATE_WIDTH = 7


def speed(table: np.ndarray, angle: float) -> float:
    """Linear between the table's angles, and level beyond them."""
    angles, speeds = table[0], table[1]
    above = 1
    while above < len(angles) - 1 and angles[above] < angle:
        above += 1
    share = min(max((angle - angles[above - 1]) / (angles[above] - angles[above - 1]), 0.0), 1.0)
    return speeds[above - 1] + share * (speeds[above] - speeds[above - 1])


def _made_good(state: np.ndarray, angle: float, heading: float) -> float:
    state[IS_STALLED] = angle >= (REATTACHES_BELOW if state[IS_STALLED] else STALLS_AT)
    through_water = speed(STALLED, angle) if state[IS_STALLED] else speed(ATTACHED, angle)
    return through_water * math.cos(math.radians(heading))


def begin(states: np.ndarray, games: np.ndarray, views: np.ndarray) -> None:
    for game in games:
        heading = states[game, HEADING]
        views[game, 0, :] = heading + TRIM
        views[game, 1, :] = _made_good(states[game], heading + TRIM, heading)


def move(
    states: np.ndarray,
    streams: np.ndarray,
    status: np.ndarray,
    games: np.ndarray,
    actions: np.ndarray,
    views: np.ndarray,
    stalls: np.ndarray,
    rewards: np.ndarray,
) -> None:
    """`stalls` gets whether each sample of the step was stalled."""
    angles = np.zeros(SAMPLES)
    for game in games:
        state, view = states[game], views[game]
        turn, wind = 1.0 - 2 * actions[game], TRIM + (state[GUST] if state[STEP] >= GUST_STEP else 0.0)
        too_high = too_low = False
        for sample in range(SAMPLES):
            angles[sample] = state[HEADING] + wind + state[SPREAD] * (2 * uniform(streams[game]) - 1)
            turned = angles[sample] + turn * (2 * sample >= SAMPLES)
            too_high, too_low = too_high or turned > HIGHEST_ANGLE, too_low or turned < 0
        turn = 0.0 if too_high or too_low else turn
        for place in range(SEEN - SAMPLES):
            view[0, place], view[1, place] = view[0, place + SAMPLES], view[1, place + SAMPLES]
        total = 0.0
        for sample in range(SAMPLES):
            turned = turn * (2 * sample >= SAMPLES)
            made_good = _made_good(state, angles[sample] + turned, state[HEADING] + turned)
            made_good = SPEED_ABOVE_IT if too_high else SPEED_BELOW_ZERO if too_low else made_good
            view[0, SEEN - SAMPLES + sample], view[1, SEEN - SAMPLES + sample] = angles[sample] + turned, made_good
            stalls[game, sample] = state[IS_STALLED]
            state[STALLED_SAMPLES] += state[IS_STALLED]
            total += made_good
        state[HEADING] += turn
        state[DISTANCE] += total / SAMPLES
        state[STEP] += 1
        rewards[game] = total / SAMPLES / REWARD_SPEED
        if state[STEP] == STEPS:
            status[game] = TRUNCATED


KERNELS = Kernels([begin, move], helpers=[speed, _made_good])
