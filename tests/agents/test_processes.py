"""Worker processes, and async-q's actors."""

from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pytest
from support.runs import REPLAY, SMALL, rows_of, weights_of
from support.small_envs import chain_values

import agentzoo
from agentzoo.formats.checkpoints import read_checkpoint
from agentzoo.models import load_network
from agentzoo.registry.agents import agent_entries
from agentzoo.registry.plugins import AGENTS, Entry


@pytest.mark.slow
def test_workers_change_nothing_but_where_the_steps_are_taken(zoo):
    zoo("envs gen corridor")
    for env in ("envs/corridor.py", "test/Masked-v0"):
        for workers in (0, 3):
            agentzoo.train(env, "dqn", steps=600, workers=workers, out=str(workers), force=True, **SMALL | REPLAY)
        np.testing.assert_equal(weights_of("3/last.h5"), weights_of("0/last.h5"))


@pytest.mark.parametrize(
    "fuse, message", [("raise", "failed: RuntimeError: the simulator broke."), ("kill", "was killed by SIGKILL.")]
)
def test_a_workers_crash_is_named_and_leaves_a_checkpoint(fuse, message, zoo):
    Path("fuse").write_text(fuse)
    line = "train --env test/Fragile-v0 --agent dqn --steps 400 --out run"
    line += " --set workers=1 --set num_envs=8 --set eval_every=0"
    errors = zoo(line, status=1).stderr
    assert f"Worker 1 of test/Fragile-v0 {message}" in errors and "Stopped at step 320. Carry on with" in errors
    assert zoo("train --resume run --json")["steps"] == 400  # the 80 steps left are too few to reach the fuse


@pytest.mark.slow
def test_actors_learn_the_exact_values_and_resume_with_their_epsilons(zoo):
    settings = {"hidden": (), "gamma": 0.9, "n_step": 1, "learning_rate": 0.01, "num_envs": 8, "target_every": 400}
    settings |= {"actors": 2, "epsilon_fraction": 1.0, "eval_every": 0}
    result = agentzoo.train("test/Chain-v0", "async-q", steps=40_000, out="run", **settings)
    np.testing.assert_allclose(load_network("run/last.h5")(np.eye(4)), chain_values(0.9), atol=0.05)
    report = result.report
    assert set(report["actor_epsilons"]) <= {0.1, 0.01, 0.5} and len(report["actor_scores"]) == 2
    assert min(report["actor_steps"]) > 0 and 40_000 <= sum(report["actor_steps"]) == result.steps < 40_020
    assert sum(int(row["length"]) for row in rows_of("run/episodes.csv")) > 39_900

    more = zoo("train --resume run --steps 41000 --json")
    assert more["report"]["actor_epsilons"] == report["actor_epsilons"] and more["updates"] > result.updates
    np.testing.assert_allclose(load_network("run/last.h5")(np.eye(4)), chain_values(0.9), atol=0.05)


@pytest.mark.slow
def test_an_actors_crash_is_named(zoo):
    Path("fuse").write_text("kill")
    line = "train --env test/Fragile-v0 --agent async-q --set actors=1 --set eval_every=0 --out run"
    assert "Actor 1 was killed by SIGKILL." in zoo(line, status=1).stderr
    assert Path("run/checkpoint.npz").exists()


def test_final_epsilons_are_drawn_as_in_the_paper():
    drawn = []
    for seed in range(10):
        agent = agentzoo.AsyncQAgent(1, 2, actors=256, seed=seed)
        agent._draw_epsilons()
        drawn += agent.report()["actor_epsilons"]
    assert [drawn.count(epsilon) / len(drawn) for epsilon in (0.1, 0.01, 0.5)] == pytest.approx(
        [0.4, 0.3, 0.3], abs=0.03
    )


class Idle(agentzoo.Agent):
    """Learns by the default loop."""

    def act(self, observation, mask=None):
        return 0

    def replay(self, batch_size=None):
        return None


@pytest.mark.parametrize(
    "agent, settings, stopped_at",
    [
        ("dqn", {"num_envs": 1, "eval_every": 0}, 40),
        ("dqn", {"num_envs": 1, "eval_every": 30, "eval_episodes": 5000, "learning_starts": 0, "train_every": 20}, 30),
        ("dqn", {"num_envs": 1, "steps": 20, "eval_every": 30, "eval_episodes": 5000}, 20),
        ("idle", {"eval_every": 0}, 40),
    ],
    ids=["learning", "evaluating", "the last evaluation", "the default loop"],
)
def test_an_environment_that_raises_in_this_process_leaves_a_checkpoint(agent, settings, stopped_at, zoo, monkeypatch):
    monkeypatch.setitem(agent_entries(), "idle", Entry("tests", EntryPoint("idle", f"{__name__}:Idle", AGENTS)))
    Path("fuse").write_text("raise")
    with pytest.raises(RuntimeError, match="the simulator broke"):
        agentzoo.train("test/Fragile-v0", agent, out="run", **settings | ({"overlap": False} if agent == "dqn" else {}))
    assert read_checkpoint(Path("run/checkpoint.npz"))["tally"]["steps"] == stopped_at
    Path("fuse").unlink()
    assert zoo("train --resume run --steps 50 --json")["steps"] == 50
