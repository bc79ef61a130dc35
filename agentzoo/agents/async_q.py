"""Asynchronous one-step and n-step Q-learning (Mnih et al. 2016)."""

from __future__ import annotations

import contextlib
import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import psutil

from agentzoo.agent import Origin
from agentzoo.agents.actors import Actors, Board, News
from agentzoo.agents.q_agent import QAgent
from agentzoo.agents.q_settings import AsyncQSettings
from agentzoo.children import Pipe
from agentzoo.errors import UsageError
from agentzoo.learning.shared import SharedNetwork
from agentzoo.models.network import Network

if TYPE_CHECKING:
    from agentzoo.running.run import Run

MOST_ACTORS_UNASKED, RECENT_EPISODES = 8, 100
#: How often an actor reports, in seconds.
NEWS_EVERY = 0.05
#: Observations set the scale of the inputs once in this many updates.
SCALE_EVERY = 16


class AsyncQAgent(QAgent):
    """Actors in processes of their own train one shared network, with no replay and without waiting for each other."""

    Settings = AsyncQSettings
    defaults = {"num_envs": 1, "device": "cpu", "learning_rate_final": 0.0, "hidden": (64, 64)}
    image_defaults = {"hidden": (256,), "learning_rate": 3e-4}
    _checkpointed = (*QAgent._checkpointed, "_final_epsilons", "_actor_steps", "_actor_returns")

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        super().__init__(observation_space, action_space, seed=seed, **settings)
        self.settings.train_every = self.settings.rollout * self.settings.action_repeat  # when it learns as it plays
        self._shared: SharedNetwork | None = None
        self._vectors: np.ndarray | None = None
        self._target_copies = 0
        self._final_epsilons: list[float] = []
        self._actor_steps: list[int] = []
        self._actor_returns: list[list[float]] = []

    def check_trainable(self) -> None:
        super().check_trainable()
        settings = self.settings
        if settings.noisy or settings.overlap:
            raise UsageError("async-q takes neither noisy nor overlap: its actors explore and step on their own.")
        if len(settings.actor_epsilons) != len(settings.actor_odds) or not sum(settings.actor_odds):
            raise UsageError("actor_odds needs one chance for each of actor_epsilons, and not all 0.")

    def replay(self, batch_size: int | None = None) -> float | None:
        """Learn from the rollout if it is whole, and return the loss; else None."""
        return self._update_if_due()

    def report(self) -> dict[str, Any]:
        scores = [float(np.mean(returns)) if returns else None for returns in self._actor_returns]
        found = {"actor_epsilons": self._final_epsilons, "actor_steps": self._actor_steps, "actor_scores": scores}
        return found if scores else {}

    @property
    def shared(self) -> SharedNetwork:
        network = self.network
        if self._shared is None:
            self._shared = SharedNetwork(network, self._vectors)
        return self._shared

    def learn(self, run: Run) -> None:
        """Only watches: it counts the actors' steps, and scores and saves copies of their network."""
        if not self._final_epsilons:
            self._draw_epsilons()
        vectors, first_step = self.shared.vectors, run.steps
        network = self.network
        offset = np.zeros(network.input_shape) if network.offset is None else network.offset
        with contextlib.closing(Actors(vectors, offset, len(self._final_epsilons))) as actors:
            actors.board.tell(run.progress, first_step, run.plan.budget.steps or math.inf)
            with run.untimed():
                actors.start(_act, [self._role(run, actor) for actor in range(len(self._final_epsilons))])
            try:
                while run.keep_going():
                    self._take_in(run, actors.news())
                    actors.board.progress = run.progress
                    self._copy_from(actors.board)
                self._take_in(run, actors.stop())
            finally:
                self._copy_from(actors.board)

    def _copy_from(self, board: Board) -> None:
        self.shared.vectors[:] = board.vectors
        self._take_offset(board)
        self._apply_unit()

    def _take_offset(self, board: Board) -> None:
        if board.offset.any():
            self.network.offset = board.offset.copy()

    def fit_to_budget(self, steps: int) -> None:
        """Its rounds are as close together as they can be."""

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {
            "_shared": None,
            "_vectors": self._shared.vectors if self._shared else self._vectors,
        }

    def _role(self, run: Run, actor: int) -> _Role:
        spaces, settings = (self.observation_space, self.action_space), msgspec.structs.asdict(self.settings)
        state, seed = self.get_state() | {"shared": None}, int(self.rng.integers(1 << 62))
        return _Role(type(self), spaces, settings, state, run.environments_for(actor), seed, self.updates, self.origin)

    def _draw_epsilons(self) -> None:
        settings = self.settings
        count = settings.actors or min(psutil.cpu_count(logical=False) or 1, MOST_ACTORS_UNASKED)
        chances = np.divide(settings.actor_odds, sum(settings.actor_odds))
        self._final_epsilons = self.rng.choice(settings.actor_epsilons, count, p=chances).tolist()
        self._actor_steps, self._actor_returns = [0] * count, [[] for _ in range(count)]

    def _take_in(self, run: Run, reports: list[News]) -> None:
        for news in reports:
            run.log(**news.figures)
            run.count(news.steps, news.episodes)
            self.steps, self.progress, self.updates = run.steps, run.progress, self.updates + news.updates
            self._actor_steps[news.actor] += news.steps
            returns = self._actor_returns[news.actor]
            returns[:] = [*returns, *(episode.total for episode in news.episodes)][-RECENT_EPISODES:]
            if news.scale is not None and self._scale is not None:
                self._scale.state = news.scale
            if news.unit is not None and self._unit is not None and news.unit.count > self._unit.count:
                self._unit = news.unit

    def _capacity(self, lanes: int) -> int:
        return int(self.settings.rollout * lanes)

    def _rows_per_round(self) -> int:
        return self._capacity(self.settings.num_envs)

    def _warming_up(self) -> bool:
        return len(self.memory) < self.memory.capacity

    def _round(self) -> float:
        settings, memory, shared = self.settings, self.memory, self.shared
        batch = memory.gather(memory.in_order(), settings.gamma, settings.n_step)
        if self._scale is not None and (self.updates < SCALE_EVERY or self.updates % SCALE_EVERY == 0):
            self._scale.update(batch.inputs)
        self._apply_unit()
        # Each actor copies when it sees the count pass a mark, so within one rollout of the others.
        if (due := self.steps // settings.target_every) > self._target_copies:
            self._target_copies = due
            shared.copy_to_target()
        loss, mean_q = shared.update(batch, self._learning_rate(), settings)
        self._figures, self.updates = {"loss": loss, "mean_q": mean_q}, self.updates + 1
        return loss

    def _adopt(self, network: Network) -> None:
        super()._adopt(network)
        self._shared, self._vectors, self._target_copies = None, None, 0

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"shared": self.shared.vectors}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._shared = SharedNetwork(self.network, state["shared"])
        self._target_copies = self.steps // self.settings.target_every


