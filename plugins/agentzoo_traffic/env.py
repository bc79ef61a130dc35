"""traffic-v0: a batch of junctions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from agentzoo.games import BatchedGames, Games, SingleGame, number_options, require_choice, require_number
from agentzoo_traffic import rules


class Traffic(Games):
    """Choose the phase of a junction's signals at each step, so that cars wait as little as they can.

    The junction is 3×3 cells. Each approach (north, east, south, west) has a queue for left turns and one for
    the rest. A first car with a green light enters if no car on another route still needs a cell of its path,
    and takes three steps a cell.

    ## Observation Space
    25 values: for each cell, row by row, whether a car is in it or still has to cross it; then for each queue its
    first car's wait w and its load n, as w / (w + 30) and n / (n + 5).

    ## Action Space
    0: north and south straight. 1: west and east straight. 2 to 5: both queues of north, east, south or west.

    ## Rewards
    The cars admitted − the sum of the first cars' waits / 6,000.

    ## Episode End
    Cars arrive until step 750. The episode terminates once all have left, and is truncated at 1,500.

    ## Arguments
    - `rate`: steps between arrivals.
    - `bias`: the share that comes from the north or south; or a list, from which each episode draws one.
    - `routes`: adds 12 flags, for a first car going left, straight or right from each approach.
    """

    metadata = {
        "render_modes": ["rgb_array"],
        "render_fps": 15,
        "metrics": ["mean_wait", "max_wait", "cars"],
        "harmless_args": ["rate", "bias", "routes"],
        "view_args": ["routes"],
        "always_ends": True,
        "keys": {"w": 2, "d": 3, "s": 4, "a": 5, "q": 0, "e": 1},
    }

    def __init__(self, count: int, rate: int = 3, bias: float | Sequence[float] = 0.5, routes: bool = False):
        super().__init__(count)
        require_number("rate", rate, 1, rules.ARRIVALS_UNTIL, whole=True)
        require_choice("routes", routes, (False, True))
        self._rate, self._bias_options = rate, number_options("bias", bias, 0, 1)
        width = rules.WIDTH + rules.ROUTES * routes
        self.observation_space, self.action_space = spaces.Box(0, 1, (width,)), spaces.Discrete(len(rules.PHASES))
        self.lines = np.zeros((count, rules.QUEUES, rules.ARRIVALS_UNTIL // rate + 1, 2), np.int32)
        self.spans, self.cells = (np.zeros((count, rows, 2), np.int64) for rows in (rules.QUEUES, rules.CELLS))
        self.tallies, self._biases = np.zeros((count, 4), np.int64), np.zeros(count)
        self._phases = np.zeros(count, np.int64)
        self._views = np.zeros((count, width), np.float32)
        self._arrays = self.lines, self.spans, self.tallies, self.streams, self._biases
        rules.KERNELS.compile(count)

    def restart(self, games: np.ndarray) -> None:
        self.spans[games] = self.cells[games] = self.tallies[games] = self._phases[games] = 0
        self._biases[games] = [self.draw(game, self._bias_options) for game in games.tolist()]
        rules.KERNELS.run(rules.begin, *self._arrays, games)

    def move(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        self._phases[games] = actions[games]
        rules.KERNELS.run(rules.move, *self._arrays, games, self.cells, self.status, self._rate, actions, rewards)

    def observe(self, changed: np.ndarray) -> np.ndarray:
        rules.KERNELS.run(rules.look, self.lines, self.spans, self.tallies, self.cells, changed, self._views)
        return self._views.copy()

    def metrics(self) -> dict[str, np.ndarray]:
        """Cars that were never served count with their wait so far."""
        now, cars, total, longest = self.tallies.T.copy()
        for game, queue in np.argwhere((self.status[:, None] > 0) & np.less(*np.moveaxis(self.spans, 2, 0))).tolist():
            waits = now[game] - self.lines[game, queue, slice(*self.spans[game, queue]), rules.ARRIVED]
            total[game], longest[game] = total[game] + waits.sum(), max(longest[game], waits[0])
        return {"mean_wait": total / np.maximum(cars, 1), "max_wait": longest, "cars": cars}

    def render(self, game: int, mode: str) -> Any:
        from agentzoo_traffic.drawing import draw

        queues = [self.lines[game, queue, slice(*span), rules.ROUTE] for queue, span in enumerate(self.spans[game])]
        return draw(self.cells[game], queues, int(self._phases[game]), int(self.tallies[game, rules.STEP]))


class TrafficEnv(SingleGame):
    rules = Traffic


class TrafficVectorEnv(BatchedGames):
    rules = Traffic
