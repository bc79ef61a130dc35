"""Setting a sweep up, and choosing its winner."""

import contextlib
import logging
import time as clock
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from agentzoo import sharing
from agentzoo.errors import UsageError, ZooError
from agentzoo.files import PathLike, claim_data_path, read_json, write_json
from agentzoo.formats.config import read_config, write_config
from agentzoo.playing.intervals import interval
from agentzoo.playing.result import Result
from agentzoo.playing.setup import build_agent, without_notes
from agentzoo.registry.environments import Environment, resolve, runs_code
from agentzoo.settings import as_text
from agentzoo.training.folder import FolderInUse, RunFolder
from agentzoo.training.plan import Budget, parse_duration
from agentzoo.training.setup import check_setup, with_config
from agentzoo.training.sweeps import cluster, trials
from agentzoo.training.sweeps.candidates import candidates as draw_candidates
from agentzoo.training.sweeps.trials import Sweep


def sweep(
    env: PathLike | None = None,
    agent: str | None = None,
    *,
    grid: Mapping[str, Any] | None = None,
    search: Mapping[str, Any] | None = None,
    samples: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    steps: int | None = None,
    time: str | float | None = None,
    early_stop: bool | None = None,
    config: PathLike | None = None,
    out: PathLike | None = None,
    resume: PathLike | None = None,
    address: str | None = None,
    threads: int = 1,
    env_args: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Result:
    """Train each candidate with each seed, as `agentzoo sweep` does, or carry on the sweep in the folder `resume`.

    `on_progress` gets the trials that are over, and their total.
    """
    started, env_args = clock.perf_counter(), dict(env_args or {})
    for name, count in {"samples": samples, "seeds": seeds, "threads": threads}.items():
        if count is not None and count < 1:
            raise UsageError(f"{name} must be at least 1, not {count}.")
    if resume is not None:
        fixed: dict[str, Any] = {
            "agent": agent,
            "grid": grid or None,
            "search": search or None,
            "samples": samples,
            "seeds": seeds,
        }
        fixed |= {"seed": seed, "steps": steps, "time": time, "early-stop": early_stop, "config": config, "out": out}
        for name in [name for name, value in (fixed | {"set": settings or None}).items() if value is not None]:
            raise UsageError(f"A resumed sweep keeps its own set-up, so --{name} does not apply.")
        out, plan = resume, _read_plan(Path(resume) / "sweep.json", env, env_args)
    elif env is None or agent is None:
        raise UsageError("Give --env and --agent, or --resume.")
    else:
        settings, env_args = with_config(config, env, dict(settings or {}), env_args)
        budget, first = Budget(steps=steps, seconds=parse_duration(time)), seed or 0
        plan = Sweep(
            env=str(env),
            agent=agent,
            env_args=env_args,
            settings=settings,
            candidates=draw_candidates(grid or {}, search or {}, samples or 10, seeds or 3),
            seeds=list(range(first, first + (seeds or 3))),
            steps=budget.steps,
            seconds=budget.seconds,
            early_stop=early_stop is not False,
        )
        plan.early_stop &= len(plan.candidates) > 1  # among seeds alone, it would only hide the bad ones
        _check_candidates(plan)
        if out is not None and Path(out).exists() and (Path(out).is_file() or any(Path(out).iterdir())):
            raise UsageError(f"{out} is not empty. Choose another --out, or carry a sweep on with --resume {out}.")

    folder = claim_data_path("sweeps", f"{plan.env}-{plan.agent}", None) if out is None else Path(out)
    with RunFolder(folder).created(plan_file := folder / "sweep.json"):
        if resume is None:
            kept = sharing.Arguments(resolve(plan.env)).without_secrets(plan.env_args)
            write_json(plan_file, msgspec.structs.replace(plan, env_args=kept))
        try:
            _run(plan, folder, address, threads, on_progress or (lambda over, total: None))
        except BaseException:
            if not _tidy_trials(plan, folder) and resume is None:
                plan_file.unlink()
            else:
                logging.getLogger("agentzoo").warning("Stopped. Carry on with: agentzoo sweep --resume %s", folder)
            raise
    return _conclude(plan, folder, clock.perf_counter() - started)


def _run(plan: Sweep, folder: Path, address: str | None, threads: int, on_progress: Callable[[int, int], None]) -> None:
    todo = [one for one in plan.trials if trials.read_outcome(trials.trial_folder(folder, *one)).status == "running"]
    waiting, total = set(todo), len(plan.trials)

    def tell(over: Any = None) -> None:
        waiting.discard(over)
        on_progress(total - len(waiting), total)

    if not todo:
        tell()
        return
    with cluster.connected(address) as ray:
        tell()
        cluster.run_trials(ray, plan, folder.resolve(), todo, threads, tell)


def _tidy_trials(plan: Sweep, folder: Path) -> int:
    """Locking a run's folder clears what a worker was writing as it was killed. Returns how many runs have begun."""
    begun = [path for one in plan.trials if (path := trials.trial_folder(folder, *one)).is_dir()]
    for path in begun:
        with contextlib.suppress(FolderInUse, OSError), RunFolder(path).locked():
            pass
    return len(begun)


def _read_plan(path: Path, env: PathLike | None, env_args: dict[str, Any]) -> Sweep:
    if not path.is_file():
        raise UsageError(f"{path.parent} holds no sweep to resume: there is no {path.name} in it.")
    plan: Sweep = read_json(path, Sweep, "a sweep", trials.MAX_BYTES)
    if plan.format_version > trials.FORMAT_VERSION:
        raise ZooError(f"{path} has format version {plan.format_version}, which is newer than this agentzoo.")
    if runs_code(plan.env) and env is None:
        raise UsageError(f"That sweep's environment is code, which a file may not import: add --env {plan.env}")
    changed = [plan.env_args.get(name) for name in sharing.differing(env_args, plan.env_args)]
    if str(env or plan.env) != plan.env or any(stored != sharing.WITHHELD for stored in changed):
        raise UsageError(f"That sweep is on {plan.env} with {plan.env_args}, and a resume cannot change that.")
    plan.env_args = sharing.given_again("That sweep has", plan.env_args, env_args)
    Environment(resolve(plan.env), plan.env_args).require_code_from_user(env_args, path)
    return plan


def _check_candidates(plan: Sweep) -> None:
    """A mistake shows before Ray starts."""
    for number, candidate in enumerate(plan.candidates):
        with without_notes():
            setup, run_settings = check_setup(plan.agent, plan.env, None, plan.settings | candidate, plan.env_args)
            setup.kind.Settings.parse(setup.settings)
            if number == 0:
                build_agent(setup, 0).check_trainable()
        if run_settings.eval_every == 0:
            raise UsageError("A sweep ranks by evaluation, which eval_every=0 turns off.")


def _conclude(plan: Sweep, folder: Path, seconds: float) -> Result:
    rows = []
    for number, candidate in enumerate(plan.candidates):
        folders = [trials.trial_folder(folder, number, seed) for seed in plan.seeds]
        outcomes = list(map(trials.read_outcome, folders))
        scores, errors = [one.score for one in outcomes], [one.error for one in outcomes if one.error]
        whole = [score for score in scores if score is not None] if None not in scores else []
        row = Result(settings=candidate, score=float(np.mean(whole)) if whole else None, scores=scores)
        row.update(interval=interval(whole) if whole else None, statuses=[one.status for one in outcomes])
        rows.append(Result(row, runs=list(map(str, folders)), error=next(iter(errors), None)))
    rows.sort(key=lambda row: np.inf if row.score is None else -row.score)
    if (best := rows[0]).score is None:
        raise ZooError(f"No candidate in {folder} got a score with every seed. {best.error or ''}".strip())
    heading = f"The winner for {plan.agent} on {sharing.shown('env', plan.env)}, with a score of {best.score:.6g}: "
    heading += " ".join(f"{key}={as_text(value)}" for key, value in best.settings.items())
    # The run's own file has the settings as they were resolved and typed.
    resolved, env_args = read_config(Path(best.runs[0], "settings.toml"))
    env_args = sharing.Arguments(resolve(plan.env)).masked(env_args | plan.env_args)
    write_config(folder / "best.toml", heading, resolved | ({"steps": plan.steps} if plan.steps else {}), env_args)
    described = {"env": plan.env, "agent": plan.agent, "seeds": plan.seeds, "seconds": seconds}
    return Result(sweep_dir=str(folder), config=str(folder / "best.toml"), **described, candidates=rows)
