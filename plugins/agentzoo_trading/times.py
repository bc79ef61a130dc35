"""A price file's dates and times of day, from text or numbers."""

import re
import unicodedata
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from agentzoo import UsageError
from agentzoo_trading import calendars
from agentzoo_trading.calendars import DAY_FIRST, MONTH_FIRST, YEAR_FIRST, DateOrder
from agentzoo_trading.cells import floats, joined

CLOCK = r"\d\d?:\d\d(?::[\d.]+)? ?(?:[AaPp][Mm])?"
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*\.?"
_DAY, _YEAR = r"(\d\d?)(?:st|nd|rd|th)?", r"'?(\d{4}|\d\d)"
#: Dates that pandas would guess at cell by cell, each with the orders in which its fields may stand.
_FORMS = (
    (rf"(\d\d?)(?:[./-] ?| )(\d\d?)(?:[./-] ?| ){_YEAR}", [DAY_FIRST, MONTH_FIRST]),
    (rf"{_DAY}[./ -]*({_MONTH})[,/ -]*{_YEAR}", [DAY_FIRST]),
    (rf"({_MONTH})[/ -]*{_DAY}[,/ -]+{_YEAR}", [MONTH_FIRST]),
    (rf"()({_MONTH}|\d\d?(?=[./-]\d{{4}}$))[./ -]*{_YEAR}$", [DAY_FIRST]),
)
_BEFORE_DATE = rf"^'?(?:(?!{_MONTH}\W)[^\W\d]+\.?,? )?(?:({CLOCK}),? )?"
SPREADSHEET_ORIGIN = np.datetime64("1899-12-30", "us")
NO_TIME = np.datetime64("NaT", "us")
#: A number counts spreadsheet days, or else seconds, ms, µs or ns since 1970, up to each of these sizes.
_UNIT_LIMITS, _MICROSECONDS = np.array([1e7, 1e10, 1e13, 1e16]), np.array([86_400e6, 1e6, 1e3, 1, 1e-3])
#: Numbers spell dates if this share of them can.
MOSTLY = 0.95


def read_times(dates: np.ndarray, clocks: np.ndarray | None, told: DateOrder) -> np.ndarray:
    """UTC, or as written if there is no zone; NaT where a cell holds no date. `clocks` is a column of times of day."""
    text = unicodedata.normalize("NFKC", joined(dates))
    if " " in text or "\t" in text:
        text = "\n".join(" ".join(cell.split()) for cell in text.split("\n"))
    sample = list(filter(None, text[:20_000].split("\n")))
    numbers = [cell for cell in sample if re.fullmatch(r"-?[\d,]*\d(\.\d+)?([Ee]\+?\d+)?", cell)]
    if 2 * len(numbers) > len(sample) and not all(re.fullmatch(r"\d\d?\.\d{4}", cell) for cell in numbers):
        has_decimal_comma = any(re.fullmatch(r"\d{4,},\d+([Ee].*)?|\d,\d+[Ee].*", cell) for cell in numbers)
        times = _from_numbers(floats(text.replace(",", "." if has_decimal_comma else "")), told)
    else:
        times = _from_text(_year_first(text, told))
    if clocks is not None:
        times = times.astype("M8[D]") + _times_of_day(joined(clocks))
    if calendars.is_half_swapped(times):
        raise UsageError(
            "day and month have changed places in the dates up to each 12th, as when a spreadsheet of another "
            "country opens a file: export it again"
        )
    return times


def _times_of_day(text: str) -> np.ndarray:
    cells = [cell.strip() or "0" for cell in text.split("\n")]
    longest = max((len(cell) for cell in cells if cell.isdecimal()), default=0)
    width = longest + longest % 2  # HH, HHMM or HHMMSS, which may have lost its leading zeros
    spelled = (
        "{}{}:{}{}:{}{}".format(*cell.zfill(width).ljust(6, "0")) if cell.isdecimal() else cell for cell in cells
    )
    return _from_text("\n".join(f"1970-01-01 {cell}" for cell in spelled)) - np.datetime64(0, "us")


def _mostly(times: np.ndarray) -> bool:
    return bool(np.isnat(times).mean() <= 1 - MOSTLY)


def _from_numbers(values: np.ndarray, told: DateOrder) -> np.ndarray:
    times, usable = np.full(len(values), NO_TIME), np.abs(values) < 9e18
    if usable.any():
        spelled = _from_digits(values[usable].astype(np.int64), told) if (values[usable] % 1 == 0).all() else None
        times[usable] = _from_counts(values[usable]) if spelled is None else spelled
    return times


