"""The two rules that any trading result should be held against."""

import math
from collections.abc import Iterable
from typing import Any

from gymnasium import Space, spaces

import agentzoo
from agentzoo_trading.rules import BUY, LARGEST_CHANGE, SELL

FAST, SLOW, SIGNAL = 12, 26, 9


def not_trading(observation_space: Space[Any], action_space: Space[Any]) -> str | None:
    fits = isinstance(observation_space, spaces.Box) and (observation_space.high == LARGEST_CHANGE).all()
    return None if fits and action_space == spaces.Discrete(3) else "plays trading-v0"


class _Baseline(agentzoo.Agent):
    misfit = staticmethod(not_trading)


class BuyAndHoldAgent(_Baseline):
    """Buys at the first chance, and never sells."""

    def act(self, observation: Any, mask: Any = None) -> int:
        return self.first_allowed([BUY], mask)


class Macd:
    """Moving average convergence/divergence, on prices rebuilt from their log returns in per cent."""

    def __init__(self) -> None:
        self.price = self.fast = self.slow = 1.0
        self.signal = 0.0

    def advise(self, changes: Iterable[float]) -> int:
        for change in changes:
            self.price *= math.exp(change / 100)
            self.fast += (self.price - self.fast) * 2 / (FAST + 1)
            self.slow += (self.price - self.slow) * 2 / (SLOW + 1)
            self.signal += (self.fast - self.slow - self.signal) * 2 / (SIGNAL + 1)
        return BUY if self.fast - self.slow > self.signal else SELL


class MacdAgent(_Baseline):
    """Is long while MACD (12, 26) is above its 9-bar signal line; otherwise out, or short."""

    _macd: Macd | None = None

    def reset(self) -> None:
        self._macd = None

    def act(self, observation: Any, mask: Any = None) -> int:
        news = observation[-2:-1] if self._macd else observation[:-1]
        self._macd = self._macd or Macd()
        return self.first_allowed([self._macd.advise(news.tolist())], mask)
