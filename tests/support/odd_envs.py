"""A small game with a switch for each odd thing that users' environments do."""

import time

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from agentzoo.teams import register_parallel

ODDITIES = ("mask", "array", "c_int_seed", "single", "single_at_reset", "floats_as_bytes", "loose_shape", "no_info")
LENGTH = 10


class Odd(gymnasium.Env):
    """The sign of the signal names the action that pays `scale`. It is shown as `offset ± spread`."""

    holders = set()

    def __init__(self, odd=(), scale=1.0, offset=0.0, spread=1.0, continuous=False, seconds=0.0, length=LENGTH):
        self.odd, self.scale, self.offset, self.spread = odd, scale, offset, spread
        self.seconds, self.length = seconds, length
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
        if "floats_as_bytes" in odd:
            self.observation_space, self.offset, self.spread = spaces.Box(0, 255, (1,), np.uint8), 0.5, 0.25
        self.hold("single")

    def hold(self, oddity):
        if oddity in self.odd:
            if self.holders - {id(self)}:
                raise OSError("the port is taken")
            self.holders.add(id(self))

    def close(self):
        self.holders.discard(id(self))

    def show(self):
        self.sign = self.np_random.choice([-1.0, 1.0])
        observation = np.array([self.offset + self.sign * self.spread])
        masked = "mask" in self.odd and self.sign > 0 and isinstance(self.action_space, spaces.Discrete)
        info = {"action_mask": np.ones(2, np.int8)} if masked else None if "no_info" in self.odd else {}
        return observation[None] if "loose_shape" in self.odd and self.moves else observation, info

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hold("single_at_reset")
        if "c_int_seed" in self.odd and seed is not None:
            np.int32(seed)
        self.moves = 0
        return self.show()

    def step(self, action):
        time.sleep(self.seconds) if self.seconds else None
        reward, self.moves = self.scale * float((np.ravel(action)[0] > 0) == (self.sign > 0)), self.moves + 1
        observation, info = self.show()
        outcome = reward, self.moves == self.length, False
        return observation, *([np.array([one]) for one in outcome] if "array" in self.odd else outcome), info


class OddPair(ParallelEnv):
    """Two members, who each play that game for half the pay."""

    metadata, possible_agents = {}, ["left", "right"]

    def __init__(self, odd=(), scale=1.0, **arguments):
        shared = tuple(one for one in odd if not one.startswith("single"))
        self.games = {"left": Odd(odd, scale / 2, **arguments), "right": Odd(shared, scale / 2, **arguments)}

    def observation_space(self, agent):
        return self.games[agent].observation_space

    def action_space(self, agent):
        return self.games[agent].action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.games)
        return self.by_name([game.reset(seed=seed and seed >> i) for i, game in enumerate(self.games.values())])

    def step(self, actions):
        outcome = self.by_name([game.step(actions[name]) for name, game in self.games.items()])
        self.agents = [name for name in self.agents if not outcome[2][name]]
        return outcome

    def by_name(self, rows):
        return tuple(dict(zip(self.games, column, strict=True)) for column in zip(*rows, strict=True))

    def close(self):
        self.games["left"].close()


gymnasium.register("test/Odd-v0", Odd)
register_parallel("test/OddPair-v0", OddPair)
