"""The statistics file: a CSV row per step, and a JSON file beside it that says how to replay it."""

import contextlib
import csv
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import msgspec
from gymnasium import Space, spaces

from agentzoo.agent import Origin
from agentzoo.errors import UsageError, ZooError
from agentzoo.files import read_json, write_json
from agentzoo.spaces import to_numbers

FORMAT_VERSION = 1
COLUMNS = ("episode", "step", "action", "reward", "terminated", "truncated")
MAX_TITLE_ROWS = 50


def sidecar(path: Path) -> Path:
    return path.with_suffix(".meta.json")


class StatisticsWriter:
    def __init__(self, path: Path, action_space: Space[Any], origin: Origin):
        self._space = action_space
        self._plain = isinstance(action_space, spaces.Discrete)
        described = {"format_version": FORMAT_VERSION, **msgspec.to_builtins(origin, enc_hook=repr)}
        write_json(sidecar(path), described)
        self._file = path.open("w", encoding="utf-8", newline="")
        self._file.write(",".join(COLUMNS) + "\n")

    def write(self, episode: int, step: int, action: Any, reward: float, terminated: bool, truncated: bool) -> None:
        spelled = int(action) if self._plain else " ".join(map(str, to_numbers(self._space, action)))
        self._file.write(f"{episode},{step},{spelled},{reward},{terminated:d},{truncated:d}\n")

    def close(self) -> None:
        self._file.close()


def read_origin(path: Path) -> Origin | None:
    beside = sidecar(path)
    return read_json(beside, Origin, "a recording") if beside.is_file() else None


def read_actions(path: Path) -> list[list[float]]:
    """The numbers in the action column, as one list for each episode, in order of episode and step."""
    if not path.is_file():
        raise UsageError(f"There is no statistics file {path}.")
    episodes: dict[float, dict[float, list[float]]] = {}
    with reading(path) as file:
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


@contextlib.contextmanager
def reading(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except (UnicodeDecodeError, csv.Error) as error:
        raise ZooError(f"{path} is not a UTF-8 CSV file: {error}") from error
    except ValueError as error:
        raise ZooError(f"{path} has a cell that is not a number: {error}") from error


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def find_header(file: TextIO, path: Path, wanted: Sequence[str]) -> Header:
    """Read past any title rows, up to and including the one that names those columns."""
    for line, text in zip(range(1, MAX_TITLE_ROWS + 2), file, strict=False):
        delimiter = max(",;\t|", key=text.count)
        names = [name.strip('" \t\r\n').lower() for name in text.split(delimiter)]
        if set(wanted) <= set(names):
            return Header(line, delimiter, names)
    raise ZooError(f"{path} has no header row with the columns {', '.join(wanted)}.")


def _rows(file: TextIO, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The episode, step and action cells of each row that has any, with its line number."""
    header = find_header(file, path, COLUMNS[:3])
    columns = [header.names.index(name) for name in COLUMNS[:3]]
    reader = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True)
    for row in reader:
        cells = [row[column].strip() if column < len(row) else "" for column in columns]
        if any(cells):
            yield header.line + reader.line_num, cells


def numbers(cell: str) -> list[float]:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise ValueError("a thousands separator, or a decimal comma")
    found = [float(part) for part in cell.replace(",", ".").split()]
    if not found or not all(map(math.isfinite, found)):
        raise ValueError(cell)
    return found
