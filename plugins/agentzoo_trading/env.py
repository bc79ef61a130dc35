"""trading-v0: a batch of accounts over one series of prices."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from agentzoo import UsageError
from agentzoo.games import BatchedGames, Games, SingleGame, require_choice, require_number
from agentzoo.kernels import uniform
from agentzoo_trading import rules, series
from agentzoo_trading.rules import CASH, EQUITY, FIRST, LARGEST_CHANGE, LAST, NOW, SHARES

SPLITS = {"train": (0, 0.6), "validation": (0.6, 0.8), "test": (0.8, 1), "all": (0, 1)}
SPAN = 300


class Trading(Games):
    """Trade one asset in whole shares, paying fees, on prices that are split in order of time.

    ## Observation Space
    The log returns, in per cent, of the last `window` closes up to bar t; then the position: 1, 0 or −1.

    ## Action Space
    - `mode="long"`: buy (with all the cash, unless already holding), hold, sell (everything).
    - `mode="long-short"`: long, flat, short, each with all the equity.

    An order fills at the open of bar t + 1, or at its close where there is no open. It pays `fee` times
    its value, plus `flat_fee`.

    ## Rewards
    The change in equity at the close, so they sum to the net profit. Shares held at the end count at the last close.

    ## Episode End
    The end of the period truncates. Equity of zero or less terminates.

    ## Arguments
    - `data`: a CSV file of dated prices; by default Matplotlib's sample of Google's. `sine` and `random-walk`
      make a new series of 300 bars from each seed, whatever the split.
    - `split`: `train` (the first 60%, in random spans of up to 300 bars), `validation` (the next 20%),
      `test` (the last 20%) or `all`. Unless it is given, `agentzoo train` learns on the first and
      chooses its best model on the second, and `agentzoo act` runs the third.
    - `dayfirst`, `yearfirst`, `decimal`: needed only for a file whose dates or numbers can be read in two ways.
    """

    metadata = {
        "render_modes": ["rgb_array"],
        "render_fps": 30,
        "metrics": ["profit", "sharpe", "max_drawdown", "trades", "fees", "buy_and_hold_profit", "bars"],
        "harmless_args": ["mode", "window", "fee", "flat_fee", "cash"],
        "harmless_values": {"data": ["sine", "random-walk"], "split": ["train", "validation", "test", "all"]},
        "role_args": {"playing": {"split": "test"}, "evaluation": {"split": "validation"}},
        "always_ends": True,
        "draws_chart": True,
    }

    def __init__(
        self,
        count: int,
        data: str | os.PathLike[str] | None = None,
        split: str = "train",
        mode: str = "long",
        window: int = 30,
        fee: float = 0.001,
        flat_fee: float = 0.0,
        cash: float = 10_000.0,
        dayfirst: bool | None = None,
        decimal: str | None = None,
        yearfirst: bool | None = None,
    ):
        super().__init__(count)
        require_choice("split", split, tuple(SPLITS))
        require_choice("mode", mode, ("long", "long-short"))
        require_choice("dayfirst", dayfirst, (None, True, False))
        require_choice("yearfirst", yearfirst, (None, True, False))
        require_choice("decimal", decimal, (None, ".", ","))
        require_number("window", window, 1, 10_000, whole=True)
        require_number("fee", fee, 0, 0.5)
        require_number("cash", cash, 1, 10**15)
        require_number("flat_fee", flat_fee, 0, cash)
        self.window, self.cash, self.split = window, float(cash), split
        self.terms = (mode == "long-short", float(fee), float(flat_fee))
        self.formula = str(data) if data in series.SYNTHETIC else None
        self.name = self.formula or ("GOOG" if data is None else Path(str(data)).name)
        if self.formula:
            closes = np.ones(count * (window + SPAN))  # a stretch for each game
            self.series = series.Series(None, closes, closes)
        else:
            spelling = dayfirst, decimal, yearfirst
            self.series = series.sample() if data is None else series.from_file(Path(str(data)), *spelling)
            self._period = self._find_period()
        self.changes = _log_returns(self.series.closes)
        self.observation_space = spaces.Box(-LARGEST_CHANGE, LARGEST_CHANGE, (window + 1,), np.float32)
        self.action_space = spaces.Discrete(3)
        self.accounts, self.spans = np.zeros((count, rules.ACCOUNT_WIDTH)), np.full((count, 3), window)
        self._views = np.zeros((count, window + 1), np.float32)
        #: The first game's actions, for its chart.
        self.actions: list[int] = []
        rules.KERNELS.compile(count)

    def _find_period(self) -> tuple[int, int]:
        total, least = len(self.series.closes), 2 * self.window + 20
        if total < least:
            raise UsageError(f"{self.name} has too few rows: {total} bars, and window={self.window} needs {least}.")
        start, end = (int(total * share) for share in SPLITS[self.split])
        first = max(start, self.window)
        if (cheapest := self.series.opens[first:end].min()) > self.cash:
            raise UsageError(
                f"One share of {self.name} costs {cheapest:,.0f} or more, and there is {self.cash:,.0f} in cash: "
                f"give more, as in --env-arg cash={10 ** len(f'{cheapest * 10:.0f}')}"
            )
        return first, end - 1

    def restart(self, games: np.ndarray) -> None:
        self.accounts[games] = 0
        self.accounts[games[:, None], [CASH, EQUITY, rules.PEAK]] = self.cash
        for game in games.tolist():
            draw = uniform(self.streams[game])
            if self.formula:
                stretch = slice(game * (self.window + SPAN), (game + 1) * (self.window + SPAN))
                rng = np.random.default_rng(self.streams[game])
                self.series.closes[stretch] = series.synthesise(self.formula, self.window + SPAN, rng)
                self.changes[stretch] = _log_returns(self.series.closes[stretch])
                first, last = stretch.stop - SPAN, stretch.stop - 1
            else:
                first, last = self._period
                if self.split == "train":
                    first += int(draw * max(last - first + 2 - SPAN, 0))
                    last = min(last, first + SPAN - 1)
            self.spans[game] = first, first, last
            if game == 0:
                self.actions = []

    def move(self, games: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        if len(games) and games[0] == 0:
            self.actions.append(int(actions[0]))
        market = self.series.opens, self.series.closes, self.terms
        rules.KERNELS.run(rules.move, self.accounts, self.spans, self.status, *market, games, actions, rewards)

    def observe(self, changed: np.ndarray) -> np.ndarray:
        rules.KERNELS.run(rules.look, self.accounts, self.spans, self.changes, changed, self._views)
        return self._views.copy()

    def details(self, game: int) -> dict[str, Any]:
        account = self.accounts[game].tolist()
        close = self.series.closes[self.spans[game, NOW]]
        return {"cash": account[CASH], "shares": int(account[SHARES]), "equity": account[EQUITY], "close": float(close)}

    def metrics(self) -> dict[str, np.ndarray]:
        accounts, steps = self.accounts.T, self.spans[:, NOW] - self.spans[:, FIRST]
        mean, square = accounts[[rules.GAINS, rules.SQUARES]] / np.maximum(steps, 1)
        spread, held = np.sqrt(np.maximum(square - mean**2, 0)), np.zeros(len(steps))
        rules.KERNELS.run(rules.hold_throughout, self.spans, *self.series[1:], self.cash, self.terms, held)
        return {
            "profit": accounts[EQUITY] - self.cash,
            "sharpe": mean / np.where(spread > 0, spread, np.inf) * self.series.bars_per_year**0.5,
            "max_drawdown": accounts[rules.DRAWDOWN].copy(),
            "trades": accounts[rules.TRADES].astype(np.int64),
            "fees": accounts[rules.FEES].copy(),
            "buy_and_hold_profit": held,
            "bars": steps + 1,
        }

    def render(self, game: int, mode: str) -> Any:
        from agentzoo_trading.chart import draw

        if game:
            raise UsageError("Only a batch's first game has a chart.")
        return draw(self, int(self.spans[0, FIRST]), int(self.spans[0, LAST]))


def _log_returns(closes: np.ndarray) -> np.ndarray:
    changes = 100 * np.diff(np.log(closes), prepend=np.log(closes[0]))
    return changes.clip(-LARGEST_CHANGE, LARGEST_CHANGE).astype(np.float32)


class TradingEnv(SingleGame):
    rules = Trading


class TradingVectorEnv(BatchedGames):
    rules = Trading
