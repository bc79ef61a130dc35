"""The shipped dqn beside the hand-written plans, with the fixed cycle tuned for each kind of traffic."""

import itertools

import numpy as np

import agentzoo
from agentzoo.games import PLAYING
from agentzoo_traffic import rules
from agentzoo_traffic.env import Traffic

FRESH, TRIAL_EPISODES, LONGEST_HOLD = 10**6, 12, 40


def mean_waits(cycles, bias, episodes=TRIAL_EPISODES):
    """Of each (phases, holds), on the same episodes."""
    games = Traffic(len(cycles) * episodes, bias=bias)
    plans = np.array([np.resize(np.repeat(*cycle), rules.LAST_STEP) for cycle in cycles]).T
    games.streams[:, 0], games.status[:] = np.tile(np.arange(episodes), len(cycles)), PLAYING
    games.restart(np.arange(len(games.status)))
    for phases in plans:
        games.move(np.flatnonzero(games.status == PLAYING), phases.repeat(episodes), np.zeros(len(games.status)))
    return games.metrics()["mean_wait"].reshape(-1, episodes).mean(axis=1)


def best_cycle(bias):
    """Every order of the four approaches, with or without the straight phases, at equal holds; then a local search."""
    rng = np.random.default_rng(0)
    orders = [(2, *rest) for extra in ((), (0,), (1,), (0, 1)) for rest in itertools.permutations((3, 4, 5, *extra))]
    cycles = [(order, [hold] * len(order)) for order in orders for hold in (1, 2, 4, 7, 10, 13)]
    for _ in range(30):
        kept = [cycles[rank] for rank in np.argsort(mean_waits(cycles, bias))[:10]]
        steps = [
            (order, holds + rng.integers(-3, 4, len(holds)) * (rng.random(len(holds)) < 0.5))
            for order, holds in kept * 12
        ]
        cycles = kept + [(order, holds.clip(1, LONGEST_HOLD).tolist()) for order, holds in steps]
    return dict(zip(("phases", "holds"), kept[np.argmin(mean_waits(kept, bias, 100))], strict=True))


if __name__ == "__main__":
    for bias in (0.5, 0.8):
        cycle = best_cycle(bias)
        print(f"bias {bias}, the best cycle found: {cycle}")
        for agent, settings in {"dqn": {}, "admit-now": {}, "fixed-cycle": cycle, "longest-queue": {}}.items():
            played = agentzoo.act("traffic-v0", agent, episodes=200, seed=FRESH, env_args={"bias": bias}, **settings)
            print(f"  {agent}: mean wait {played.metrics['mean_wait']:.2f}, longest {played.metrics['max_wait']:.0f}")