def _from_digits(values: np.ndarray, told: DateOrder) -> np.ndarray | None:
    """Dates with no separators, such as 202103, 20210301093000, 01032021 and 210301; None for other numbers."""
    for digits in (6, 8, 10, 12, 14):
        if np.mean((values >= 10 ** (digits - 1)) & (values < 10**digits)) >= MOSTLY:
            full = values * 10 ** (14 - digits) + (digits == 6) * 10**6
            month, day, hour, minute, second = (full // 10**place % 100 for place in (8, 6, 4, 2, 0))
            times = calendars.assemble(full // 10**10, month, day) + (hour * 3600 + minute * 60 + second).astype(
                "m8[s]"
            )
            times[(hour > 23) | (minute > 59) | (second > 59)] = NO_TIME
            if _mostly(times) and not (digits == 6 and np.isnat(times).any()):
                return times
    last, orders = (10**4, []) if np.median(values) >= 10**6 else (100, [YEAR_FIRST])
    fields = np.stack([values // last // 100, values // last % 100, values % last], axis=1)
    orders += [DAY_FIRST, MONTH_FIRST]
    exist = fields.min() >= 0 and np.median(fields[:, 0]) < 100
    if exist and any(_mostly(calendars.read_as(fields, order)) for order in orders):
        # A short run of spreadsheet days, such as 40101 to 40130, would pass for these.
        is_count = values.max() < 10**5 and np.diff(np.unique(values)).max(initial=0) < 60
        return None if is_count else calendars.settle(fields, orders, told, str(values[0]))
    return None


def _from_counts(values: np.ndarray) -> np.ndarray:
    """Years, spreadsheet days, or time since 1970 in a unit that may change from row to row."""
    if values.min() >= 1600 and values.max() < 2200:
        years = (values.astype(np.int64) - 1970).astype("M8[Y]")
        return years.astype("M8[us]") + (values % 1 * 365 * 86_400).astype("m8[s]")

    def counted(units: np.ndarray | np.integer) -> np.ndarray:
        elapsed = values * _MICROSECONDS[units]
        elapsed = np.where(units == 0, elapsed.round(-6), elapsed.round()).astype("m8[us]")
        return np.where(units == 0, SPREADSHEET_ORIGIN, np.datetime64(0, "us")) + elapsed

    units = np.searchsorted(_UNIT_LIMITS, np.abs(values), side="right")
    each, alike = counted(units), counted(units.max())
    if units.min() == units.max():
        return alike
    # Near 1970 a number is small in any unit. In the wrong one, its rows pass 1,000 times too fast or too slowly.
    shortest = min(alike, each, key=np.ptp)
    steps = np.abs(np.diff(shortest).astype(float))
    paces = [np.median(steps[units[1:] == unit]) for unit in np.unique(units[1:])]
    if calendars.is_in_order(shortest) and max(paces) < 100 * min(paces):
        return shortest
    if np.datetime64("1980") <= each.min() and each.max() < np.datetime64("2100"):
        return each
    raise UsageError(
        f"the dates {values[units.argmin()]:.0f} and {values[units.argmax()]:.0f} may be in different units, "
        "and the order of the rows does not tell: write all dates in one unit, in order"
    )


def _year_first(text: str, told: DateOrder) -> str:
    """Rewrites as YYYY-MM-DD each date that does not start with a full year."""
    for form, orders in _FORMS:
        pattern = re.compile(rf"{_BEFORE_DATE}({form})(?![\d:])[,.]?", re.MULTILINE | re.IGNORECASE)
        if not (found := pattern.findall(text)):
            continue
        fields = np.array([[_field(part) for part in parts] for _, _, *parts in found])
        may_lead = all(len(first) == len(last) == 2 and first.isdecimal() for _, _, first, _, last in found)
        dates = calendars.settle(fields, [YEAR_FIRST] * may_lead + orders, told, found[0][1])
        spelled = [f"{date} {clock}".strip() for date, (clock, *_) in zip(dates.astype(str), found, strict=True)]
        between = pattern.split(text)[:: pattern.groups + 1]
        text = "".join(map(str.__add__, between, [*spelled, ""], strict=False))
    return text


def _field(text: str) -> int:
    """A missing day is the first."""
    return int(text) if text.isdecimal() else MONTHS.index(text[:3].lower()) + 1 if text else 1


def _plain(times: pd.DatetimeIndex) -> np.ndarray:
    return np.array(times.tz_localize(None).as_unit("us"))


def _from_text(text: str) -> np.ndarray:
    cells = np.array(re.sub(r"(?<=\d) ?[年月] ?", "-", text).replace("日", "").split("\n"), object)
    times = _plain(pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True))
    # What is left is tried in its first cell's format, then cell by cell, if that takes no guess at a year or an order.
    dated = re.compile(rf"^\D*\d{{4}}\D*\d|^\d{{4}}\W*{_MONTH}|{_MONTH}.*\b\d{{4}}\b", re.IGNORECASE)
    left = np.array([row for row in np.flatnonzero(np.isnat(times)) if dated.search(cells[row])], int)
    with warnings.catch_warnings(action="ignore"):
        for form in (len(left) and guess_datetime_format(cells[left[0]]), "mixed"):
            if form and len(left):
                times[left] = _plain(pd.to_datetime(cells[left], format=form, errors="coerce", utc=True))
                left = left[np.isnat(times[left])]
    return np.where(np.isin(cells, ("now", "today")), NO_TIME, times)
