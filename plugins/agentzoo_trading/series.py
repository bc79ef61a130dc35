"""Where prices come from: a file, Matplotlib's sample, or a formula."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agentzoo import UsageError

SYNTHETIC = ("sine", "random-walk")
TRADING_DAYS = 252


class Series(NamedTuple):
    """A bar with no open has its close there. Synthetic bars have no times."""

    times: np.ndarray | None
    opens: np.ndarray
    closes: np.ndarray

    @property
    def bars_per_year(self) -> float:
        if self.times is None:
            return TRADING_DAYS
        return (len(self.times) - 1) / ((self.times[-1] - self.times[0]) / np.timedelta64(1, "D") / 365.25)


@functools.cache
def sample() -> Series:
    """Google's daily bars of 2004 to 2008."""
    from matplotlib import cbook

    bars = cbook.get_sample_data("goog.npz")["price_data"]  # type: ignore[index]
    scale = bars["adj_close"] / bars["close"]
    return Series(bars["date"].astype("M8[us]"), bars["open"] * scale, bars["close"] * scale)


def from_file(
    path: Path, dayfirst: bool | None = None, decimal: str | None = None, yearfirst: bool | None = None
) -> Series:
    if not path.is_file():
        raise UsageError(f"There is no price file {path}. `data` takes a CSV file, {' or '.join(SYNTHETIC)}.")
    status = path.stat()
    version = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)
    return _read_version(path, version, dayfirst, decimal, yearfirst)


@functools.lru_cache(maxsize=1)
def _read_version(
    path: Path, version: tuple[int, ...], dayfirst: bool | None, decimal: str | None, yearfirst: bool | None
) -> Series:
    from agentzoo_trading.price_file import read_price_file

    return Series(*read_price_file(path, dayfirst, decimal, yearfirst))


def synthesise(kind: str, length: int, rng: np.random.Generator) -> np.ndarray:
    if kind == "sine":
        period, swing, phase = rng.uniform((20, 0.02, 0), (60, 0.06, 2 * np.pi))
        return 100 * (1 + swing * np.sin(2 * np.pi * np.arange(length) / period + phase))
    return 100 * np.cumprod(1 + rng.normal(0, 0.01, length))  # with no drift, so nothing has an edge
