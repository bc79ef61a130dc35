"""Reading a CSV of dated prices, as data sites, exchanges and spreadsheets export it."""

import csv
import io
import logging
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from agentzoo import UsageError
from agentzoo.text import read_text
from agentzoo_trading.calendars import DateOrder, is_in_order
from agentzoo_trading.cells import read_numbers
from agentzoo_trading.times import CLOCK, read_times

MAX_BYTES, MAX_TITLE_ROWS, MAX_COLUMNS, ROWS_NAMED = 1 << 30, 50, 1000, 5
#: What each column may be called, best first, in lower case with nothing but letters.
NAMES = {
    "close": [
        r"close|closelast|closeprice|closingprice|schluss(kurs)?|zamkniecie|cierre|cl.ture",
        r"(?!adj|prev).*close(usdt?|eur|gbp|inr|price)?",
        r"last(price)?|dernier|ltp",
        r"price(usdt?|eur|gbp)?|kurs",
    ],
    "adjusted": [r".*adj(usted)?(close|closeprice)?|close(adj|adjusted)"],
    "open": [
        r"open|openprice|openingprice|er.ffnung(skurs)?|otwarcie|apertura|ouverture",
        r"(?!adj).*open(usdt?|eur|gbp|inr|price)?",
    ],
    "date": [
        r"date|datetime|datum|data|fecha",
        r"(?!close).*(date|timestamp|datetime).*|snappedat",
        r"(open|gmt|local)?time(open|utc)?|unix|epoch|day|ts?",
    ],
    "clock": [r"time|uhrzeit|czas"],
    "ticker": [r"ticker|symbol|name|code|stock|instrument|pair|isin"],
}
#: The usual order of a bar's prices.
BAR = ["open", "high", "low", "close"]
#: A few rows, or this share, may hold notes such as dividends. More than that is a spelling that was not understood.
STRAY_ROWS, STRAY_SHARE = 2, 0.03

log = logging.getLogger("agentzoo")


class Table(NamedTuple):
    columns: dict[str, np.ndarray]
    separator: str
    #: The file's line number for each row.
    lines: np.ndarray
    #: Whether the columns were only assumed to be in the usual order.
    is_assumed: bool = False


