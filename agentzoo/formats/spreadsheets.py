"""Reading our CSV files back, as we wrote them or as a spreadsheet saved them."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from agentzoo.errors import ZooError
from agentzoo.text import read_text

MAX_TITLE_ROWS = 50
#: A spreadsheet's million rows fit in this. A longer file is as we wrote it, and is not held in memory.
MAX_RESAVED_BYTES = 64 << 20
_OTHER_MARK = {".": ",", ",": "."}
#: By decimal mark: a number whose thousands are grouped with the other mark, an apostrophe or a fixed space.
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}'’\xa0\u202f]\d{{3}})+([{mark}]\d*)?")
    for mark, other in _OTHER_MARK.items()
}
_UNGROUPED = {mark: re.compile(rf"[-+]?\d*([{mark}]\d*)?([eE][-+]?\d+)?") for mark in _OTHER_MARK}


class Header(NamedTuple):
    path: Path
    line: int
    delimiter: str
    #: As they are spelled in the file.
    titles: list[str]

    @property
    def names(self) -> list[str]:
        return [title.lower() for title in self.titles]


@contextlib.contextmanager
def reading(path: Path) -> Iterator[TextIO]:
    is_long = path.stat().st_size > MAX_RESAVED_BYTES
    with path.open(encoding="utf-8-sig") if is_long else io.StringIO(read_text(path), newline=None) as file:
        try:
            yield file
        except (UnicodeDecodeError, csv.Error) as error:
            raise ZooError(f"{path} is not a UTF-8 CSV file: {error}") from error
        except ValueError as error:
            raise ZooError(f"{path} has a cell that is not a number: {error}") from error


def find_header(file: TextIO, path: Path, wanted: Sequence[str]) -> Header:
    """Read past any title rows, up to and including the one that names those columns."""
    for line, text in enumerate(itertools.islice(file, MAX_TITLE_ROWS + 1), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            header = Header(path, line, delimiter, [cell.strip() for cell in cells])
            if set(wanted) <= set(header.names):
                for name in (name for name in wanted if header.names.count(name) > 1):
                    raise ZooError(f"{path} has two columns called {name}: rename one.")
                return header
    raise ZooError(f"{path} has no header row with the columns {', '.join(wanted)}.")


def is_plain(text: str, header: Header) -> bool:
    """Whether these rows' numbers are surely spelled as Python spells them."""
    return text.isascii() and not any(mark in text for mark in "'\"," if mark != header.delimiter)


def read_rows(lines: Iterable[str], header: Header, lines_before: int = 0) -> dict[int, list[str]]:
    """The rows that hold anything, by line number, with their numbers spelled as Python spells them."""
    lines = list(lines)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    numbered = ((header.line + lines_before + reader.line_num, [cell.strip() for cell in row]) for row in reader)
    rows = {line: row for line, row in numbered if any(row)}
    if is_plain("".join(lines), header):
        return rows
    words = {word for row in rows.values() for cell in row for word in cell.split(" ")}
    readings = {word: found for word in words if (found := _readings(word))}
    # 1,234 alone could be either: the numbers that read only one way show the file's decimal mark.
    marks = {next(iter(found)) for found in readings.values() if len(found) == 1}

    def respell(word: str, line: int) -> str:
        found = readings.get(word, {".": word})
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        if len(marks) == 1:
            return found[next(iter(marks))]
        if "," not in word:  # as we write it
            return word
        raise ZooError(
            f"{header.path}, line {line}: {word} may be {found[',']} or {found['.']}. "
            "Save the file with decimal points and no thousands separators."
        )

    return {
        line: [" ".join(respell(word, line) for word in cell.split(" ")) for cell in row] for line, row in rows.items()
    }


def _readings(word: str) -> dict[str, str]:
    """For each decimal mark under which the word is a number: that number."""
    word = word.replace("−", "-")
    return {
        mark: re.sub(rf"[^-+\deE{mark}]", "", word).replace(",", ".")
        for mark in _OTHER_MARK
        if re.search(r"\d", word) and (_GROUPED[mark].fullmatch(word) or _UNGROUPED[mark].fullmatch(word))
    }


def is_cut_short(last_line: str, header: Header, last_needed: str) -> bool:
    """Whether a file's last line is still being written, or its writer died in it."""
    cells = last_line.split(header.delimiter)
    needed = header.names.index(last_needed) + 1
    return not last_line.endswith("\n") and (len(cells) < needed or len(cells) == needed and not cells[-1].strip())
