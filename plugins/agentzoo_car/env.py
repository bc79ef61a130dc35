"""car-v0: a batch of simulated cars."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agentzoo.games import TERMINATED, TRUNCATED, BatchedGames, Games, SingleGame, number_options, require_number
from agentzoo.viewing import Canvas
from agentzoo_car import rules

MAX_LAG = 10


class Cars(Games):
    """Drive to the centre of a round arena of radius 1, and stay there.

    The car moves 0.04 a step and turns on a radius of 0.3, each with up to 10% of noise. It starts 0.3 to 0.8
    from the centre, facing anywhere.

    ## Observation Space
    Its bearing from the centre and its heading, both anticlockwise from the right and divided by π; and its radius.

    ## Action Space
    Stop; forward straight, left or right; reverse straight, left or right.

    ## Rewards
    100 × the fall in radius; −10 for leaving.

    ## Episode End
    Leaving terminates. Truncation after 200 steps; the car has arrived if it is then within 0.1 of the centre.

    ## Arguments
    - `lag`: the observation is this many steps old, as a camera's is; or a list, from which each episode draws one.
    - `steps`: a shorter episode. Training on one spends less time parked.
    """

    metadata = {
        "render_modes": ["rgb_array"],
        "render_fps": 15,
        "metrics": rules.METRICS,
        "harmless_args": ["lag", "steps"],
        "always_ends": True,
        "keys": {"w": 1, "a": 2, "d": 3, "s": 4, "z": 5, "c": 6},
    }

    def __init__(self, count: int, lag: int | Sequence[int] = 0, steps: int = rules.STEPS):
        super().__init__(count)
        require_number("steps", steps, 1, rules.STEPS, whole=True)
        self._last_step = steps
        self._lag_options = number_options("lag", lag, 0, MAX_LAG, whole=True)
        self.observation_space, self.action_space = rules.make_spaces()
        self.poses, self._tracks = np.zeros((count, 3)), np.zeros((count, rules.STEPS + 1, 3))
        self._steps, self._lags = np.zeros((2, count), np.int64)
        rules.KERNELS.compile(count)

    def restart(self, games: np.ndarray) -> None:
        rules.KERNELS.run(rules.place, self.poses, self.streams, games)
        self._lags[games] = [self.draw(game, self._lag_options) for game in games.tolist()]
        self._steps[games], self._tracks[games, 0] = 0, self.poses[games]

    def move(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        before = rules.radii(self.poses[games])
        rules.KERNELS.run(rules.drive, self.poses, self.streams, games, rules.CONTROLS[actions])
        self._steps[games] += 1
        self._tracks[games, self._steps[games]] = self.poses[games]
        radii = rules.radii(self.poses[games])
        rewards[games] = rules.rewards(before, radii)
        self.status[games[self._steps[games] == self._last_step]] = TRUNCATED
        self.status[games[radii > 1]] = TERMINATED

    def observe(self, changed: np.ndarray) -> np.ndarray:
        return rules.observe(self._tracks[np.arange(len(self.poses)), np.maximum(self._steps - self._lags, 0)])

    def metrics(self) -> dict[str, np.ndarray]:
        return rules.metrics(rules.radii(self.poses))

    def render(self, game: int, mode: str) -> Any:
        canvas, track = Canvas(2.2, 2.2, 480, "#e5e7eb"), self._tracks[game, : self._steps[game] + 1]
        canvas.disc((1.1, 1.1), 1, "white")
        canvas.disc((1.1, 1.1), rules.ARRIVED_WITHIN, "#bbf7d0")
        points = track[:, :2] * (1, -1) + 1.1
        canvas.line(points, 0.012, "#93c5fd")
        corners = np.array([0.08, -0.05 + 0.04j, -0.05 - 0.04j]) * np.exp(-1j * track[-1, 2])
        canvas.polygon(points[-1] + np.c_[corners.real, corners.imag], "#2563eb")
        canvas.text((0.03, 0.03), f"step {self._steps[game]}")
        return canvas.picture()


class CarEnv(SingleGame):
    rules = Cars


class CarVectorEnv(BatchedGames):
    rules = Cars
