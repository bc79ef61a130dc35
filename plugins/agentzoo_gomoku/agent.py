"""The gomoku agent: a policy and value network, tree search, and a check for forced wins."""

import time
from typing import Annotated, Any

import msgspec
import numpy as np
from gymnasium import Space, spaces
from threadpoolctl import ThreadpoolController

import agentzoo
from agentzoo import learning, models, setting
from agentzoo_gomoku import network as networks
from agentzoo_gomoku.board import EMPTY, MAX_SIZE, MIN_SIZE, OTHER, PLANES, five_points, planes_of
from agentzoo_gomoku.search import Search
from agentzoo_gomoku.self_play import SelfPlay

LEAVES_AT_ONCE, MAX_SIMULATIONS = 16, 200_000
#: Positions that the check for a forced win may visit, for each second and each simulation.
CHECKED_PER_SECOND, CHECKED_PER_SIMULATION = 20_000, 10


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
    device: agentzoo.Device = "auto"


class GomokuAgent(agentzoo.Agent):
    """A policy and value network on line patterns, trained by self-play, with tree search and a forced-win check."""

    Settings = GomokuSettings

    def __init__(self, observation_space: Any, action_space: Any, **settings: Any):
        super().__init__(observation_space, action_space, **settings)
        if reason := self.misfit(self.observation_space, self.action_space):
            raise agentzoo.UsageError(f"GomokuAgent {reason}.")
        self.size = (self.observation_space.shape or (0,))[0]
        self.network = networks.build(self.size, self.settings.channels, self.settings.blocks, self.rng)
        self._search: Search | None = None
        self._self_play: SelfPlay | None = None
        self._learner: Any = None
        self._threads, self._steps = ThreadpoolController(), 0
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

    @property
    def is_untrained(self) -> bool:
        return not self.updates and self.origin.updates == 0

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
        with self._threads.limit(limits=1, user_api="blas"):  # the products are too small to share
            search.start(board[None], self.network, max(budget, 1))
            for _ in range(simulations or self.capacity // LEAVES_AT_ONCE):
                before, now = now, time.perf_counter()
                longest, done = max(longest, now - before), search.simulations
                if search.is_settled or (done >= simulations if simulations else now + 2 * longest > deadline):
                    break
                search.grow(min(LEAVES_AT_ONCE, 1 + done // 8, (simulations or self.capacity) - done))
        return int(search.roots().best()[0])

    def learn(self, run: agentzoo.Run) -> None:
        with run.untimed():
            learner, games = self._training()
        settings, self._steps = self.settings, run.steps
        while run.keep_going():
            run.count(settings.num_envs, games.move(self.network, self.rng))
            self._steps = run.steps
            if len(games) >= settings.batch_size:
                batch = games.sample(settings.updates * settings.batch_size, self.rng)
                rate = learning.linear(settings.learning_rate, settings.learning_rate / 20, run.progress)
                # The value's squared error is halved in the learner, and should weigh as much as the policy's.
                outcome = learner.update(batch._replace(weights=2 * batch.weights), settings.updates, rate, 0, self.rng)
                self.updates += settings.updates
                run.log(loss=outcome.loss, mean_q=outcome.mean_q)

    def _training(self) -> tuple[Any, SelfPlay]:
        settings = self.settings
        if self._self_play is None:
            rule = learning.Rule(gradient_clip=10, device=settings.device, precision="float32")
            self._learner = learning.Learner(self.network, rule, settings.batch_size)
            self._self_play = SelfPlay(self.size, settings.num_envs, settings.train_simulations, settings.buffer_size)
        return self._learner, self._self_play

    def get_state(self) -> dict[str, Any]:
        games = self._self_play
        trained = None if games is None else {"learner": self._learner.get_state(), "self_play": games.state}
        return {"network": models.to_state(self.network), "training": trained, "steps": self._steps}

    def set_state(self, state: dict[str, Any]) -> None:
        self.network, self._self_play = models.from_state(state["network"]), None
        self._steps = state.get("steps", 0)  # checkpoints up to 0.2.0 have none
        if state["training"]:
            learner, games = self._training()
            learner.set_state(state["training"]["learner"])
            games.state = state["training"]["self_play"]

    def save(self, path: Any) -> None:
        models.write_model(path, self.network, self.description(self._steps))

    @classmethod
    def read_origin(cls, weights: Any, settings: dict[str, Any]) -> agentzoo.Origin | None:
        return agentzoo.DQNAgent.read_origin(weights, settings)

    def load(self, path: Any) -> None:
        network, origin = models.load_network(path), self.read_origin(path, {})
        side = network.input_shape[0]
        if network.input_shape != (side, side, PLANES) or network.output_shape != (side * side + 1,):
            raise agentzoo.WeightsError(f"Cannot use {path}: it is not a network of the gomoku agent.")
        assert origin is not None
        self.network, self.origin = networks.resized(network, self.size), origin
        self._self_play, self._steps, self.updates, self.learning = None, 0, 0, False
