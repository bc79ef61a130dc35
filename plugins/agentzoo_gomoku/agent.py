"""The gomoku agent: a policy and value network, tree search, and a check for forced wins."""

import functools
import time
from typing import Annotated, Any

import msgspec
import numpy as np
from gymnasium import Space, spaces
from threadpoolctl import ThreadpoolController

import agentzoo
from agentzoo import learning, models, setting
from agentzoo.learning import ops
from agentzoo_gomoku import network as networks
from agentzoo_gomoku.board import EMPTY, MAX_SIZE, MIN_SIZE, OTHER, PLANES, five_points, planes_of
from agentzoo_gomoku.search import Search
from agentzoo_gomoku.self_play import SelfPlay

LEAVES_AT_ONCE, MAX_SIMULATIONS = 16, 200_000
#: Positions that the check for a forced win may visit, for each second and each simulation.
CHECKED_PER_SECOND, CHECKED_PER_SIMULATION = 20_000, 10


@agentzoo.includes(learning.LearnerSettings)
class GomokuSettings(agentzoo.Settings, kw_only=True):
    move_time: Annotated[float, setting("Seconds for each move.", "user", gt=0)] = 0.25
    simulations: Annotated[
        Annotated[int, msgspec.Meta(ge=0, le=MAX_SIMULATIONS)] | None,
        setting("A fixed size of search, in place of move_time; 0 is the bare network.", "user"),
    ] = None
    channels: Annotated[int, setting("Width of the convolutions.", "structure", ge=1, le=512)] = 16
    blocks: Annotated[int, setting("Residual 3×3 convolutions.", "structure", ge=0, le=100)] = 2
    num_envs: Annotated[int, setting("Games of self-play at once. A step is one move.", ge=1, le=4096)] = 64
    train_simulations: Annotated[int, setting("Size of each search in self-play and evaluation.", ge=2, le=10_000)] = 48
    buffer_size: Annotated[int, setting("Positions kept.", ge=1000, le=10**7)] = 60_000
    batch_size: Annotated[int, setting("Positions in one update.", ge=1, le=1 << 16)] = 128
    updates: Annotated[int, setting("Updates after each move of all the games.", ge=1, le=1000)] = 3
    learning_rate: Annotated[float, setting("Adam's step size at the start; it falls to a twentieth.", gt=0)] = 4e-3


