"""What a run writes down as it goes: episodes, evaluations and, if asked, TensorBoard events."""

import collections
import importlib.util
from pathlib import Path
from typing import Any

from agentzoo.columns import column_names
from agentzoo.errors import ZooError
from agentzoo.registry.environments import Environment
from agentzoo.running.episodes import Episode
from agentzoo.running.log_file import LogFile

EPISODE_COLUMNS = ("episode", "steps", "seconds", "return", "length", "loss", "mean_q", "epsilon", "steps_per_second")
RECENT_EPISODES = 100


def require_tensorboard() -> None:
    if importlib.util.find_spec("tensorboard") is None:
        raise ZooError("TensorBoard logs need: pip install tensorboard (agentzoo's tensorboard extra)")


class Logs:
    def __init__(self, folder: Path, environment: Environment, tensorboard: bool, checkpoint: dict[str, Any] | None):
        tally, state = (checkpoint["tally"], checkpoint["logs"]) if checkpoint else ({}, {})

        def opened(name: str, columns: list[str], last: int) -> LogFile:
            return LogFile(folder / name, columns, last, state.get(name))

        self._metrics = column_names(environment.metrics, EPISODE_COLUMNS)
        columns = [*EPISODE_COLUMNS, *self._metrics.values()]
        self._episodes = opened("episodes.csv", columns, tally.get("episodes", 0) - 1)
        self._evaluations = opened("evaluations.csv", ["steps", "seconds", "score"], tally.get("evaluated_at", 0))
        self.figures: dict[str, float] = {}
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
        figures = {name: value for name, value in self.figures.items() if name in EPISODE_COLUMNS}
        metrics = {column: episode.metrics[name] for name, column in self._metrics.items() if name in episode.metrics}
        rounded = {name: f"{value:.6g}" for name, value in (figures | metrics).items()}
        own = {"episode": number, "steps": steps, "return": episode.total, "length": episode.length}
        self._episodes.add(rounded | own | {"seconds": f"{seconds:.3f}", "steps_per_second": round(steps / seconds)})

    def add_evaluation(self, steps: int, seconds: float, score: float) -> None:
        self._evaluations.add({"steps": steps, "seconds": f"{seconds:.3f}", "score": score})
        if self._board:
            self._board.add_scalar("score", score, steps)

    def flush(self, steps: int) -> None:
        self.get_state()
        if self._board:
            tags = column_names(self.figures, ("return", "score"), "agent_")
            figures = {tags[name]: value for name, value in self.figures.items()}
            for name, value in (figures | {"return": self.recent_return}).items():
                if value is not None:
                    self._board.add_scalar(name, value, steps)

    def get_state(self) -> dict[str, list[int]]:
        return {"episodes.csv": self._episodes.get_state(), "evaluations.csv": self._evaluations.get_state()}

    def close(self) -> None:
        for opened in filter(None, (self._episodes, self._evaluations, self._board)):
            opened.close()
