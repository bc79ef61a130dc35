"""`Run`: what an agent's `learn` gets. It keeps the budget, and evaluates, logs and checkpoints on the way."""

import contextlib
import dataclasses
import functools
import logging
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import msgspec
import numpy as np

from agentzoo.agent import Agent, Origin
from agentzoo.files import atomic
from agentzoo.formats.checkpoints import write_checkpoint
from agentzoo.games.collector import Collector
from agentzoo.games.seeds import evaluation_seeds, training_seeds
from agentzoo.games.vectors import Episode
from agentzoo.playing.player import Player, play_one
from agentzoo.playing.result import Result
from agentzoo.registry.environments import Environment
from agentzoo.training.evaluation_budget import Allowance
from agentzoo.training.folder import RunFolder
from agentzoo.training.logs import Logs
from agentzoo.training.plan import Plan, Tally

EVALUATIONS_PER_HORIZON = 20
#: Towards a target, the first comes after this many steps, and each later one after this many times as many.
FIRST_EVALUATION, EVALUATION_GROWTH = 1000, 1.15
CONFIRMING_EPISODES, FIRST_CONFIRMING = 100, 20
REPORT_SECONDS = 0.25

log = logging.getLogger("agentzoo")


class _GivenUp(Exception):
    """Ends an evaluation that the run has no time for."""


