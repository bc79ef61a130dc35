"""The hand-written baseline."""

import math
from typing import Annotated, Any

import numpy as np
from gymnasium import Space, spaces

import agentzoo
from agentzoo_sailing import rules

TABLES = rules.ATTACHED, rules.STALLED


def not_sailing(observation_space: Space[Any], action_space: Space[Any]) -> str | None:
    fits = observation_space.shape == (2, rules.SEEN) and action_space == spaces.Discrete(2)
    return None if fits else "plays sailing-v0"


class HelmsmanSettings(agentzoo.Settings):
    margin: Annotated[float, agentzoo.setting("Room left below the stall, as a share of the wind's range.")] = 0.04


class HelmsmanAgent(agentzoo.Agent):
    """Luffs while stalled. Otherwise it bears off for as long as the wind's recent peak would stay below the stall."""

    Settings = HelmsmanSettings
    misfit = staticmethod(not_sailing)
    #: By dead reckoning from the start, for each of the samples that it has seen lately.
    _headings = np.zeros(0)

    def reset(self) -> None:
        self._headings = np.zeros(0)

    def act(self, observation: Any, mask: Any = None) -> int:
        angles, speeds = observation
        headings = self._headings if len(self._headings) else angles[-1:] - rules.TRIM
        angle, heading = float(angles[-1]), float(headings[-1])
        through_water = speeds[-1] / math.cos(math.radians(heading))
        if_attached, if_stalled = (abs(rules.speed(table, angle) - through_water) for table in TABLES)
        is_stalled = angle >= rules.STALLS_AT or angle >= rules.REATTACHES_BELOW and if_stalled < if_attached
        at_this_heading = angles[-len(headings) :] - headings + heading
        has_room = at_this_heading.max() + 1 + self.settings.margin * np.ptp(at_this_heading) < rules.STALLS_AT
        action = self.first_allowed([rules.BEAR_OFF if has_room and not is_stalled else rules.LUFF], mask)
        turned = heading + (1 if action == rules.BEAR_OFF else -1)
        self._headings = np.concatenate([headings, np.repeat([heading, turned], rules.SAMPLES // 2)])[-rules.SEEN :]
        return action
