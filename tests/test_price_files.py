from pathlib import Path

import numpy as np
import pandas as pd
import pytest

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
    times, opens, closes = read([header, *list(map(row, DAYS, OPENS, CLOSES))[::order]])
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