class Run:
    def __init__(
        self,
        agent: Agent,
        environment: Environment,
        plan: Plan,
        folder: RunFolder,
        on_progress: Callable[[Run], None] | None = None,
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
        #: The default loop's environment.
        self._env: gymnasium.Env[Any, Any] | None = None
        #: Whether training must close its environments for evaluation to have one; None until that is tried.
        self._takes_turns: bool | None = None
        self._allowance = Allowance(plan, self.tally, environment.time_limit or environment.step_cap or math.inf)
        self._has_told_of_cap = False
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
    def step_limit(self) -> float:
        return self.plan.budget.steps or math.inf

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
        """Environments to learn in, where the last checkpoint left them. Their steps count themselves.

        Their `size` is `count`, or 1 for a simulator that cannot run twice at once.
        """
        spaces = self.agent.observation_space, self.agent.action_space
        first_seed = self.plan.first_seed("training")
        self._collector = Collector(self.environment, spaces, count, first_seed, self.count, self._collector_state)
        return self._collector

    def environments_for(self, actor: int) -> Callable[[int, Callable[..., None]], Collector]:
        """For a child process: makes a number of environments, with seeds of their own, that report to a function."""
        environment, spaces = self.environment, (self.agent.observation_space, self.agent.action_space)
        first_seed = self.plan.first_seed("training") + (actor << 22) + self.steps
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
            self.tally.longest_episode = max(self.tally.longest_episode, episode.length)

    def log(self, **metrics: float) -> None:
        """The latest loss and diagnostics, under any names."""
        self.logs.add_metrics(self.steps, metrics)

    def keep_going(self, can_evaluate: bool = True) -> bool:
        """Call this between steps, whenever the agent's state is whole. False means: return from `learn`."""
        tally = self.tally
        if can_evaluate and not self.interrupted and (due := self._evaluations_due()) > tally.evaluations:
            if self._allowance.covers_evaluation(self.seconds, self.agent.updates):
                self.evaluate()
            if not self.interrupted or tally.evaluated_at == self.steps:  # else a resume makes up for it
                tally.evaluations = due
        seconds = self.seconds
        if seconds - self._reported >= REPORT_SECONDS:
            self._report()
        spent = self.steps >= self.step_limit or self._allowance.is_time_to_stop(seconds)
        if spent or tally.target_reached or self.interrupted:
            return False
        if seconds - self._checkpointed >= self.plan.run_settings.checkpoint_every:
            self.checkpoint()
        return True

    def evaluate(self, last: bool = False) -> None:
        """Score greedy play on episodes never seen before, and keep the model if it is the best so far."""
        tally, target = self.tally, self.plan.budget.target
        episodes = self._allowance.last_episodes(self.seconds) if last else self.plan.run_settings.eval_episodes
        if not episodes or self.agent.is_untrained:
            return
        before, score, finished = (tally.evaluation_episodes, tally.evaluation_steps), None, False
        with self._making_room(), contextlib.suppress(_GivenUp):
            score = float(self._returns(episodes, on_the_way=not last).mean())
            if target is not None and score >= target:
                score = self._confirmed(target)
                tally.target_reached = score >= target
            finished = True
        if not finished and self.interrupted:
            (tally.evaluation_episodes, tally.evaluation_steps), score = before, None
        if score is None:
            return
        tally.score, tally.evaluated_at = score, self.steps
        self.logs.add_evaluation(self.steps, self.seconds, score)
        if self.best_score is None or score >= self.best_score or tally.target_reached:
            self.best_score = score
            self._save_model(self._best)
            self.folder.write_best(score, self.steps)
        self._report()

    def play_and_learn(self, on_step: Callable[[], None] = lambda: None) -> None:
        """The default way to learn: one environment, with `observe` called after each `act`, and then `on_step`."""
        agent, first_seed = self.agent, self.plan.first_seed("training")

        def after_step(*step: Any) -> None:
            self.count(1)
            on_step()
            if not any(step[-2:]) and not self.keep_going(can_evaluate=False):
                raise StopIteration

        with contextlib.suppress(StopIteration):
            while self.keep_going():
                made = self._env = self._env or self.environment.make()
                env: Any = gymnasium.Wrapper(made)
                env.reset, env.step = (
                    functools.partial(self._noting_failure, call) for call in (made.reset, made.step)
                )
                self.count(
                    0, [play_one(env, agent, training_seeds(first_seed + self.tally.episodes), None, 0, after_step)]
                )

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
        if self.steps and not self.agent.is_untrained:
            self.folder.discard_old_run()
        self._checkpointed = self.seconds

    def save_last(self) -> None:
        self._save_model(self._last)

    def finish(self) -> Result:
        trained = not self.agent.is_untrained
        if self.tally.evaluated_at < self.steps and not self.interrupted:
            self.evaluate(last=True)
        if trained and self.best_score is None:
            self._save_model(self._best)
        elif not (trained or self.interrupted):
            log.warning("The run ended before its first update, so nothing was learned: give it more steps or time.")
        seconds = self.seconds
        self.checkpoint()
        self._report()
        weights = next((str(path) for path in (self._best, self._last) if trained and path.exists()), None)
        return Result(
            agent=self.plan.agent,
            chosen=self.plan.reasons,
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
        for opened in filter(None, (self._collector, self._env, self._player, self.logs)):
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
            early = math.log(max(self.steps / FIRST_EVALUATION, 1), EVALUATION_GROWTH)
            return int(self.progress * EVALUATIONS_PER_HORIZON + (0 if self.plan.budget.target is None else early))
        return self.steps // every if every else 0

    @property
    def _player_environment(self) -> Environment:
        longest = max(self.tally.longest_episode, self.environment.longest_episode)
        return dataclasses.replace(self.environment.for_role("evaluation"), longest_episode=longest)

    @contextlib.contextmanager
    def _making_room(self) -> Iterator[None]:
        """Where a simulator cannot run twice at once, training and evaluation take turns at it."""
        if self._takes_turns is None and (self._env or self._collector):
            self._takes_turns = not self._player.can_start(evaluation_seeds(self.plan.first_seed("evaluation")))
        if not self._takes_turns:
            yield
            return
        if self._env:
            self._env.close()
            self._env = None
        set_aside = self._collector.set_aside() if self._collector else contextlib.nullcontext()
        with set_aside, contextlib.closing(self._player):
            yield

    def _confirmed(self, target: float) -> float:
        """The mean of more episodes, which are cut short if the first of them miss the target too."""
        returns = self._returns(FIRST_CONFIRMING, on_the_way=False)
        if returns.mean() >= target:
            returns = np.append(returns, self._returns(CONFIRMING_EPISODES - FIRST_CONFIRMING, on_the_way=False))
        return float(returns.mean())

    def _returns(self, episodes: int, on_the_way: bool) -> np.ndarray:
        tally, player, started = self.tally, self._player, self.seconds
        deadline, cap = self._allowance.deadline(started, on_the_way), self._player_environment.step_cap
        most_steps = self._allowance.most_steps(self.agent.updates) if on_the_way and cap else math.inf

        def count(steps: int) -> None:
            tally.evaluation_steps += steps
            if self.interrupted or self.seconds > deadline or tally.evaluation_steps > most_steps:
                raise _GivenUp

        seeds = evaluation_seeds(self.plan.first_seed("evaluation") + tally.evaluation_episodes + np.arange(episodes))
        tally.evaluation_episodes += episodes
        player.on_steps, player.cap = count, cap
        try:
            returns = self._noting_failure(player.evaluate, self.agent, seeds.tolist())
        finally:
            tally.evaluation_seconds += self.seconds - started
            tally.seconds_per_evaluation_episode = (self.seconds - started) / episodes
        if player.capped and not self._has_told_of_cap:
            self._has_told_of_cap = True
            log.warning("%s has no time limit: evaluation cuts episodes at %s steps.", self.plan.env, f"{player.cap:,}")
        return np.asarray(returns)

    def _noting_failure(self, call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """For calls that leave the agent whole if they raise, so that it can still be checkpointed."""
        try:
            return call(*arguments, **keywords)
        except Exception as error:
            self._failed |= not isinstance(error, _GivenUp)
            raise

    def _save_model(self, path: Any) -> None:
        if self._saves_weights:
            origin = self.agent.origin
            origin.score = self.tally.score if self.tally.evaluated_at == self.steps else None
            origin.longest_episode = self._player_environment.longest_episode if self.environment.step_cap else 0
            with atomic(path) as scratch:
                self.agent.save(scratch)

    def _report(self) -> None:
        self._reported = self.seconds
        self.logs.flush(self.steps)
        if self._on_progress:
            self._on_progress(self)
