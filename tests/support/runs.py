"""Small runs, and what they leave."""

import csv
import signal
from pathlib import Path

import pytest

import agentzoo
from agentzoo.formats.checkpoints import read_checkpoint
from agentzoo.models import load_network
from agentzoo.training.run import Run

SMALL = {"hidden": (16,), "num_envs": 8, "train_every": 64, "batch_size": 32, "eval_episodes": 3}
REPLAY = {"learning_starts": 200, "updates": 4, "buffer_size": 600, "target_every": 100}


def weights_of(path):
    return [weight for layer in load_network(path).layers for weight in layer.weights]


def rows_of(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def train_with_a_break(*names, at, **options):
    """Into the folder `broken`: Ctrl-C comes at that step, and the run is resumed."""
    count = Run.count

    def interrupt_midway(run, steps, episodes=None):
        count(run, steps, episodes)
        if run.steps - steps < at <= run.steps:
            signal.raise_signal(signal.SIGINT)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "count", interrupt_midway)
        agentzoo.train(*names, out="broken", **options)
    assert at <= read_checkpoint(Path("broken/checkpoint.npz"))["tally"]["steps"] < at + 100
    agentzoo.train(resume="broken")
