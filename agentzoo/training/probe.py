"""What a little random play tells of an environment: what a step costs, and whether it hides part of its state."""

import contextlib
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space

from agentzoo.games.seeds import TRIAL_SEEDS
from agentzoo.games.spaces import has_numbers, width
from agentzoo.games.vectors import MASK, take_step
from agentzoo.models.encoders import Encoder
from agentzoo.registry.agents import agent_class
from agentzoo.registry.environments import Environment

TIMED_STEPS, TIMED_SECONDS = 9, 0.2
#: A step of this many seconds is dearer than several updates.
DEAR_FROM = 3e-3
#: The search for hidden state takes these steps, looks this far back, and is for up to this many numbers.
STEPS, HISTORY, MOST_NUMBERS = 1500, 4, 16
#: The past matters if the present leaves this share of something unexplained, and with the past a tenth of that.
UNEXPLAINED, GAIN = 0.25, 10


@dataclass
class Probe:
    spaces: tuple[Space[Any], Space[Any]]
    seconds_per_step: float
    needs_history: bool = False


def probe(environment: Environment, look_for_hidden_state: bool) -> Probe:
    """The cost is a median, which passes over a first step that compiles or connects."""
    with contextlib.closing(environment.make()) as env:
        spaces = env.observation_space, env.action_space
        random, times = agent_class("random")(*spaces, seed=0), list[float]()
        is_small = all(has_numbers(one) and width(one) <= MOST_NUMBERS for one in spaces)
        encoders = [Encoder(space) for space in spaces] if is_small and look_for_hidden_state else []
        encoders = encoders if sum(np.prod(encoder.shape) for encoder in encoders) <= MOST_NUMBERS else []
        rows, ages, info, observation, ended = [], [], {}, None, True
        while len(times) < STEPS:
            if ended:
                (observation, info), age = env.reset(seed=TRIAL_SEEDS + len(times)), 0
            action = random.act(observation, (info or {}).get(MASK))
            row = [
                encoder.one(x).ravel().astype(float)
                for encoder, x in zip(encoders, (observation, action), strict=False)
            ]
            started = time.perf_counter()
            observation, reward, terminated, truncated, info = take_step(env, action)
            times.append(time.perf_counter() - started)
            ended, age = terminated or truncated, age + 1
            if encoders:
                rows.append([*row, np.append(encoders[0].one(observation).ravel() - row[0], reward)])
                ages.append(age)
            is_timed = len(times) == TIMED_STEPS or len(times) < TIMED_STEPS and sum(times[1:]) > TIMED_SECONDS
            if is_timed and (not encoders or np.median(times) >= DEAR_FROM / 3):
                return Probe(spaces, max(float(np.median(times)), 1e-9))
    seen, done, outcomes = map(np.array, zip(*rows, strict=True))
    return Probe(spaces, max(float(np.median(times)), 1e-9), past_matters(seen, done, outcomes, np.array(ages)))


def past_matters(seen: np.ndarray, done: np.ndarray, outcomes: np.ndarray, ages: np.ndarray) -> bool:
    """Whether earlier observations predict some outcome far better than the latest alone. `ages` count from 1."""
    rows = np.flatnonzero(ages >= HISTORY)
    if len(rows) < STEPS // 3 or not (np.isfinite(seen).all() and np.isfinite(outcomes).all()):
        return False
    seen, done, outcomes = (_standardised(columns) for columns in (seen, done, outcomes))
    ones = np.ones((len(rows), 1))
    now, past = np.hstack([ones, seen[rows], done[rows]]), np.hstack([seen[rows - back] for back in range(1, HISTORY)])
    present = _products(now, now)
    without = _unexplained(present, outcomes[rows])
    with_past = _unexplained(np.hstack([present, _products(past, np.hstack([ones, done[rows]]))]), outcomes[rows])
    return bool(np.any((without > UNEXPLAINED) & (GAIN * with_past < without)))


def _standardised(columns: np.ndarray) -> np.ndarray:
    spread = columns.std(axis=0)
    return (columns - columns.mean(axis=0)) / np.where(spread > 0, spread, 1)


def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left[:, :, None] * right[:, None]).reshape(len(left), -1)


def _unexplained(features: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """The squared error of a linear fit, on the quarter of the rows that it was not fitted to."""
    fit = np.arange(len(features)) % 4 > 0
    gram = features[fit].T @ features[fit] + 1e-6 * np.eye(features.shape[1])
    errors = features[~fit] @ np.linalg.solve(gram, features[fit].T @ outcomes[fit]) - outcomes[~fit]
    return np.mean(errors**2, axis=0)
