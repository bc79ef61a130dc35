"""beacon-v0: a task that only a message can solve."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from agentzoo.games import require_number
from agentzoo.viewing import Canvas

ByAgent = dict[str, Any]


class Beacon(ParallelEnv):
    """Only the scout sees which door is right. On the second step the walker picks one, and both get +1 if it is."""

    metadata = {"name": "beacon_v0", "render_fps": 1}

    def __init__(self, doors: int = 4, render_mode: str | None = None):
        require_number("doors", doors, 2, 100, whole=True)
        self.possible_agents, self.render_mode, self._doors = ["scout", "walker"], render_mode, doors
        self._spaces = {name: (spaces.Box(0, 1, (doors + 1,)), spaces.Discrete(doors)) for name in self.possible_agents}
        self._rng = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Box:
        return self._spaces[agent][0]

    def action_space(self, agent: str) -> Any:
        return self._spaces[agent][1]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        self.agents, self._goal, self._step = list(self.possible_agents), self._rng.integers(self._doors), 0
        self._picked = None
        return self._observations(), {name: {} for name in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        self._step += 1
        if over := self._step == 2:
            self.agents, self._picked = [], actions["walker"]
        outcome = (float(self._picked == self._goal), over, False)
        each = [dict.fromkeys(self.possible_agents, value) for value in outcome]
        return self._observations(), *each, {name: {} for name in self.possible_agents}

    def render(self) -> np.ndarray:
        canvas = Canvas(self._doors, 2, 400)
        for door in range(self._doors):
            canvas.box((door + 0.15, 0.1), (door + 0.85, 1.1), "#16a34a" if door == self._goal else "#d1d5db")
        canvas.disc((self._doors / 2, 1.7) if self._picked is None else (self._picked + 0.5, 0.7), 0.2, "#2563eb")
        return canvas.picture()

    def _observations(self) -> ByAgent:
        """Whether the pick is due, then the right door, which the walker sees as zeros."""
        seen = np.zeros((2, self._doors + 1), np.float32)
        seen[:, 0], seen[0, 1 + self._goal] = self._step > 0, 1
        return dict(zip(self.possible_agents, seen, strict=True))
