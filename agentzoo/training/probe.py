"""What a little random play tells of an environment: what a step costs, and whether it hides part of its state."""

import contextlib
import copy
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Env, Space

from agentzoo.games.seeds import TRIAL_SEEDS
from agentzoo.games.vectors import MASK, take_step
from agentzoo.models.encoders import Encoder
from agentzoo.registry.agents import agent_class
from agentzoo.registry.environments import Environment

TIMED_STEPS, TIMED_SECONDS = 9, 0.2
#: A step of this many seconds is dearer than several updates.
DEAR_FROM = 3e-3
#: The search for hidden state takes these steps and looks this far back.
STEPS, HISTORY = 1500, 4
#: It is for up to this many numbers in an observation and an action, and steps of up to these seconds.
MOST_NUMBERS, SEARCHED_UP_TO = 16, 5e-4
#: The past matters if the present leaves this share of something unexplained, and with the past half of that.
UNEXPLAINED, GAIN = 0.25, 2


@dataclass
class Probe:
    spaces: tuple[Space[Any], Space[Any]]
    seconds_per_step: float
    needs_history: bool = False


def probe(environment: Environment, look_for_hidden_state: bool) -> Probe:
    """The cost is a median, which passes over a first step that compiles or connects."""
    with contextlib.closing(environment.make()) as env:
        steps, times = _random_steps(env), list[float]()
        while len(times) < TIMED_STEPS and sum(times[1:]) <= TIMED_SECONDS:
            times.append(next(steps).seconds)
        found = Probe((env.observation_space, env.action_space), max(float(np.median(times)), 1e-9))
        if look_for_hidden_state and found.seconds_per_step < SEARCHED_UP_TO:
            with contextlib.suppress(Exception):  # training meets the same fault, and has a checkpoint to leave
                found.needs_history = _hides_state(steps, found.spaces)
    return found


class _Step(NamedTuple):
    seen: Any
    action: Any
    reward: float
    following: Any
    #: Its place in its episode, from 1.
    age: int
    seconds: float


def _random_steps(env: Env[Any, Any]) -> Iterator[_Step]:
    random = agent_class("random")(env.observation_space, env.action_space, seed=0)
    for seed in itertools.count(TRIAL_SEEDS):
        observation, info = env.reset(seed=seed)
        for age in itertools.count(1):
            seen, action = copy.deepcopy(observation), random.act(observation, (info or {}).get(MASK))
            started = time.perf_counter()
            observation, reward, terminated, truncated, info = take_step(env, action)
            yield _Step(seen, action, reward, observation, age, time.perf_counter() - started)
            if terminated or truncated:
                break


def _hides_state(steps: Iterator[_Step], spaces: tuple[Space[Any], Space[Any]]) -> bool:
    observations, actions = map(Encoder, spaces)
    if len(observations.measured) + len(actions.measured) > MOST_NUMBERS:
        return False
    rows = []
    for step in itertools.islice(steps, STEPS):
        seen, following = (observations.one(x).ravel().astype(float) for x in (step.seen, step.following))
        rows.append((seen, actions.one(step.action).ravel(), np.append(following - seen, step.reward), step.age))
    return past_matters(*map(np.array, zip(*rows, strict=True)))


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
