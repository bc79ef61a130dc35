"""hunters-v0: a batch of fields."""

import functools
from typing import Any

import numpy as np
from gymnasium import spaces

from agentzoo.games import BatchedGames, Games, SingleGame, require_number
from agentzoo.teams import PRESENT, REWARDS, JointObservations, Member, return_name
from agentzoo.viewing import Canvas
from agentzoo_hunters import rules

MAX_HUNTERS, MAX_THINGS = 31, 1000
HUNTER_COLOUR, PREY_COLOUR, TOXIN_COLOUR = "#2563eb", "#16a34a", "#dc2626"


class Hunters(Games):
    """Prey is caught only when two hunters are within 32 px of it, and a hunter sees 64 px of the 256×256 field.

    This is the joint view; `env.unwrapped.parallel` is the PettingZoo form.

    ## Observation Space
    74 values for each hunter. 24 rays, clockwise from the right, each give the nearness of prey, a hunter and a
    toxin: 1 − max(d − 8, 0) / 56, or 0. Then comes its velocity / 256.

    ## Action Space
    A hunter pushes up, right, down or left, by 64 px/s. The joint action has their choices as digits in base 4.

    ## Rewards
    +1 to each hunter at a catch; −1 to a hunter within 16 px of a toxin. The joint reward is the sum, and
    `info["rewards"]` has each hunter's.

    ## Episode End
    Truncation after 1,000 steps, each two ticks of 1/30 s.

    ## Arguments
    `hunters`, `prey` and `toxins`: how many there are.
    """

    metadata = {
        "render_modes": ["rgb_array"],
        "render_fps": 15,
        "metrics": ["captures", "poisoned"],
        "harmless_args": ["hunters", "prey", "toxins"],
        "always_ends": True,
        "team": True,
    }

    def __init__(self, count: int, hunters: int = 2, prey: int = 10, toxins: int = 0):
        super().__init__(count)
        require_number("hunters", hunters, 2, MAX_HUNTERS, whole=True)
        require_number("prey", prey, 0, MAX_THINGS, whole=True)
        require_number("toxins", toxins, 0, MAX_THINGS, whole=True)
        self.hunters, self.prey = hunters, prey
        self.members = [Member(f"hunter_{number}", rules.WIDTH, 4) for number in range(hunters)]
        self.observation_space = JointObservations(-1, 1, self.members)
        self.action_space = spaces.Discrete(4**hunters)
        self.things = np.zeros((count, hunters + prey + toxins, 4))
        self._tallies = np.zeros((count, 3), np.int64)
        self._pay, self._returns = np.zeros((2, count, hunters))
        self._views = np.zeros((count, hunters, rules.WIDTH), np.float32)
        rules.KERNELS.compile(count)

    def restart(self, games: np.ndarray) -> None:
        self._tallies[games] = self._returns[games] = 0
        self._pay = np.zeros_like(self._pay)
        rules.KERNELS.run(rules.begin, self.things, self.hunters, self.streams, games)

    def move(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        self._pay = np.zeros_like(self._pay)
        arrays = self.streams, self.status, self._tallies
        rules.KERNELS.run(rules.move, self.things, self.prey, *arrays, games, actions, self._pay)
        self._returns += self._pay
        rewards += self._pay.sum(axis=1)

    def observe(self, changed: np.ndarray) -> np.ndarray:
        rules.KERNELS.run(rules.look, self.things, self.prey, changed, self._views)
        return self._views.reshape(len(self._views), -1).copy()

    def infos(self) -> dict[str, np.ndarray]:
        return {REWARDS: self._pay, PRESENT: np.ones(self._pay.shape, bool)}

    def metrics(self) -> dict[str, np.ndarray]:
        returns = {return_name(member.name): self._returns[:, i].copy() for i, member in enumerate(self.members)}
        captures, poisoned = self._tallies[:, [rules.CAPTURES, rules.POISONED]].T
        return {"captures": captures, "poisoned": poisoned, **returns}

    def render(self, game: int, mode: str) -> Any:
        canvas, places = Canvas(rules.SIDE, rules.SIDE, 512), self.things[game, :, :2]
        hunters, prey, toxins = np.split(places, [self.hunters, self.hunters + self.prey])
        for radius, colour in ((rules.SIGHT, "#eef3fe"), (rules.CATCH_WITHIN, "#cfdefc")):
            for place in hunters:
                canvas.disc(place, radius, colour)
        for group, colour in ((prey, PREY_COLOUR), (toxins, TOXIN_COLOUR), (hunters, HUNTER_COLOUR)):
            for place in group:
                canvas.disc(place, rules.RADIUS, colour)
        step, captures, _ = self._tallies[game]
        canvas.text((4, 4), f"step {step}   captures {captures}")
        return canvas.picture()


class HuntersEnv(SingleGame):
    rules = Hunters

    @functools.cached_property
    def parallel(self) -> Any:
        from agentzoo_hunters.parallel import HuntersParallel

        return HuntersParallel(self)


class HuntersVectorEnv(BatchedGames):
    rules = Hunters
