"""`Run`: what an agent's `learn` gets. It keeps the budget, and evaluates, logs and checkpoints on the way."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import msgspec
import numpy as np

from agentzoo.agent import Agent, Origin
from agentzoo.files import atomic
from agentzoo.registry.environments import Environment
from agentzoo.running.checkpoints import write_checkpoint
from agentzoo.running.collecting import Collector
from agentzoo.running.episodes import Episode, Player, play_one
from agentzoo.running.folder import RunFolder
from agentzoo.running.logs import Logs
from agentzoo.running.plan import Plan
from agentzoo.running.result import Result

EVALUATIONS_PER_HORIZON = 20
CONFIRMING_EPISODES = 100
REPORT_SECONDS = 0.25


class Tally(msgspec.Struct):
    """How far a run has come."""

    steps: int = 0
    episodes: int = 0
    seconds: float = 0.0
    evaluations: int = 0
    evaluation_episodes: int = 0
    evaluated_at: int = 0
    score: float | None = None
    target_reached: bool = False


class Run:
    def __init__(
        self,
        agent: Agent,
        environment: Environment,
        plan: Plan,
        folder: RunFolder,
        on_progress: Callable[["Run"], None] | None = None,
        state: dict[str, Any] | None = None,
    ):
        environment = dataclasses.replace(environment, workers=plan.run_settings.workers)
        self.agent, self.environment, self.plan, self.folder = agent, environment.for_role("training"), plan, folder
        self.tally = msgspec.convert(state["tally"], Tally) if state else Tally()
        self.best_score = folder.read_best()
        #: Set to a signal's number to make `keep_going` say no.
        self.interrupted = 0
        self.logs = Logs(folder.path, environment, plan.run_settings.tensorboard, state)
        self._on_progress, self._player = on_progress, Player(environment.for_role("evaluation"))
        self._collector: Collector | None = None
        self._failed = False
        self._collector_state = state["collector"] if state else None
        self._saves_weights = type(agent).save is not Agent.save
        self._best, self._last = (folder.path / f"{name}{agent.weights_suffix}" for name in ("best", "last"))
        if state:
            self._restore_agent(state)
        self._started = time.perf_counter() - self.tally.seconds
        self._checkpointed = self._reported = self.seconds

    @property
    def steps(self) -> int:
        return self.tally.steps

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def progress(self) -> float:
        """How far along the schedules the run is: 0 at the start, 1 at the horizon, more beyond it."""
        plan = self.plan
        return self.steps / plan.horizon_steps if plan.horizon_steps else self.seconds / (plan.horizon_seconds or 1)

    @contextlib.contextmanager
    def untimed(self) -> Iterator[None]:
        """For imports, which do not count against the budget."""
        before = time.perf_counter()
        yield
        self._started += time.perf_counter() - before

    def environments(self, count: int) -> Collector:
        """`count` environments to learn in, where the last checkpoint left them. Their steps count themselves."""
        spaces = self.agent.observation_space, self.agent.action_space
        first_seed = self.plan.first_seed("training")
        self._collector = Collector(self.environment, spaces, count, first_seed, self.count, self._collector_state)
        return self._collector

    def environments_for(self, actor: int) -> Callable[[int, Callable[..., None]], Collector]:
        """For a child process: makes a number of environments, with seeds of their own, that report to a function."""
        environment, spaces = self.environment, (self.agent.observation_space, self.agent.action_space)
        first_seed = self.plan.first_seed("training") + (actor << 40) + self.steps
        return lambda count, on_step: Collector(environment, spaces, count, first_seed, on_step)

    @property
    def environments_failed(self) -> bool:
        return self._failed or self._collector is not None and self._collector.failed

    def count(self, steps: int, episodes: list[Episode] | None = None, unlogged: int = 0) -> None:
        """For a loop that steps environments of its own: its steps and finished episodes, some only as a number."""
        self.tally.steps += steps
        self.tally.episodes += unlogged
        for episode in episodes or ():
            self.logs.add_episode(self.tally.episodes, self.steps, self.seconds, episode)
            self.tally.episodes += 1

    def log(self, **figures: float) -> None:
        """The latest `loss`, `mean_q` and `epsilon`."""
        self.logs.figures.update(figures)

    def keep_going(self, can_evaluate: bool = True) -> bool:
        """Call this between steps, whenever the agent's state is whole. False means: return from `learn`."""
        seconds, budget, tally = self.seconds, self.plan.budget, self.tally
        if can_evaluate and not self.interrupted and (due := self._evaluations_due()) > tally.evaluations:
            tally.evaluations = due
            self.evaluate()
        if seconds - self._reported >= REPORT_SECONDS:
            self._report()
        spent = self.steps >= (budget.steps or np.inf) or seconds >= (budget.seconds or np.inf)
        if spent or tally.target_reached or self.interrupted:
            return False
        if seconds - self._checkpointed >= self.plan.run_settings.checkpoint_every:
            self.checkpoint()
        return True

    def evaluate(self) -> None:
        """Score greedy play on episodes never seen before, and keep the model if it is the best so far."""
        tally, target = self.tally, self.plan.budget.target
        score = self._score(self.plan.run_settings.eval_episodes)
        if target is not None and score >= target:
            score = self._score(CONFIRMING_EPISODES)
            tally.target_reached = score >= target
        tally.score, tally.evaluated_at = score, self.steps
        self.logs.add_evaluation(self.steps, self.seconds, score)
        if self.best_score is None or score >= self.best_score or tally.target_reached:
            self.best_score = score
            self._save_model(self._best)
            self.folder.write_best(score, self.steps)
        self._report()

    def play_and_learn(self) -> None:
        """The default way to learn: one environment, with `observe` called after each `act`."""
        agent, first_seed = self.agent, self.plan.first_seed("training")

        def after_step(*step: Any) -> None:
            self.count(1)
            if not any(step[-2:]) and not self.keep_going(can_evaluate=False):
                raise StopIteration

        with contextlib.closing(self.environment.make()) as made, contextlib.suppress(StopIteration):
            env: Any = gymnasium.Wrapper(made)
            env.reset, env.step = (functools.partial(self._noting_failure, call) for call in (made.reset, made.step))
            while self.keep_going():
                seed = first_seed + self.tally.episodes
                self.count(0, [play_one(env, agent, seed, self.environment.step_cap, 0, after_step)])

    def checkpoint(self) -> None:
        self.tally.seconds = self.seconds
        self.save_last()
        state = {
            "plan": msgspec.to_builtins(self.plan, enc_hook=str),
            "tally": msgspec.to_builtins(self.tally),
            "logs": self.logs.get_state(),
            "collector": self._collector.get_state() if self._collector else self._collector_state,
            "agent": self.agent.get_state(),
            "origin": msgspec.to_builtins(self.agent.origin, enc_hook=str),
            "updates": self.agent.updates,
            "rng": self.agent.rng.bit_generator.state,
        }
        write_checkpoint(self.folder.checkpoint, state)
        if self.agent.updates:
            self.folder.discard_old_run()
        self._checkpointed = self.seconds

    def save_last(self) -> None:
        self._save_model(self._last)

    def finish(self) -> Result:
        if self.plan.run_settings.eval_every == 0:
            self._save_model(self._best)
        elif self.tally.evaluated_at < self.steps and not self.interrupted:
            self.evaluate()
        seconds = self.seconds
        self.checkpoint()
        self._report()
        weights = next((str(path) for path in (self._best, self._last) if path.exists()), None)
        return Result(
            run_dir=str(self.folder.path),
            weights=weights,
            steps=self.steps,
            updates=self.agent.updates,
            seconds=seconds,
            best_score=self.best_score,
            target_reached=self.tally.target_reached,
            report=self.agent.report(),
        )

    def close(self) -> None:
        for opened in filter(None, (self._collector, self._player, self.logs)):
            opened.close()  # type: ignore[attr-defined]

    def _restore_agent(self, state: dict[str, Any]) -> None:
        agent = self.agent
        if state["agent"]:
            agent.set_state(state["agent"])
        elif self._saves_weights:
            agent.load(self._last)
        agent.origin, agent.updates = msgspec.convert(state["origin"], Origin), state["updates"]
        agent.rng.bit_generator.state = state["rng"]
        agent.learning = True

    def _evaluations_due(self) -> int:
        every = self.plan.run_settings.eval_every
        if every is None:
            return int(self.progress * EVALUATIONS_PER_HORIZON)
        return self.steps // every if every else 0

    def _score(self, episodes: int) -> float:
        first = self.plan.first_seed("evaluation") + self.tally.evaluation_episodes
        self.tally.evaluation_episodes += episodes
        return float(self._noting_failure(self._player.evaluate, self.agent, range(first, first + episodes)).mean())

    def _noting_failure(self, call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """For calls that leave the agent whole if they raise, so that it can still be checkpointed."""
        try:
            return call(*arguments, **keywords)
        except Exception:
            self._failed = True
            raise

    def _save_model(self, path: Any) -> None:
        if self._saves_weights:
            self.agent.origin.score = self.tally.score if self.tally.evaluated_at == self.steps else None
            with atomic(path) as scratch:
                self.agent.save(scratch)

    def _report(self) -> None:
        self._reported = self.seconds
        self.logs.flush(self.steps)
        if self._on_progress:
            self._on_progress(self)
