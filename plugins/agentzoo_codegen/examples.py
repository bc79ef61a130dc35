"""Reading a table of inputs and outputs, as people, spreadsheets, pandas and R write it."""

import csv
import io
import keyword
import logging
import re
import unicodedata
from decimal import Decimal
from pathlib import Path

import numpy as np

from agentzoo import UsageError
from agentzoo.text import read_text

MAX_BYTES, MAX_EXAMPLES, MAX_DIGITS, MAX_VARIABLES = 1 << 22, 10_000, 15, 8
OUTPUT_NAME = r"out|outputs?|result|target|expected([ _]?(output|result))?|answer|f\(.*\)"
#: A column so called is no input if it only counts the rows.
COUNTER_NAME = r"#|index|level_0|id|no\.?|nr\.?|row|example|case"
NUMBER = r"[-+]?\d[\d.,' ]*([Ee][-+]?\d{1,2})?"

#: Each row's cells, by its line number.
Rows = dict[int, list[str]]

log = logging.getLogger("agentzoo")


def is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,30}", text)) and not keyword.iskeyword(text) and text != "print"


def read_examples(path: Path) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    """The variables, the inputs and the outputs. The output is last, unless a column is called so."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise UsageError(f"There is no examples file {path}, or it is over the limit of {MAX_BYTES:,} bytes.")
    try:
        header, rows = _split_header(_read_rows(read_text(path)))
    except csv.Error as error:
        raise UsageError(f"{path} is not a CSV file: {error}.") from error
    columns = _value_columns(path, header, rows)
    if len(rows) and len(columns) < 2:
        raise UsageError(f"{path} needs a column of inputs and a column of outputs.")
    if header and columns:
        columns.append(columns.pop(_output_column([header[place] for place in columns])))
    examples: dict[tuple[int, ...], int] = {}
    for line, row in rows.items():
        if header and not all(row[place] for place in columns):
            raise UsageError(f"{path}, line {line}: a number is missing under the {len(columns)} column names.")
        *given, output = (_whole_number(row[place], f"{path}, line {line}") for place in columns)
        if examples.setdefault(tuple(given), output) != output:
            raise UsageError(
                f"{path}, line {line}: the task is impossible, as an earlier row gives these inputs another output."
            )
    width = len(columns) - 1
    if not 2 <= len(examples) <= MAX_EXAMPLES or width > MAX_VARIABLES:
        raise UsageError(f"{path} needs 2 to {MAX_EXAMPLES:,} examples, with up to {MAX_VARIABLES} inputs each.")
    names = tuple(header[place] for place in columns[:-1]) if header else ()
    if len(set(filter(is_name, names))) != width:
        names = ("x",) if width == 1 else tuple(f"x{number}" for number in range(1, width + 1))
    return names, np.array(list(examples)), np.array(list(examples.values()))


def _read_rows(text: str) -> Rows:
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    lines = [line for line in text.splitlines() if re.search(r"\d", line)]
    separator = max(";\t|,", key=lambda mark: sum(mark in line for line in lines))
    if 2 * sum(separator in line for line in lines) <= len(lines):
        separator, text = " ", "\n".join(line.strip() for line in text.splitlines())
    text = re.sub(r"^# +(?=\w)", "", text, flags=re.MULTILINE) if text.count("#") == 1 else text  # NumPy's header
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    numbered = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return {line: row for line, row in numbered if any(row)}


def _split_header(rows: Rows) -> tuple[list[str], Rows]:
    """The header, if there is one, and the rows under it, all of one width."""

    def is_data(row: list[str]) -> bool:
        is_numbered_header = len(row) > 2 and row == ["", *map(str, range(len(row) - 1))]  # pandas' own names
        return sum(bool(re.fullmatch(NUMBER, cell)) for cell in row) >= min(2, len(row)) and not is_numbered_header

    first = next((line for line, row in rows.items() if is_data(row)), 0)
    above = [line for line, row in rows.items() if line < first and sum(map(bool, row)) > 1]  # not the titles
    while above and rows[above[-1]][0] and any(re.fullmatch(NUMBER, cell) for cell in rows[above[-1]]):
        first = above.pop()  # an example with a mistake in it
    # A row of units may lie under the names.
    header = max((rows[line] for line in reversed(above)), key=_likeness_to_header, default=[])
    if header:  # nor is a first example with a gap in it a title
        under = [line for line in rows if next(line for line in above if rows[line] is header) < line <= first]
        first = next(line for line in under if any(re.fullmatch(NUMBER, cell) for cell in rows[line]))
    data = {line: row for line, row in rows.items() if line >= first > 0 and row not in (header, ["```"])}
    width = max(map(len, [header, *data.values()]))
    if header and all(len(row) == len(header) + 1 and row[-1] for row in data.values()):
        header = ["", *header] if _counts_rows([row[0] for row in data.values()]) else header  # as R leaves it out
    return header and header + [""] * (width - len(header)), {
        line: row + [""] * (width - len(row)) for line, row in data.items()
    }


def _likeness_to_header(row: list[str]) -> tuple[int, bool, int]:
    return len(row), any(map(_is_output, row)), len(set(filter(is_name, row)))


def _is_output(name: str) -> bool:
    return bool(re.fullmatch(OUTPUT_NAME, name.lower()))


def _counts_rows(cells: list[str]) -> bool:
    return any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))


def _value_columns(path: Path, header: list[str], rows: Rows) -> list[int]:
    """The places of the inputs and the output: not of empty columns or remarks, nor of the row labels in front."""
    columns = [list(cells) for cells in zip(*rows.values(), strict=True)]
    names = [re.sub(r"^(Unnamed: \d+|\.\.\.\d+)$", "", name) for name in header] or [""] * len(columns)
    places = [place for place, cells in enumerate(columns) if any(cells) or names[place]]
    if any(map(_is_output, names)):  # so a column with no numbers is not the output, but remarks
        places = [
            place for place in places if _is_output(names[place]) or not re.fullmatch(r"\D+", "".join(columns[place]))
        ]
    while header and len(places) > 2:
        name = names[places[0]]
        if name and not (re.fullmatch(COUNTER_NAME, name.lower()) and _counts_rows(columns[places[0]])):
            break
        if name:
            log.warning(
                "%s: the column %s counts the rows, and was left out. If it is an input, rename it.", path, name
            )
        del places[0]
    for place in places if header else ():
        if not names[place]:
            raise UsageError(f"{path}: column {place + 1} has values and no name. Name it in the header, or remove it.")
    return places


def _output_column(names: list[str]) -> int:
    names = [name.lower() for name in names]
    if sum(not re.fullmatch(r"x_?\d*", name) for name in names) == 1 and "y" in names:
        return names.index("y")
    return max((place for place, name in enumerate(names) if _is_output(name)), default=len(names) - 1)


def _whole_number(cell: str, where: str) -> int:
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell):
        raise UsageError(f"{where}: {cell} may have a thousands separator or a decimal sign. Write it with neither.")
    plain = cell
    if grouped := re.match(r"[-+]?[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*(?!\d|[Ee])", cell):
        plain = cell.replace(grouped[1], "")
    if re.fullmatch(r"[-+]?\d+([.,]\d*)?([Ee][-+]?\d{1,2})?", plain):
        value = Decimal(plain.replace(",", "."))
        # A spreadsheet shows 123456789012 as 1.23457E+11.
        is_rounded = "E" in plain and int(value.as_tuple().exponent) > 0
        if abs(value) < 10**MAX_DIGITS and value == int(value) and not is_rounded:
            return int(value)
    raise UsageError(f"{where}: expected a whole number of up to {MAX_DIGITS} digits, and found {cell[:40]!r}.")
