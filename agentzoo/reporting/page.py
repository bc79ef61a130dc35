"""Putting the page together."""

import base64
import collections
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import msgspec
import numpy as np

from agentzoo.columns import column_names
from agentzoo.errors import UsageError, ZooError, describe
from agentzoo.files import NO_ROOM, PathLike, claim_data_path, refuse_overwrite, write_text
from agentzoo.playing.intervals import interval
from agentzoo.playing.result import Result
from agentzoo.reporting import replays
from agentzoo.reporting.sources import FIGURES, Recording, TrainingRun, find_sources, read_recording, read_run
from agentzoo.settings import as_text
from agentzoo.sharing import WITHHELD, Arguments, shown
from agentzoo.viewing import plots
from agentzoo.viewing.terminal import figure, printable

#: The log and the columns of each chart of training, and its caption.
CURVES = [
    ("episodes", "steps", "return", "Training episodes, exploration included"),
    ("episodes", "seconds", "return", "The same, against time"),
    ("evaluations", "steps", "score", "Greedy play on fresh episodes"),
    ("episodes", "steps", "loss", "Loss"),
    ("episodes", "steps", "mean_q", "Mean Q"),
    ("episodes", "steps", "epsilon", "ε"),
]
#: Of each environment's groups of runs, the best few are played.
MOST_PLAYED, MOST_ACTION_PARTS = 3, 4


def report(
    sources: PathLike | Sequence[PathLike],
    *,
    out: PathLike | None = None,
    episodes: int | None = None,
    video: bool = True,
    force: bool = False,
    env: str | None = None,
    env_args: Mapping[str, Any] | None = None,
) -> Result:
    """Write one self-contained page about runs and statistics files, as `agentzoo report` does."""
    given = [sources] if isinstance(sources, str | Path) else list(sources)  # type: ignore[arg-type]
    paths = list(dict.fromkeys(find_sources(list(map(Path, given)))))
    if not paths:
        raise UsageError("Give at least one run's folder or statistics file.")
    if out is not None:
        if Path(out).suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"A report is a web page: end its name in .html, not {Path(out).name}.")
        refuse_overwrite(Path(out), force)
    runs, recordings = collections.defaultdict(list), [read_recording(path) for path in paths if path.is_file()]
    for run in map(read_run, filter(Path.is_dir, paths)):
        runs[run.origin.env].append(run)

    def show(source: TrainingRun | Recording) -> dict[str, Any]:
        return _play_section(source, episodes, video, env, env_args or {})

    sections = [_training_section(name, of_env, show) for name, of_env in runs.items()]
    plays = [show(recording) for recording in recordings]
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"figure": figure, "as_text": as_text}
    page = pages.get_template("report.html.jinja").render(sections=sections, plays=plays)
    path = claim_data_path("reports", "report", ".html") if out is None else Path(out)
    write_text(path, printable(page))
    every_play = [*plays, *(group["play"] for section in sections for group in section["groups"] if group["play"])]
    return Result(path=str(path), sources=list(map(str, paths)), notes=[p["note"] for p in every_play if p["note"]])


def _training_section(env: str | None, runs: list[TrainingRun], show: Callable[[TrainingRun], Any]) -> dict[str, Any]:
    """Runs that differ only in their seeds form a group."""
    declared = Arguments.of(env)
    spelled = _labels(runs, declared)
    groups: dict[str, list[TrainingRun]] = collections.defaultdict(list)
    for run, own in zip(runs, spelled, strict=True):
        peers = [other for other in spelled if other["agent"] == own["agent"]]
        keys = dict.fromkeys(key for other in peers for key in other)
        differing = [key for key in keys if key in own and any(other.get(key) != own[key] for other in peers)]
        groups[" ".join([own["agent"], *(f"{key}={own[key]}" for key in differing)])].append(run)
    colours = {name: number for number, name in enumerate(groups)}
    charts = []
    logged = dict.fromkeys(name for run in runs for name in run.diagnostics if name not in FIGURES)
    for log, x, y, caption in [*CURVES, *(("diagnostics", "steps", name, name.replace("_", " ")) for name in logged)]:
        rows = {
            name: [getattr(run, log).reindex(columns=[x, y]).dropna() for run in group]
            for name, group in groups.items()
        }
        curves = {name: [tuple(one.to_numpy().T) for one in group if len(one)] for name, group in rows.items()}
        if curves := {name: group for name, group in curves.items() if group}:
            charts.append((caption, _embedded(plots.draw_curves(curves, x, y.replace("_q", " Q"), colours))))
    best = {name: max(group, key=_score) for name, group in groups.items()}
    played = sorted(groups, key=lambda name: -_score(best[name]))[:MOST_PLAYED]
    described_groups = [
        {
            "name": name,
            "colour": matplotlib.colors.to_hex(f"C{colours[name]}"),
            "runs": [_summary(run) for run in group],
            "settings": _shown_settings(group[0].plan.settings) | msgspec.to_builtins(group[0].plan.run_settings),
            "env_args": declared.masked(group[0].plan.env_args),
            "command": declared.command(group[0].origin.command or ""),
            "play": show(best[name]) if name in played else None,
        }
        for name, group in groups.items()
    ]
    return {"env": env, "charts": charts, "groups": described_groups}


