"""The processes of an asynchronous run, and the memory that they share."""

import contextlib
import queue
import shutil
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from agentzoo.children import Child
from agentzoo.errors import ZooError
from agentzoo.learning.normalizers import RewardUnit

PROGRESS, FIRST_STEP, LAST_STEP, CONTROLS = range(4)
POLL_SECONDS = 0.05


class News(msgspec.Struct):
    """What an actor has done since it last told."""

    actor: int
    steps: int = 0
    updates: int = 0
    episodes: list[Any] = []
    metrics: dict[str, float] = {}
    scale: Any = None
    unit: RewardUnit | None = None


class Board:
    """The network's weights, each actor's steps, and how far to go. It pickles as the folder that maps them."""

    def __init__(self, folder: Path):
        self._folder = folder
        self.vectors, self.offset, self._numbers = (
            np.asarray(np.load(folder / name, mmap_mode="r+")) for name in ("vectors.npy", "offset.npy", "numbers.npy")
        )
        self.steps = self._numbers[CONTROLS:]

    def __reduce__(self) -> tuple[Any, ...]:
        return Board, (self._folder,)

    def tell(self, progress: float, first_step: int, last_step: float) -> None:
        self._numbers[:CONTROLS] = progress, first_step, last_step

    @property
    def progress(self) -> float:
        return float(self._numbers[PROGRESS])

    @progress.setter
    def progress(self, value: float) -> None:
        self._numbers[PROGRESS] = value

    @property
    def total_steps(self) -> int:
        return int(self._numbers[FIRST_STEP] + self.steps.sum())

    def wants_steps(self) -> bool:
        return bool(self.total_steps < self._numbers[LAST_STEP])

    def stop(self) -> None:
        self._numbers[LAST_STEP] = 0


class Actors:
    """An actor sends None when it is ready, then `News`, and None when the board wants no more steps."""

    def __init__(self, vectors: np.ndarray, offset: np.ndarray, count: int):
        self._folder = Path(tempfile.mkdtemp(prefix="agentzoo-"))
        np.save(self._folder / "vectors.npy", vectors)
        np.save(self._folder / "offset.npy", offset)
        np.save(self._folder / "numbers.npy", np.zeros(CONTROLS + count))
        self.board = Board(self._folder)
        self.vectors = self.board.vectors
        self._children = [Child(f"Actor {number + 1}") for number in range(count)]
        self._inbox: queue.SimpleQueue[News | ZooError] = queue.SimpleQueue()
        self._listeners = [threading.Thread(target=self._listen, args=[child], daemon=True) for child in self._children]

    def start(self, function: Callable[..., None], roles: list[Any]) -> None:
        for number, child in enumerate(self._children):
            child.start(function, number, self.board, roles[number])
        for child in self._children:
            child.receive()
        shutil.rmtree(self._folder, ignore_errors=True)  # the mappings outlive the files, and a kill leaves nothing
        for listener in self._listeners:
            listener.start()

    def news(self) -> list[News]:
        reports: list[News] = []
        with contextlib.suppress(queue.Empty):
            while True:
                message = self._inbox.get(block=not reports, timeout=POLL_SECONDS)
                if isinstance(message, ZooError):
                    raise message
                reports.append(message)
        return reports

    def stop(self) -> list[News]:
        self.board.stop()
        for listener in self._listeners:
            listener.join()
        return self.news()

    def close(self) -> None:
        self.board.stop()
        for child in self._children:
            child.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _listen(self, child: Child) -> None:
        try:
            for news in iter(child.receive, None):
                self._inbox.put(news)
        except ZooError as error:
            self._inbox.put(error)
        except ValueError:  # the pipe was closed under us, as the run ends on another error
            pass
