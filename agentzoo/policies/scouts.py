"""Random actions that are held for a while (Dabney et al. 2021), to find a goal that dithering never meets."""

from typing import Annotated, Any

import numpy as np

from agentzoo.policies.policy import Policy
from agentzoo.settings import Settings, Share, setting

LONGEST_HOLD = 48
#: Scouts grow fewer until they have seen this many episodes end, or this share of the run is over.
ENOUGH_ENDINGS, LAST_PROGRESS = 16, 0.3


class ScoutSettings(Settings, kw_only=True):
    """Scouts."""

    scouts: Annotated[
        Share, setting("The share of environments that hold random actions, until episodes have been seen to end.")
    ] = 0.0


class Scouts:
    def __init__(self) -> None:
        #: Episodes that have terminated. Where the rewards are flat until a goal, that is how reaching it shows.
        self.endings = 0
        self._held: np.ndarray | None = None
        self._left = np.zeros(0, np.int64)

    def count(self, share: float, environments: int, progress: float) -> int:
        return round(share * environments * max(1 - max(self.endings / ENOUGH_ENDINGS, progress / LAST_PROGRESS), 0))

    def take_over(self, choices: np.ndarray, count: int, policy: Policy, rng: np.random.Generator) -> None:
        """Replace the first `count` choices."""
        if self._held is None or self._held.shape != choices.shape:
            self._held, self._left = choices.copy(), np.zeros(len(choices), np.int64)
        if len(over := np.flatnonzero(self._left[:count] <= 0)):
            self._held[over] = policy.random(len(over), None, rng)
            self._left[over] = rng.integers(1, LONGEST_HOLD + 1, len(over))
        self._left -= 1
        choices[:count] = self._held[:count]

    def get_state(self) -> list[Any]:
        return [self.endings, self._held, self._left]

    def set_state(self, state: list[Any]) -> None:
        self.endings, self._held, self._left = state
