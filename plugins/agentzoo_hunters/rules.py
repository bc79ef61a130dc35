"""The field and its things, as kernels over a batch. Rows of `things` are the hunters, the prey, then the toxins."""

import math

import numpy as np

from agentzoo.games import TRUNCATED
from agentzoo.kernels import Kernels, uniform

SIDE, RADIUS, TICK, TICKS, STEPS = 256.0, 8.0, 1 / 30, 2, 1000
PUSH, TOP_SPEED, DRAG, DRIFT = 64.0, 256.0, 0.975, 64.0
CATCH_WITHIN, POISON_WITHIN, SIGHT, RAYS = 32.0, 16.0, 64.0, 24
PREY, HUNTER, TOXIN = range(3)
WIDTH = 3 * RAYS + 2
#: Up, right, down and left, with y growing downwards.
PUSHES = np.array([[0.0, -1.0], [1.0, 0.0], [0.0, 1.0], [-1.0, 0.0]])
DIRECTIONS = np.array([[math.cos(ray * math.tau / RAYS), math.sin(ray * math.tau / RAYS)] for ray in range(RAYS)])
# Columns of a thing, and of a game's tally.
X, Y, VX, VY = range(4)
STEP, CAPTURES, POISONED = range(3)


def _place(thing: np.ndarray, stream: np.ndarray, speed: float) -> None:
    thing[X] = RADIUS + (SIDE - 2 * RADIUS) * uniform(stream)
    thing[Y] = RADIUS + (SIDE - 2 * RADIUS) * uniform(stream)
    angle = 2 * math.pi * uniform(stream)
    thing[VX], thing[VY] = speed * math.cos(angle), speed * math.sin(angle)


def _within(one: np.ndarray, other: np.ndarray, distance: float) -> bool:
    dx, dy = one[X] - other[X], one[Y] - other[Y]
    return dx * dx + dy * dy <= distance * distance


def begin(things: np.ndarray, hunters: int, streams: np.ndarray, games: np.ndarray) -> None:
    for game in games:
        for index in range(things.shape[1]):
            _place(things[game, index], streams[game], 0.0 if index < hunters else DRIFT)


def _travel(field: np.ndarray, hunters: int) -> None:
    for index in range(len(field)):
        for axis in range(2):
            place, speed = field[index, axis] + field[index, VX + axis] * TICK, field[index, VX + axis]
            inside = min(max(place, RADIUS), SIDE - RADIUS)
            if index < hunters:
                field[index, axis], field[index, VX + axis] = inside, speed * DRAG if inside == place else 0.0
            else:
                field[index, axis], field[index, VX + axis] = 2 * inside - place, speed if inside == place else -speed


def _meet(field: np.ndarray, hunters: int, prey: int, stream: np.ndarray, tally: np.ndarray, pay: np.ndarray) -> None:
    for index in range(hunters, len(field)):
        is_prey = index < hunters + prey
        reach, near = CATCH_WITHIN if is_prey else POISON_WITHIN, 0
        for hunter in range(hunters):
            near += 1 if _within(field[hunter], field[index], reach) else 0
        if near >= (2 if is_prey else 1):
            for hunter in range(hunters):
                if _within(field[hunter], field[index], reach):
                    pay[hunter] += 1.0 if is_prey else -1.0
            tally[CAPTURES if is_prey else POISONED] += 1 if is_prey else near
            _place(field[index], stream, DRIFT)


def move(
    things: np.ndarray,
    prey: int,
    streams: np.ndarray,
    status: np.ndarray,
    tallies: np.ndarray,
    games: np.ndarray,
    actions: np.ndarray,
    pay: np.ndarray,
) -> None:
    """`pay` gets each hunter's reward. An action's digits in base 4 are the hunters' own, the first hunter's first."""
    hunters = pay.shape[1]
    for game in games:
        field, digits = things[game], int(actions[game])
        for hunter in range(hunters - 1, -1, -1):
            for axis in range(2):
                pushed = field[hunter, VX + axis] + PUSH * PUSHES[digits % 4, axis]
                field[hunter, VX + axis] = min(max(pushed, -TOP_SPEED), TOP_SPEED)
            digits //= 4
        for _ in range(TICKS):
            _travel(field, hunters)
            _meet(field, hunters, prey, streams[game], tallies[game], pay[game])
        tallies[game, STEP] += 1
        if tallies[game, STEP] == STEPS:
            status[game] = TRUNCATED


def look(things: np.ndarray, prey: int, games: np.ndarray, views: np.ndarray) -> None:
    """A ray sees the things that it passes through, and the nearest of each kind counts."""
    hunters = views.shape[1]
    for game in games:
        for hunter in range(hunters):
            view, own = views[game, hunter], things[game, hunter]
            view[:] = 0
            view[WIDTH - 2], view[WIDTH - 1] = own[VX] / TOP_SPEED, own[VY] / TOP_SPEED
            for index in range(things.shape[1]):
                dx, dy = things[game, index, X] - own[X], things[game, index, Y] - own[Y]
                squared = dx * dx + dy * dy
                if index == hunter or squared > SIGHT * SIGHT:
                    continue
                kind = HUNTER if index < hunters else PREY if index < hunters + prey else TOXIN
                nearness = 1 - max(math.sqrt(squared) - RADIUS, 0.0) / (SIGHT - RADIUS)
                least = math.sqrt(squared - RADIUS * RADIUS) if squared > RADIUS * RADIUS else -SIGHT
                for ray in range(RAYS):
                    if dx * DIRECTIONS[ray, 0] + dy * DIRECTIONS[ray, 1] >= least:
                        view[3 * ray + kind] = max(view[3 * ray + kind], nearness)


KERNELS = Kernels([begin, move, look], helpers=[_place, _within, _travel, _meet])
