"""`train`: set a run up, let the agent learn, and leave the folder whole however that ends."""

import contextlib
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium
import msgspec
from threadpoolctl import threadpool_limits

from agentzoo import sharing
from agentzoo.children import Child, ChildError, Pipe
from agentzoo.errors import NonFiniteError, UsageError
from agentzoo.files import PathLike, claim_data_path
from agentzoo.formats.checkpoints import read_checkpoint, read_part
from agentzoo.formats.config import write_config
from agentzoo.learning.forks import is_forked
from agentzoo.playing.result import Result
from agentzoo.playing.setup import Setup, as_flags, build_agent, train_command
from agentzoo.registry import environments
from agentzoo.registry.presets import find_preset
from agentzoo.training.folder import RunFolder
from agentzoo.training.migrations import migrate
from agentzoo.training.plan import TARGET_PATIENCE, Budget, Plan, parse_duration
from agentzoo.training.run import Run
from agentzoo.training.setup import NewRun, with_config

log = logging.getLogger("agentzoo")

OnProgress = Callable[[Run], None] | None


def train(
    env: PathLike | None = None,
    agent: str | None = None,
    *,
    steps: int | None = None,
    time: str | float | None = None,
    target: float | None = None,
    seed: int | None = None,
    weights: PathLike | None = None,
    config: PathLike | None = None,
    out: PathLike | None = None,
    resume: PathLike | None = None,
    force: bool = False,
    preset: bool = True,
    env_args: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    on_progress: OnProgress = None,
    **more_settings: Any,
) -> Result:
    """Train an agent, as `agentzoo train` does, or carry on the run in the folder `resume`.

    Without `agent`, one is chosen. `on_progress` gets the `Run` a few times a second.
    Other keywords are the agent's or the run's settings.
    """
    if is_forked() and on_progress is None:
        limits = {"steps": steps, "time": time, "target": target, "seed": seed, "force": force, "preset": preset}
        files = {"weights": weights, "config": config, "out": out, "resume": resume}
        return _in_fresh_process(
            env, {"agent": agent, "env_args": env_args, "settings": settings} | limits | files | more_settings
        )
    budget = Budget(steps=None if steps is None else int(steps), seconds=parse_duration(time), target=target)
    settings, env_args = {**(settings or {}), **more_settings}, dict(env_args or {})
    if resume is not None:
        device = {"device": settings.pop("device")} if "device" in settings else {}
        given = {"seed": seed, "weights": weights, "config": config, "out": out, "set": settings or None}
        given["no-preset"] = None if preset else True
        for name, value in given.items():
            if value is not None:
                raise UsageError(f"A resumed run keeps its own set-up, so --{name} does not apply.")
        return _resume(RunFolder(Path(resume)), env, env_args, agent, device, budget, on_progress)
    if env is None:
        raise UsageError("Give --env, or --resume.")
    settings, env_args = with_config(config, env, settings, env_args)
    new = NewRun(agent, env, weights, settings, env_args, preset)
    setup, run_settings, agent = new.setup, new.run_settings, new.setup.agent_name
    if seed is not None and seed < 0:
        raise UsageError(f"seed must be at least 0, not {seed}.")
    if target is not None and run_settings.eval_every == 0:
        raise UsageError("--target needs evaluation, which eval_every=0 turns off.")
    learner = build_agent(setup, seed or 0)
    learner.learning = True
    learner.fit_to_budget(_expected_steps(new, budget))
    learner.check_trainable()

    by_time = budget.steps is None and budget.seconds is not None and target is None
    horizon = None if by_time else budget.steps or run_settings.steps
    if budget.steps is None and budget.seconds is None:
        budget.steps = run_settings.steps * (1 if target is None else TARGET_PATIENCE)
    plan = Plan(
        agent=agent,
        env=setup.env_name,
        env_args=dict(setup.environment.args),
        settings=msgspec.to_builtins(learner.settings),
        run_settings=run_settings,
        seed=seed or 0,
        budget=budget,
        horizon_steps=horizon,
        reasons=new.reasons,
        horizon_seconds=budget.seconds if by_time else None,
    )
    options = {"steps": steps, "time": time, "target": target, "seed": plan.seed, "weights": weights}
    flags = [part for name, value in options.items() if value is not None for part in (f"--{name}", str(value))]
    flags += [] if preset else ["--no-preset"]
    learner.origin.command = train_command(setup, env_args, *flags, *as_flags("--set", settings))

    folder = RunFolder(claim_data_path("runs", f"{setup.environment.id}-{agent}", None) if out is None else Path(out))
    with (
        folder.starting_anew(force, learner.weights_suffix),
        contextlib.closing(Run(learner, setup.environment, plan, folder, on_progress)) as run,
    ):
        run.checkpoint()  # from here on the run can be resumed, however it is stopped
        resolved = plan.settings | msgspec.to_builtins(run_settings)
        declared = sharing.Arguments(setup.environment.spec)
        heading = declared.command(learner.origin.command) or ""
        write_config(folder.path / "settings.toml", heading, resolved, declared.without_secrets(plan.env_args))
        return _drive(run)


