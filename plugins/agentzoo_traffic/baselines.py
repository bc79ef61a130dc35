"""Hand-written signal plans."""

from typing import Annotated, Any

import msgspec
import numpy as np
from gymnasium import Space, spaces

import agentzoo
from agentzoo_traffic import rules

Phase = Annotated[int, msgspec.Meta(ge=0, lt=len(rules.PHASES))]


def _unsquashed(observation: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each queue's first wait, and its load."""
    seen = np.asarray(observation, float)[rules.CELLS : rules.WIDTH].reshape(-1, 2)
    waits, loads = np.rint(seen / np.maximum(1 - seen, 1e-9) * (rules.HALF_WAIT, rules.HALF_LOAD)).T
    return waits, loads


class _Plan(agentzoo.Agent):
    widths: tuple[int, ...] = (rules.WIDTH, rules.WIDTH + rules.ROUTES)
    _step = 0

    @classmethod
    def misfit(cls, observation_space: Space[Any], action_space: Space[Any]) -> str | None:
        fits = observation_space.shape in [(width,) for width in cls.widths]
        needs = "" if rules.WIDTH in cls.widths else " with routes=true"
        return None if fits and action_space == spaces.Discrete(len(rules.PHASES)) else f"plays traffic-v0{needs}"

    def reset(self) -> None:
        self._step = 0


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

    def act(self, observation: Any, mask: Any = None) -> int:
        self._step += 1
        return self.first_allowed([self._cycle[(self._step - 1) % len(self._cycle)]], mask)


class LongestQueueAgent(_Plan):
    """Gives green to the phase with the most cars waiting."""

    def act(self, observation: Any, mask: Any = None) -> int:
        loads = _unsquashed(observation)[1][rules.PHASES].sum(axis=1)
        return self.first_allowed(np.argsort(-loads, kind="stable").tolist(), mask)


class AdmitNowAgent(_Plan):
    """The greedy rule: the phase that lets the most cars in at once, and among those, the longest queues.

    It keeps its own record of who holds each cell, so it knows exactly who can enter.
    """

    widths = (rules.WIDTH + rules.ROUTES,)

    def __init__(self, observation_space: Any, action_space: Any, **settings: Any):
        super().__init__(observation_space, action_space, **settings)
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._cells = np.zeros((rules.CELLS, 2), np.int64)

    def act(self, observation: Any, mask: Any = None) -> int:
        waiting = np.flatnonzero(np.asarray(observation)[rules.WIDTH :]).tolist()
        free = (route for route in waiting if rules.is_free(self._cells, route, self._step))
        ready = {2 * (route // 3) + min(route % 3, 1): route for route in free}
        loads, worth = _unsquashed(observation)[1], np.zeros(rules.QUEUES)
        worth[list(ready)] = rules.LAST_STEP + loads[list(ready)]
        phase = self.first_allowed(np.argsort(-worth[rules.PHASES].sum(axis=1), kind="stable").tolist(), mask)
        for queue in ready.keys() & rules.PHASES[phase].tolist():
            rules.enter(self._cells, ready[queue], self._step)
        self._step += 1
        return phase
