"""Runs: budgets, folders, checkpoints and resuming."""

import os
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import pytest
from support.runs import REPLAY, SMALL, rows_of, train_with_a_break, weights_of

import agentzoo
from agentzoo.models import load_network
from agentzoo.training.folder import RunFolder
from agentzoo.training.plan import parse_duration


@pytest.mark.parametrize(
    "env, agent, settings",
    [
        ("snake-v0", "dqn", REPLAY | {"action_repeat": 2}),
        ("CartPole-v1", "rainbow", REPLAY | {"history": 2, "tau": 0.5}),
        ("Taxi", "pqn", {"train_every": 96, "env_args": {"max_episode_steps": 30}}),
    ],
)
def test_an_interrupted_run_resumes_to_the_same_weights(env, agent, settings):
    agentzoo.train(env, agent, steps=2000, seed=3, out="straight", **SMALL | settings)
    train_with_a_break(env, agent, at=1100, steps=2000, seed=3, **SMALL | settings)
    for name in ("last.h5", "best.h5"):
        np.testing.assert_equal(weights_of(f"broken/{name}"), weights_of(f"straight/{name}"))
    returns = [[row["return"] for row in rows_of(f"{run}/episodes.csv")] for run in ("broken", "straight")]
    assert returns[0] == returns[1]


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("number, status", [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
@pytest.mark.slow
def test_a_signalled_process_resumes(number, status, zoo):
    command = "train --env CartPole-v1 --agent dqn --steps 9000000 --out run --set checkpoint_every=0.05"
    with subprocess.Popen(
        [sys.executable, "-m", "agentzoo", *command.split()], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            log = Path("run/episodes.csv")
            while process.poll() is None and not (log.exists() and any(row.get("loss") for row in rows_of(log))):
                time.sleep(0.1)
            assert "Another run is using" in zoo("train --resume run", status=1).stderr
            process.send_signal(getattr(signal, number))
            assert process.wait(60) == status
        finally:
            process.kill()
        assert all(
            line.startswith(("Using", "Stopped")) or " s: " in line for line in process.stderr.read().splitlines()
        )
    total = int(rows_of(log)[-1]["steps"]) + 2000
    assert total <= zoo(f"train --resume run --steps {total} --json")["steps"] < total + 64
    assert [int(row["episode"]) for row in rows_of(log)] == list(range(len(rows_of(log))))


def test_a_run_stops_at_its_target_and_leaves_its_files(zoo):
    result = zoo("train --env CartPole-v1 --agent dqn --target 100 --set tensorboard=true --json")
    folder = Path(result["run_dir"])
    assert result["target_reached"] and result["best_score"] >= 100 and folder.parent == Path("data/runs")
    assert (
        zoo(f"act --env CartPole-v1 --agent dqn --weights {result['weights']} --episodes 50 --json")["mean_return"] > 80
    )
    last = rows_of(folder / "episodes.csv")[-1]
    assert all(float(last[name]) > 0 for name in ("return", "length", "loss", "mean_q", "epsilon", "steps_per_second"))
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    assert {"score", "loss"} <= set(EventAccumulator(str(folder / "tensorboard")).Reload().Tags()["tensors"])


def test_a_run_given_only_time_anneals_over_it():
    runs = []
    agentzoo.train("CartPole-v1", "pqn", time=1, eval_every=0, on_progress=runs.append)
    assert runs[0].plan.horizon_steps is None and runs[0].progress >= 1


def test_flags_beat_the_config_which_beats_the_preset_and_the_result_is_a_config(zoo):
    Path("mine.toml").write_text("gamma = 0.5\nhidden = [7]\neval_every = 0\n[env_args]\nsize = 5\n")
    zoo("train --env snake-v0 --agent dqn --steps 1 --config mine.toml --set gamma=.25 --out one")
    resolved = tomllib.loads(Path("one/settings.toml").read_text())
    assert (resolved["gamma"], resolved["hidden"], resolved["layer_norm"]) == (0.25, [7], True)
    assert resolved["env_args"] == {"view": "ego", "actions": "relative", "size": 5}
    zoo("train --env snake-v0 --agent dqn --steps 1 --config one/settings.toml --out two")
    assert tomllib.loads(Path("two/settings.toml").read_text()) == resolved


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--env-arg poison=reward", "reward that is not finite"),
        ("--env-arg poison=observation", "observation that is not finite"),
        ("--set learning_rate=1e30", "loss is not finite"),
    ],
)
def test_a_non_finite_value_stops_the_run_and_leaves_a_good_model(flags, cause, zoo):
    quick = "--set learning_starts=100 --set eval_every=0"
    assert cause in zoo(f"train --env test/Steady-v0 --agent dqn --out run {quick} {flags}", status=1).stderr
    assert np.isfinite(load_network("run/last.h5")(np.ones((1, 1)))).all()


def test_a_replay_too_large_for_memory_is_refused_before_anything_is_written(zoo):
    assert "GB" in zoo("train --env ALE/Pong-v5 --agent dqn --set buffer_size=1e9", status=2).stderr
    assert not Path("data").exists()


def test_a_run_is_replaced_only_with_force_and_other_files_stay(zoo):
    line = "train --env CartPole-v1 --agent dqn --steps 10 --out run"
    zoo(line)
    Path("run/notes.txt").write_text("mine")
    before = Path("run/best.h5").read_bytes()
    assert "--force" in zoo(f"{line} --seed 1", status=2).stderr and Path("run/best.h5").read_bytes() == before
    with RunFolder(Path("run")).locked():
        assert "Another run" in zoo(f"{line} --force", status=1).stderr
    zoo(f"{line} --seed 1 --force")
    assert Path("run/best.h5").read_bytes() != before and Path("run/notes.txt").read_text() == "mine"


def test_a_resume_imports_no_code_that_the_user_did_not_name(zoo):
    zoo("envs gen walk")
    zoo("train --env envs/walk.py --agent dqn --steps 100 --out run")
    assert "add --env envs/walk.py" in zoo("train --resume run --steps 200", status=2).stderr
    assert zoo("train --resume run --steps 200 --env envs/walk.py --json")["steps"] == 200


def test_a_damaged_checkpoint_is_named(zoo):
    zoo("train --env CartPole-v1 --agent dqn --steps 10 --out run")
    Path("run/checkpoint.npz").write_bytes(Path("run/checkpoint.npz").read_bytes()[:500])
    assert "damaged" in zoo("train --resume run", status=1).stderr


@pytest.mark.parametrize("text, seconds", [("90s", 90), ("5m", 300), ("1h30m", 5400), ("1.5", 1.5), ("2 H", 7200)])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds
