"""Asynchronous one-step and n-step Q-learning (Mnih et al. 2016)."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
import psutil

from agentzoo.agent import Origin
from agentzoo.agents.actors import Actors, Board, News
from agentzoo.agents.q_agent import QAgent, QSettings
from agentzoo.children import Pipe
from agentzoo.errors import UsageError
from agentzoo.learning import Batch, Learner, Outcome, Update
from agentzoo.learning.shared import SharedWeights
from agentzoo.models.network import INPUT
from agentzoo.runs import RunProtocol
from agentzoo.settings import Share, setting

MOST_ACTORS_UNASKED, RECENT_EPISODES = 8, 100
#: How often an actor reports, in seconds.
NEWS_EVERY = 0.05
#: Observations set the scale of the inputs once in this many updates.
SCALE_EVERY = 16


class AsyncQSettings(QSettings, kw_only=True):
    actors: Annotated[
        Annotated[int, msgspec.Meta(ge=1, le=256)] | None,
        setting("Processes, each with num_envs environments; by default one for each core, up to 8.", "user"),
    ] = None
    rollout: Annotated[
        int, setting("An actor's decisions between its updates, in place of train_every.", ge=1, le=1000)
    ] = 5
    n_step: Annotated[int, setting("Steps of real reward, up to the rollout's end; 1 is one-step.", ge=1, le=1000)] = 5
    target_every: Annotated[int, setting("Steps of all actors between copies to the target network.", ge=1)] = 200
    actor_epsilons: Annotated[tuple[Share, ...], setting("Each actor's final ε is drawn from these.")] = (
        0.1,
        0.01,
        0.5,
    )
    actor_odds: Annotated[tuple[Share, ...], setting("The chance of each of those.")] = (0.4, 0.3, 0.3)


class AsyncQAgent(QAgent):
    """Actors in processes of their own train one shared network, with no replay and without waiting for each other."""

    Settings = AsyncQSettings
    defaults = {"num_envs": 1, "device": "cpu", "learning_rate_final": 0.0, "hidden": (64, 64)}
    image_defaults = {"hidden": (256,), "learning_rate": 3e-4}
    main_settings = ("actors", "hidden", "learning_rate", "gamma", "n_step", "num_envs")
    on_policy = True
    checkpointed = QAgent.checkpointed | {
        name: f"_{name}" for name in ("final_epsilons", "actor_steps", "actor_returns")
    }

    def __init__(self, observation_space: Any, action_space: Any, *, seed: int | None = None, **settings: Any):
        super().__init__(observation_space, action_space, seed=seed, **settings)
        self.settings.train_every = self.settings.rollout * self.settings.action_repeat  # when it learns as it plays
        self._shared: SharedWeights | None = None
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

    def report(self) -> dict[str, Any]:
        scores = [float(np.mean(returns)) if returns else None for returns in self._actor_returns]
        found = {"actor_epsilons": self._final_epsilons, "actor_steps": self._actor_steps, "actor_scores": scores}
        return found if scores else {}

    @property
    def shared(self) -> SharedWeights:
        network = self.network
        if self._shared is None:
            self._shared = SharedWeights(network, self._vectors)
        return self._shared

    def build_learner(self) -> Learner:
        """It only gives gradients: the optimiser's state is shared, like the weights."""
        return Learner(self.networks, [Update("q", self.td_loss, per_row=("error",))])

    def train_round(self) -> Outcome:
        settings, memory, shared = self.settings, self.memory, self.shared
        batch = memory.gather(memory.in_order(), settings.gamma, settings.n_step)
        self.measure(batch.inputs if self.updates < SCALE_EVERY or self.updates % SCALE_EVERY == 0 else None)
        # Each actor copies when it sees the count pass a mark, so within one rollout of the others.
        if (due := self.steps // settings.target_every) > self._target_copies:
            self._target_copies = due
            shared.copy_to_target()
        if self._learner is None and self.learner:
            shared.bind()  # the learner took the weights over as it started
        goals = batch.returns + batch.discounts * batch.best_of(shared.target(batch.next_inputs))
        columns = self._as_learned(Batch.of_targets(batch.inputs, batch.actions, goals).columns())
        gradient, outcome = self.learner.gradient(columns)
        shared.descend(gradient, self.current_learning_rate())
        self.metrics, self.updates = self.metrics | outcome.metrics, self.updates + 1
        return outcome

    def forward(self, inputs: np.ndarray, outputs: Any = None, **more: Any) -> Any:
        """In NumPy, which sees the other actors' updates at once."""
        return self.network(inputs)

    @contextlib.contextmanager
    def collecting(self, run: RunProtocol) -> Iterator[Actors]:
        if not self._final_epsilons:
            self._draw_epsilons()
        vectors, network = self.shared.vectors, self.network
        offset = np.zeros(network.inputs.get(INPUT, 1)) if network.offset is None else network.offset
        with contextlib.closing(Actors(vectors, offset, len(self._final_epsilons))) as actors:
            actors.board.tell(run.progress, run.steps, run.step_limit)
            with run.untimed():
                actors.start(_act, [self._role(run, actor) for actor in range(len(self._final_epsilons))])
            try:
                yield actors
                self._take_in(run, actors.stop())
            finally:
                self._copy_from(actors.board)

    def iterate(self, run: RunProtocol, source: Actors) -> None:
        """This process only watches: it counts the actors' steps, and keeps a copy of their network to score."""
        self._take_in(run, source.news())
        source.board.progress = run.progress
        self._copy_from(source.board)

    def _copy_from(self, board: Board) -> None:
        self.shared.vectors[:] = board.vectors
        self._take_offset(board)
        self.measure(None)

    def _take_offset(self, board: Board) -> None:
        if board.offset.any():
            self.network.offset = board.offset.copy()

    def fit_to_budget(self, steps: int) -> None:
        """Its rounds are as close together as they can be."""

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {
            "_shared": None,
            "_learner_state": None,
            "_vectors": self._shared.vectors if self._shared else self._vectors,
        }

    def _role(self, run: RunProtocol, actor: int) -> _Role:
        spaces, settings = (self.observation_space, self.action_space), msgspec.structs.asdict(self.settings)
        state, seed = self.get_state() | {"shared": None}, int(self.rng.integers(1 << 62))
        return _Role(type(self), spaces, settings, state, run.environments_for(actor), seed, self.updates, self.origin)

    def _draw_epsilons(self) -> None:
        settings = self.settings
        count = settings.actors or min(psutil.cpu_count(logical=False) or 1, MOST_ACTORS_UNASKED)
        chances = np.divide(settings.actor_odds, sum(settings.actor_odds))
        self._final_epsilons = self.rng.choice(settings.actor_epsilons, count, p=chances).tolist()
        self._actor_steps, self._actor_returns = [0] * count, [[] for _ in range(count)]

    def _take_in(self, run: RunProtocol, reports: list[News]) -> None:
        for news in reports:
            self.metrics |= news.metrics
            run.count(news.steps, news.episodes)
            self.steps, self.progress, self.updates = run.steps, run.progress, self.updates + news.updates
            self._actor_steps[news.actor] += news.steps
            returns = self._actor_returns[news.actor]
            returns[:] = [*returns, *(episode.total for episode in news.episodes)][-RECENT_EPISODES:]
            if news.scale is not None and self._scales is not None:
                self._scales.set_state(news.scale)
            if news.unit is not None and self._unit is not None and news.unit.count > self._unit.count:
                self._unit = news.unit

    def _capacity(self, num_envs: int) -> int:
        return int(self.settings.rollout * num_envs)

    def adopt(self, networks: dict[str, Any]) -> None:
        super().adopt(networks)
        self._shared, self._vectors, self._target_copies = None, None, 0

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"shared": self.shared.vectors, "learner": None}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._shared = SharedWeights(self.network, state["shared"])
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
    agent = role.kind(*role.spaces, seed=role.seed, **role.settings)
    agent.set_state(role.state | {"shared": board.vectors, "memory": None, "history": None})
    agent.import_backend()  # before the clock starts
    agent.updates, agent.origin = role.updates, role.origin
    settings, news = agent.settings, News(actor)
    settings.epsilon_final = agent._final_epsilons[actor]
    if actor:
        agent._scales = None  # the first actor keeps the scale for all

    def count(steps: int, episodes: list[Any]) -> None:
        board.steps[actor] += steps
        news.steps += steps
        news.episodes += episodes

    with contextlib.closing(role.environments(settings.num_envs, count)) as envs:
        pipe.send(None)
        told, decisions = time.perf_counter(), itertools.count(1)
        while board.wants_steps():
            agent.progress = board.progress
            agent.collect(envs)
            agent.steps = board.total_steps
            if next(decisions) % settings.rollout == 0:
                if actor:
                    agent._take_offset(board)
                agent.train_round()
                if not actor and agent.network.offset is not None:
                    board.offset[:] = agent.network.offset
                news.updates += 1
            if time.perf_counter() - told > NEWS_EVERY:
                news.metrics = agent.metrics
                news.scale, news.unit = agent._scales and agent._scales.get_state(), agent._unit
                pipe.send(news)
                told, news = time.perf_counter(), News(actor)
        news.unit = agent._unit
        pipe.send(news)
        pipe.send(None)
