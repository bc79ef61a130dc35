"""Writing files without losing any."""

import errno
import itertools
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from agentzoo.errors import UsageError, ZooError
from agentzoo.signals import uninterrupted, unwinding_on_termination
from agentzoo.text import read_text

PathLike = str | os.PathLike[str]

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
#: A scratch file keeps this much of the end of its target's name, so that its own is never too long.
NAME_KEPT = 50
_scratch_numbers = itertools.count()
#: For each name that `claim_data_path` gave and nothing has filled yet: it and the folders made for it.
_claimed: dict[Path, list[Path]] = {}


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once it is whole and on disk."""
    with atomic_together([Path(path)]) as (scratch,), naming(Path(path), scratch):
        yield scratch


@contextmanager
def atomic_together(targets: Iterable[Path]) -> Iterator[list[Path]]:
    """For files that belong together: none is replaced until all are whole."""
    scratches = {
        target: target.with_name(f".partial-{os.getpid()}-{next(_scratch_numbers)}-{target.name[-NAME_KEPT:]}")
        for target in targets
    }
    with unwinding_on_termination(), ExitStack() as stack:
        for target, scratch in scratches.items():
            stack.enter_context(making_room(target, target.parent))
            stack.callback(_remove, scratch)
        with unwinding_on_termination():  # a signal that the writer swallowed must still stop the replacing
            yield list(scratches.values())
        for target, scratch in scratches.items():
            with naming(target, scratch), scratch.open("rb+") as written:
                os.fsync(written.fileno())
            with suppress(OSError):  # a private file stays private
                shutil.copymode(target, scratch)
        with uninterrupted():
            for target, scratch in scratches.items():
                with naming(target, scratch):
                    scratch.replace(target)
                _claimed.pop(target, None)


@contextmanager
def making_room(path: Path, folder: Path) -> Iterator[None]:
    """Make the folder that `path` needs. After a failure, what was made or claimed for it goes, if it is empty."""
    made = _missing(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for unused in [*made, *_claimed.pop(path, [])]:
            with suppress(OSError):
                unused.unlink() if unused.is_file() and not unused.stat().st_size else unused.rmdir()
        raise


@contextmanager
def naming(path: Path, scratch: Path | None = None) -> Iterator[None]:
    """Put the user's name for a file into its errors: those of a full disk come with none."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.errno in NO_ROOM if error.filename is None else str(error.filename) == str(scratch)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise


def no_room_in(message: str) -> int | None:
    """The error's number, if another process's message says that the disk is full."""
    return next((code for code in NO_ROOM if os.strerror(code) in message), None)


def _missing(folder: Path) -> list[Path]:
    return [one for one in (folder, *folder.parents) if not one.exists()]


def _remove(scratch: Path) -> None:
    with suppress(OSError):
        scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    write_texts({Path(path): text})


def write_texts(texts: Mapping[Path, str]) -> None:
    """All of them, or none."""
    with atomic_together(texts) as scratches:
        for (path, text), scratch in zip(texts.items(), scratches, strict=True):
            with naming(path, scratch):
                scratch.write_text(text, encoding="utf-8")


def read_json(path: Path, kind: Any, what: str, max_bytes: int = 1 << 20) -> Any:
    """The file's value as that msgspec type. `what` says in an error what it should have described."""
    if path.stat().st_size > max_bytes:
        raise ZooError(f"{path} is over the limit of {max_bytes:,} bytes.")
    try:
        return msgspec.json.decode(read_text(path), type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ZooError(f"{path} does not describe {what}: {error}") from error


def as_json(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=str)).decode() + "\n"


def write_json(path: Path, value: Any) -> None:
    write_text(path, as_json(value))


def refuse_overwrite(path: Path, force: bool) -> None:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is {'a folder' if path.is_dir() else 'a device or a pipe'}; name a file.")
    if path.exists() and not force:
        raise UsageError(f"{path} already exists. Choose another name, or overwrite it with --force.")


def claim_data_path(folder: str, label: str, suffix: str | None) -> Path:
    """Create an empty file under data/ (a folder, with no suffix) under a name that no other process has."""
    parent = Path("data", folder)
    made = _missing(parent)
    parent.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"[^\w.-]+", "-", label) + time.strftime("-%Y%m%d-%H%M%S")
    numbers = itertools.count(2)
    name = stem
    while True:
        path = parent / (name + (suffix or ""))
        try:
            path.mkdir() if suffix is None else path.touch(exist_ok=False)
        except FileExistsError:
            name = f"{stem}-{next(numbers)}"
        else:
            _claimed[path] = [path, *made]
            return path
