"""Hunters, joint views of PettingZoo environments, and the agents for teams."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo import ParallelEnv
from pettingzoo.test import parallel_api_test, parallel_seed_test
from support.runs import rows_of, train_with_a_break, weights_of

import agentzoo
import agentzoo_hunters
from agentzoo.teams import register_parallel
from agentzoo_hunters.beacon import Beacon

UP, RIGHT, DOWN, LEFT = range(4)


def field(*things, **counts):
    """A parallel environment with things (x, y, vx, vy) placed by hand."""
    env = agentzoo_hunters.parallel_env(**counts)
    env.reset(seed=0)
    placed = env._joint.games.things[0]
    placed[:] = things
    return env, placed


@pytest.mark.parametrize("make", [lambda: agentzoo_hunters.parallel_env(hunters=3, toxins=2), Beacon])
def test_pettingzoos_own_checks(make):
    parallel_api_test(make(), num_cycles=1001)
    parallel_seed_test(make, num_cycles=50)


def test_motion_by_hand():
    env, things = field((100, 100, 0, 250), (247, 30, 0, 0), (9, 200, -64, 0), prey=1)
    env.step({"hunter_0": DOWN, "hunter_1": RIGHT})
    np.testing.assert_allclose(things[0], (100, 100 + 256 / 30 * 1.975, 0, 256 * 0.975**2))
    np.testing.assert_allclose(things[1], (248, 30, 0, 0))
    np.testing.assert_allclose(things[2], (7 + 2 * 64 / 30, 200, 64, 0))


@pytest.mark.parametrize("second, third, paid", [(130, 200, [1, 1, 0]), (140, 200, [0, 0, 0]), (130, 100, [1, 1, 1])])
def test_it_takes_two_within_32_px_to_catch(second, third, paid):
    hunters = [(x, 8, 0, 0) for x in (70, second, third)]
    env, things = field(*hunters, (100, 8, 0, 0), hunters=3, prey=1)
    assert list(env.step(dict.fromkeys(env.agents, UP))[1].values()) == paid
    assert (things[3, 0] != 100) == any(paid)


def test_a_toxin_costs_only_who_touches_it():
    env, _ = field((50, 8, 0, 0), (82, 8, 0, 0), (65, 8, 0, 0), prey=0, toxins=1)
    assert list(env.step(dict.fromkeys(env.agents, UP))[1].values()) == [-1, 0]


@given(seed=st.integers(0, 1000))
def test_rays_match_a_walk_along_each_ray(seed):
    env = gymnasium.make("hunters-v0", hunters=3, prey=20, toxins=10)
    seen = env.reset(seed=seed)[0][:72].reshape(24, 3)
    own, *others = env.unwrapped.games.things[0, :, :2] @ [1, 1j]
    rays = own + np.exp(2j * np.pi * np.arange(24) / 24)[:, None] * np.arange(0, 64, 0.01)
    expected = np.zeros((24, 3))
    for place, kind in zip(others, [1] * 2 + [0] * 20 + [2] * 10, strict=True):
        if (distance := abs(place - own)) <= 64:
            hit = (abs(rays - place) <= 8).any(axis=1)
            expected[:, kind] = np.maximum(expected[:, kind], hit * (1 - max(distance - 8, 0) / 56))
    np.testing.assert_allclose(seen, expected, atol=1e-6)


@pytest.mark.parametrize("agent", ["dqn", "iql", "cdpg", "dial"])
def test_shipped_hunters_beat_the_script_and_report_each_return(agent):
    result = agentzoo.act("hunters-v0", agent, episodes=8)
    assert result.mean_return > 330
    assert result.metrics["return_hunter_0"] == result.metrics["return_hunter_1"] == result.mean_return / 2


@pytest.mark.parametrize("agent, least, most", [("iql", 0.15, 0.35), ("cdpg", 0.95, 1), ("dial", 0.95, 1)])
def test_messages_carry_what_only_the_scout_sees(agent, least, most):
    weights = agentzoo.train("beacon-v0", agent, steps=6000, eval_every=0).weights
    assert least <= agentzoo.act("beacon-v0", agent, weights=weights, episodes=400).metrics["return_walker"] <= most
    if agent != "iql":
        muted = agentzoo.act("beacon-v0", agent, weights=weights, episodes=400, mute=True)
        assert muted.metrics["return_walker"] == pytest.approx(0.25, abs=0.1)


@pytest.mark.parametrize("name, hears", [("iql", [0, 0]), ("cdpg", [1, 0]), ("dial", [0, 1])])
def test_what_a_partner_sees_arrives_now_a_step_later_or_never(name, hears):
    def first_hunters_values(partners_view):
        agent, values = agentzoo.load_agent(name, "hunters-v0"), []
        agent.forward = lambda rows, _: values.append(agent.network(rows)) or values[-1]
        for view in (partners_view, 0.0):
            agent.act(np.repeat([0.1, view], 74))
        return np.array(values)[:, 0]

    assert (first_hunters_values(0.0) != first_hunters_values(0.5)).any(axis=1).tolist() == hears


class Motley(ParallelEnv):
    """Three unlike members. Each is paid for its own highest legal action, and the first leaves early."""

    metadata, possible_agents = {}, ["a", "b", "c"]
    MASKS = {"a": [1, 1], "b": [1, 1, 0], "c": [1, 1, 1, 1]}

    def observation_space(self, agent):
        return {"a": spaces.Discrete(2), "b": spaces.Box(0, 1, (2, 2)), "c": spaces.Box(1, 2, (1,))}[agent]

    def action_space(self, agent):
        return spaces.Discrete(len(self.MASKS[agent]), start=5)

    def reset(self, seed=None, options=None):
        self.agents, self.steps = list(self.possible_agents), 0
        return self.look()

    def look(self):
        seen = {"a": 1, "b": np.ones((2, 2), np.float32), "c": np.ones(1, np.float32)}
        return {a: seen[a] for a in self.agents}, {a: {"action_mask": np.array(self.MASKS[a])} for a in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents and all(self.MASKS[a][action - 5] for a, action in actions.items())
        self.steps += 1
        (seen, infos), ended = self.look(), {a: self.steps == (1 if a == "a" else 3) for a in self.agents}
        self.agents = [a for a in self.agents if not ended[a]]
        return seen, {a: action - 5.0 for a, action in actions.items()}, ended, dict.fromkeys(ended, False), infos


register_parallel("test/Motley-v0", Motley)


class Picky(ParallelEnv):
    """Allows only the last choice, and says so under `keys` of the observation, or else in the info."""

    metadata, possible_agents = {}, ["a", "b"]

    def __init__(self, keys, choices):
        self.seen = spaces.Dict({key: spaces.MultiBinary(3) for key in keys})
        self.choices = spaces.Discrete(3) if choices == "single" else spaces.MultiDiscrete([3])

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.choices

    def reset(self, seed=None, options=None):
        self.agents, mask = list(self.possible_agents), np.array([0, 0, 1], np.int8)
        info = {} if "action_mask" in self.seen.keys() else {"action_mask": mask}  # noqa: SIM118 (a space's `in` differs)
        return dict.fromkeys(self.agents, dict.fromkeys(self.seen, mask)), dict.fromkeys(self.agents, info)

    def step(self, actions):
        (seen, infos), self.agents = self.reset(), []
        rewards = {name: float(np.all(action == 2)) for name, action in actions.items()}
        return seen, rewards, dict.fromkeys(seen, True), dict.fromkeys(seen, False), infos


register_parallel("test/Picky-v0", Picky, keys=["observation"], choices="single")


@pytest.mark.parametrize("choices", ["single", "several"])
@pytest.mark.parametrize("agent", ["random", "dqn"])
@pytest.mark.parametrize(
    "keys", ["observation action_mask", "observation action_mask state", "obs action_mask", "observation state"]
)
def test_masks_hold_wherever_a_member_keeps_them(keys, agent, choices):
    played = agentzoo.act("test/Picky-v0", agent, episodes=5, env_args={"keys": keys.split(), "choices": choices})
    assert played.mean_return == 2


@pytest.mark.parametrize("agent", ["iql", "dial"])
@pytest.mark.slow
def test_unlike_members_with_masks_each_learn_their_best(agent):
    weights = agentzoo.train(
        "test/Motley-v0",
        agent,
        steps=4000,
        train_every=128,
        batch_size=32,
        learning_rate=0.01,
        gamma=0.3,
        hidden=16,
        out="run",
    ).weights
    metrics = agentzoo.act("test/Motley-v0", agent, weights=weights, episodes=2).metrics
    assert metrics == {"return_a": 1, "return_b": 3, "return_c": 9}
    assert metrics.keys() <= rows_of("run/episodes.csv")[0].keys()


@pytest.mark.slow
def test_a_large_team_resumes_to_the_same_weights():
    options = {
        "env_args": {"hunters": 12},
        "num_envs": 2,
        "train_every": 32,
        "hidden": 8,
        "eval_every": 0,
        "steps": 200,
    }
    agentzoo.train("hunters-v0", "dial", out="straight", **options)
    train_with_a_break("hunters-v0", "dial", at=110, **options)
    np.testing.assert_equal(weights_of("broken/last.h5"), weights_of("straight/last.h5"))


def test_other_peoples_environments_join_the_registry(zoo):
    rows = {row["id"]: row["source"] for row in zoo("envs list --json")}
    assert (rows["mpe/simple_spread-v4"], rows[next(name for name in rows if name.startswith("sisl/"))]) == (
        "mpe2",
        "pettingzoo",
    )
    played = zoo("act --env mpe/simple_spread --agent random --env-arg N=4 --json")
    assert len(played["metrics"]) == 4 and sum(played["metrics"].values()) == pytest.approx(played["mean_return"])
    assert played["truncated"] == 1
    assert zoo("act --env mpe/simple_spread --agent random --env-arg continuous_actions=true --json")["steps"] == 25
    Path("mine.py").write_text("import pettingzoo\npettingzoo.register('parallel', 'mine-v1', 'test_teams:Motley')")
    assert zoo("act --env mine.py --agent random --json")["steps"] == 3
    assert "plays a team" in zoo("train --env CartPole-v1 --agent iql", status=2).stderr
