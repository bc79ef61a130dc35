"""Sweeps in a process of their own, and one on a small Ray cluster that loses a node."""

import importlib.util
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from agentzoo.signals import handling

AGENTZOO = [sys.executable, "-m", "agentzoo"]
needs_ray = pytest.mark.skipif(importlib.util.find_spec("ray") is None, reason="needs the ray extra")


def start(line):
    """Ctrl-C reaches it even if the tests run in the background, where a shell has them ignore it."""
    with handling([signal.SIGINT], signal.default_int_handler):
        return subprocess.Popen([sys.executable, "-m", "agentzoo", *line.split()], stdout=subprocess.PIPE, text=True)


def node(folder, steps=400_000):
    """Two nodes of one core on loopback. The second is killed, with all its processes, in the middle of a trial."""
    import psutil

    from agentzoo.training.sweeps import cluster

    variables = cluster.QUIET | cluster.PRIVATE | {"RAY_AUTH_TOKEN": os.urandom(16).hex()}
    with mock.patch.dict(os.environ, variables), cluster.home_with_a_cluster_file() as home:
        from ray.cluster_utils import Cluster

        nodes, size = Cluster(), {"num_cpus": 1, "object_store_memory": 100 << 20}
        with mock.patch.dict(os.environ, home):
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
