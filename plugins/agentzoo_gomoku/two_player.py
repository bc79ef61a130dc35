"""Gomoku for two, as a PettingZoo AEC environment."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from agentzoo.games import ONLY_GAME, PLAYING, require_choice, require_number
from agentzoo_gomoku.board import OTHER, OWN, swapped
from agentzoo_gomoku.env import Boards

BLACK, WHITE = "black_0", "white_0"


class TwoPlayerGomoku(AECEnv):
    """Each player observes a dict: `observation`, the board with 1 for its own stones, and `action_mask`."""

    metadata = {"name": "gomoku_v0", "render_modes": ["ansi", "rgb_array"], "render_fps": 2, "is_parallelizable": False}

    def __init__(self, size: int = 9, render_mode: str | None = None):
        require_choice("render_mode", render_mode, (None, "ansi", "rgb_array"))
        self.games, self.render_mode, self.possible_agents = Boards(1, size), render_mode, [BLACK, WHITE]
        seen = {"observation": self.games.observation_space, "action_mask": spaces.Box(0, 1, (size * size,), np.int8)}
        self.observation_spaces = {player: spaces.Dict(seen) for player in self.possible_agents}
        self.action_spaces = {player: spaces.Discrete(size * size) for player in self.possible_agents}

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.games.status[0] = PLAYING
        self.games.restart(ONLY_GAME)
        self.agents, self.agent_selection = [BLACK, WHITE], BLACK
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos: dict[str, dict[str, Any]] = {player: {} for player in self.agents}

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        board = self.games.observe(ONLY_GAME)[0]
        return {"observation": board if agent == BLACK else swapped(board), "action_mask": self.games.masks()[0]}

    def step(self, action: Any) -> None:
        player, games = self.agent_selection, self.games
        if self.terminations[player]:
            self._was_dead_step(action)
            return
        require_number("action", action, 0, games.size**2 - 1, whole=True)
        games.place(OWN if player == BLACK else OTHER, ONLY_GAME, np.array([action], np.int64))
        if games.status[0] != PLAYING:
            self.rewards = {BLACK: float(games.outcomes[0]), WHITE: 0 - float(games.outcomes[0])}
            self.terminations = dict.fromkeys(self.agents, True)
            self.infos[player]["illegal_move"] = bool(games.illegal[0])
            self._accumulate_rewards()
        self.agent_selection = WHITE if player == BLACK else BLACK

    def render(self) -> Any:
        return self.render_mode and self.games.render(0, self.render_mode)

    def close(self) -> None:
        """It holds nothing."""