def read_price_file(
    path: Path, dayfirst: bool | None, decimal: str | None, yearfirst: bool | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times, opens and closes, oldest first. A bar with no open has its close there."""
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"Cannot use {path}: it is over the limit of {MAX_BYTES:,} bytes.")
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    try:
        return _read_bars(path, _read_table(text), DateOrder(dayfirst, yearfirst), decimal)
    except (UsageError, pd.errors.ParserError, csv.Error) as error:
        raise UsageError(f"Cannot use {path}: {str(error).strip()}.") from error


def _find_columns(header: list[str]) -> dict[str, int] | None:
    names = [re.sub(r"\(.*\)|[\W\d_]", "", name.lower()) for name in header]
    found: dict[str, int] = {}
    for role, patterns in NAMES.items():
        for pattern in patterns:
            places = [i for i, name in enumerate(names) if re.fullmatch(pattern, name) and i not in found.values()]
            if role == "close" and len(places) > 1:
                listed = ", ".join(header[place].strip() for place in places[:ROWS_NAMED])
                raise UsageError(f"it has several closing prices ({listed}), as with several tickers: keep one")
            if places and role not in found:
                found[role] = places[0]
                break
    if "close" not in found and "adjusted" in found:
        found["close"] = found.pop("adjusted")
    if "close" not in found and "date" in found and len(names) == 2:
        found["close"] = 1 - found["date"]
    if "date" not in found and 0 not in found.values() and len(names) > 1 and names[0] in ("", "price", "index"):
        found["date"] = 0
    return found if {"date", "close"} <= found.keys() else None


def _read_table(text: str) -> Table:
    *opening, _ = (text[: 1 << 20] + "\n").split("\n", MAX_TITLE_ROWS + 1)
    offset, unheaded = 0, None
    for number, line in enumerate(opening, 1):
        separator = max(
            "\t;|,", key=lambda mark: (mark != "," and _starts_with_date(line.split(mark)), line.count(mark))
        )
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        if not unheaded and _starts_with_date(cells):
            unheaded = offset, separator, cells, number
        offset += len(line) + 1
        # A title such as "Date range: 2020, closing prices" has figures in it, or long phrases.
        if len(cells) <= MAX_COLUMNS and not re.search(r"\d{4}|:\s", line) and (places := _find_columns(cells)):
            return _read_rows(text[offset:], separator, places, len(cells), number + 1)
    # A line above with as many cells as the rows is a header that was not understood.
    if unheaded and not any(line.count(unheaded[1]) >= len(unheaded[2]) - 1 for line in opening[: unheaded[3] - 1]):
        return _read_unheaded(text[unheaded[0] :], *unheaded[1:])
    raise UsageError(f"none of its first {MAX_TITLE_ROWS} lines is a header with a date and a close column")


def _starts_with_date(cells: list[str]) -> bool:
    date = r'[" ]*(\d{6}|\d+[./ -]\w+[./ -]\d\d|[A-Za-z]{3,9} \d\d?,? \d\d)'
    return len(cells) > 1 and bool(re.match(date, cells[0]))


def _read_unheaded(text: str, separator: str, cells: list[str], first_line: int) -> Table:
    """A date, perhaps a time of day, and then a close or a bar."""
    roles = ["date", "clock"] if re.fullmatch(CLOCK, cells[1].strip()) else ["date"]
    numbers = len(list(filter(None, cells))) - len(roles)
    is_metatrader = re.match(r"\d{4}\.\d\d\.\d\d", cells[0]) and numbers >= len(BAR)
    is_binance = re.fullmatch(r"\d{13}|\d{16}", cells[0]) and numbers == 11
    is_known = bool(is_metatrader or is_binance or numbers == 1)
    if not is_known and numbers not in (len(BAR), len(BAR) + 1):  # with more, one may be an adjusted close
        raise UsageError("it has no header, so its close is unknown: add a line that names the columns")
    places = {role: place for place, role in enumerate(roles + (["close"] if numbers == 1 else BAR))}
    return _read_rows(text, separator, places, len(cells), first_line)._replace(is_assumed=not is_known)


def _require_bars(prices: dict[str, np.ndarray]) -> None:
    """Open and close lie between low and high, and a bar opens near the close before it, not the other way round."""
    opens, highs, lows, closes = (prices.get(role, np.full_like(prices["close"], np.nan)) for role in BAR)
    within = (np.fmax(opens, closes) <= highs) & (np.fmin(opens, closes) >= lows)
    if within.mean() < 0.9 or np.nansum(abs(opens[1:] - closes[:-1])) > np.nansum(abs(closes[1:] - opens[:-1])):
        raise UsageError(
            "it has no header, and its prices do not look like open, high, low and close: "
            "add a line that names the columns"
        )


def _require_few(strays: np.ndarray, table: Table, role: str) -> None:
    if len(strays) > max(STRAY_ROWS, STRAY_SHARE * len(table.lines)):
        raise UsageError(
            f"{len(strays):,} rows have a {role} that cannot be read, "
            f"such as {table.columns[role][strays[0]][:40]!r} on line {table.lines[strays[0]]}"
        )


def _read_rows(text: str, separator: str, places: dict[str, int], width: int, first_line: int) -> Table:
    places = places | {"beyond": width}
    heading = separator.join(map(str, range(width + 1)))
    frame = pd.read_csv(
        io.BytesIO(f"{heading}\n{text}".encode()),
        sep=separator,
        usecols=list(places.values()),
        dtype=object,
        index_col=False,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    columns = {role: frame[str(place)].to_numpy() for role, place in places.items()}
    filled = (columns["date"] != "") | (columns["close"] != "")
    if not filled.any():
        raise UsageError("it has no rows")
    lines = np.flatnonzero(filled) + first_line
    columns = {role: cells[filled] for role, cells in columns.items()}
    for row in np.flatnonzero(columns.pop("beyond") != "")[:1]:
        raise UsageError(
            f"line {lines[row]} has more cells than the header: is a number with a {separator!r} unquoted?"
        )
    return Table(columns, separator, lines)


def _read_bars(
    path: Path, table: Table, told: DateOrder, decimal: str | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    columns, lines = table.columns, table.lines
    prices = read_numbers(
        {role: columns[role] for role in (*BAR, "adjusted") if role in columns}, table.separator, decimal
    )
    prices = {role: values for role, values in prices.items() if role == "close" or np.isfinite(values).any()}
    priced = np.isfinite(prices["close"]) & np.isfinite(prices.get("adjusted", 0))
    if 2 * priced.sum() <= len(lines):
        row = np.argmin(priced)
        raise UsageError(
            f"most rows have no price, such as line {lines[row]}, whose close is {columns['close'][row]!r}"
        )
    clocks = columns["clock"][priced] if "clock" in columns else None
    if clocks is not None and not re.fullmatch(rf"{CLOCK}|\d{{1,6}}", clocks[len(clocks) // 2].strip()):
        clocks = None
    times = np.full(len(lines), np.datetime64("NaT", "us"))
    times[priced] = read_times(columns["date"][priced], clocks, told)
    kept = np.flatnonzero(~np.isnat(times))
    if 2 * len(kept) <= len(lines):
        row = np.argmax(priced & np.isnat(times))
        raise UsageError(f"most rows have no date, such as line {lines[row]}, whose date is {columns['date'][row]!r}")
    for role, unread in (("date", priced & np.isnat(times)), ("close", ~np.isfinite(prices["close"]))):
        _require_few(
            np.array([row for row in np.flatnonzero(unread) if re.search(r"\d", columns[role][row])]), table, role
        )
    if len(tickers := pd.unique(columns["ticker"][kept]) if "ticker" in columns else []) - ("" in tickers) > 1:
        raise UsageError(f"it holds several tickers ({', '.join(tickers[:ROWS_NAMED])}): keep one")
    for role, values in prices.items():
        for row in kept[values[kept] <= 0][:1]:
            raise UsageError(f"line {lines[row]} has a price that is not positive: {role} {columns[role][row]}")
    order = kept[np.argsort(times[kept], kind="stable")]
    for place in np.flatnonzero(np.diff(times[order]) == np.timedelta64(0, "us"))[:1]:
        first, second = order[place : place + 2]
        raise UsageError(f"lines {lines[first]} and {lines[second]} have a duplicate date, {columns['date'][first]}")
    if table.is_assumed:
        _require_bars({role: values[order] for role, values in prices.items()})
    if not is_in_order(times):
        log.warning("%s: its rows are out of order, and were sorted by date.", path)
    _name_rows_left_out(path, table, np.flatnonzero(np.isnat(times)), priced)

    closes = prices["close"][order]
    opens = prices["open"][order] if "open" in prices else closes
    if len(unopened := np.sort(lines[order][~np.isfinite(opens)])):
        log.warning(
            "%s: %d bars have no open, first on line %d. Their orders fill at the close.",
            path,
            len(unopened),
            unopened[0],
        )
    scale = prices["adjusted"][order] / closes if "adjusted" in prices else 1.0
    return times[order], np.where(np.isfinite(opens), opens, closes) * scale, closes * scale


def _name_rows_left_out(path: Path, table: Table, rows: np.ndarray, priced: np.ndarray) -> None:
    if len(rows):
        faults = {row: "is no date" if priced[row] else "has no price" for row in rows[:ROWS_NAMED]}
        named = [f"line {table.lines[row]} ({table.columns['date'][row][:40]!r} {faults[row]})" for row in faults]
        more = f" and {len(rows) - ROWS_NAMED:,} more" if len(rows) > ROWS_NAMED else ""
        log.warning("%s: left out %s%s.", path, ", ".join(named), more)