def policy_and_value_loss(nets: Any, batch: Any, settings: Any) -> tuple[Any, dict[str, Any]]:
    """Silver et al. 2017. A taken cell's target is negative, and it has no share of the softmax."""
    outputs = nets.policy(batch.planes)
    logits, value = outputs[:, :-1], outputs[:, -1]
    logs = ops.log_softmax(ops.where(batch.policies < 0, -1e9, logits), axis=1)
    policy_loss, value_loss = -ops.sum(ops.maximum(batch.policies, 0.0) * logs, axis=1), (batch.values - value) ** 2
    return value_loss + policy_loss, {"policy_loss": policy_loss, "value_loss": value_loss, "mean_q": value}


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class GomokuAgent(agentzoo.LearningAgent):
    """A policy and value network on line patterns, trained by self-play, with tree search and a forced-win check."""

    Settings = GomokuSettings
    main_settings = ("move_time", "simulations", "channels", "blocks", "train_simulations")
    defaults = {"precision": "float32"}

    def __init__(self, observation_space: Any, action_space: Any, **settings: Any):
        super().__init__(observation_space, action_space, **settings)
        if reason := self.misfit(self.observation_space, self.action_space):
            raise agentzoo.UsageError(f"GomokuAgent {reason}.")
        self.size = (self.observation_space.shape or (0,))[0]
        self._search: Search | None = None
        #: Self-play's games and positions, which outlast it.
        self._games: dict[str, Any] | None = None
        #: The most simulations for one move, which sets the tree's memory.
        self.capacity = MAX_SIMULATIONS

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        size = (observation_space.shape or (0,))[0]
        fits = MIN_SIZE <= size <= MAX_SIZE and observation_space == spaces.Box(0, OTHER, (size, size), np.uint8)
        return None if fits and action_space == spaces.Discrete(size * size) else "plays gomoku"

    @classmethod
    def example_settings(cls, action_space: Space[Any]) -> dict[str, Any]:
        return {"simulations": 8}

    def act(self, observation: Any, mask: Any = None) -> int:
        board = np.ravel(observation)
        legal = board == EMPTY if mask is None else np.asarray(mask, bool)
        if board.shape != legal.shape or len(board) != self.size**2 or not np.isin(board, (0, 1, 2)).all():
            raise agentzoo.UsageError(f"Expected a {self.size}×{self.size} board of 0, 1 and 2, and a mask to match.")
        simulations = self.settings.train_simulations if self.evaluating else self.settings.simulations
        if simulations != 0 and not board.all():
            move = self.think(board, self.settings.move_time, simulations)
            if legal[move]:
                return move
        return self.glance(board, legal)

    def glance(self, board: np.ndarray, legal: np.ndarray, helped: bool = False) -> int:
        """The bare network's move, which needs no Numba. `helped`, it opens in the centre and makes or blocks fives."""
        if helped and not board.any():
            return self.size // 2 * (self.size + 1)
        planes = planes_of(board[None], self.size, compiled=False)
        urgent = 2e6 * five_points(planes, 0)[0] + 1e6 * five_points(planes, 1)[0] if helped else 0
        return int(np.where(legal, self.network(planes)[0, :-1] + urgent, -np.inf).argmax())

    def prepare(self) -> Search:
        """Compile the search or load it from Numba's cache, so that no move's time goes on that."""
        if self._search is None or self._search.capacity != self.capacity:
            search = Search(self.size, 1, self.capacity, LEAVES_AT_ONCE)
            search.start(np.zeros((1, self.size**2)), self.network, 1)
            self._search = search
        return self._search

    def think(self, board: np.ndarray, seconds: float, simulations: int | None = None) -> int:
        if not board.any():  # the network sees too little of an empty board to tell where its centre is
            return self.glance(board, board == EMPTY, helped=True)
        search = self.prepare()
        now = time.perf_counter()
        deadline, longest = now + seconds, 0.0
        budget = CHECKED_PER_SIMULATION * simulations if simulations else int(CHECKED_PER_SECOND * seconds)
        with _thread_pools().limit(limits=1, user_api="blas"):  # the products are too small to share
            search.start(board[None], self.network, max(budget, 1))
            for _ in range(simulations or self.capacity // LEAVES_AT_ONCE):
                before, now = now, time.perf_counter()
                longest, done = max(longest, now - before), search.simulations
                if search.is_settled or (done >= simulations if simulations else now + 2 * longest > deadline):
                    break
                search.grow(min(LEAVES_AT_ONCE, 1 + done // 8, (simulations or self.capacity) - done))
        return int(search.roots().best()[0])

    def build_networks(self) -> dict[str, Any]:
        return {"policy": networks.build(self.size, self.settings.channels, self.settings.blocks, self.rng)}

    def build_learner(self) -> learning.Learner:
        return learning.Learner(self.networks, [learning.Update("policy", policy_and_value_loss)])

    def environments(self, run: Any) -> SelfPlay:
        settings = self.settings
        with run.untimed():
            games = SelfPlay(self.size, settings.num_envs, settings.train_simulations, settings.buffer_size)
        self._games = games.state = self._games or games.state
        return games

    def iterate(self, run: Any, source: SelfPlay) -> None:
        settings = self.settings
        run.count(settings.num_envs, source.move(self.network, self.rng))
        self.progress = run.progress
        if len(source) >= settings.batch_size:
            self.descend(source.sample(settings.updates * settings.batch_size, self.rng), settings.updates)

    def current_learning_rate(self) -> float:
        if self.settings.learning_rate_final is not None:
            return super().current_learning_rate()
        return learning.linear(self.settings.learning_rate, self.settings.learning_rate / 20, self.progress)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_search": None}

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"self_play": self._games}

    def set_state(self, state: dict[str, Any]) -> None:
        if "training" in state:
            state = _from_first_format(state)
        super().set_state(state)
        self._games = state["self_play"]

    def load(self, path: Any) -> None:
        network, origin = models.load_network(path), self.read_origin(path, {})
        side = network.input_shape[0]
        if network.input_shape != (side, side, PLANES) or network.output_shape != (side * side + 1,):
            raise agentzoo.WeightsError(f"Cannot use {path}: it is not a network of the gomoku agent.")
        assert origin is not None
        self._games = None
        self.start_from({"policy": networks.resized(network, self.size)}, origin)


def _from_first_format(state: dict[str, Any]) -> dict[str, Any]:
    trained = state["training"] or dict.fromkeys(("learner", "self_play"))
    counts = {"steps": state.get("steps", 0), "progress": 0.0, "metrics": {}, "from_weights": True}
    return trained | {
        "name": "policy",
        "network": state["network"],
        "companions": {},
        "precision": None,
        "counts": counts,
    }
