"""Files saved by earlier releases, which are in tests/stored, keep opening."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import agentzoo
from agentzoo.models import load_network


@pytest.fixture(autouse=True)
def stored_files(in_scratch_folder):
    shutil.copytree(Path(__file__).with_name("stored") / "0.1.0", ".", dirs_exist_ok=True)


def test_a_model_gives_the_values_that_it_gave():
    agent = agentzoo.load_agent("rainbow", "CartPole-v1", "cartpole/last.h5")
    np.testing.assert_allclose(agent.q_values(np.ones(4)), [2.5529237, -0.39398724], rtol=1e-5)


def test_a_checkpoint_resumes_with_its_replay():
    seen = []
    result = agentzoo.train(resume="cartpole", steps=512, on_progress=lambda run: seen.append(len(run.agent.memory)))
    assert (result.steps, result.updates, seen[-1]) == (512, 8, 200)


def test_a_run_on_raw_pictures_stays_on_them():
    assert agentzoo.act("test/Dot-v0", "pqn", weights="pictures/last.h5", env_args={"height": 16}).steps == 3
    assert agentzoo.train(resume="pictures", steps=8).steps == 8
    assert load_network("pictures/last.h5").input_shape == (16, 120, 3)


def test_statistics_replay():
    assert agentzoo.act("CartPole-v1", "numerical", file="steps.csv").returns == [13, 17]
