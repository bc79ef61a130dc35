"""What `sweep` gains on two cores, a sweep that loses a node, and a report on ten million rows.

tools.py sweep | node | report
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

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


def node(folder, steps=400_000):
    """Two nodes of one core on loopback. The second is killed, with all its processes, in the middle of a trial."""
    import psutil

    from agentzoo.sweeping import cluster

    variables = cluster.QUIET | cluster.PRIVATE | {"RAY_AUTH_TOKEN": os.urandom(16).hex()}
    with mock.patch.dict(os.environ, variables):
        from ray.cluster_utils import Cluster

        nodes, size = Cluster(), {"num_cpus": 1, "object_store_memory": 100 << 20}
        with cluster.without_usage_process():
            nodes.add_node(include_dashboard=False, **size)
        doomed = psutil.Process(nodes.add_node(**size).all_processes["raylet"][0].process.pid)
        line = f"sweep --env snake-v0 --agent dqn --steps {steps} --seeds 2 --set checkpoint_every=1 --json".split()
        command = [*AGENTZOO, *line, "--out", folder / "sweep", "--address", nodes.address]
        try:
            with subprocess.Popen(command, stdout=subprocess.PIPE) as sweeping:
                while len(list(folder.glob("sweep/*/outcome.json"))) < 2 and sweeping.poll() is None:
                    time.sleep(0.1)
                victims = [doomed, *doomed.children(recursive=True)]
                (lost,) = {
                    Path(file.path).parent for one in victims for file in one.open_files() if "episodes" in file.path
                }
                for victim in victims:
                    victim.send_signal(signal.SIGKILL)
                killed_at = pd.read_csv(lost / "evaluations.csv").steps.max()
                result = json.loads(sweeping.communicate(timeout=300)[0])
        finally:
            nodes.shutdown()
    reached, statuses = pd.read_csv(lost / "evaluations.csv").steps.max(), result["candidates"][0]["statuses"]
    print(f"killed at step {killed_at:,}; that trial went on to {reached:,}; {statuses}")
    return killed_at, reached, statuses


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