def _expected_steps(new: NewRun, budget: Budget) -> int:
    if budget.seconds is None or new.setup.environment.has_native_batch:
        return budget.steps or (new.run_settings.steps if budget.seconds is None else sys.maxsize)
    in_time = budget.seconds * max(new.run_settings.workers, 1) / new.probe.seconds_per_step
    return int(min(budget.steps or sys.maxsize, in_time))


def _in_fresh_process(env: PathLike | None, arguments: dict[str, Any]) -> Result:
    """For a fork, such as a worker of `multiprocessing.Pool`, of a process that has trained."""
    spec = None if env is None or environments.runs_code(str(env)) else environments.resolve(str(env))
    with contextlib.closing(Child("Training")) as child:
        child.start(_train_for_parent, spec, {"env": env, **arguments})
        return Result(child.receive())


def _train_for_parent(pipe: Pipe, spec: Any, arguments: dict[str, Any]) -> None:
    if spec is not None:
        gymnasium.registry[spec.id] = spec
    pipe.send(dict(train(**arguments)))


def _resume(
    folder: RunFolder,
    env: PathLike | None,
    env_args: dict[str, Any],
    agent: str | None,
    device: dict[str, Any],
    budget: Budget,
    on_progress: OnProgress,
) -> Result:
    if not folder.checkpoint.is_file():
        raise UsageError(f"{folder.path} holds no run to resume: there is no {folder.checkpoint.name} in it.")
    with folder.locked():
        state = migrate(read_checkpoint(folder.checkpoint))
        plan = read_part(folder.checkpoint, state, "plan", Plan)
        if env is None and environments.runs_code(plan.env):
            raise UsageError(f"That run's environment is code, which a file may not import: add --env {plan.env}")
        spec = environments.resolve(plan.env if env is None else str(env))
        if spec.id != state["origin"]["env"] or agent not in (None, plan.agent):
            raise UsageError(
                f"That run trains {plan.agent} on {state['origin']['env']}, and a resume cannot change that."
            )
        plan.settings |= device
        spec = find_preset(plan.agent, spec).adapt(spec, plan.env_args, plan.settings)
        environment = environments.Environment(spec, plan.env_args | env_args)
        for name in env_args.keys() - set(environment.metadata.get("code_args", ())):
            if env_args[name] != plan.env_args.get(name):
                raise UsageError(f"A resumed run keeps its own set-up, so --env-arg {name} does not apply.")
        environment.require_code_from_user(env_args, folder.checkpoint)
        if budget != Budget():
            if budget.target is not None and plan.run_settings.eval_every == 0:
                raise UsageError("--target needs evaluation, which that run has turned off.")
            if budget.steps is None and budget.seconds is None:
                budget.steps = state["tally"]["steps"] + TARGET_PATIENCE * plan.run_settings.steps
            plan.budget, state["tally"]["target_reached"] = budget, False
        setup = Setup(plan.agent, plan.env, environment, plan.settings)
        learner = build_agent(setup, plan.seed)
        with contextlib.closing(Run(learner, setup.environment, plan, folder, on_progress, state)) as run:
            del state
            if not run.keep_going(can_evaluate=False):
                log.warning("That run has met its budget at %s steps; a larger --steps goes on.", f"{run.steps:,}")
            return _drive(run)


def _drive(run: Run) -> Result:
    # NumPy's threads would spin between calls, on the cores that the update needs.
    with _stopping_on_signals(run), threadpool_limits(1, "blas"):
        try:
            run.agent.learn(run)
            result = run.finish()
        except NonFiniteError as error:
            run.save_last()
            raise NonFiniteError(
                f"{error} The run stopped at step {run.steps:,}; its last good model is in {run.folder.path}."
            ) from error
        except Exception as error:
            if isinstance(error, ChildError) or run.environments_failed:
                run.checkpoint()
                _say_how_to_resume(run)
            raise
    if run.interrupted:
        _say_how_to_resume(run)
        raise KeyboardInterrupt if run.interrupted == signal.SIGINT else SystemExit(128 + run.interrupted)
    return result


def _say_how_to_resume(run: Run) -> None:
    if run.folder.holds_old_run:  # which is about to take this one's place again
        return
    env = f" --env {run.plan.env}" if environments.runs_code(run.plan.env) else ""
    log.warning(
        "Stopped at step %s. Carry on with: agentzoo train --resume %s%s", f"{run.steps:,}", run.folder.path, env
    )


@contextlib.contextmanager
def _stopping_on_signals(run: Run) -> Iterator[None]:
    """Ctrl-C and SIGTERM end the run at the next whole step. A second Ctrl-C ends it at once."""

    def note(number: int, frame: Any) -> None:
        if run.interrupted and number == signal.SIGINT:
            raise KeyboardInterrupt
        run.interrupted = number

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
