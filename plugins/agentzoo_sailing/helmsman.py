"""The hand-written baseline."""

import math
from typing import Annotated, Any

import numpy as np
from gymnasium import Space, spaces

import agentzoo
from agentzoo_sailing import rules


def not_sailing(observation_space: Space[Any], action_space: Space[Any]) -> str | None:
    fits = observation_space.shape == (2, rules.SEEN) and action_space == spaces.Discrete(2)
    return None if fits else "plays sailing-v0"


class HelmsmanSettings(agentzoo.Settings):
    margin: Annotated[float, agentzoo.setting("Room left below the stall, as a share of the wind's range.")] = 0.1


class HelmsmanAgent(agentzoo.Agent):
    """Luffs while stalled. Otherwise it bears off for as long as the wind's recent peak would stay below the stall."""

    Settings = HelmsmanSettings
    misfit = staticmethod(not_sailing)
    #: How far it has turned since each of the samples that it sees.
    _turned_since = np.zeros(0)

    def reset(self) -> None:
        self._turned_since = np.zeros(0)

    def act(self, observation: Any, mask: Any = None) -> int:
        angles, speeds = observation
        known = len(self._turned_since)
        now = angles[-known:] + self._turned_since if known else angles
        angle, slowing = float(angles[-1]), math.cos(math.radians(now.mean() - rules.TRIM))
        attached, stalled = (rules.speed(table, angle) * slowing for table in (rules.ATTACHED, rules.STALLED))
        is_stalled = (
            angle >= rules.STALLS_AT or angle >= rules.REATTACHES_BELOW and speeds[-1] < (attached + stalled) / 2
        )
        has_room = now.max() + 1 + self.settings.margin * np.ptp(now) < rules.STALLS_AT
        action = self.first_allowed([rules.BEAR_OFF if has_room and not is_stalled else rules.LUFF], mask)
        half = np.zeros(rules.SAMPLES // 2)
        before_the_turn = np.concatenate([self._turned_since, half]) + (1 if action == rules.BEAR_OFF else -1)
        self._turned_since = np.concatenate([before_the_turn, half])[-rules.SEEN :]
        return action
