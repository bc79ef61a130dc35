"""What `sweep` gains on two cores, a sweep that loses a node, and a report on ten million rows.

tools.py sweep | node | report
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import seconds_and_megabytes, timed

AGENTZOO = [sys.executable, "-m", "agentzoo"]
TRIAL = ["--env", "snake-v0", "--agent", "dqn", "--steps", "2000000"]


def sweep(folder):
    alone = [timed([*AGENTZOO, "train", *TRIAL, "--seed", s, "--out", folder / str(s), "--json"], 2) for s in range(4)]
    together = timed([*AGENTZOO, "sweep", *TRIAL, "--seeds", 4, "--out", folder / "sweep", "--json"], 2)
    assert together["candidates"][0]["statuses"] == ["finished"] * 4
    in_turn = sum(run["wall"] for run in alone)
    print(f"in turn {in_turn:.0f} s, swept {together['wall']:.0f} s: {in_turn / together['wall']:.2f}×")


def report(folder):
    """An episode of snake for the replay, then made-up ones of about 100 steps, with rewards of full precision."""
    stats, rng = folder / "steps.csv", np.random.default_rng(0)
    timed([*AGENTZOO, "act", "--env", "snake-v0", "--agent", "dqn", "--stats", stats, "--json"])
    for part in range(10):
        rows = np.arange(part * 10**6, (part + 1) * 10**6)
        columns = [
            1 + rows // 100,
            rows % 100,
            rng.integers(3, size=10**6),
            rng.normal(size=10**6),
            rows % 100 // 99,
            0,
        ]
        pd.DataFrame(dict(enumerate(columns))).to_csv(stats, mode="a", header=False, index=False)
    for flag in ("--no-video", "--video"):
        page = folder / f"page{flag}.html"
        seconds, megabytes = seconds_and_megabytes([*AGENTZOO, "report", stats, flag, "--out", page])
        print(f"{flag}: {seconds:.1f} s, {megabytes:.0f} MB, a page of {page.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](Path(scratch)) if sys.argv[1:] else sys.exit(__doc__)