def _labels(runs: list[TrainingRun], declared: Arguments) -> list[dict[str, str]]:
    """What each run was given. Values that the page may not show are numbered, so that they still tell runs apart."""
    hidden: dict[str, list[str]] = collections.defaultdict(list)
    labels = []
    for run in runs:
        keys = column_names(run.plan.env_args, ["agent", *run.plan.settings])
        whole, masked = (
            {keys[k]: v for k, v in args.items()} for args in (run.plan.env_args, declared.masked(run.plan.env_args))
        )
        given = {"agent": run.plan.agent, **whole, **run.plan.settings}
        public = {"agent": run.plan.agent, **masked, **_shown_settings(run.plan.settings)}
        labels.append({name: as_text(value) for name, value in public.items()})
        for name in [name for name in public if public[name] == WITHHELD or labels[-1][name] != as_text(given[name])]:
            hidden[name] = list(dict.fromkeys([*hidden[name], as_text(given[name])]))
            labels[-1][name] = f"#{hidden[name].index(as_text(given[name])) + 1}"
    return labels


def _shown_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: shown(name, value) for name, value in settings.items()}


def _shown_path(path: Path) -> str:
    """Without the folders above the working one, which may have a user's name in them."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else shown("path", path))


def _score(run: TrainingRun) -> float:
    return -np.inf if run.best_score is None else run.best_score


def _summary(run: TrainingRun) -> dict[str, Any]:
    steps, seconds = (
        max([run.reached[name], *run.episodes[name].dropna(), *run.evaluations[name].dropna()])
        for name in ("steps", "seconds")
    )
    reached = {"steps": int(steps), "seconds": seconds, "best": run.best_score}
    return {"path": _shown_path(run.path), "seed": run.plan.seed, **reached}


def _play_section(
    source: TrainingRun | Recording, episodes: int | None, video: bool, env: str | None, env_args: Mapping[str, Any]
) -> dict[str, Any]:
    """Whatever cannot be played or drawn leaves a note, and the rest of the page stands."""
    origin, path = source.origin, _shown_path(source.path)
    declared = Arguments.of(origin.env)
    section: dict[str, Any] = {"path": path, "origin": origin, "note": None, "charts": []}
    section["env_args"] = declared.masked(origin.env_args) | dict.fromkeys(origin.withheld_args, WITHHELD)
    recording = source if isinstance(source, Recording) else None
    try:
        environment = replays.allowed_environment(source.origin, env, env_args)
        if isinstance(source, TrainingRun) and episodes != 0:
            recording = replays.play_best(source, environment, episodes)
        if recording and recording.first_actions:
            replay = replays.replay(recording, environment, video)
            section.update(picture=_address("image/png", replay.picture), replayed=replay.steps)
            section.update(video=replay.video and _address("video/mp4", replay.video))
    except Exception as error:  # an environment's own code may raise anything
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise
        cause = (str(error) if isinstance(error, ZooError) else describe(error)).replace(str(source.path), path)
        section["note"] = (
            f"No replay of {path}: {declared.redacted(declared.redacted(cause, env_args), origin.env_args)}"
        )
    if recording is None:
        return section
    returns, actions = recording.returns, recording.actions
    section.update(steps=recording.steps, episodes=len(returns))
    if len(returns):
        section.update(mean=returns.mean(), interval=interval(returns), lowest=returns.min(), highest=returns.max())
        section["charts"].append(("Returns", _embedded(plots.draw_histogram(returns, "return", "episodes"))))
    sampled = "" if recording.stride == 1 else f", from one step in {recording.stride:,}"
    for part, column in enumerate(actions.T[:MOST_ACTION_PARTS]):
        label = "action" if actions.shape[1] == 1 else f"part {part + 1} of {actions.shape[1]} of the action"
        section["charts"].append((f"Actions{sampled}", _embedded(plots.draw_histogram(column, label, "steps"))))
    return section


def _embedded(chart: Any) -> str:
    chart.savefig(drawn := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return _address("image/svg+xml", drawn.getvalue())


def _address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
