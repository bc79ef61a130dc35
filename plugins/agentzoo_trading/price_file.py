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
from agentzoo_trading.cells import read_numbers, read_times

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
BINANCE = ["timestamp", "open", "high", "low", "close", *["other"] * 7]

log = logging.getLogger("agentzoo")


class Table(NamedTuple):
    columns: dict[str, np.ndarray]
    separator: str
    #: The file's line number for each row.
    lines: np.ndarray


def read_price_file(
    path: Path, dayfirst: bool | None, decimal: str | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times, opens and closes, oldest first. A bar with no open has its close there."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"it is over the limit of {MAX_BYTES:,} bytes")
        return _read_bars(path, _read_table(path.read_text(encoding="utf-8-sig", errors="replace")), dayfirst, decimal)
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
    offset = 0
    for number, line in enumerate(opening, 1):
        separator = max(",;\t|", key=line.count)
        header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        if number == 1 and len(header) == len(BINANCE) and re.fullmatch(r"\d{13}|\d{16}", header[0]):
            return _read_rows(text, separator, BINANCE, 1)
        offset += len(line) + 1
        # A title such as "Date range: 2020, closing prices" has figures in it, or long phrases.
        if len(header) <= MAX_COLUMNS and not re.search(r"\d{4}|:\s", line) and _find_columns(header):
            return _read_rows(text[offset:], separator, header, number + 1)
    raise UsageError(
        f"none of its first {MAX_TITLE_ROWS} lines is a header with a date and a close column "
        "(it must be a CSV file in UTF-8)"
    )


def _read_rows(text: str, separator: str, header: list[str], first_line: int) -> Table:
    places = (_find_columns(header) or {}) | {"beyond": len(header)}
    heading = separator.join(map(str, range(len(header) + 1)))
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
    path: Path, table: Table, dayfirst: bool | None, decimal: str | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    columns, lines = table.columns, table.lines
    prices = read_numbers(
        {role: columns[role] for role in ("close", "open", "adjusted") if role in columns}, table.separator, decimal
    )
    prices = {role: values for role, values in prices.items() if role == "close" or np.isfinite(values).any()}
    priced = np.isfinite(prices["close"]) & np.isfinite(prices.get("adjusted", 0))
    if 2 * priced.sum() <= len(lines):
        row = np.argmin(priced)
        raise UsageError(
            f"most rows have no price, such as line {lines[row]}, whose close is {columns['close'][row]!r}"
        )
    clocks = columns["clock"][priced] if "clock" in columns else None
    if clocks is not None and not re.fullmatch(
        r"\d\d?:\d\d(:[\d.]+)? ?([AaPp][Mm])?|\d{1,6}", clocks[len(clocks) // 2].strip()
    ):
        clocks = None
    times = np.full(len(lines), np.datetime64("NaT", "us"))
    times[priced] = read_times(columns["date"][priced], clocks, dayfirst)
    kept = np.flatnonzero(~np.isnat(times))
    if 2 * len(kept) <= len(lines):
        row = np.argmax(priced & np.isnat(times))
        raise UsageError(f"most rows have no date, such as line {lines[row]}, whose date is {columns['date'][row]!r}")
    if len(tickers := pd.unique(columns["ticker"][kept]) if "ticker" in columns else []) - ("" in tickers) > 1:
        raise UsageError(f"it holds several tickers ({', '.join(tickers[:ROWS_NAMED])}): keep one")
    for role, values in prices.items():
        for row in kept[values[kept] <= 0][:1]:
            raise UsageError(f"line {lines[row]} has a price that is not positive: {role} {columns[role][row]}")
    order = kept[np.argsort(times[kept], kind="stable")]
    for place in np.flatnonzero(np.diff(times[order]) == np.timedelta64(0))[:1]:
        first, second = order[place : place + 2]
        raise UsageError(f"lines {lines[first]} and {lines[second]} have a duplicate date, {columns['date'][first]}")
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
