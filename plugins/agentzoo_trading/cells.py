"""A price file's columns of text as numbers and times.

A column is rewritten as one string with a line for each cell: one regular expression over that is many times
faster than one for each cell.
"""

import re
import unicodedata
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from agentzoo import UsageError

_DECORATION = re.compile(
    r"(?:\b[A-Z]{1,2})?\$|[€£¥₹₩₽₿\ufffd'’ \u00a0\u202f\t]|(?<![A-Za-z])(?:[A-Z]{3,4}|zł|kr|Rs\.?)(?![A-Za-z])"
)
_DAY_AND_MONTH = r"^(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)\b"
#: Whole numbers are times in these units, from these sizes on.
_EPOCHS = ((1e17, "ns"), (1e14, "us"), (1e11, "ms"), (1e8, "s"))
_DIGIT_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
SPREADSHEET_ORIGIN = "1899-12-30"


def _joined(cells: np.ndarray) -> str:
    text = "\n".join(cells)
    return text if text.count("\n") == len(cells) - 1 else "\n".join(cell.replace("\n", " ") for cell in cells)


def _marks_decimals(mark: str, other: str, text: str) -> bool:
    """Whether some number can only be read with `mark` as its decimal sign."""
    mark, other = re.escape(mark), re.escape(other)
    grouped = rf"\d{{2,3}}{mark}\d{{3}}|\d{{3}}(?!\d)"  # the first form is Indian grouping
    return bool(
        re.search(rf"{mark}(?:(?!{grouped})\d|(?<=\d{{4}}.)|(?<=^0.)|(?<={other}\d{{3}}.))", text, re.MULTILINE)
    )


def read_numbers(columns: dict[str, np.ndarray], separator: str, decimal: str | None) -> dict[str, np.ndarray]:
    """NaN where a cell holds no number. All the columns share one decimal sign."""
    texts = {name: unicodedata.normalize("NFKC", _joined(cells)) for name, cells in columns.items()}
    for name, text in texts.items():
        if re.search(r"[^\d.,\n]", text):
            texts[name] = re.sub(r"\(([\d.,]+)\)", r"-\1", _DECORATION.sub("", text).replace("−", "-"))
    if decimal is None:
        everything = "\n".join(texts.values())
        point, comma = _marks_decimals(".", ",", everything), _marks_decimals(",", ".", everything)
        if point and comma:
            raise UsageError("some prices have a decimal point and others a decimal comma")
        if not (point or comma) and separator != "," and (unclear := re.search(r"\d+[.,]\d+", everything)):
            raise UsageError(
                f"{unclear[0]} may have a thousands separator or a decimal sign: "
                "name the decimal sign with --env-arg decimal=. or --env-arg decimal=,"
            )
        decimal = "," if comma else "."
    thousands = "," if decimal == "." else "."
    return {name: _floats(text.replace(thousands, "").replace(decimal, ".")) for name, text in texts.items()}


def _floats(text: str) -> np.ndarray:
    return np.asarray(pd.to_numeric(np.array(text.split("\n"), object), errors="coerce"), float)


def read_times(dates: np.ndarray, clocks: np.ndarray | None, dayfirst: bool | None) -> np.ndarray:
    """UTC, or as written if there is no zone; NaT where a cell holds no date. `clocks` is a column of times of day."""
    text = re.sub(r"^[ \t]+|[ \t]+$", "", _joined(dates), flags=re.MULTILINE) if " " in dates[0] else _joined(dates)
    sample = text[:20_000].split("\n")
    if sum(bool(re.fullmatch(r"[\d.,]*\d", cell)) and cell.count(".") < 2 for cell in sample) * 2 > sum(
        map(bool, sample)
    ):
        times = _from_numbers(_floats(text.replace(",", "." if sample[-2].count(",") == 1 else "")))
    else:
        times = _from_text(_year_first(text, dayfirst))
    if clocks is not None:
        spelled = re.sub(r"^(\d\d?)(\d\d)(\d\d)$", r"\1:\2:\3", _joined(clocks), flags=re.MULTILINE)
        spelled = re.sub(r"^(?=.)", "1970-01-01 ", re.sub(r"^0?$", "00:00", spelled, flags=re.M), flags=re.M)
        times = times.astype("M8[D]") + (_from_text(spelled) - np.datetime64(0, "us"))
    return times


def _plain(times: pd.DatetimeIndex) -> np.ndarray:
    return np.array(times.tz_localize(None).as_unit("us"))


def _from_numbers(values: np.ndarray) -> np.ndarray:
    usual = np.nanmedian(values)
    digits = f"{usual:.0f}"
    if len(digits) in _DIGIT_FORMATS and digits[:2] in ("18", "19", "20"):
        spelled = np.nan_to_num(values).astype(np.int64).astype(str)
        return _plain(pd.to_datetime(spelled, format=_DIGIT_FORMATS[len(digits)], errors="coerce"))
    for least, unit in _EPOCHS:
        if usual >= least:
            return _plain(pd.to_datetime(values, unit=unit, errors="coerce"))
    days = np.where(np.abs(values) < 1e7, values, np.nan)
    return np.datetime64(SPREADSHEET_ORIGIN, "us") + (days * 86_400).round().astype("m8[s]")


def _year_first(text: str, dayfirst: bool | None) -> str:
    found = re.search(_DAY_AND_MONTH, text, re.MULTILINE)
    if not found:
        return text
    if dayfirst is None:
        over_12 = r"(?:1[3-9]|[23]\d)"
        day, month = (re.search(rf"^{start}{over_12}[./-]", text, re.MULTILINE) for start in ("", r"\d\d?[./-]"))
        if day and month:
            raise UsageError("some dates start with the day and others with the month")
        if not (day or month or found[2] == "."):
            raise UsageError(
                f"{found[0]} may start with the day or the month, and no date tells which: "
                "give --env-arg dayfirst=true or --env-arg dayfirst=false"
            )
        dayfirst = not month

    def turned(match: re.Match[str]) -> str:
        first, _, second, year = match.groups()
        century = "" if len(year) == 4 else "19" if year >= "69" else "20"
        return f"{century}{year}-{second}-{first}" if dayfirst else f"{century}{year}-{first}-{second}"

    return re.sub(_DAY_AND_MONTH, turned, text, flags=re.MULTILINE)


def _from_text(text: str) -> np.ndarray:
    cells = np.array(text.split("\n"), object)
    times = _plain(pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True))
    # What is left is tried in its first cell's format, then cell by cell. A bare time of day would become today's.
    dated = re.compile(r"\d{4}|\d[ -]*[A-Za-z]{3,}[ -]*\d|[A-Za-z]{3}\.? \d")
    left = np.array([row for row in np.flatnonzero(np.isnat(times)) if dated.search(cells[row])], int)
    with warnings.catch_warnings(action="ignore"):
        for form in (len(left) and guess_datetime_format(cells[left[0]]), "mixed"):
            if form and len(left):
                times[left] = _plain(pd.to_datetime(cells[left], format=form, errors="coerce", utc=True))
                left = left[np.isnat(times[left])]
    return times
