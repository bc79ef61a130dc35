"""The hand-written baseline."""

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


class HelmsmanAgent(agentzoo.ScriptedAgent):
    """Luffs while stalled. Otherwise it bears off for as long as the wind's recent peak would stay below the stall."""

    Settings = HelmsmanSettings
    misfit = staticmethod(not_sailing)

    def reset(self) -> None:
        #: By dead reckoning from the start: for each boat, at each of the samples that it has seen lately.
        self._headings = np.zeros((0, 0))

    def worth(self, observations: np.ndarray, slots: np.ndarray) -> np.ndarray:
        angles, speeds = observations[:, 0].astype(float), observations[:, 1]
        if not self._headings.size:
            self._headings = angles[:, -1:] - rules.TRIM
        headings = self._headings[slots]
        angle, through_water = angles[:, -1], speeds[:, -1] / np.cos(np.radians(headings[:, -1]))
        if_attached, if_stalled = (abs(np.interp(angle, *table) - through_water) for table in TABLES)
        is_stalled = (angle >= rules.STALLS_AT) | (angle >= rules.REATTACHES_BELOW) & (if_stalled < if_attached)
        at_this_heading = angles[:, -headings.shape[1] :] - headings + headings[:, -1:]
        peak = at_this_heading.max(axis=1) + 1 + self.settings.margin * np.ptp(at_this_heading, axis=1)
        return np.eye(2)[np.where((peak < rules.STALLS_AT) & ~is_stalled, rules.BEAR_OFF, rules.LUFF)]

    def chose(self, choices: np.ndarray, slots: np.ndarray) -> None:
        latest = self._headings[:, -1:].repeat(rules.SAMPLES, axis=1)
        latest[slots, rules.SAMPLES // 2 :] += np.where(choices == rules.BEAR_OFF, 1, -1)[:, None]
        self._headings = np.hstack([self._headings, latest])[:, -rules.SEEN :]
