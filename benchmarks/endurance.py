"""Kill one run at 20 random moments and compare it with an unbroken one; then watch memory for a long run."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import agentzoo
from agentzoo.models import load_network

KILLS = 20
TRAIN = [sys.executable, "-m", "agentzoo", "train"]
SETTINGS = ["--set", "checkpoint_every=0.05", "--set", "eval_every=40000"]
RUN = ["--env", "CartPole-v1", "--agent", "dqn", "--steps", "800000", *SETTINGS]


def killed_and_resumed(folder):
    rng = random.Random(0)
    command = [*TRAIN, *RUN, "--out", folder]
    for _ in range(KILLS):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while not (folder / "checkpoint.npz").exists():
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 7))
            assert process.poll() is None, "the run failed to resume, or finished before it was killed"
            process.kill()
        command = [*TRAIN, "--resume", folder]
    subprocess.run(command, check=True, capture_output=True)


def megabytes_over_a_long_run(folder):
    samples = {}

    def sample(run):
        samples.setdefault(run.steps // 200_000, round(psutil.Process().memory_info().rss / 1e6))

    settings = {"buffer_size": 100_000, "prioritized": True, "updates": 8, "eval_every": 100_000}
    agentzoo.train("CartPole-v1", "dqn", steps=1_400_000, out=folder, on_progress=sample, **settings)
    return list(samples.values())[1:]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        broken, straight, long = (Path(scratch, name) for name in ("broken", "straight", "long"))
        killed_and_resumed(broken)
        subprocess.run([*TRAIN, *RUN, "--out", straight], check=True, capture_output=True)
        weights = [[layer.weights for layer in load_network(run / "last.h5").layers] for run in (broken, straight)]
        np.testing.assert_equal(*weights)
        print(f"Resumed after each of {KILLS} kills, to the same weights as an unbroken run.")
        print("MB at every 200,000 steps once replay is full:", *megabytes_over_a_long_run(long))
