"""The baseline: try every expression, shortest first."""

import time
from typing import Annotated, Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

import agentzoo
from agentzoo_codegen import language
from agentzoo_codegen.tasks import Task, make_task

BETWEEN_CLOCK_CHECKS = 200_000


def not_codegen(observation_space: Space[Any], action_space: Space[Any]) -> str | None:
    tokens = isinstance(observation_space, spaces.MultiDiscrete) and isinstance(action_space, spaces.Discrete)
    return None if tokens and (observation_space.nvec == action_space.n + 1).all() else "plays codegen-v0"  # type: ignore[attr-defined]


def task_of(agent: agentzoo.Agent) -> Task:
    return agent.make_env().unwrapped.games.task if agent.env_factory else make_task()  # type: ignore[attr-defined]


class Enumerated(NamedTuple):
    expression: np.ndarray | None
    summary: str


def enumerate_programs(task: Task, seconds: float) -> Enumerated:
    longest, tried = task.max_tokens - task.lead, 0
    examples = task.vocabulary, task.inputs, task.outputs
    if len(task.vocabulary) ** longest > 1000:
        language.KERNELS.compile()
    language.KERNELS.run(language.try_next, np.zeros(1, np.int64), np.full(1, -1), *examples, np.zeros(3, np.int64))
    started = time.perf_counter()  # after compiling
    for length in range(1, longest + 1):
        program, choices, counts = np.zeros(length, np.int64), np.full(length, -1), np.array([tried, 0, 0])
        while counts[2] >= 0:
            counts[1] = tried + BETWEEN_CLOCK_CHECKS
            found = language.KERNELS.run(language.try_next, program, choices, *examples, counts)
            tried, spent = int(counts[0]), time.perf_counter() - started
            effort = f"{tried:,} programs in {spent:.2f} s"
            if found:
                return Enumerated(program, f"print({task.spell(program)}), after {effort}")
            if spent > seconds:
                return Enumerated(None, f"none among {effort}, which is all of up to {length - 1} tokens")
    return Enumerated(None, f"the task is impossible in {task.max_tokens} tokens: none is right of all {effort}")


class EnumerationSettings(agentzoo.Settings):
    seconds: Annotated[float, agentzoo.setting("How long to search.", gt=0)] = 60.0


class EnumerationAgent(agentzoo.Agent):
    """Tries every program of codegen-v0, shortest first, and writes the first that is right."""

    Settings = EnumerationSettings
    misfit = staticmethod(not_codegen)
    _outcome: Enumerated | None = None

    def act(self, observation: Any, mask: Any = None) -> int:
        if self._outcome is None:
            task = task_of(self)
            self._outcome = enumerate_programs(task, self.settings.seconds)
            found = () if self._outcome.expression is None else self._outcome.expression.tolist()
            codes = [language.PRINT, language.SPACE][: task.lead] + list(found)
            self._actions = [task.vocabulary.tolist().index(code) for code in codes]
        return self.first_allowed([*self._actions[np.count_nonzero(observation) :][:1], 0], mask)

    def report(self) -> dict[str, Any]:
        return {"enumeration": self._outcome.summary} if self._outcome else {}
