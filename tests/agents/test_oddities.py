"""Any valid environment is learned with no settings, whatever its units and habits."""

import contextlib
import csv
import itertools
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from support.odd_envs import LENGTH, ODDITIES, Odd
from support.small_envs import register_cue

import agentzoo
from agentzoo.formats.checkpoints import read_checkpoint
from agentzoo.games import seeds
from agentzoo.learning.backend.startup import keras
from agentzoo.models import load_network
from agentzoo.registry.agents import agent_class, agent_entries, install_command

FORMS = [("test/Odd-v0", {}), ("test/Odd-v0", {"continuous": True}), ("test/OddPair-v0", {})]
#: They run another library's algorithms as that library does, units and all.
BORROWED = {name for name, entry in agent_entries().items() if entry.point.extras}
QUICK = {"dqn", "pqn", "iql"}


def form_for(agent):
    if install_command(agent) or not agent_class(agent).can_learn():
        pytest.skip("it does not learn, or is not installed")
    for env, arguments in FORMS:
        with contextlib.closing(gymnasium.make(env, disable_env_checker=True, **arguments)) as made:
            if agent_class(agent).misfit(made.observation_space, made.action_space) is None:
                return env, arguments
    pytest.skip("it plays only a game of its own")


@pytest.mark.parametrize(
    "agent", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in agent_entries()]
)
@settings(max_examples=2, phases=[Phase.explicit, Phase.generate])
@example(odd=set(ODDITIES) - {"floats_as_bytes"}, scale=-6, spread=0, offset=1.7e9)
@given(
    odd=st.sets(st.sampled_from(ODDITIES), min_size=3),
    scale=st.sampled_from([6, 3, -2, -6]),
    spread=st.sampled_from([-6, 0, 6]),
    offset=st.sampled_from([-1e5, 0, 1.7e9]),
)
def test_every_learning_agent_learns_whatever_the_oddities(agent, odd, scale, spread, offset):
    env, arguments = form_for(agent)
    arguments = arguments | {"odd": sorted(odd), "scale": 10.0**scale}
    if agent not in BORROWED:
        arguments |= {"spread": 10.0**spread, "offset": offset * 10.0**spread}
    steps = 300 if agent in BORROWED and "ppo" not in agent else 3000
    run = agentzoo.train(env, agent, steps=steps, env_args=arguments, out="run", force=True)
    last = next(Path("run").glob("last.*"))
    played = agentzoo.act(env, agent, weights=last, env_args=arguments, episodes=20)
    assert run.steps >= 300 and played.steps == 20 * LENGTH and not Odd.holders
    assert agent in BORROWED or played.mean_return >= 0.95 * LENGTH * 10.0**scale


@pytest.mark.parametrize("agent", ["rainbow", "pqn"])
def test_units_change_nothing_but_the_units_of_the_values(agent):
    values = []
    for scale, spread in [(1.0, 1.0), (2.0**-20, 2.0**12)]:
        arguments = {"scale": scale, "spread": spread, "length": 1}
        run = agentzoo.train("test/Odd-v0", agent, steps=2000, hidden=(16,), learning_rate=0.02, env_args=arguments)
        values.append(load_network(f"{run.run_dir}/last.h5")(np.array([[-spread], [spread]])) / scale)
    np.testing.assert_allclose(values[0], values[1], atol=1e-3)
    np.testing.assert_allclose(values[0].diagonal(), 1, atol=0.15)


@pytest.mark.parametrize("suffix", [".h5", ".keras"])
def test_plain_keras_takes_a_large_constant_off_too(suffix, zoo):
    arguments = {"offset": 1.7e9, "scale": 1e3}
    agentzoo.train("test/Odd-v0", "dqn", steps=1000, hidden=(8,), env_args=arguments, out="run")
    zoo(f"weights export run/last.h5 out{suffix}")
    seen = np.array([[1.7e9 - 1], [1.7e9 + 1]])
    agent = agentzoo.load_agent("dqn", "test/Odd-v0", f"out{suffix}", env_args=arguments)
    ours = np.array([agent.q_values(row) for row in seen])
    assert ours.argmax(axis=1).tolist() == [0, 1]
    for model in (keras.saving.load_model(f"out{suffix}", compile=False), agent.model):
        np.testing.assert_allclose(model(seen), ours, rtol=1e-4)


def test_seeds_fit_a_c_int_and_never_meet():
    numbers = np.array([0, 1, (1 << 29) - 1, (1 << 30) - 1, 1 << 61])
    training, evaluation = seeds.training_seeds(numbers), seeds.evaluation_seeds(numbers)
    assert seeds.TRIAL_SEEDS + 1000 < evaluation.min() <= evaluation.max() < training.min() <= training.max() < 1 << 31


def test_taking_turns_at_one_copy_changes_nothing_that_is_learned():
    for odd in ("single", "plain"):
        agentzoo.train("test/Odd-v0", "dqn", steps=333, num_envs=1, hidden=(8,), env_args={"odd": [odd]}, out=odd)
    one, other = (load_network(f"{run}/last.h5")(np.ones((1, 1))) for run in ("single", "plain"))
    np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("shape", [(20, 20, 3), (100, 90, 3)])
