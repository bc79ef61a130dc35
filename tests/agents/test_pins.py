"""Seeded short runs end on the networks that they always did, so that no change to learning is an accident."""

import numpy as np
import pytest

import agentzoo
from agentzoo.models import load_network

SMALL = {"hidden": (16,), "num_envs": 4, "train_every": 64, "batch_size": 16, "steps": 400}
REPLAY = SMALL | {"learning_starts": 100, "updates": 4, "target_every": 100}
SEARCH = {"steps": 1500, "baseline": False, "env_args": {"target": "x*x-7*x"}}
BOARD = {"steps": 160, "num_envs": 8, "train_simulations": 4, "batch_size": 16, "channels": 4, "env_args": {"size": 5}}
RUNS = [
    ("dqn", "CartPole-v1", REPLAY, [2.01757, -3.25995, 3.10022, -4.79848]),
    (
        "dqn",
        "test/Masked-v0",
        REPLAY | {"history": 2, "tau": 0.5, "network": None},
        [-0.01285, 0.00949, -0.02153, -0.02427],
    ),
    (
        "dqn",
        "test/Dot-v0",
        REPLAY | {"screen_size": 16, "precision": "float32"},
        [0.43383, -0.11184, 0.43465, -0.11304],
    ),
    ("rainbow", "CartPole-v1", REPLAY, [0.0972, 0.13145, 0.1669, 0.08689]),
    ("pqn", "Acrobot-v1", SMALL, [-0.3842, -0.21116, -0.47587, -0.34541]),
    ("snake", "snake-v0", REPLAY, [0.27584, 0.20236, 0.08684, 0.18967]),
    ("dial", "beacon-v0", SMALL, [0.13706, -0.03174, -0.03325, -0.58329]),
    ("cdpg", "beacon-v0", SMALL, [0.35611, -0.01852, 0.05315, 0.08614]),
    ("codegen", "codegen-v0", SEARCH, [0.20101, 0.11896, 0.05001, 0.00053]),
    ("gomoku", "gomoku-v0", BOARD, [0.44525, 0.47405, 0.44415, 0.47865]),
]


def outputs_after(agent, env, options):
    network = load_network(agentzoo.train(env, agent, seed=1, eval_every=0, **options).weights)
    return network(np.random.default_rng(0).random((2, *network.input_shape)))[:, :2].ravel()


@pytest.mark.parametrize("agent, env, options, pinned", RUNS, ids=[f"{agent} {env}" for agent, env, *_ in RUNS])
def test_a_seeded_run(agent, env, options, pinned):
    np.testing.assert_allclose(outputs_after(agent, env, options), pinned, atol=2e-4, rtol=2e-4)


def asynchronous_values():
    agent = agentzoo.AsyncQAgent(3, 2, seed=1, hidden=(8,))
    frames = np.random.default_rng(0).normal(size=(61, 3))
    for now, then in zip(frames, frames[1:], strict=False):
        agent.observe(now, agent.act(now), now[0], then, False, False)
    return agent.q_values(np.ones(3))


def test_one_asynchronous_learner():
    np.testing.assert_allclose(asynchronous_values(), [0.24602, 0.39081], atol=2e-4)
