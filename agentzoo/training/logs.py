"""What a run writes down as it goes: episodes, evaluations, diagnostics and, if asked, TensorBoard events."""

import collections
import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agentzoo.columns import column_names
from agentzoo.errors import ZooError
from agentzoo.games.vectors import Episode
from agentzoo.registry.environments import Environment
from agentzoo.training.log_file import LogFile

EPISODE_COLUMNS = ("episode", "steps", "seconds", "return", "length", "loss", "mean_q", "epsilon", "steps_per_second")
RECENT_EPISODES = 100
DIAGNOSTICS = "diagnostics.csv"
#: The steps grow by at least this share from one row of diagnostics to the next, so that long runs have few.
DIAGNOSTICS_GROWTH = 0.005


def require_tensorboard() -> None:
    if importlib.util.find_spec("tensorboard") is None:
        raise ZooError("TensorBoard logs need: pip install tensorboard (agentzoo's tensorboard extra)")


class Logs:
    def __init__(self, folder: Path, environment: Environment, tensorboard: bool, checkpoint: dict[str, Any] | None):
        tally, state = (checkpoint["tally"], checkpoint["logs"]) if checkpoint else ({}, {})

        def opened(name: str, columns: list[str], last: int) -> LogFile:
            return LogFile(folder / name, columns, last, state.get(name))

        self._env_metrics = column_names(environment.metrics, EPISODE_COLUMNS)
        columns = [*EPISODE_COLUMNS, *self._env_metrics.values()]
        self._episodes = opened("episodes.csv", columns, tally.get("episodes", 0) - 1)
        self._evaluations = opened("evaluations.csv", ["steps", "seconds", "score"], tally.get("evaluated_at", 0))
        #: The agent's latest.
        self.metrics: dict[str, float] = {}
        self._diagnostics = Diagnostics(folder / DIAGNOSTICS, state.get(DIAGNOSTICS))
        self._recent: collections.deque[float] = collections.deque(maxlen=RECENT_EPISODES)
        self._board: Any = None
        if tensorboard:
            require_tensorboard()
            from tensorboard.summary import Writer

            self._board = Writer(str(folder / "tensorboard"))

    @property
    def recent_return(self) -> float | None:
        return sum(self._recent) / len(self._recent) if self._recent else None

    def add_episode(self, number: int, steps: int, seconds: float, episode: Episode) -> None:
        self._recent.append(episode.total)
        metrics = {name: value for name, value in self.metrics.items() if name in EPISODE_COLUMNS}
        metrics |= {
            self._env_metrics[name]: value for name, value in episode.metrics.items() if name in self._env_metrics
        }
        rounded = {name: f"{value:.6g}" for name, value in metrics.items()}
        own = {"episode": number, "steps": steps, "return": episode.total, "length": episode.length}
        self._episodes.add(rounded | own | {"seconds": f"{seconds:.3f}", "steps_per_second": round(steps / seconds)})

    def add_metrics(self, steps: int, metrics: dict[str, float]) -> None:
        self.metrics.update(metrics)
        self._diagnostics.add(steps, self.metrics)

    def add_evaluation(self, steps: int, seconds: float, score: float) -> None:
        self._evaluations.add({"steps": steps, "seconds": f"{seconds:.3f}", "score": score})
        if self._board:
            self._board.add_scalar("score", score, steps)

    def flush(self, steps: int) -> None:
        self.get_state()
        if self._board:
            tags = column_names(self.metrics, ("return", "score"), "agent_")
            metrics = {tags[name]: value for name, value in self.metrics.items()}
            for name, value in (metrics | {"return": self.recent_return}).items():
                if value is not None:
                    self._board.add_scalar(name, value, steps)

    def get_state(self) -> dict[str, Any]:
        logs: dict[str, Any] = {
            "episodes.csv": self._episodes,
            "evaluations.csv": self._evaluations,
            DIAGNOSTICS: self._diagnostics,
        }
        return {name: log.get_state() for name, log in logs.items()}

    def close(self) -> None:
        for opened in filter(None, (self._episodes, self._evaluations, self._diagnostics, self._board)):
            opened.close()  # type: ignore[attr-defined]


def diagnostics_columns(names: Iterable[str]) -> dict[str, str]:
    return column_names(names, ("steps", "seconds"), "agent_")


class Diagnostics:
    """A column for whatever the agent logs, added when it first does."""

    def __init__(self, path: Path, state: dict[str, Any] | None):
        self._path = path
        self._file: LogFile | None = None
        self._state = state or {"names": [], "steps": 0, "values": {}, "file": None}
        self._columns: dict[str, str] = {}
        if self._state["names"] or path.exists():
            self._open()

    def add(self, steps: int, metrics: dict[str, float]) -> None:
        state = self._state
        if steps <= state["steps"] * (1 + DIAGNOSTICS_GROWTH) or metrics == state["values"]:
            return
        if metrics.keys() - self._columns.keys():
            state.update(self.get_state(), names=list(dict.fromkeys([*state["names"], *metrics])))
            self._open()
        assert self._file is not None
        state.update(steps=steps, values={name: float(value) for name, value in metrics.items()})
        self._file.add({"steps": steps} | {self._columns[name]: f"{v:.6g}" for name, v in state["values"].items()})

    def _open(self) -> None:
        self.close()
        state = self._state
        self._columns = diagnostics_columns(state["names"])
        self._file = LogFile(self._path, ["steps", *self._columns.values()], state["steps"], state["file"])

    def get_state(self) -> dict[str, Any]:
        return self._state | {"file": self._file and self._file.get_state()}

    def close(self) -> None:
        if self._file:
            self._file.close()
