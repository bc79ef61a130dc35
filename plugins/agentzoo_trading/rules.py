"""Orders, fees and the account, as kernels over a batch."""

import numpy as np

from agentzoo.games import TERMINATED, TRUNCATED
from agentzoo.kernels import Kernels

# Actions. In long-short mode they mean long, flat and short.
BUY, HOLD, SELL = range(3)
# Columns of an account.
CASH, SHARES, EQUITY, PEAK, DRAWDOWN, TRADES, FEES, GAINS, SQUARES = range(9)
ACCOUNT_WIDTH = 9
# Columns of a span: indices into the prices.
FIRST, NOW, LAST = range(3)
#: Log returns, in per cent, are cut off here.
LARGEST_CHANGE = 1000


def _affordable(money: float, price: float, fee: float, flat_fee: float) -> float:
    return max(np.floor((money - flat_fee) / (price * (1 + fee))), 0.0)


def trade(account: np.ndarray, action: int, price: float, can_short: bool, fee: float, flat_fee: float) -> None:
    """Go all in, or all out. An order for the position already held does nothing."""
    held = account[SHARES]
    side = 1 - action if can_short else (1 if action == BUY else 0 if action == SELL else int(held > 0))
    if side == np.sign(held):
        return
    freed = account[CASH] + held * price - abs(held) * price * fee
    wanted = side * _affordable(freed, price, fee, flat_fee)
    if wanted != held:
        cost = abs(wanted - held) * price * fee + flat_fee
        account[CASH] -= (wanted - held) * price + cost
        account[SHARES] = wanted
        account[TRADES] += 1
        account[FEES] += cost


def move(
    accounts: np.ndarray,
    spans: np.ndarray,
    status: np.ndarray,
    opens: np.ndarray,
    closes: np.ndarray,
    terms: tuple[bool, float, float],
    games: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
) -> None:
    for game in games:
        account, bar = accounts[game], spans[game, NOW] + 1
        spans[game, NOW] = bar
        trade(account, actions[game], opens[bar], *terms)
        equity = account[CASH] + account[SHARES] * closes[bar]
        rewards[game] = equity - account[EQUITY]
        gain = rewards[game] / account[EQUITY]
        account[GAINS] += gain
        account[SQUARES] += gain * gain
        account[EQUITY], account[PEAK] = equity, max(account[PEAK], equity)
        account[DRAWDOWN] = max(account[DRAWDOWN], 1 - equity / account[PEAK])
        if equity <= 0:
            status[game] = TERMINATED
        elif bar == spans[game, LAST]:
            status[game] = TRUNCATED  # the market goes on


def look(accounts: np.ndarray, spans: np.ndarray, changes: np.ndarray, games: np.ndarray, views: np.ndarray) -> None:
    window = views.shape[1] - 1
    for game in games:
        first, view = spans[game, NOW] + 1 - window, views[game]
        for place in range(window):
            view[place] = changes[first + place]
        view[window] = np.sign(accounts[game, SHARES])


def hold_throughout(
    spans: np.ndarray,
    opens: np.ndarray,
    closes: np.ndarray,
    cash: float,
    terms: tuple[bool, float, float],
    profits: np.ndarray,
) -> None:
    account = np.zeros(ACCOUNT_WIDTH)
    for game in range(len(spans)):
        account[CASH], account[SHARES] = cash, 0
        for bar in range(spans[game, FIRST] + 1, spans[game, LAST] + 1):
            trade(account, BUY, opens[bar], *terms)
            if account[SHARES]:
                break
        profits[game] = account[CASH] + account[SHARES] * closes[spans[game, LAST]] - cash


KERNELS = Kernels([move, look, hold_throughout], helpers=[_affordable, trade])