def test_a_picture_of_floats_in_a_space_of_bytes_is_seen(shape):
    cues = [np.zeros(shape), np.zeros(shape)]
    cues[1][:10] = 0.75
    env = register_cue(f"Floats{shape[0]}", spaces.Box(0, 255, shape, np.uint8), cues=cues)
    run = agentzoo.train(env, "pqn", steps=400, hidden=(16,), convolutions=(4, 8, 8), history=2, learning_rate=3e-3)
    assert agentzoo.act(env, "pqn", weights=run.weights, episodes=20).mean_return == 1


@pytest.mark.parametrize("agent", ["dqn", "pqn"])
def test_a_slow_simulator_is_learned_within_the_budget(agent, monkeypatch):
    """On a clock that only its steps move."""
    now = [0.0]
    monkeypatch.setattr(time, "sleep", lambda seconds: now.__setitem__(0, now[0] + seconds))
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    run = agentzoo.train("test/Odd-v0", agent, time=30, env_args={"seconds": 0.05, "length": 20}, out="run", workers=0)
    assert now[0] < 32 and run.steps > 500 and run.best_score == 20
    assert agentzoo.act("test/Odd-v0", agent, weights="run/last.h5", episodes=10).mean_return == 20


def test_a_short_run_does_not_hand_its_pace_on_to_a_longer_one():
    agentzoo.train("test/Odd-v0", "dqn", steps=80, hidden=(4,), out="short")
    assert read_checkpoint(Path("short/checkpoint.npz"))["plan"]["settings"]["train_every"] == 2
    assert agentzoo.load_agent("dqn", "test/Odd-v0", "short/last.h5").settings.train_every == 256


def test_a_run_with_no_update_offers_no_model(zoo):
    output = zoo("train --env test/Odd-v0 --agent dqn --steps 50 --set learning_starts=100 --out run")
    assert "nothing was learned" in output.stderr and "Play it" not in output.stdout
    assert not Path("run/best.h5").exists() and zoo("train --resume run --steps 60 --json")["weights"] is None


def test_a_long_episode_is_trained_on_scored_and_played_whole():
    settings = {"hidden": (), "num_envs": 1, "train_every": 4000, "eval_episodes": 1, "eval_every": 12_000}
    run = agentzoo.train("test/Odd-v0", "dqn", steps=12_000, env_args={"length": 10_500}, out="run", **settings)
    assert [row["length"] for row in csv.DictReader(Path("run/episodes.csv").read_text().splitlines())] == ["10500"]
    played = agentzoo.act("test/Odd-v0", "dqn", weights=run.weights, env_args={"length": 10_500})
    assert (played.steps, played.truncated) == (10_500, 0)


def test_an_endless_episode_ends_in_play_and_in_evaluation(monkeypatch, caplog):
    monkeypatch.setattr("agentzoo.registry.environments.DEFAULT_STEP_CAP", 200)
    arguments = {"max_episode_steps": -1, "length": -1}
    assert agentzoo.act("test/Odd-v0", "random", env_args=arguments).steps == 200
    agentzoo.train("test/Odd-v0", "pqn", steps=2000, hidden=(), env_args=arguments, out="run")
    assert read_checkpoint(Path("run/checkpoint.npz"))["tally"]["evaluation_steps"] <= 4 * 2000
    assert "evaluation cuts episodes at 200 steps" in caplog.text


def test_an_interrupted_evaluation_is_made_up_for(monkeypatch):
    options = {"steps": 400, "hidden": (4,), "eval_every": 100}
    agentzoo.train("test/Odd-v0", "dqn", out="straight", **options)
    runs, calls, act_batch = [], itertools.count(), agentzoo.DQNAgent.act_batch

    def interrupting(*arguments):
        if next(calls) == 15:
            runs[0].interrupted = 2
        return act_batch(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(agentzoo.DQNAgent.definer("act_batch"), "act_batch", interrupting)
        agentzoo.train("test/Odd-v0", "dqn", out="broken", on_progress=runs.append, **options)
    agentzoo.train(resume="broken")
    logs = [np.loadtxt(f"{run}/evaluations.csv", delimiter=",", skiprows=1) for run in ("straight", "broken")]
    np.testing.assert_array_equal(logs[0][:, [0, 2]], logs[1][:, [0, 2]])


@pytest.mark.parametrize("command", ["train", "act"])
def test_an_absurd_network_is_refused_before_it_is_made(command, zoo):
    line = f"{command} --env test/Odd-v0 --agent dqn --set hidden=65536,65536 --set epsilon=0"
    assert "GB of memory" in zoo(line, status=2).stderr and not Path("data").exists()


def test_a_reward_of_several_numbers_is_refused():
    class Several(Odd):
        def step(self, action):
            return np.zeros(1), np.zeros(2), False, False, {}

    gymnasium.register("test/Several-v0", Several)
    with pytest.raises(agentzoo.ZooError, match="reward must be one number"):
        agentzoo.act("test/Several-v0", "random")
