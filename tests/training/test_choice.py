"""With no agent named and no preset, the choice follows from what the environment is."""

import tomllib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import support.odd_envs  # noqa: F401 (registers them)
from gymnasium import spaces
from support.runs import train_with_a_break, weights_of

import agentzoo
from agentzoo.agents.dqn import DQNAgent
from agentzoo.policies import EpsilonGreedy
from agentzoo.policies.scouts import ENOUGH_ENDINGS, LONGEST_HOLD, Scouts
from agentzoo.registry.environments import Environment, resolve
from agentzoo.training import choice
from agentzoo.training.probe import Probe, probe

FEW, MANY, TWO = spaces.Box(-1, 1, (4,)), spaces.Box(-1, 1, (100,)), spaces.Discrete(2)
CHEAP, DEAR = 1e-5, 0.02


@pytest.mark.parametrize(
    "observations, actions, cost, agent",
    [
        (FEW, FEW, CHEAP, "sac"),
        (FEW, TWO, CHEAP, "dqn"),
        (spaces.Discrete(500), TWO, CHEAP, "dqn"),
        (MANY, TWO, CHEAP, "ppo"),
        (MANY, TWO, DEAR, "dqn"),
        (FEW, spaces.MultiBinary(30), DEAR, "ppo"),
        (spaces.Box(0, 255, (32, 32, 3), np.uint8), TWO, CHEAP, "ppo"),
    ],
)
def test_the_agent_follows_from_the_spaces_and_the_cost(observations, actions, cost, agent):
    assert choice.choose_agent(Probe((observations, actions), cost))[0] == agent


def test_spaces_that_no_learner_takes_are_refused():
    with pytest.raises(agentzoo.UsageError, match="all discrete or all continuous"):
        choice.choose_agent(Probe((FEW, spaces.Tuple([FEW, TWO])), CHEAP))


def test_dear_steps_get_more_updates_and_workers_but_given_settings_stand(monkeypatch):
    monkeypatch.setattr(choice, "_cores", lambda: 4)
    cheap, dear = (
        choice.choose_settings(DQNAgent, Probe((FEW, TWO), c), {"hidden"}, True).settings for c in (CHEAP, DEAR)
    )
    assert dear["updates"] / dear["train_every"] > cheap["updates"] / cheap["train_every"]
    assert dear["num_envs"] < cheap["num_envs"] and (dear["workers"], cheap.get("workers")) == (4, None)
    assert "hidden" not in cheap | dear


def test_a_given_learning_rate_never_rises():
    agentzoo.train("CartPole-v1", preset=False, learning_rate=1e-6, steps=32, out="run")
    assert tomllib.loads(Path("run/settings.toml").read_text())["learning_rate_final"] <= 1e-6


def without_velocities():
    env = gymnasium.make("CartPole-v1")
    return gymnasium.wrappers.TransformObservation(env, lambda seen: seen[::2], spaces.Box(-5, 5, (2,)))


gymnasium.register("test/Positions-v0", without_velocities)


@pytest.mark.parametrize("env, hides", [("test/Positions-v0", True), ("CartPole-v1", False), ("Pendulum-v1", False)])
def test_hidden_state_is_noticed(env, hides):
    assert probe(Environment(resolve(env)), True).needs_history == hides


def test_the_command_says_what_it_chose_and_no_preset_ignores_the_preset(zoo):
    said = zoo("train --env CartPole-v1 --steps 32 --out tuned").stderr
    assert "Using dqn, since it has a preset" in said and "Using the preset for dqn on CartPole-v1" in said
    result = zoo("train --env CartPole-v1 --no-preset --steps 32 --out plain --json")
    assert result["agent"] == "dqn" and "preset" not in str(result["chosen"])
    tuned, plain = (tomllib.loads(Path(run, "settings.toml").read_text()) for run in ("tuned", "plain"))
    assert (tuned["eval_every"], tuned["scouts"], plain["scouts"]) == (1024, 0, 0.5)
    assert "--no-preset" in zoo("weights inspect plain/last.h5 --json")["metadata"]["command"]


def test_a_file_brings_its_own_agent():
    agentzoo.PPOAgent(4, 2, hidden=(4,)).save("policy.h5")
    assert agentzoo.train("CartPole-v1", weights="policy.h5", steps=16).agent == "ppo"


def test_a_chosen_run_with_scouts_repeats_and_resumes_exactly():
    options = {"preset": False, "steps": 6000, "hidden": (8,), "updates": 4, "eval_every": 0}
    agentzoo.train("MountainCar-v0", out="straight", **options)
    train_with_a_break("MountainCar-v0", at=1280, **options)
    np.testing.assert_equal(weights_of("broken/last.h5"), weights_of("straight/last.h5"))


def test_a_policy_that_walks_in_circles_does_not_use_up_the_evaluations():
    run = agentzoo.train("CliffWalking-v1", preset=False, target=-13, hidden=(32,))
    assert run.target_reached and run.steps < 100_000  # by the cliff's edge, which an exploring player would avoid


def test_scouts_hold_their_actions_and_leave_once_episodes_end():
    scouts, rng, policy = Scouts(), np.random.default_rng(0), EpsilonGreedy(spaces.Discrete(1000))
    taken = np.full((5000, 2), -1)
    for row in taken:
        scouts.take_over(row, scouts.count(0.5, 2, 0), policy, rng)
    assert (taken[:, 1] == -1).all()
    assert len(taken) / np.count_nonzero(np.diff(taken[:, 0])) == pytest.approx(LONGEST_HOLD / 2, rel=0.15)
    scouts.endings = ENOUGH_ENDINGS
    assert scouts.count(0.5, 16, 0) == 0


@pytest.mark.slow
@pytest.mark.parametrize("env, target", [("MountainCar-v0", -110), ("MountainCarContinuous-v0", 90)])
def test_doing_nothing_is_no_trap(env, target):
    assert agentzoo.train(env, preset=False, target=target).target_reached
