"""A run's CSV log, which a resume takes back to its checkpoint."""

import contextlib
import csv
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agentzoo.errors import ZooError
from agentzoo.files import atomic, naming
from agentzoo.formats import spreadsheets

BLOCK_BYTES = 1 << 20


class LogFile:
    """The first column counts up. Opening drops the rows where it is beyond `last`: they followed the checkpoint.

    `state` is what `get_state` gave at that checkpoint. It spares parsing a file that nobody has saved since.
    """

    def __init__(self, path: Path, columns: Sequence[str], last: int, state: Sequence[int] | None):
        self._path, columns = path, list(columns)
        if not (path.exists() and path.stat().st_size):
            state = 0, 0
        elif not (state and _checksum(path, state[0]) == tuple(state) and _titles(path)[: len(columns)] == columns):
            _rewrite(path, columns, last)
            state = _checksum(path, path.stat().st_size)
        self._size, self._checksum = state
        self._file = path.open("ab")
        self._file.truncate(self._size)
        self._columns, self._writer = columns, csv.writer(self, lineterminator="\n")
        self._blanks = [""] * (len(_titles(path)) - len(columns))  # under the columns that a person added
        if not self._size:
            self._writer.writerow(columns)

    def add(self, row: dict[str, Any]) -> None:
        self._writer.writerow([*map(row.get, self._columns), *self._blanks])

    def write(self, line: str) -> None:
        encoded = line.encode()
        self._size, self._checksum = self._size + len(encoded), zlib.crc32(encoded, self._checksum)
        with naming(self._path):
            self._file.write(encoded)

    def get_state(self) -> list[int]:
        """Flushes, and gives the size and the checksum."""
        with naming(self._path):
            self._file.flush()
        return [self._size, self._checksum]

    def close(self) -> None:
        with contextlib.suppress(OSError):  # rows not yet flushed follow the last checkpoint, so a resume drops them
            self._file.close()


def _checksum(path: Path, most: int) -> tuple[int, int]:
    """The size and the checksum of the file's first `most` bytes."""
    size = checksum = 0
    with path.open("rb") as file:
        while block := file.read(min(most - size, BLOCK_BYTES)):
            size, checksum = size + len(block), zlib.crc32(block, checksum)
    return size, checksum


def _titles(path: Path) -> list[str]:
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        return next(csv.reader(file), [])


def _rewrite(path: Path, columns: list[str], last: int) -> None:
    """Put the file back in our form, so that new rows match the old. Columns that a person added are kept."""
    with spreadsheets.reading(path) as file:
        header = spreadsheets.find_header(file, path, columns[:1])
        lines = file.readlines()
    if lines and spreadsheets.is_cut_short(lines[-1], header, "seconds" if "seconds" in header.names else columns[0]):
        lines.pop()
    rows = spreadsheets.read_rows(lines, header)
    places = [header.names.index(name.lower()) if name.lower() in header.names else None for name in columns]
    width = max([len(header.titles), *map(len, rows.values())])
    titles, cells = _padded(header.titles, width), {line: _padded(row, width) for line, row in rows.items()}
    added = [i for i in range(width) if i not in places and (titles[i] or any(row[i] for row in cells.values()))]
    kept = []
    for line, row in cells.items():
        ordered = ["" if place is None else row[place] for place in (*places, *added)]
        try:
            ordered[0] = str(count := int(float(ordered[0])))
        except ValueError, OverflowError:
            raise ZooError(
                f"{path}, line {line}: {columns[0]} is {ordered[0]!r}, not a number. Take that row out, and resume."
            ) from None
        if count <= last:
            kept.append(ordered)
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow([*columns, *(titles[i] for i in added)])
        writer.writerows(sorted(kept, key=lambda row: int(row[0])))


def _padded(row: list[str], width: int) -> list[str]:
    return row + [""] * (width - len(row))
