"""An episode's chart: price and trades, equity beside both baselines, cash and stock, and drawdown."""

from typing import Any

import numpy as np
from matplotlib.dates import ConciseDateFormatter

from agentzoo.viewing import new_figure, to_picture
from agentzoo_trading import rules
from agentzoo_trading.baselines import Macd

MAX_MARKS = 2000
AGENT, BUYS, SELLS = "tab:blue", "tab:green", "tab:red"


def _accounts(market: Any, first: int, actions: list[int]) -> np.ndarray:
    """The account at each close, under those actions."""
    history = np.zeros((len(actions) + 1, rules.ACCOUNT_WIDTH))
    history[0, rules.CASH] = market.cash
    for step, action in enumerate(actions, 1):
        history[step] = history[step - 1]
        rules.trade(history[step], action, market.series.opens[first + step], *market.terms)
    closes = market.series.closes[first : first + len(history)]
    history[:, rules.EQUITY] = history[:, rules.CASH] + history[:, rules.SHARES] * closes
    return history


def draw(market: Any, first: int, last: int) -> np.ndarray:
    times, opens, closes = market.series
    steps = len(market.actions)
    period = np.arange(last + 1 - first) if times is None else times[first : last + 1]
    when, shown = period[: steps + 1], slice(first, first + steps + 1)
    changes, macd = market.changes[first + 1 - market.window : first + steps].tolist(), Macd()
    macd.advise(changes[: market.window - 1])
    advice = [macd.advise([change]) for change in changes[market.window - 1 :]]
    plans = {"agent": market.actions, "buy and hold": [rules.BUY] * steps, "MACD": advice}
    accounts = {name: _accounts(market, first, actions) for name, actions in plans.items()}

    figure, axes = new_figure(
        [["price"], ["equity"], ["holdings"], ["drawdown"]], sharex=True, height_ratios=[3, 3, 2, 2]
    )
    figure.suptitle(
        market.name + ("" if market.formula else f", {market.split} period") + ", after fees", parse_math=False
    )
    axes["price"].plot(when, closes[shown], color="0.3", linewidth=1)
    own = accounts["agent"]
    bought = np.diff(own[:, rules.SHARES], prepend=0)
    for name, chosen, marker, colour in (("buy", bought > 0, "^", BUYS), ("sell", bought < 0, "v", SELLS)):
        size = 25 if chosen.sum() < MAX_MARKS else 2
        axes["price"].scatter(when[chosen], opens[shown][chosen], size, colour, marker=marker, label=name, zorder=3)
    for (name, account), colour in zip(accounts.items(), (AGENT, "0.5", "tab:orange"), strict=True):
        equity = account[:, rules.EQUITY]
        axes["equity"].plot(when, equity, color=colour, label=f"{name} {equity[-1] - market.cash:+,.0f}")
        axes["drawdown"].plot(when, 100 * (equity / np.maximum.accumulate(equity) - 1), color=colour, linewidth=1)
    for name, values, colour in (
        ("cash", own[:, rules.CASH], "0.6"),
        ("stock", own[:, rules.SHARES] * closes[shown], AGENT),
    ):
        axes["holdings"].fill_between(when, values, step="post", color=colour, alpha=0.5, linewidth=0, label=name)
    for name, axis in axes.items():
        axis.set(ylabel="drawdown, %" if name == "drawdown" else name, xlim=(period[0], period[-1]))
        if name != "drawdown":
            axis.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    if times is None:
        axes["drawdown"].set_xlabel("bar")
    else:
        axes["drawdown"].xaxis.set_major_formatter(ConciseDateFormatter(axes["drawdown"].xaxis.get_major_locator()))
    return to_picture(figure)
