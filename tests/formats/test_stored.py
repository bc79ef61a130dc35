"""Files saved by earlier releases, which are in tests/stored, keep opening. Expected values are what those gave."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import support
from support.cluster import needs_ray, start

import agentzoo
from agentzoo.models import load_network


@pytest.fixture(autouse=True)
def stored_files(in_scratch_folder):
    shutil.copytree(support.STORED, ".", dirs_exist_ok=True)


@pytest.mark.parametrize(
    "run, values",
    [
        ("0.1.0/cartpole", [2.5529237, -0.39398724]),
        ("0.2.0/cartpole", [2.315443, 3.372356]),
        ("0.2.0/masked", [-0.28584483, 0.6489548]),
        ("0.2.0/pictures", [-0.01021704, 0.34988824]),
        ("0.2.0/team", [0.35734272, 0.06257567]),
        ("0.2.0/codegen", [-0.1189196, 0.35630128]),
        ("0.2.0/gomoku", [0.12923025, 0.12868817]),
        ("0.2.0/actors", [0.39032206, -0.23861057]),
    ],
)
def test_a_model_gives_the_values_that_it_gave(run, values):
    network = load_network(f"{run}/last.h5")
    np.testing.assert_allclose(network(np.ones((1, *network.input_shape)))[0, :2], values, rtol=1e-4)


def test_an_agent_gives_its_models_values():
    agent = agentzoo.load_agent("rainbow", "CartPole-v1", "0.1.0/cartpole/last.h5")
    np.testing.assert_allclose(agent.q_values(np.ones(4)), [2.5529237, -0.39398724], rtol=1e-5)


@pytest.mark.parametrize("run, updates", [("0.1.0/cartpole", 8), ("0.2.0/cartpole", 14), ("0.2.0/masked", 14)])
def test_a_checkpoint_resumes_with_its_replay(run, updates):
    seen = []
    result = agentzoo.train(resume=run, steps=512, on_progress=lambda run: seen.append(len(run.agent.memory)))
    assert (result.steps, result.updates, seen[-1]) == (512, updates, 200)


@pytest.mark.parametrize(
    "name, updates",
    [
        ("pictures", 24),
        ("team", 64),
        ("codegen", 8),
        ("gomoku", 12),
        pytest.param("actors", 12, marks=pytest.mark.slow),
        pytest.param("sb3", 128, marks=pytest.mark.slow),
    ],
)
def test_each_kind_of_agent_resumes(name, updates):
    if name == "sb3":
        pytest.importorskip("stable_baselines3")
    log = Path("0.2.0", name, "episodes.csv")
    before = list(csv.DictReader(log.read_text().splitlines()))
    result = agentzoo.train(resume=log.parent, steps=600)
    after = list(csv.DictReader(log.read_text().splitlines()))
    assert result.steps >= 600 and result.updates > updates
    assert len(after) > len(before) and [row["return"] for row in after[: len(before)]] == [
        row["return"] for row in before
    ]


def test_a_run_on_raw_pictures_stays_on_them():
    assert agentzoo.act("test/Dot-v0", "pqn", weights="0.1.0/pictures/last.h5", env_args={"height": 16}).steps == 3
    assert agentzoo.train(resume="0.1.0/pictures", steps=8).steps == 8
    assert load_network("0.1.0/pictures/last.h5").input_shape == (16, 120, 3)


@pytest.mark.parametrize("release, env, returns", [("0.1.0", "CartPole-v1", [13, 17]), ("0.2.0", "snake-v0", [-1, 0])])
def test_statistics_replay(release, env, returns):
    assert agentzoo.act(env, "numerical", file=f"{release}/steps.csv").returns == returns


@pytest.mark.slow
def test_an_sb3_description_opens():
    pytest.importorskip("stable_baselines3")
    assert agentzoo.act("CartPole-v1", "sb3-dqn", weights="0.2.0/sb3/last.zip", episodes=2).returns == [11, 10]
    assert agentzoo.load_agent("sb3-dqn", "CartPole-v1", "0.2.0/sb3/last.zip").origin.steps == 256


def test_a_sweep_opens_in_a_report():
    agentzoo.report(["0.2.0/sweep"], out="sweep.html")
    assert "0.99" in Path("sweep.html").read_text(encoding="utf-8")


@needs_ray
@pytest.mark.slow
def test_a_sweep_resumes():
    shutil.rmtree("0.2.0/sweep/001-seed0")
    with start("sweep --resume 0.2.0/sweep --json") as sweeping:
        rows = {row["settings"]["gamma"]: row for row in json.load(sweeping.stdout)["candidates"]}
    assert rows[0.9]["score"] == 16.75 and rows[0.99]["statuses"] == ["finished"]
