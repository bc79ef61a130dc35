"""The snake agents on fresh games, at several sizes."""

import tempfile
from pathlib import Path

import measuring  # noqa: F401 (it puts the tests' `support` on the path)
from support.snake import untrained_weights

import agentzoo
from agentzoo_weights import FOLDER

FRESH = 10**6
GAMES = {8: 1000, 6: 200, 10: 200, 20: 20}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        players = {
            "snake": {"agent": "snake"},
            "snake, safety=false": {"agent": "snake", "safety": False},
            "snake, untrained": {"agent": "snake", "weights": untrained_weights(Path(scratch, "untrained.h5"))},
            "hamilton": {"agent": "hamilton"},
            "dqn": {"agent": "dqn", "weights": FOLDER / "snake-dqn.h5"},  # also at sizes that it was not made for
        }
        for size, games in GAMES.items():
            for name, given in players.items():
                metrics = agentzoo.act("snake-v0", episodes=games, seed=FRESH, env_args={"size": size}, **given).metrics
                print(f"size {size}, {name}:", {key: round(value, 3) for key, value in metrics.items()}, flush=True)
