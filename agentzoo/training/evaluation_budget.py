"""How much of a run its evaluations may take."""

import math

from agentzoo.training.plan import Plan, Tally

#: Of a run measured in time: evaluations on the way, the last one, and how far that may overrun.
SHARE_ON_THE_WAY, SHARE_AT_THE_END, GRACE = 0.2, 0.1, 0.05
#: Evaluation steps for each training step. Counted and not timed, so that a run measured in steps repeats.
STEPS_PER_STEP = 2
#: The same towards a target, where evaluations are tried more often; and more for each update, up to one in four steps.
TARGET_STEPS_PER_STEP, TARGET_STEPS_PER_UPDATE = 0.15, 1.5
#: With no time limit, evaluations may take this many times what they have earned, and at least these steps.
OVERDRAFT, LEAST_STEPS = 2, 5000


class Allowance:
    """Evaluations that the user has scheduled (`eval_every`) are only held to the end of the budget."""

    def __init__(self, plan: Plan, tally: Tally, longest_episode: float):
        self._plan, self._tally, self._longest_episode = plan, tally, longest_episode
        self._scheduled = plan.run_settings.eval_every is not None
        self._episodes = plan.run_settings.eval_episodes * (plan.run_settings.eval_every != 0)

    def covers_evaluation(self, seconds: float, updates: int) -> bool:
        if self._scheduled:
            return True
        if self._plan.budget.seconds is None:
            return self._tally.evaluation_steps <= self._steps_earned(updates)
        expected = self._tally.evaluation_seconds + self._episodes * self._seconds_per_episode(seconds)
        return expected <= SHARE_ON_THE_WAY * seconds

    def most_steps(self, updates: int) -> float:
        """Where nothing ends an episode, an evaluation on the way is given up once all have taken this many.

        A policy that walks in circles would otherwise use up what was to notice, later, that it has learned.
        """
        is_counted = not self._scheduled and self._plan.budget.seconds is None
        return max(OVERDRAFT * self._steps_earned(updates), LEAST_STEPS) if is_counted else math.inf

    def last_episodes(self, seconds: float) -> int:
        """How many episodes the last evaluation has time for."""
        if (budget := self._plan.budget.seconds) is None:
            return self._episodes
        available = max(SHARE_AT_THE_END * budget, budget - seconds)
        return min(self._episodes, int(available / self._seconds_per_episode(seconds)))

    def is_time_to_stop(self, seconds: float) -> bool:
        if (budget := self._plan.budget.seconds) is None or seconds < (1 - SHARE_AT_THE_END) * budget:
            return False
        return seconds + self.last_episodes(seconds) * self._seconds_per_episode(seconds) >= budget

    def deadline(self, seconds: float, on_the_way: bool) -> float:
        """When an evaluation that starts now is given up."""
        if (budget := self._plan.budget.seconds) is None:
            return math.inf
        end = (1 + GRACE) * budget
        return min(end, seconds + SHARE_ON_THE_WAY * budget) if on_the_way and not self._scheduled else end

    def _steps_earned(self, updates: int) -> float:
        steps = self._tally.steps
        if self._plan.budget.target is None:
            return STEPS_PER_STEP * steps
        return TARGET_STEPS_PER_STEP * steps + TARGET_STEPS_PER_UPDATE * min(updates, steps / 4)

    def _seconds_per_episode(self, seconds: float) -> float:
        """As last measured or, before that, what a training episode took."""
        tally = self._tally
        episodes = max(tally.episodes, tally.steps / self._longest_episode, 1)
        return tally.seconds_per_evaluation_episode or seconds / episodes
