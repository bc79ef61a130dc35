"""A run's folder: its lock, its models and its logs."""

import contextlib
import json
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from agentzoo.errors import UsageError, ZooError
from agentzoo.files import making_room, write_text
from agentzoo.signals import uninterrupted, unwinding_on_termination

LOCK = ".lock"
_OURS = (
    "best.json",
    "checkpoint.npz",
    "settings.toml",
    "episodes.csv",
    "evaluations.csv",
    "diagnostics.csv",
    "tensorboard",
)


class FolderInUse(ZooError):
    """Another process holds the lock."""


class RunFolder:
    def __init__(self, path: Path):
        self.path = path
        self.checkpoint = path / "checkpoint.npz"
        self._best_record = path / "best.json"
        # The run that `--force` replaces waits in the first. The second holds part of it, on its way there or back.
        self._old, self._moving = path / ".old-run", path / ".moving"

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
                _remove(leftover)
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def created(self, essential: Path) -> Iterator[None]:
        """Make and lock the folder. If the work fails before `essential` is in it, no trace is left."""
        if self.path.is_file():
            raise UsageError(f"{self.path} is a file; --out takes a folder.")
        with unwinding_on_termination(), making_room(self.path, self.path), self.locked():
            try:
                yield
            except BaseException:
                if not essential.exists():
                    with contextlib.suppress(OSError):
                        (self.path / LOCK).unlink()
                raise

    @contextlib.contextmanager
    def starting_anew(self, force: bool, suffix: str) -> Iterator[None]:
        """Make way for a new run. Only a run's own files are ever removed, and only with `force`.

        They come back if the new run ends before a checkpoint holds something that it learned.
        """
        with self.created(self.checkpoint):
            self._restore_old_run(suffix)  # a process that was killed had no time to
            taken = self._run_files(suffix)
            if taken and not force:
                raise UsageError(
                    f"{self.path} already holds {taken[0].name}. Carry on with --resume {self.path}, "
                    "choose another --out, or replace it with --force."
                )
            try:
                if taken:
                    self._set_aside(taken)
                yield
                if self.holds_old_run:
                    raise ZooError("The run ended before its first update: give it more steps or time.")
            except BaseException:
                with uninterrupted():
                    if self.holds_old_run or self._moving.exists():
                        self._restore_old_run(suffix)
                        note = "The new run had saved nothing that it learned, so %s keeps the old one."
                        logging.getLogger("agentzoo").warning(note, self.path)
                    elif not (taken or self.checkpoint.exists()):
                        for path in self._run_files(suffix):
                            _remove(path)
                raise

    @property
    def holds_old_run(self) -> bool:
        return self._old.exists()

    def discard_old_run(self) -> None:
        if self.holds_old_run:
            with uninterrupted():  # renamed first, so that half a run is never restored
                _remove(self._old.rename(self.path / ".partial-old-run"))

    def _run_files(self, suffix: str) -> list[Path]:
        """Another agent's models may have another suffix, which shows in a best and a last one that share it."""
        others = [last.suffix for last in sorted(self.path.glob("last.*")) if last.with_stem("best").exists()]
        suffixes = [suffix, *others] if self.checkpoint.exists() else [suffix]
        names = dict.fromkeys([*(f"{stem}{one}" for one in suffixes for stem in ("best", "last")), *_OURS])
        return [path for name in names if (path := self.path / name).exists()]

    def _set_aside(self, paths: list[Path]) -> None:
        with uninterrupted():
            self._moving.mkdir()
            for path in paths:
                path.rename(self._moving / path.name)
            self._moving.rename(self._old)

    def _restore_old_run(self, suffix: str) -> None:
        if self.holds_old_run:
            for path in self._run_files(suffix):
                _remove(path)
            self._old.rename(self._moving)
        if self._moving.exists():
            for path in list(self._moving.iterdir()):
                path.replace(self.path / path.name)
            self._moving.rmdir()

    def read_best(self) -> float | None:
        """Kept apart from the checkpoint, which may be older than the best model."""
        return json.loads(self._best_record.read_text())["score"] if self._best_record.exists() else None

    def write_best(self, score: float, steps: int) -> None:
        write_text(self._best_record, json.dumps({"score": score, "steps": steps}) + "\n")


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
