"""The statistics file: a CSV row per step, and a JSON file beside it that says how to replay it."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from gymnasium import Space, spaces

from agentzoo import files
from agentzoo.agent import Origin
from agentzoo.errors import UsageError, ZooError
from agentzoo.formats import spreadsheets
from agentzoo.games.spaces import to_numbers

FORMAT_VERSION = 1
COLUMNS = ("episode", "step", "action", "reward", "terminated", "truncated")
HEADER = ",".join(COLUMNS) + "\n"
CHUNK_ROWS = 100_000


def sidecar(path: Path) -> Path:
    """Only .csv counts as a suffix: the 1 of lr0.1 is part of a name."""
    return path.with_name(f"{path.stem if path.suffix.lower() == '.csv' else path.name}.meta.json")


def refuse_overwrite(path: Path, force: bool) -> None:
    for one in (path, sidecar(path)):
        files.refuse_overwrite(one, force)
    for twin in (path.with_suffix(""), path.with_name(f"{path.name}.csv")):
        if twin != path and sidecar(twin) == sidecar(path) and twin.is_file():
            with twin.open("rb") as file:
                if file.read(len(HEADER)) == HEADER.encode():
                    raise UsageError(f"{path} would share {sidecar(path).name} with {twin}. Choose another name.")


class StatisticsWriter:
    def __init__(self, file: TextIO, path: Path, action_space: Space[Any]):
        self._file, self._path, self._space = file, path, action_space
        self._plain = isinstance(action_space, spaces.Discrete)
        self.has_rows = False
        file.write(HEADER)

    def write(self, episode: int, step: int, action: Any, reward: float, terminated: bool, truncated: bool) -> None:
        spelled = int(action) if self._plain else " ".join(map(str, to_numbers(self._space, action)))
        try:
            self._file.write(f"{episode},{step},{spelled},{reward},{terminated:d},{truncated:d}\n")
        except OSError:
            self.has_rows = False  # the last may be cut anywhere
            with files.naming(self._path):
                raise
        self.has_rows = True

    def flush(self) -> None:
        had_rows, self.has_rows = self.has_rows, False
        with files.naming(self._path):
            self._file.flush()
        self.has_rows = had_rows


@contextlib.contextmanager
def writing(path: Path, action_space: Space[Any], origin: Origin) -> Iterator[StatisticsWriter]:
    """An old file gives way only to a finished one. A new one grows in place, and keeps its rows if play breaks off."""
    described = files.as_json({"format_version": FORMAT_VERSION, **origin.for_sharing()})
    pair, writer = (path, sidecar(path)), None
    replacing = any(one.exists() and one.stat().st_size for one in pair)
    with files.atomic_together(pair) if replacing else files.making_room(path, path.parent) as scratches:
        rows, meta = scratches or pair
        try:
            with files.naming(pair[1], meta):
                meta.write_text(described, encoding="utf-8")
            with _opened(rows) as file:
                writer = StatisticsWriter(file, path, action_space)
                try:
                    yield writer
                finally:
                    writer.flush()
        except BaseException:
            if not (writer and writer.has_rows):
                rows.unlink(missing_ok=True)
                meta.unlink(missing_ok=True)
            raise


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    file = path.open("w", encoding="utf-8", newline="")
    try:
        yield file
    finally:
        with contextlib.suppress(OSError):  # flushing has told of it, by name
            file.close()


def read_origin(path: Path) -> Origin | None:
    # Up to 0.2.0, whatever followed a name's last dot counted as its suffix.
    for beside in (sidecar(path), path.with_suffix(".meta.json")):
        if beside.is_file():
            origin: Origin = files.read_json(beside, Origin, "a recording")
            return origin
    return None


def read_actions(path: Path) -> list[list[float]]:
    """The numbers in the action column, as one list for each episode, in order of episode and step."""
    if not path.is_file():
        raise UsageError(f"There is no statistics file {path}.")
    episodes: dict[float, dict[float, list[float]]] = {}
    with spreadsheets.reading(path) as file:
        for line, cells in _rows(file, path):
            try:
                [episode], [step], action = map(numbers, cells)
            except ValueError:
                found = ", ".join(map(repr, cells))
                raise ZooError(f"{path}, line {line}: episode, step and action are {found}, not numbers.") from None
            if episodes.setdefault(episode, {}).setdefault(step, action) is not action:
                raise ZooError(f"{path}, line {line}: step {step:g} of episode {episode:g} appears twice.")
    if not episodes:
        raise ZooError(f"{path} holds no steps.")
    for episode, steps in episodes.items():
        if missing := set(range(len(steps))) - steps.keys():
            raise ZooError(f"{path}: step {min(missing)} of episode {episode:g} is missing.")
    if missing := set(range(len(episodes))) - episodes.keys():
        raise ZooError(f"{path}: episode {min(missing)} is missing.")
    return [
        [number for _, action in sorted(steps.items()) for number in action] for _, steps in sorted(episodes.items())
    ]


def _rows(file: TextIO, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The episode, step and action cells of each row that has any, with its line number."""
    header = spreadsheets.find_header(file, path, COLUMNS[:3])
    columns, done = [header.names.index(name) for name in COLUMNS[:3]], 0
    while lines := list(itertools.islice(file, CHUNK_ROWS)):
        for line, row in spreadsheets.read_rows(lines, header, done).items():
            if any(cells := [row[column] if column < len(row) else "" for column in columns]):
                yield line, cells
        done += len(lines)


def numbers(cell: str) -> list[float]:
    found = [float(part) for part in cell.split()]
    if not found or not all(map(math.isfinite, found)):
        raise ValueError(cell)
    return found
