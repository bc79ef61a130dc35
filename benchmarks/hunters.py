"""The team agents: on hunters-v0, on a task that needs messages, and on someone else's environment."""

import tempfile

from measuring import batched_steps_per_second

import agentzoo

FRESH = 10**6


if __name__ == "__main__":
    print(f"{batched_steps_per_second('hunters-v0', 256, 1000):,.0f} steps a second")
    players = ["dial", "dqn", "cdpg", "iql", "pack", "random"]
    for player in agentzoo.compare("hunters-v0", players, seed=FRESH, plot=False).players:
        print(f"{player.name}: {player.mean_return:.0f} ({player.interval[0]:.0f} to {player.interval[1]:.0f})")
    for agent in ("cdpg", "dial"):
        print(
            f"{agent}, muted: {agentzoo.act('hunters-v0', agent, episodes=100, seed=FRESH, mute=True).mean_return:.0f}"
        )
    with tempfile.TemporaryDirectory() as folder:
        for agent in ("iql", "cdpg", "dial"):
            weights = agentzoo.train("beacon-v0", agent, out=f"{folder}/{agent}").weights
            for muting in ({}, {"mute": True})[: 1 + (agent != "iql")]:
                played = agentzoo.act("beacon-v0", agent, weights=weights, episodes=2000, seed=FRESH, **muting)
                print(f"beacon, {agent} {muting}: {played.metrics['return_walker']:.1%}", flush=True)
        run = agentzoo.train("mpe/simple_spread-v4", "iql", out=f"{folder}/spread")
        print(f"simple_spread: {run.steps:,} steps in {run.seconds:.0f} s")
        for player in agentzoo.compare("mpe/simple_spread-v4", [run.weights, "random"], seed=FRESH, plot=False).players:
            print(f"  {player.agent}: {player.mean_return:.1f} ({player.interval[0]:.1f} to {player.interval[1]:.1f})")
