"""What a report reads: runs' folders and statistics files, of any length, also while they are being written."""

import csv
import functools
import io
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from agentzoo.agent import Origin
from agentzoo.errors import UsageError, ZooError
from agentzoo.formats import spreadsheets, statistics
from agentzoo.formats.checkpoints import read_checkpoint, read_part
from agentzoo.training.folder import RunFolder
from agentzoo.training.logs import DIAGNOSTICS, diagnostics_columns
from agentzoo.training.plan import Plan, Tally

CHUNK_ROWS, POINTS_PER_CHUNK, POINTS = 500_000, 2000, 200
#: A histogram of actions is drawn from every n-th row of a file, with n as small as this many allow.
SAMPLED_ACTIONS = 200_000
BYTES_IN_A_ROW, MOST_DIAGNOSTICS = 16, 40
FIGURES = ("steps", "seconds", "return", "loss", "mean_q", "epsilon")


@dataclass
class Recording:
    """Episodes that were played, read from a statistics file."""

    path: Path
    origin: Origin
    steps: int = 0
    #: Of the episodes that have ended.
    returns: np.ndarray = field(default_factory=lambda: np.zeros(0))
    #: [rows, numbers in an action], from every `stride`-th row.
    actions: np.ndarray = field(default_factory=lambda: np.zeros((0, 1)))
    stride: int = 1
    first_actions: list[list[float]] = field(default_factory=list)


@dataclass
class TrainingRun:
    path: Path
    plan: Plan
    origin: Origin
    episodes: pd.DataFrame
    evaluations: pd.DataFrame
    diagnostics: pd.DataFrame
    best_score: float | None
    #: The steps and seconds at its last checkpoint.
    reached: dict[str, float]


def find_sources(paths: list[Path]) -> Iterator[Path]:
    """A folder of runs, such as a sweep's, stands for them all."""
    for path in paths:
        if path.is_file() or RunFolder(path).checkpoint.is_file():
            yield path
        elif inside := sorted(found.parent for found in path.glob("*/checkpoint.npz")):
            yield from inside
        elif path.is_dir():
            raise UsageError(f"{path} holds no run: there is no checkpoint.npz in it or in its folders.")
        else:
            raise UsageError(f"There is no run or statistics file {path}.")


def read_run(path: Path) -> TrainingRun:
    folder = RunFolder(path)
    outline = read_checkpoint(folder.checkpoint, with_arrays=False)
    part = functools.partial(read_part, folder.checkpoint, outline)
    plan, origin, tally = part("plan", Plan), part("origin", Origin), part("tally", Tally)
    reached = {"steps": float(tally.steps), "seconds": tally.seconds}
    episodes = _read_log(path / "episodes.csv", FIGURES)
    evaluations = _read_log(path / "evaluations.csv", ("steps", "seconds", "score"))
    logged = outline.get("logs", {}).get(DIAGNOSTICS, {}).get("names", ())
    names = [name.lower() for name in diagnostics_columns(logged).values()][:MOST_DIAGNOSTICS]
    diagnostics = _read_log(path / DIAGNOSTICS, ("steps", *names))
    return TrainingRun(path, plan, origin, episodes, evaluations, diagnostics, folder.read_best(), reached)


def _read_log(path: Path, columns: tuple[str, ...]) -> pd.DataFrame:
    """At most `POINTS` rows, each the mean of neighbouring ones."""
    parts = [pd.DataFrame(columns=list(columns), dtype=float)]
    if path.is_file() and path.stat().st_size:
        with spreadsheets.reading(path) as file:
            header = spreadsheets.find_header(file, path, columns)
            for chunk in _chunks(file, header, dict.fromkeys(columns, float)):
                parts.append(_thinned(chunk, POINTS_PER_CHUNK))
    return _thinned(pd.concat(parts, ignore_index=True), POINTS)


def _thinned(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    rows = rows.sort_values("steps", kind="stable")  # a spreadsheet may have sorted them by anything
    groups = rows.groupby(np.arange(len(rows)) * most // max(len(rows), most))
    return groups.mean()


def read_recording(path: Path) -> Recording:
    recording = Recording(path, statistics.read_origin(path) or Origin())
    recording.stride = max(1, path.stat().st_size // BYTES_IN_A_ROW // SAMPLED_ACTIONS)
    kinds = {"episode": float, "step": float, "action": str, "reward": float, "terminated": "category"}
    totals, actions = [], []
    first: list[tuple[float, str]] = []
    with spreadsheets.reading(path) as file:
        header = spreadsheets.find_header(file, path, statistics.COLUMNS)
        for chunk in _chunks(file, header, kinds | {"truncated": "category"}):
            if chunk.isna().to_numpy().any() or not np.isfinite(chunk[["episode", "step", "reward"]].to_numpy()).all():
                raise ZooError(f"{path} has a row with an empty cell, or a number that is not finite.")
            chunk["ended"] = _is_set(chunk["terminated"]) | _is_set(chunk["truncated"])
            totals.append(chunk.groupby("episode")[["reward", "ended"]].sum().astype({"ended": bool}))
            actions += chunk["action"].iloc[-recording.steps % recording.stride :: recording.stride].tolist()
            opening = chunk[(chunk["episode"] == 0) & (chunk["step"] < SAMPLED_ACTIONS)]
            first += zip(opening["step"], opening["action"], strict=True)
            recording.steps += len(chunk)
        if not recording.steps:
            raise ZooError(f"{path} holds no steps.")
        recording.actions = np.loadtxt(io.StringIO("\n".join(actions)), ndmin=2, comments=None)
        recording.first_actions = [statistics.numbers(action) for _, action in sorted(first)]
    _, places = np.unique(np.concatenate([part.index for part in totals]), return_inverse=True)
    sums = [np.bincount(places, np.concatenate([part[name] for part in totals])) for name in ("reward", "ended")]
    recording.returns = sums[0][sums[1] > 0]
    return recording


def _is_set(flags: pd.Series) -> np.ndarray:
    words = [str(word).strip().lower() for word in flags.cat.categories]
    meanings = [word == "true" or word != "false" and bool(statistics.numbers(word)[0]) for word in words]
    return np.array(meanings, bool)[flags.cat.codes]


def _chunks(file: Any, header: spreadsheets.Header, kinds: dict[str, Any]) -> Iterator[pd.DataFrame]:
    """A last line that is still being written is left out."""
    done = 0
    while lines := list(itertools.islice(file, CHUNK_ROWS)):
        if spreadsheets.is_cut_short(lines[-1], header, max(kinds, key=header.names.index)):
            lines.pop()
        text = "".join(lines)
        if not spreadsheets.is_plain(text, header):
            writer = csv.writer(respelled := io.StringIO(), delimiter=header.delimiter)
            writer.writerows(spreadsheets.read_rows(lines, header, done).values())
            text = respelled.getvalue()
        done += len(lines)
        if not text.strip():
            continue
        options = {"sep": header.delimiter, "skipinitialspace": True, "index_col": False}
        places = {header.names.index(name): name for name in kinds}
        types = {place: kinds[name] for place, name in places.items()}
        width = max(places) + 1
        rows = pd.read_csv(io.StringIO(text), names=range(width), usecols=places, dtype=types, **options)
        yield rows.rename(columns=places).dropna(how="all")
