"""Environments small enough to have exact answers."""

import os
import signal
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

# A chain of four states: NEXT[state, action], where -1 ends the episode, and what each move pays.
NEXT = np.array([[1, -1], [2, 0], [3, 0], [-1, 1]])
PAY = np.array([[0.0, 0.3], [0.1, 0.0], [-0.2, 0.2], [1.0, 0.0]])


class Chain(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(4))
        return self.state, {}

    def step(self, action):
        reward, following = PAY[self.state, action], NEXT[self.state, action]
        self.state = max(int(following), 0)
        return self.state, reward, bool(following < 0), False, {}


def chain_values(gamma):
    q = np.zeros((4, 2))
    for _ in range(500):
        q = PAY + gamma * np.where(NEXT < 0, 0, q.max(axis=1)[NEXT])
    return q


class Steady(gymnasium.Env):
    """One state that pays 1 a step, and ends after each step in the given way, or never."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def __init__(self, ending=None, poison=None):
        self.ending, self.poison, self.steps = ending, poison, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        values = {"reward": 1.0, "observation": 1.0} | ({self.poison: np.nan} if self.steps > 60 else {})
        observation = np.full(1, values["observation"], np.float32)
        return observation, values["reward"], self.ending == "terminated", self.ending == "truncated", {}


class Masked(gymnasium.Env):
    """Raises on an illegal action. The last action is never legal; action a pays a / 10."""

    observation_space, action_space = spaces.Box(0, 1, (4,)), spaces.Discrete(4, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.deal()

    def deal(self):
        self.mask = np.append(self.np_random.permutation([1, self.np_random.integers(2), 0]), 0).astype(np.int8)
        return self.mask.astype(np.float32), {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action + 1], "an illegal action was taken"
        observation, info = self.deal()
        return observation, action / 10, False, False, info


class Counter(gymnasium.Env):
    """Shows a tag that is unique to the episode and the step number, in one buffer that it reuses."""

    observation_space, action_space = spaces.Box(0, 1e6, (2,)), spaces.Discrete(2)

    def __init__(self):
        self.buffer = np.zeros(2, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.buffer[:] = self.np_random.integers(1e6), 0
        return self.buffer, {}

    def step(self, action):
        self.buffer[1] += 1
        luck = self.np_random.random()
        return self.buffer, 1.0, luck < 0.15, luck > 0.85, {}


class Cue(gymnasium.Env):
    """Shows one of two fixed observations, then (after `delay` blank ones) pays for the matching action."""

    def __init__(self, cues, answers, observation_space, action_space, delay=0):
        self.cues, self.answers, self.delay = cues, answers, delay
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown, self.waited = int(self.np_random.integers(2)), 0
        return self.cues[self.shown], {}

    def step(self, action):
        assert action in self.action_space
        self.waited += 1
        if self.waited <= self.delay:
            return self.cues[2], 0.0, False, False, {}
        right = np.array_equal(action, self.answers[self.shown])
        return self.cues[0], float(right), True, False, {}


def register_cue(name, observation_space, action_space=None, cues=None, answers=(0, 1), delay=0):
    observation_space.seed(1)
    cues = cues or [observation_space.sample() for _ in range(2)]
    action_space = action_space or spaces.Discrete(2)
    gymnasium.register(f"test/{name}-v0", lambda: Cue(cues, answers, observation_space, action_space, delay))
    return f"test/{name}-v0"


gymnasium.register("test/Chain-v0", Chain, max_episode_steps=6)
gymnasium.register("test/Steady-v0", Steady)
gymnasium.register("test/Masked-v0", Masked, max_episode_steps=20)
gymnasium.register("test/Counter-v0", Counter)
gymnasium.register(
    "test/Masked0-v0",
    lambda: gymnasium.wrappers.TransformAction(Masked(), lambda a: a - 1, spaces.Discrete(4)),
    max_episode_steps=20,
)


class Dot(gymnasium.Env):
    """A large colour picture with a dot on the left or the right. Naming its side pays 1, for three steps."""

    def __init__(self, height=100):
        self.observation_space, self.action_space = spaces.Box(0, 255, (height, 120, 3), np.uint8), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.draw(), {}

    def draw(self):
        self.side, picture = int(self.np_random.integers(2)), np.full(self.observation_space.shape, 60, np.uint8)
        picture[4:24, 20 + 60 * self.side : 40 + 60 * self.side] = 250, 200, 0
        return picture

    def step(self, action):
        self.steps, reward = self.steps + 1, float(action == self.side)
        return self.draw(), reward, self.steps == 3, False, {}


class Mortal(Steady):
    """Pays 1 a step, and loses one of its three lives at each."""

    def reset(self, **arguments):
        self.lives = 3
        return super().reset(**arguments)[0], {"lives": self.lives}

    def step(self, action):
        self.lives -= 1
        return np.ones(1, np.float32), 1.0, self.lives == 0, False, {"lives": self.lives}


class Fragile(Counter):
    """After 40 steps, while a file named `fuse` exists, it raises or kills its process, as that file says."""

    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps > 40 and Path("fuse").exists():
            if Path("fuse").read_text() == "raise":
                raise RuntimeError("the simulator broke")
            os.kill(os.getpid(), signal.SIGKILL)
        return super().step(action)


for _kind in (Dot, Mortal, Fragile):
    gymnasium.register(f"test/{_kind.__name__}-v0", _kind)
