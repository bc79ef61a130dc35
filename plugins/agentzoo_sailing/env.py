"""sailing-v0: a batch of boats."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from agentzoo.games import BatchedGames, Games, SingleGame, number_options
from agentzoo.kernels import uniform
from agentzoo_sailing import rules

MAX_WIND = 15
ANGLES = (-4 * MAX_WIND, rules.HIGHEST_ANGLE + 4 * MAX_WIND)


class Sailing(Games):
    """Keep a rigid sail near its best angle. It stalls at 16° and reattaches only below 6°, and you cannot see which.

    The angle of attack is the heading plus 5°, plus the wind's departure from its mean.

    ## Observation Space
    2×30: the angle of attack and the made-good speed (speed × cos heading), for the last three seconds.

    ## Action Space
    Bear off (+1°) or luff (−1°). A step is a second of ten samples, and the turn comes after the fifth.

    ## Rewards
    The step's mean made-good speed / 2.4. A sample above 29.47° cancels the turn and makes good 1.5 m/s;
    one below 0° cancels it and makes good 0.007.

    ## Episode End
    Truncation after 80 steps.

    ## Arguments
    - `heading` fixes the start. By default it is one of −3, 0, …, 21°; from 12° on, the sail starts stalled.
    - `spread`: each sample's wind is uniform within ± this many degrees.
    - `gust`: from step 40, the wind's mean shifts by a uniform draw within ± this many degrees.

    Each may be a list, from which every episode draws one value.
    """

    metadata = {
        "render_modes": ["rgb_array"],
        "render_fps": 10,
        "metrics": ["stalled_share", "speed"],
        "harmless_args": ["heading", "spread", "gust"],
        "always_ends": True,
        "draws_chart": True,
        "keys": {"d": rules.BEAR_OFF, "a": rules.LUFF},
    }

    def __init__(
        self,
        count: int,
        heading: float | Sequence[float] | None = None,
        spread: float | Sequence[float] = 0.0,
        gust: float | Sequence[float] = 0.0,
    ):
        super().__init__(count)
        self._choices = {
            rules.HEADING: number_options("heading", rules.STARTS if heading is None else heading, -5, 24),
            rules.SPREAD: number_options("spread", spread, 0, MAX_WIND),
            rules.GUST: number_options("gust", gust, 0, MAX_WIND),
        }
        low, high = np.array([ANGLES, (0, rules.REWARD_SPEED)], np.float32).T[:, :, None].repeat(rules.SEEN, axis=2)
        self.observation_space, self.action_space = spaces.Box(low, high), spaces.Discrete(2)
        self.states = np.zeros((count, rules.STATE_WIDTH))
        self._views = np.zeros((count, 2, rules.SEEN), np.float32)
        self._stalls = np.zeros((count, rules.SAMPLES), np.float32)
        #: Angle, made-good speed and stall, for every sample so far.
        self._logs = np.zeros((count, 3, rules.STEPS, rules.SAMPLES), np.float32)
        rules.KERNELS.compile(count)

    def restart(self, games: np.ndarray) -> None:
        self.states[games] = 0
        for game in games.tolist():
            for column, options in self._choices.items():
                self.states[game, column] = self.draw(game, options)
            self.states[game, rules.GUST] *= 2 * uniform(self.streams[game]) - 1
        rules.KERNELS.run(rules.begin, self.states, games, self._views)

    def move(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        steps = self.states[games, rules.STEP].astype(int)
        arrays = self.states, self.streams, self.status
        rules.KERNELS.run(rules.move, *arrays, games, actions, self._views, self._stalls, rewards)
        self._logs[games, :2, steps] = self._views[games, :, -rules.SAMPLES :]
        self._logs[games, 2, steps] = self._stalls[games]

    def observe(self, changed: np.ndarray) -> np.ndarray:
        return self._views.copy()

    def metrics(self) -> dict[str, np.ndarray]:
        steps = np.maximum(self.states[:, rules.STEP], 1)
        return {
            "stalled_share": self.states[:, rules.STALLED_SAMPLES] / steps / rules.SAMPLES,
            "speed": self.states[:, rules.DISTANCE] / steps,
        }

    def render(self, game: int, mode: str) -> Any:
        from agentzoo_sailing.chart import draw

        return draw(*self._logs[game, :, : int(self.states[game, rules.STEP])].reshape(3, -1))


class SailingEnv(SingleGame):
    rules = Sailing


class SailingVectorEnv(BatchedGames):
    rules = Sailing
