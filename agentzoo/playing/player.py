"""The episode loop. An episode depends only on its seed, whether it is played alone or in a batch."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np

from agentzoo.agent import Agent
from agentzoo.games.launch import start_batch
from agentzoo.games.spaces import has_numbers, width
from agentzoo.games.vectors import MASK, Episode, read_metrics, take_step
from agentzoo.registry.environments import Environment

NATIVE_SLOTS, SERIAL_SLOTS = 1024, 32
#: Environments with observations this large are too heavy to keep many of.
HEAVY_FROM = 10_000

#: Takes episode, step, action, reward, terminated and truncated.
OnStep = Callable[[int, int, Any, float, bool, bool], None]


def play_one(
    env: gymnasium.Env[Any, Any], agent: Agent, seed: int, cap: int | None, index: int, on_step: OnStep | None
) -> Episode:
    if not agent.learning:
        agent.rng = np.random.default_rng([seed, 1])  # not the stream that the environment gets from this seed
    observation, info = env.reset(seed=seed)
    agent.reset()
    total, length, info = 0.0, 0, info or {}
    while True:
        state = copy.deepcopy(observation) if agent.learning else observation  # some reuse their buffer
        action = agent.act(observation, info.get(MASK))
        observation, reward, terminated, truncated, info = take_step(env, action)
        truncated = not terminated and (truncated or length + 1 == cap)
        agent.observe(state, action, reward, observation, terminated, truncated, info.get(MASK))
        if on_step:
            on_step(index, length, action, reward, terminated, truncated)
        total, length = total + reward, length + 1
        if terminated or truncated:
            return Episode(total, length, truncated, read_metrics(env.metadata.get("metrics", ()), info))


class Player:
    """Plays episodes, keeping its environments for the next call."""

    def __init__(
        self, environment: Environment, max_steps: int | None = None, env: gymnasium.Env[Any, Any] | None = None
    ):
        """With `env`, every episode is played in that one, as rendering needs, and its owner closes it."""
        self._environment, self.cap = environment, max_steps or environment.step_cap
        #: Called with the number of steps just taken. It may raise, to give the episodes up.
        self.on_steps: Callable[[int], None] = lambda steps: None
        alone = environment.spec.nondeterministic or environment.metadata.get("costly_copies")
        self._env, self._may_batch = env, env is None and not alone
        #: Whether the cap cut an episode of the latest evaluation.
        self.capped = False
        self._lent = env is not None
        self._batch: Any = None
        self._batch_size = 0

    def play(self, agent: Agent, seeds: Sequence[int], on_step: OnStep | None = None) -> Iterator[Episode]:
        """Episodes in the order of their seeds."""
        slots = min(len(seeds), self._slots(agent))
        if slots == 1:
            yield from self._play_in_turn(agent, seeds, on_step)
            return
        slots, begun = math.ceil(len(seeds) / math.ceil(len(seeds) / slots)), False
        if self._batch_size < slots:
            self.close()
            (self._batch, self._batch_size), begun = start_batch(self._environment, seeds[:slots]), True
            self._may_batch, slots = self._batch_size == slots, self._batch_size
        for first in range(0, len(seeds), slots):
            share = seeds[first : first + slots]
            if first or not begun:
                self._batch.reset(np.arange(len(share)), share)
            yield from self._play_together(agent, len(share), first, on_step)

    def _play_in_turn(self, agent: Agent, seeds: Sequence[int], on_step: OnStep | None) -> Iterator[Episode]:
        def after_step(*step: Any) -> None:
            self.on_steps(1)
            if on_step:
                on_step(*step)

        if self._env is None:
            self.close()
            self._env = self._environment.make()
        for index, seed in enumerate(seeds):
            yield play_one(self._env, agent, seed, self.cap, index, after_step)

    def evaluate(self, agent: Agent, seeds: Sequence[int]) -> np.ndarray:
        """Returns of greedy play, which leaves the agent's learning and its generator as they were."""
        before = agent.learning, agent.evaluating, agent.rng
        agent.learning, agent.evaluating = False, True
        try:
            played = list(self.play(agent, seeds))
            self.capped = any(episode.truncated and episode.length == self.cap for episode in played)
            return np.array([episode.total for episode in played])
        finally:
            agent.learning, agent.evaluating, agent.rng = before

    def can_start(self, seed: int) -> bool:
        """Whether a copy of the environment runs beside those that are open elsewhere."""
        try:
            self._env = self._env or self._environment.make()
            self._env.reset(seed=seed)
        except Exception:
            self._may_batch = False
            self.close()
            return False
        return True

    def close(self) -> None:
        """Playing again makes new environments."""
        if not self._lent:
            for opened in filter(None, (self._env, self._batch)):
                opened.close()
            self._env, self._batch, self._batch_size = None, None, 0

    def _slots(self, agent: Agent) -> int:
        space = agent.observation_space
        if not (self._may_batch and agent.plays_in_batches and has_numbers(space)) or width(space) >= HEAVY_FROM:
            return 1
        usual = NATIVE_SLOTS if self._environment.has_native_batch else SERIAL_SLOTS
        return int(self._environment.metadata.get("max_copies", usual))

    def _play_together(self, agent: Agent, count: int, first: int, on_step: OnStep | None) -> list[Episode]:
        batch, playing = self._batch, np.arange(count)
        agent.reset()
        totals, length = np.zeros(count), 0
        episodes: dict[int, Episode] = {}
        trace = []
        while len(playing):
            actions = agent.act_batch(batch.observations(playing), batch.masks(playing), playing)
            rewards, terminated, truncated = batch.step(playing, actions)
            self.on_steps(len(playing))
            length += 1
            totals[playing] += rewards
            if on_step:
                trace.append((playing, actions, rewards))
            ended = terminated | truncated | (length == self.cap)
            if ended.any():
                for slot, by_rules in zip(playing[ended].tolist(), terminated[ended].tolist(), strict=True):
                    episodes[slot] = Episode(float(totals[slot]), length, not by_rules, batch.metrics(slot))
                playing = playing[~ended]
        ordered = [episodes[slot] for slot in range(count)]
        if on_step:
            _report_in_order(trace, ordered, first, on_step)
        return ordered


def _report_in_order(trace: list[Any], episodes: list[Episode], first: int, on_step: OnStep) -> None:
    slots, actions, rewards = zip(*trace, strict=True)
    order = np.argsort(np.concatenate(slots), kind="stable")
    all_actions = np.concatenate(actions) if isinstance(actions[0], np.ndarray) else [a for row in actions for a in row]
    all_rewards, start = np.concatenate(rewards), 0
    for index, episode in enumerate(episodes, first):
        rows = order[start : start + episode.length]
        start += episode.length
        for step, (row, reward) in enumerate(zip(rows.tolist(), all_rewards[rows].tolist(), strict=True)):
            final = step + 1 == episode.length
            on_step(index, step, all_actions[row], reward, final and not episode.truncated, final and episode.truncated)
