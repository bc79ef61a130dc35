"""The car and its task. A pose is x, y and heading, in arena radii and radians, with y pointing up."""

import math

import numpy as np
from gymnasium import spaces

from agentzoo.kernels import Kernels, uniform

STRIDE, TURNING_RADIUS, NOISE, STEPS = 0.04, 0.3, 0.1, 200
NEAREST_START, FARTHEST_START, ARRIVED_WITHIN = 0.3, 0.8, 0.1
REWARD_FOR_A_RADIUS, LEAVING_REWARD = 100.0, -10.0
#: Throttle (1 is forward) and steering (1 is left): stop, then forward and reverse × straight, left, right.
CONTROLS = np.array([[0, 0], [1, 0], [1, 1], [1, -1], [-1, 0], [-1, 1], [-1, -1]])
METRICS = ["arrived", "left_arena"]


def make_spaces() -> tuple[spaces.Box, spaces.Discrete]:
    low, high = np.array([[-1, -1, 0], [1, 1, 2]], np.float32)
    return spaces.Box(low, high), spaces.Discrete(len(CONTROLS))


def place(poses: np.ndarray, streams: np.ndarray, games: np.ndarray) -> None:
    for game in games:
        radius = NEAREST_START + (FARTHEST_START - NEAREST_START) * uniform(streams[game])
        bearing = 2 * math.pi * uniform(streams[game])
        poses[game, 0], poses[game, 1] = radius * math.cos(bearing), radius * math.sin(bearing)
        poses[game, 2] = 2 * math.pi * uniform(streams[game])


def drive(poses: np.ndarray, streams: np.ndarray, games: np.ndarray, controls: np.ndarray) -> None:
    """A bicycle model with no inertia: an arc, whose length and radius are each off by up to 10%."""
    for game in games:
        stride = controls[game, 0] * STRIDE * (1 + NOISE * (2 * uniform(streams[game]) - 1))
        turn = stride * controls[game, 1] / (TURNING_RADIUS * (1 + NOISE * (2 * uniform(streams[game]) - 1)))
        chord = stride if turn == 0 else stride * math.sin(turn / 2) / (turn / 2)
        poses[game, 0] += chord * math.cos(poses[game, 2] + turn / 2)
        poses[game, 1] += chord * math.sin(poses[game, 2] + turn / 2)
        poses[game, 2] += turn


def radii(poses: np.ndarray) -> np.ndarray:
    return np.hypot(poses[..., 0], poses[..., 1])


def observe(poses: np.ndarray) -> np.ndarray:
    angles = np.stack([np.arctan2(poses[..., 1], poses[..., 0]), poses[..., 2]], axis=-1)
    scaled = ((angles / math.pi + 1) % 2 - 1).astype(np.float32)
    scaled[scaled == 1] = -1
    return np.concatenate([scaled, np.minimum(radii(poses), 2)[..., None]], axis=-1, dtype=np.float32)


def rewards(radius_before: np.ndarray, radius: np.ndarray) -> np.ndarray:
    return np.where(radius > 1, LEAVING_REWARD, REWARD_FOR_A_RADIUS * (radius_before - radius))


def metrics(radius: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(METRICS, (radius <= ARRIVED_WITHIN, radius > 1), strict=True))


KERNELS = Kernels([place, drive])
