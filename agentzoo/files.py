"""Writing files without losing any."""

import itertools
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from agentzoo.errors import UsageError, ZooError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once it is whole and on disk."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{os.getpid()}-{target.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def read_json(path: Path, kind: Any, what: str, max_bytes: int = 1 << 20) -> Any:
    """The file's value as that msgspec type. `what` says in an error what it should have described."""
    if path.stat().st_size > max_bytes:
        raise ZooError(f"{path} is over the limit of {max_bytes:,} bytes.")
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ZooError(f"{path} does not describe {what}: {error}") from error


def write_json(path: Path, value: Any) -> None:
    write_text(path, msgspec.json.format(msgspec.json.encode(value, enc_hook=str)).decode() + "\n")


def refuse_overwrite(path: Path, force: bool) -> None:
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name a file.")
    if path.exists() and not force:
        raise UsageError(f"{path} already exists. Choose another name, or overwrite it with --force.")


def claim_data_path(folder: str, label: str, suffix: str | None) -> Path:
    """Create an empty file under data/ (a folder, with no suffix) under a name that no other process has."""
    parent = Path("data", folder)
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
            return path
