"""Hand-written signal plans."""

from typing import Annotated, Any

import msgspec
import numpy as np
from gymnasium import Space, spaces

import agentzoo
from agentzoo_traffic import rules
from agentzoo_traffic.rules import enter, is_free

Phase = Annotated[int, msgspec.Meta(ge=0, lt=len(rules.PHASES))]


def _loads(observations: np.ndarray) -> np.ndarray:
    """The cars in each queue."""
    seen = observations[:, rules.CELLS + 1 : rules.WIDTH : 2].astype(float)
    return np.asarray(np.rint(seen / np.maximum(1 - seen, 1e-9) * rules.HALF_LOAD))


def _find_ready(cells: np.ndarray, slots: np.ndarray, waiting: np.ndarray, now: int) -> np.ndarray:
    """The route of each queue's first car if it could enter now, or else −1."""
    ready = np.full((len(slots), rules.QUEUES), -1)
    for row in range(len(slots)):
        for route in range(rules.ROUTES):
            if waiting[row, route] and is_free(cells[slots[row]], route, now):
                ready[row, 2 * (route // 3) + min(route % 3, 1)] = route
    return ready


def _admit(cells: np.ndarray, slots: np.ndarray, ready: np.ndarray, phases: np.ndarray, now: int) -> None:
    for row in range(len(slots)):
        for queue in rules.PHASES[phases[row]]:
            if ready[row, queue] >= 0:
                enter(cells[slots[row]], ready[row, queue], now)


KERNELS = agentzoo.Kernels([_find_ready, _admit], helpers=[is_free, enter])


class _Plan(agentzoo.ScriptedAgent):
    widths: tuple[int, ...] = (rules.WIDTH, rules.WIDTH + rules.ROUTES)

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        fits = observation_space.shape in [(width,) for width in cls.widths]
        needs = "" if rules.WIDTH in cls.widths else " with routes=true"
        return None if fits and action_space == spaces.Discrete(len(rules.PHASES)) else f"plays traffic-v0{needs}"

    def reset(self) -> None:
        self._step = 0

    def chose(self, choices: np.ndarray, slots: np.ndarray) -> None:
        self._step += 1


class FixedCycleSettings(agentzoo.Settings):
    phases: Annotated[tuple[Phase, ...], agentzoo.setting("The phases, in order.", min_length=1)] = (2, 3, 4, 5)
    holds: Annotated[
        tuple[Annotated[int, msgspec.Meta(ge=1, le=rules.LAST_STEP)], ...],
        agentzoo.setting("Steps for each phase in turn; a shorter list repeats.", min_length=1),
    ] = (20,)


class FixedCycleAgent(_Plan):
    """Goes round the phases by the clock, whatever the traffic."""

    Settings = FixedCycleSettings

    def __init__(self, observation_space: Any, action_space: Any, **settings: Any):
        super().__init__(observation_space, action_space, **settings)
        phases = self.settings.phases
        self._cycle = np.repeat(phases, np.resize(self.settings.holds, len(phases))).tolist()

    def worth(self, observations: np.ndarray, slots: np.ndarray) -> np.ndarray:
        worth = np.zeros((len(slots), len(rules.PHASES)))
        worth[:, self._cycle[self._step % len(self._cycle)]] = 1
        return worth


class LongestQueueAgent(_Plan):
    """Gives green to the phase with the most cars waiting."""

    def worth(self, observations: np.ndarray, slots: np.ndarray) -> np.ndarray:
        return np.asarray(_loads(observations)[:, rules.PHASES].sum(axis=2))


class AdmitNowAgent(_Plan):
    """The greedy rule: the phase that lets the most cars in at once, and among those, the longest queues.

    It keeps its own record of who holds each cell, so it knows exactly who can enter.
    """

    widths = (rules.WIDTH + rules.ROUTES,)

    def worth(self, observations: np.ndarray, slots: np.ndarray) -> np.ndarray:
        if self._step == 0:
            self._cells = np.zeros((len(slots), rules.CELLS, 2), np.int64)
            KERNELS.compile(len(slots))
        self._ready = KERNELS.run(_find_ready, self._cells, slots, observations[:, rules.WIDTH :] != 0, self._step)
        queues = np.where(self._ready >= 0, rules.LAST_STEP + _loads(observations), 0)
        return np.asarray(queues[:, rules.PHASES].sum(axis=2))

    def chose(self, choices: np.ndarray, slots: np.ndarray) -> None:
        KERNELS.run(_admit, self._cells, slots, self._ready, choices, self._step)
        super().chose(choices, slots)
