import csv
import datetime
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from agentzoo import UsageError
from agentzoo_trading.price_file import read_price_file

DAYS = pd.date_range("2021-03-01", periods=40)
OPENS, CLOSES = 980.25 + np.arange(40), 981.5 + np.arange(40)


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


#: A header, and a row from its day, open and close.
SPELLINGS = {
    "yahoo": ("Date,Open,High,Low,Close,Adj Close,Volume", lambda d, o, c: f"{d:%Y-%m-%d},{2 * o},1,1,{2 * c},{c},5"),
    "yfinance": ("Price,Close,Open\nTicker,X,X\nDate,,", lambda d, o, c: f"{d:%Y-%m-%d %H:%M:%S}+00:00,{c},{o}"),
    "nasdaq": ("Date, Close/Last, Volume, Open", lambda d, o, c: f"{d:%m/%d/%Y}, ${c}, 5, ${o}"),
    "stooq": ("<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<CLOSE>", lambda d, o, c: f"X.US,D,{d:%Y%m%d},000000,{o},{c}"),
    "investing": ('\ufeff"Date","Price","Open"', lambda d, o, c: f'"{d:%b %d, %Y}","{c:,}","{o:,}"'),
    "german": (
        "Kurse 2021\n\nDatum;Eröffnung;Schluss",
        lambda d, o, c: f"{d:%d.%m.%y};{european(o)} €;{european(c)} €",
    ),
    "british": ("CLOSE\tOPEN\tDATE", lambda d, o, c: f"£{c}\t£{o}\t{d:%d/%m/%Y}\r"),
    "seconds": ("time,open,close", lambda d, o, c: f"{d.timestamp():.0f},{o},{c}\n,,"),
    "binance": (None, lambda d, o, c: f"{d.timestamp() * 1000:.0f},{o},1,1,{c}" + ",0" * 7),
    "metatrader 4": (None, lambda d, o, c: f"{d:%Y.%m.%d},00:00,{o},{c + 1},{o - 1},{c},120"),
    "metatrader 5": (None, lambda d, o, c: f"{d:%Y.%m.%d %H:%M},{o},{c + 1},{o - 1},{c},120,0"),
    "histdata": (None, lambda d, o, c: f"{d:%Y%m%d} 000000;{o};{c + 1};{o - 1};{c};0"),
    "serial days": ("date,open,close", lambda d, o, c: f"{44256 + (d - DAYS[0]).days},{o},{c}"),
    "month names": ("date,open,close", lambda d, o, c: f"{d:%d-%b-%y},{o},{c}"),
}


def read(lines, dayfirst=None, decimal=None):
    Path("prices.csv").write_text("\n".join(filter(None, lines)) + "\n", encoding="utf-8")
    return read_price_file(Path("prices.csv"), dayfirst, decimal)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_bars(name, order):
    header, row = SPELLINGS[name]
    times, opens, closes = read([header, *list(map(row, DAYS, OPENS, CLOSES, strict=True))[::order]])
    np.testing.assert_array_equal(times, DAYS)
    np.testing.assert_allclose([opens, closes], [OPENS, CLOSES])


def test_a_column_of_times_makes_intraday_bars():
    times, opens, closes = read(["Date,Time,Close", "2021-03-01,1:00 PM,2", "2021-03-01,9:30 AM,1"])
    assert times.astype("M8[m]").astype(str).tolist() == ["2021-03-01T09:30", "2021-03-01T13:00"]
    assert opens.tolist() == closes.tolist() == [1, 2]


def test_rows_left_out_are_named(caplog):
    closes = read(["date,close", "11:34,9", "2021-03-01,1", "2021-03-02,null", "2021-03-03,2", "2021-03-04,3"])[2]
    assert closes.tolist() == [1, 2, 3]
    assert "line 2 ('11:34' is no date), line 4 ('2021-03-02' has no price)" in caplog.text


def test_a_missing_open_is_named(caplog):
    assert read(["date,open,close", "2021-03-01,１,2", "2021-03-02,n/a,3"])[1].tolist() == [1, 3]
    assert "no open, first on line 3" in caplog.text


