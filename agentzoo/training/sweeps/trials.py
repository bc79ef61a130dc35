"""A sweep's folder, and one trial in it. A trial is an ordinary run, which resumes from its own checkpoint."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import msgspec
from threadpoolctl import threadpool_limits

from agentzoo.children import ONE_THREAD
from agentzoo.errors import ZooError
from agentzoo.files import read_json, write_json
from agentzoo.sharing import Arguments
from agentzoo.training.folder import FolderInUse, RunFolder
from agentzoo.training.run import Run
from agentzoo.training.train import train

FORMAT_VERSION = 1
MAX_BYTES = 1 << 24
#: A trial's score is the mean of this many of its last evaluations, which flatters less than their best.
LAST_EVALUATIONS = 3
#: The worker of a lost node may hold its folder for a moment longer.
SECONDS_FOR_A_LOCK = 60


class Outcome(msgspec.Struct):
    status: Literal["running", "finished", "stopped", "failed"] = "running"
    #: The steps and score of each evaluation.
    scores: list[tuple[int, float]] = []
    error: str | None = None

    @property
    def score(self) -> float | None:
        last = [score for _, score in self.scores[-LAST_EVALUATIONS:]]
        return sum(last) / len(last) if last and self.status != "failed" else None


class Sweep(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    env: str
    agent: str
    env_args: dict[str, Any]
    settings: dict[str, Any]
    candidates: list[dict[str, Any]]
    seeds: list[int]
    steps: int | None
    seconds: float | None
    early_stop: bool

    @property
    def trials(self) -> list[tuple[int, int]]:
        """Each candidate's number with each seed. All candidates get their first seed before any gets its second."""
        return [(number, seed) for seed in self.seeds for number in range(len(self.candidates))]

    def redacted(self, error: str) -> str:
        """An error as it may be stored."""
        return Arguments(None).redacted(error, self.env_args)


def trial_folder(out: Path, number: int, seed: int) -> Path:
    return out / f"{number:03}-seed{seed}"


def read_outcome(folder: Path) -> Outcome:
    file = folder / "outcome.json"
    return read_json(file, Outcome, "a run's outcome", MAX_BYTES) if file.is_file() else Outcome()


def write_outcome(folder: Path, outcome: Outcome) -> None:
    write_json(folder / "outcome.json", outcome)


def run_trial(
    sweep: Sweep, out: Path, trial: tuple[int, int], threads: int, tell: Callable[[float, float], None]
) -> None:
    """`tell` gets the run's progress and its score after each evaluation."""
    if not (out / "sweep.json").is_file():
        raise ZooError(f"This node cannot see {out}: on a cluster, --out must be on storage that all nodes share.")
    os.environ.update(dict.fromkeys(ONE_THREAD, str(threads)))
    (number, seed), folder = trial, trial_folder(out, *trial)
    outcome = read_outcome(folder)

    def on_progress(run: Run) -> None:
        steps, score = run.tally.evaluated_at, run.tally.score
        if score is not None and (steps, score) not in outcome.scores[-1:]:
            outcome.scores = [*(earlier for earlier in outcome.scores if earlier[0] < steps), (steps, score)]
            write_outcome(folder, outcome)
            tell(run.progress, score)

    given: dict[str, Any] = {"env_args": sweep.env_args, "on_progress": on_progress}
    new: dict[str, Any] = {"steps": sweep.steps, "time": sweep.seconds, "seed": seed, "out": folder, "force": True}
    new["settings"] = sweep.settings | sweep.candidates[number]
    deadline = time.monotonic() + SECONDS_FOR_A_LOCK
    while outcome.status == "running":
        try:
            with threadpool_limits(threads):
                train(
                    sweep.env,
                    sweep.agent,
                    **given | ({"resume": folder} if RunFolder(folder).checkpoint.exists() else new),
                )
            outcome.status = "finished"
        except FolderInUse:
            if time.monotonic() > deadline:
                raise
            time.sleep(1)
        except ZooError as error:  # it would fail the same way again
            outcome.status, outcome.error = "failed", sweep.redacted(str(error))
    write_outcome(folder, outcome)
