"""The trading agent where there is a pattern and where there is none; then loading and stepping speed.

The last figure needs: pip install gym-anytrading
"""

import tempfile
import time
from pathlib import Path

import gymnasium
import measuring  # noqa: F401 (it puts the tests' `support` on the path)
import numpy as np
import pandas as pd
from support.trading import hindsight_profit

import agentzoo

FRESH = 10**6


def trained_profits(data, episodes):
    with tempfile.TemporaryDirectory() as folder:
        given = {"env": "trading-v0", "agent": "trading", "env_args": {"data": data}}
        weights = agentzoo.train(**given, out=folder, seed=0).weights
        return np.array(agentzoo.act(**given, weights=weights, episodes=episodes, seed=FRESH).returns)


def seconds_to_load(path, date_format, **spelling):
    closes = 1000 * np.exp(np.random.default_rng(0).normal(0, 1e-4, 10**6).cumsum())
    columns = dict.fromkeys(("Open", "High", "Low", "Close", "Volume"), closes.round(2))
    dates = pd.date_range("2020-01-01", periods=len(closes), freq="min", name="Date")
    pd.DataFrame(columns, dates).to_csv(path, date_format=date_format, **spelling)
    started = time.perf_counter()
    gymnasium.make("trading-v0", data=path)
    return time.perf_counter() - started


def steps_per_second(step, actions):
    step(actions[0])
    started = time.perf_counter()
    for action in actions:
        step(action)
    return np.size(actions) / (time.perf_counter() - started)


def stepping():
    from gym_anytrading.datasets import STOCKS_GOOGL
    from gym_anytrading.envs import StocksEnv

    rng, envs = np.random.default_rng(0), gymnasium.make_vec("trading-v0", 1024)
    peer = StocksEnv(STOCKS_GOOGL, window_size=30, frame_bound=(30, len(STOCKS_GOOGL)))
    envs.reset(seed=0), peer.reset(seed=0)
    ours = steps_per_second(envs.step, rng.integers(3, size=(3000, 1024)))
    theirs = steps_per_second(lambda a: peer.step(a)[3] and peer.reset(), rng.integers(2, size=200_000).tolist())
    print(f"stepping: {ours:,.0f}/s batched; gym-anytrading {theirs:,.0f}/s; {ours / theirs:.0f}×")


if __name__ == "__main__":
    best = sum(hindsight_profit("sine", FRESH + episode) for episode in range(100))
    print(f"sine: {trained_profits('sine', 100).sum() / best:.1%} of the hindsight optimum")
    shipped = agentzoo.act("trading-v0", "trading", episodes=20, seed=FRESH, env_args={"data": "random-walk"}).returns
    for name, profits in (("trained on them", trained_profits("random-walk", 20)), ("shipped", np.array(shipped))):
        print(f"random walks, {name}: {profits.mean():.0f} ± {profits.std(ddof=1) / 20**0.5:.0f} (standard error)")
    with tempfile.TemporaryDirectory() as scratch:
        print(f"a million rows, ISO: {seconds_to_load(Path(scratch, 'a.csv'), None):.1f} s")
        european = seconds_to_load(Path(scratch, "b.csv"), "%d.%m.%Y %H:%M", sep=";", decimal=",")
        print(f"a million rows, day first with decimal commas: {european:.1f} s")
    stepping()
