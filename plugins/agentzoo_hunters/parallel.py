"""hunters-v0 as a PettingZoo parallel environment."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from agentzoo import UsageError
from agentzoo.teams import REWARDS
from agentzoo_hunters.rules import WIDTH

ByHunter = dict[str, Any]


class HuntersParallel(ParallelEnv):
    def __init__(self, joint: Any):
        self._joint, self.render_mode = joint, joint.render_mode
        self.metadata = {**joint.metadata, "name": "hunters_v0"}
        self.possible_agents = [member.name for member in joint.games.members]
        self.agents: list[str] = []
        self.observation_spaces = {name: spaces.Box(-1, 1, (WIDTH,)) for name in self.possible_agents}
        self.action_spaces: ByHunter = {name: spaces.Discrete(4) for name in self.possible_agents}

    def observation_space(self, agent: str) -> spaces.Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByHunter, ByHunter]:
        self.agents = list(self.possible_agents)
        return self._shared_out(self._joint.reset(seed=seed)[0].reshape(-1, WIDTH)), {name: {} for name in self.agents}

    def step(self, actions: ByHunter) -> tuple[ByHunter, ByHunter, ByHunter, ByHunter, ByHunter]:
        if not all(actions.get(name) in self.action_spaces[name] for name in self.possible_agents):
            raise UsageError(f"Each of {', '.join(self.possible_agents)} needs an action from 0 to 3, not {actions}.")
        digits = [actions[name] for name in self.possible_agents]
        observation, _, _, truncated, info = self._joint.step(np.ravel_multi_index(digits, [4] * len(digits)))
        self.agents = [] if truncated else self.agents
        flags = (dict.fromkeys(self.possible_agents, flag) for flag in (False, truncated))
        seen, rewards = self._shared_out(observation.reshape(-1, WIDTH)), self._shared_out(info[REWARDS].tolist())
        return seen, rewards, next(flags), next(flags), {name: {} for name in self.possible_agents}

    def render(self) -> Any:
        return self._joint.render()

    def _shared_out(self, values: Any) -> ByHunter:
        return dict(zip(self.possible_agents, values, strict=True))