@dataclass
class _Role:
    """All that an actor needs to become a copy of the agent."""

    kind: type[AsyncQAgent]
    spaces: tuple[Any, Any]
    settings: dict[str, Any]
    state: dict[str, Any]
    environments: Callable[..., Any]
    seed: int
    updates: int
    origin: Origin


def _act(pipe: Pipe, actor: int, board: Board, role: _Role) -> None:
    """An actor's whole life, in its own process."""
    import agentzoo.learning.traced  # noqa: F401 (so that the import is over before the clock starts)

    agent = role.kind(*role.spaces, seed=role.seed, **role.settings)
    agent.set_state(role.state | {"shared": board.vectors, "memory": None, "history": None})
    agent.updates, agent.origin = role.updates, role.origin
    settings, news = agent.settings, News(actor)
    settings.epsilon_final = agent._final_epsilons[actor]
    if actor:
        agent._scale = None  # the first actor keeps the scale for all

    def count(steps: int, episodes: list[Any]) -> None:
        board.steps[actor] += steps
        news.steps += steps
        news.episodes += episodes

    with contextlib.closing(role.environments(settings.num_envs, count)) as envs:
        agent._memory = agent._new_memory(envs.size)
        pipe.send(None)
        told, decisions = time.perf_counter(), itertools.count(1)
        while board.wants_steps():
            agent.progress = board.progress
            epsilon, agent.steps = agent._collect(envs), board.total_steps
            if next(decisions) % settings.rollout == 0:
                if actor:
                    agent._take_offset(board)
                agent._round()
                if not actor and agent.network.offset is not None:
                    board.offset[:] = agent.network.offset
                news.updates += 1
            if time.perf_counter() - told > NEWS_EVERY:
                news.figures = agent._figures | {"epsilon": epsilon}
                news.scale, news.unit = None if agent._scale is None else agent._scale.state, agent._unit
                pipe.send(news)
                told, news = time.perf_counter(), News(actor)
        news.unit = agent._unit
        pipe.send(news)
        pipe.send(None)