@pytest.mark.parametrize(
    "lines, cause",
    [
        (["date,close", "2021-03-01,1", "2021-03-01,2"], "lines 2 and 3 have a duplicate date"),
        (["date,close", "2021-03-01,1", "2021-03-02,0"], "line 3 has a price that is not positive"),
        (["date,close", "2021-03-01,1", "2021-03-02,($4)"], "not positive"),
        (["date,symbol,close", "2021-03-01,A,1", "2021-03-01,B,2"], "several tickers"),
        (["Price,Close,Close", "Ticker,A,B", "2021-03-01,1,2"], "several tickers"),
        (["date,close", "01/03/2021,1", "02/03/2021,2"], "dayfirst=true"),
        (["date;close", "2021-03-01;1.234", "2021-03-02;1.235"], "decimal="),
        (["date,close", "2021-03-01,1,234.5"], "more cells"),
        (["date,close"], "no rows"),
        (["a,b,c", "1,2,3"], "header"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(lines, cause):
    with pytest.raises(UsageError, match=cause):
        read(lines)


def test_the_user_can_settle_what_is_ambiguous():
    times, _, closes = read(["date;close", "01/03/2021;1.234", "02/03/2021;1.235"], dayfirst=True, decimal=",")
    assert (times == DAYS[:2]).all() and closes.tolist() == [1234, 1235]


def spell(form):
    return lambda day, row: day.strftime(form)


def epoch(*units):
    return lambda day, row: str(int(day.timestamp()) * units[row * len(units) // 60 % len(units)])


FORMS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y-%m-%dT%H:%M:%SZ", "%y-%m-%d", "%y/%m/%d", "%y.%m.%d"]
FORMS += ["%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%m-%y", "%m/%d/%Y", "%d/%m/%Y", "%m.%d.%Y", "%d %m %Y", "%y%m%d"]
FORMS += ["%d%m%Y", "%m%d%Y", "%d%m%y", "%d-%b-%y", "%y-%b-%d", "%d%b%Y", "%b %d, %y", "%A, %B %d, %Y", "%Y-%b-%d"]
FORMS += ["%a %d/%m/%Y", "%H:%M %d/%m/%Y", "%m/%d/%y %I:%M %p", "%a %b %d %H:%M:%S %Y", "%Y年%m月%d日"]
DATES = {form: spell(form) for form in FORMS} | {
    "unpadded": lambda day, row: f"{day.month}/{day.day}/{day:%y}",
    "seconds": epoch(1),
    "milliseconds": epoch(1000),
    "seconds, then milliseconds": epoch(1, 1000),
    "nano, micro, milli": epoch(10**9, 10**6, 1000),
    "spreadsheet days": lambda day, row: str((day - pd.Timestamp("1899-12-30")).days),
}
PRICES = {"plain": str, "dollars": "${:,.2f}".format, "european": european, "euros": lambda v: f"{european(v)} €"}
AMBIGUITY = "yearfirst=|dayfirst=|century|different units"


def write_series(days, date, price=str, separator=",", encoding="utf-8", newline="\n", rows=None):
    closes = 990.25 + np.arange(len(days))
    with Path("prices.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=newline)
        writer.writerow(["Date", "Close"])
        writer.writerows([date(days[row], row), price(closes[row])] for row in rows or range(len(days)))
    return closes


@settings(max_examples=400)
@given(
    start=st.dates(datetime.date(1955, 1, 1), datetime.date(2015, 1, 1))
    | st.sampled_from(["1968-11-20", "1969-12-01", "1999-11-20", "2001-01-01", "2012-01-01"]),
    frequency=st.sampled_from(["D", "B", "W-FRI", "MS", "ME"]),
    length=st.sampled_from([40, 80, 130]),
    date=st.sampled_from(list(DATES)),
    price=st.sampled_from(list(PRICES)),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    order=st.sampled_from(["oldest", "newest", "shuffled"]),
)
def test_any_spelling_gives_the_clean_series_or_names_the_ambiguity(
    start, frequency, length, date, price, separator, encoding, newline, order
):
    assume(date.isascii() or encoding != "cp1252")
    days = pd.date_range(start, periods=length, freq=frequency)
    # A series that never leaves the first weeks around 1970 has no telling unit.
    assume("%" in date or abs(days - pd.Timestamp(0)).max().days > 120)
    rows = {
        "oldest": range(length),
        "newest": range(length)[::-1],
        "shuffled": random.Random(0).sample(range(length), length),
    }
    expected = write_series(days, DATES[date], PRICES[price], separator, encoding, newline, rows[order])
    try:
        times, _, closes = read_price_file(Path("prices.csv"), None, None)
    except UsageError as error:
        assert re.search(AMBIGUITY, str(error))
        assert order == "shuffled" or frequency == "MS" or "then" in date or "nano" in date, error
    else:
        np.testing.assert_array_equal(times, days)
        np.testing.assert_array_equal(closes, expected)


@pytest.mark.parametrize(
    "start, length, frequency, date",
    [
        ("2019-01-01", 500, "B", "%y-%m-%d"),
        ("2011-01-01", 365, "D", "%y-%m-%d"),
        ("1968-06-01", 500, "B", "%m/%d/%y"),
        ("1968-06-01", 500, "B", "%d-%b-%y"),
        ("1900-01-01", 1400, "ME", "%m/%d/%y"),
        ("1960-01-01", 700, "MS", "%b-%y"),
        ("1960-01-01", 700, "MS", "%Y%m"),
        ("1960-01-01", 700, "MS", "%m/%Y"),
        ("1900-01-01", 100, "YS", "%Y"),
        ("2021-03-10", 200, "h", "%d/%m/%y %H:%M"),
        ("2021-03-10", 200, "h", "%y-%m-%d %H:%M"),
        ("2021-03-10", 200, "h", "%d/%m/%YT%H:%M"),
        ("1999-06-01", 500, "B", "%y%m%d"),
        ("2024-12-01", 60, "D", "seconds, then milliseconds"),
        ("2024-12-01", 60, "D", "nano, micro, milli"),
        ("1969-01-01", 2000, "D", "milliseconds"),
    ],
)
def test_dates_keep_their_order_and_century(start, length, frequency, date):
    days = pd.date_range(start, periods=length, freq=frequency)
    write_series(days, DATES.get(date) or spell(date))
    np.testing.assert_array_equal(read_price_file(Path("prices.csv"), None, None)[0], days)


def test_the_user_can_say_that_the_year_comes_first():
    write_series(DAYS[:20], spell("%y-%m-%d"))
    with pytest.raises(UsageError, match="yearfirst=true"):
        read_price_file(Path("prices.csv"), None, None)
    np.testing.assert_array_equal(read_price_file(Path("prices.csv"), None, None, True)[0], DAYS[:20])


@pytest.mark.parametrize(
    "date, price, cause",
    [
        (lambda day, row: f"{day:%Y-%d-%m}" if day.day <= 12 else f"{day:%Y-%m-%d}", str, "changed places"),
        (lambda day, row: f"{day:%d %b %Y}".replace("Apr", "avr"), str, "9 rows have a date that cannot be read"),
        (spell("%Y-%m-%d"), lambda v: f"{v / 1000:.2f}K" if v > 1020 else v, "close that cannot be read"),
    ],
)
def test_a_series_is_not_played_with_part_of_it_misread(date, price, cause):
    write_series(DAYS, date, price)
    with pytest.raises(UsageError, match=cause):
        read_price_file(Path("prices.csv"), None, None)


def test_an_option_that_the_file_contradicts_is_refused():
    with pytest.raises(UsageError, match="start with the month"):
        read(["date,close", "03/11/2021,1", "03/12/2021,2", "03/13/2021,3"], dayfirst=True)
    with pytest.raises(UsageError, match="1,5 is no number"):
        read(["date;close", "2021-03-01;1,5"], decimal=".")


@pytest.mark.parametrize("clocks", [("5", "930", "1300"), ("500", "93000", "130000"), ("0005", "0930", "1300")])
def test_times_of_day_may_be_bare_digits(clocks):
    times = read(["Date,Time,Close", *(f"20210301,{clock},1" for clock in clocks)])[0]
    assert [str(time)[11:16] for time in times] == ["00:05", "09:30", "13:00"]


def test_columns_without_a_header_are_not_guessed():
    for row in ("{c},{h},{l},{o}", "{l},{h},{o},{c}", "{o},{h},{l},{c},{c},5"):
        bars = zip(DAYS, OPENS, CLOSES, strict=True)
        with pytest.raises(UsageError, match="no header"):
            read([f"{d:%Y-%m-%d}," + row.format(o=o, h=c + 1, l=o - 1, c=c) for d, o, c in bars])


def test_whole_prices_with_a_mark_are_read_only_if_a_neighbour_tells_what_it_is():
    assert read(["date,close", "2021-03-01,999", '2021-03-02,"1,001"'])[2].tolist() == [999, 1001]
    with pytest.raises(UsageError, match="decimal="):
        read(["date,close", '2021-03-01,"1,234"', '2021-03-02,"1,235"'])
