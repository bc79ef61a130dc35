"""Which calendar dates a column of three numbers stands for: the order of its fields, and its centuries."""

import datetime
from typing import NamedTuple

import numpy as np

from agentzoo import UsageError

#: Where the year, month and day stand.
YEAR_FIRST, DAY_FIRST, MONTH_FIRST = (0, 1, 2), (2, 1, 0), (2, 0, 1)
#: So many dates all fall on weekdays by chance once in 24,000 times.
TELLING_WEEKDAYS = 30


class DateOrder(NamedTuple):
    """What the user said, if anything."""

    dayfirst: bool | None = None
    yearfirst: bool | None = None


def assemble(years: np.ndarray, months: np.ndarray, days: np.ndarray) -> np.ndarray:
    """NaT where there is no such date."""
    month = ((years - 1970) * 12 + months - 1).astype("M8[M]")
    dates = month.astype("M8[D]") + (days - 1).astype("m8[D]")
    exists = (months >= 1) & (months <= 12) & (dates.astype("M8[M]") == month) & (years >= 1600) & (years < 2260)
    return np.where(exists, dates, np.datetime64("NaT", "D"))


def is_in_order(times: np.ndarray) -> bool:
    """Oldest or newest first."""
    steps = np.diff(times[~np.isnat(times)]).astype(np.int64)
    return bool((steps >= 0).all() or (steps <= 0).all())


def read_as(fields: np.ndarray, order: tuple[int, int, int]) -> np.ndarray:
    """A two-digit year is the one nearest to the row before, and the series ends by next year."""
    years, months, days = fields.T[list(order)]
    if (short := years < 100).any():
        years = np.unwrap(years, period=100) if short.all() else _nearest_to_full_years(years, short)
        years += (datetime.date.today().year + 1 - years.max()) // 100 * 100 * short.all()
    return assemble(years, months, days)


def _nearest_to_full_years(years: np.ndarray, short: np.ndarray) -> np.ndarray:
    near = np.interp(np.arange(len(years)), np.flatnonzero(~short), years[~short])
    return np.where(short, years + 100 * np.round((near - years) / 100).astype(int), years)


def settle(fields: np.ndarray, orders: list[tuple[int, int, int]], told: DateOrder, example: str) -> np.ndarray:
    """The dates, in the one of `orders` that the user or the column itself vouches for."""
    if told.yearfirst and YEAR_FIRST in orders:
        orders = [YEAR_FIRST]
    elif told.yearfirst is False and len(orders) > 1:
        orders = [order for order in orders if order != YEAR_FIRST]
    readings = {order: read_as(fields, order) for order in orders}
    if YEAR_FIRST in readings and len(readings) > 1:
        leads = _year_leads(readings)
        if leads is None and told.dayfirst is None:
            raise UsageError(
                f"{example} may start with the year or end with it, and the dates do not tell which: "
                "give --env-arg yearfirst=true, or else dayfirst=true or dayfirst=false"
            )
        readings = {order: dates for order, dates in readings.items() if (order == YEAR_FIRST) == bool(leads)}
    if len(readings) > 1:
        dates = _day_or_month_first(readings[DAY_FIRST], readings[MONTH_FIRST], told.dayfirst, example)
    else:
        (dates,) = readings.values()
    if (fields.max(axis=1) < 100).any() and not is_in_order(dates) and _span(dates) >= 49 * 365:
        raise UsageError(
            f"the century of {example} is unclear, as the dates are out of order and may span 50 years or more: "
            "sort the rows, or write years with four digits"
        )
    return dates


def _span(dates: np.ndarray) -> int:
    days = dates[~np.isnat(dates)].astype(np.int64)
    return int(np.ptp(days)) if len(days) else 0


def _sparseness(dates: np.ndarray) -> float:
    """1 for evenly spaced dates, and more with every hole."""
    gaps = np.diff(np.unique(dates[~np.isnat(dates)])).astype(np.int64)
    return float(gaps.mean() / np.median(gaps)) if len(gaps) else 1.0


def _is_weekdays(dates: np.ndarray) -> bool:
    days = np.unique(dates[~np.isnat(dates)])
    return len(days) >= TELLING_WEEKDAYS and bool(np.is_busday(days).all())


def _year_leads(readings: dict[tuple[int, int, int], np.ndarray]) -> bool | None:
    """None if the signs are absent or at odds. Misread dates do not exist, fall on weekends, cluster or jump about."""
    missing = {order: np.isnat(dates).mean() for order, dates in readings.items()}
    possible = [order for order in readings if missing[order] <= min(missing.values()) + 0.05]
    possible = [order for order in possible if _is_weekdays(readings[order])] or possible
    # Several bars a day are not taken on one day a year.
    is_intraday = all(2 * len(np.unique(readings[order])) <= len(readings[order]) for order in possible)
    sparseness = {order: (_span if is_intraday else _sparseness)(readings[order]) for order in possible}
    even = {order for order in possible if sparseness[order] <= 2 * min(sparseness.values())}
    ordered = {order for order in possible if is_in_order(readings[order])}
    verdicts = {order == YEAR_FIRST for order in (even & ordered if ordered else even)}
    return verdicts.pop() if len(verdicts) == 1 else None


def _day_or_month_first(by_day: np.ndarray, by_month: np.ndarray, dayfirst: bool | None, example: str) -> np.ndarray:
    only_day, only_month = (np.isnat(by_month) > np.isnat(by_day)).any(), (np.isnat(by_day) > np.isnat(by_month)).any()
    if only_day and only_month:
        raise UsageError("some dates start with the day and others with the month")
    if only_day or only_month:
        if dayfirst not in (None, only_day):
            raise UsageError(f"its dates start with the {'day' if only_day else 'month'}: leave out dayfirst")
        return by_day if only_day else by_month
    is_plausible = is_in_order(by_day) >= is_in_order(by_month) and _sparseness(by_day) <= 2 * _sparseness(by_month)
    if dayfirst is None and "." in example and is_plausible:
        return by_day
    if dayfirst is None:
        raise UsageError(
            f"{example} may start with the day or the month, and no date tells which: "
            "give --env-arg dayfirst=true or --env-arg dayfirst=false"
        )
    return by_day if dayfirst else by_month


def is_half_swapped(times: np.ndarray) -> bool:
    """Whether days and months were exchanged wherever they could be, as a spreadsheet of another country does."""
    times = times[~np.isnat(times)]
    dates, months = times.astype("M8[D]"), times.astype("M8[M]")
    years, month = np.divmod(months.astype(np.int64), 12)
    swapped = assemble(years + 1970, (dates - months).astype(np.int64) + 1, month + 1)
    mended = np.where(np.isnat(swapped), times, swapped + (times - dates))
    return bool(np.isnat(swapped).any()) and not is_in_order(times) and is_in_order(mended)
