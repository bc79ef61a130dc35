"""A run's folder: its lock, its models and its logs."""

import contextlib
import csv
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock

from agentzoo.errors import UsageError, ZooError
from agentzoo.files import write_text

LOCK = ".lock"
_OURS = ("best.json", "checkpoint.npz", "settings.toml", "episodes.csv", "evaluations.csv", "tensorboard")


class FolderInUse(ZooError):
    """Another process holds the lock."""


class RunFolder:
    def __init__(self, path: Path):
        self.path = path
        self.checkpoint = path / "checkpoint.npz"
        self._best_record = path / "best.json"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system lets go of the lock when a run dies, however it dies."""
        lock = filelock.FileLock(self.path / LOCK, blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise FolderInUse(f"Another run is using {self.path}.") from None
        try:
            for leftover in self.path.glob(".partial-*"):
                leftover.unlink()
            yield
        finally:
            lock.release()

    def start_anew(self, force: bool, suffix: str) -> None:
        """Make way for a new run. Only a run's own files are ever removed, and only with `force`."""
        taken = [path for name in (f"best{suffix}", f"last{suffix}", *_OURS) if (path := self.path / name).exists()]
        if taken and not force:
            raise UsageError(
                f"{self.path} already holds {taken[0].name}. Carry on with --resume {self.path}, "
                "choose another --out, or replace it with --force."
            )
        for path in taken:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def read_best(self) -> float | None:
        """Kept apart from the checkpoint, which may be older than the best model."""
        return json.loads(self._best_record.read_text())["score"] if self._best_record.exists() else None

    def write_best(self, score: float, steps: int) -> None:
        write_text(self._best_record, json.dumps({"score": score, "steps": steps}) + "\n")


class Table:
    """A CSV log. Opening it at a checkpoint's `size` drops the rows written after that checkpoint."""

    def __init__(self, path: Path, columns: Sequence[str], size: int = 0):
        self._file = path.open("a", encoding="utf-8", newline="")
        self._file.truncate(min(size, path.stat().st_size))
        self._writer = csv.DictWriter(self._file, columns, extrasaction="ignore", lineterminator="\n")
        if not path.stat().st_size:
            self._writer.writeheader()

    def add(self, row: dict[str, Any]) -> None:
        self._writer.writerow(row)

    def flush(self) -> int:
        """Returns the size."""
        self._file.flush()
        return os.fstat(self._file.fileno()).st_size

    def close(self) -> None:
        self._file.close()
