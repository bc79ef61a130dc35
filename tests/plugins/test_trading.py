import math
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.trading import hindsight_profit

import agentzoo
from agentzoo_trading.baselines import Macd
from agentzoo_trading.rules import BUY, HOLD, SELL

BARS = 100


def prices(seed):
    return (100 * np.exp(np.random.default_rng(seed).normal(0, 0.02, (BARS, 2)).cumsum(axis=0))).round(2)


def write(bars, name="prices.csv"):
    pd.DataFrame(bars, pd.date_range("2020-01-01", periods=len(bars), name="date"), ["open", "close"]).to_csv(name)
    return name


def ledger(bars, actions, short, fee, flat_fee):
    """Profit and fees, from a list of fills."""
    fills, fees = [], 0.0
    for (price, _), action in zip(bars, actions, strict=True):
        held, cash = sum(n for n, _ in fills), 10_000 - sum(n * paid for n, paid in fills) - fees
        side = {BUY: 1, HOLD: 0 if short else held > 0, SELL: -1 if short else 0}[action]
        if side != np.sign(held):
            money = cash + held * price - abs(held) * price * fee - flat_fee
            change = side * max(math.floor(money / (price * (1 + fee))), 0) - held
            fills.append((change, price))
            fees += abs(change) * price * fee + flat_fee * (change != 0)
    return sum(n * (bars[-1, 1] - paid) for n, paid in fills) - fees, fees


@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([0, 0.001, 0.01]), st.sampled_from([0, 5]))
def test_rewards_sum_to_an_independent_ledgers_profit(seed, short, fee, flat_fee):
    bars, terms = prices(seed), {"fee": fee, "flat_fee": flat_fee, "mode": "long-short" if short else "long"}
    env = gymnasium.make("trading-v0", data=write(bars, f"{seed}.csv"), split="all", **terms)
    env.reset(seed=0)
    actions = np.random.default_rng(seed).integers(3, size=BARS - 31).tolist()
    steps = [env.step(action) for action in actions]
    (profit, fees), info = ledger(bars[31:], actions, short, fee, flat_fee), steps[-1][4]
    assert [sum(step[1] for step in steps), info["profit"], info["fees"]] == pytest.approx([profit, profit, fees])
    assert info["buy_and_hold_profit"] == pytest.approx(
        ledger(bars[31:], [BUY] * len(actions), short, fee, flat_fee)[0]
    )


@given(st.integers(0, 10**6), st.integers(31, BARS - 1), st.sampled_from(["trading", "macd"]))
def test_a_later_bar_changes_no_earlier_observation_or_action(seed, changed, name):
    def until_that_bar(path):
        agent = agentzoo.load_agent(name, "trading-v0", env_args={"data": path, "split": "all"})
        env = agent.make_env()
        seen = [env.reset(seed=0)[0]]
        for _ in range(30, changed):
            seen += [action := agent.act(seen[-1]), env.step(action)[0]]
        return seen[:-1]

    bars, other = prices(seed), prices(seed)
    other[changed:] = 3 * prices(seed + 1)[changed:]
    np.testing.assert_equal(
        until_that_bar(write(bars, f"{seed}.csv")), until_that_bar(write(other, f"{seed}-{changed}.csv"))
    )


def test_each_command_keeps_to_its_own_period():
    bars = np.full((300, 2), 100.0)
    bars[200:], bars[260:] = 150, 30  # a rise in the validation period and a fall in the test period
    data = {"data": write(bars), "fee": 0}
    assert agentzoo.act("trading-v0", "buy-and-hold", env_args=data).metrics["profit"] == 66 * -120
    run = agentzoo.train("trading-v0", "trading", steps=30_000, env_args=data, out="run")
    assert (pd.read_csv("run/episodes.csv")["buy_and_hold_profit"] == 0).all()
    assert run.best_score in (0, 5000)


def test_ruin_terminates():
    bars = np.full((BARS, 2), 100.0)
    bars[40:] = 250
    result = agentzoo.act(
        "trading-v0", "specific", action=SELL, env_args={"data": write(bars), "split": "all", "mode": "long-short"}
    )
    assert (result.steps, result.truncated) == (10, 0) and result.mean_return < -10_000


def test_macd_agrees_with_pandas():
    closes = pd.Series(prices(0)[:, 1])
    line = closes.ewm(span=12, adjust=False).mean() - closes.ewm(span=26, adjust=False).mean()
    macd = Macd()
    advice = [macd.advise([change]) == BUY for change in 100 * np.diff(np.log(closes))]
    assert advice == (line > line.ewm(span=9, adjust=False).mean())[1:].tolist()


def test_it_learns_a_sine():
    given = {"env": "trading-v0", "agent": "trading", "env_args": {"data": "sine"}}
    weights = agentzoo.train(**given, steps=300_000, eval_every=0).weights
    profit = sum(agentzoo.act(**given, weights=weights, episodes=10).returns)
    assert 0.8 < profit / sum(hindsight_profit("sine", seed) for seed in range(10)) <= 1


def test_results_stand_beside_buy_and_hold_with_a_chart(zoo):
    assert "buy_and_hold_profit" in zoo("act --env trading-v0 --agent trading --picture chart.png").stdout
    assert Path("chart.png").read_bytes().startswith(b"\x89PNG")
    assert "--force" in zoo("act --env trading-v0 --agent macd --picture chart.png", status=2).stderr


@pytest.mark.parametrize("bars, cause", [(prices(0)[:50], "too few rows"), (1000 * prices(0), "cash=")])
def test_prices_that_cannot_be_traded_are_refused(bars, cause):
    with pytest.raises(agentzoo.UsageError, match=cause):
        gymnasium.make("trading-v0", data=write(bars))
