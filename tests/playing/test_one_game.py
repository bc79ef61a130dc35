"""Weights play the game that they were made for, and compared players play one game."""

import gymnasium
import msgspec
import numpy as np
import pytest

import agentzoo
from agentzoo.registry import presets

OTHER_GAMES = [
    ("snake-v0", "dqn", {"size": 12}),
    ("snake-v0", "dqn", {"view": "grid"}),
    ("trading-v0", "trading", {"mode": "long-short"}),
    ("FrozenLake-v1", "dqn", {"desc": ["SFFF", "HHHF", "FFFF", "GHHH"]}),
    ("FrozenLake-v1", "dqn", {"is_slippery": False}),
    ("Blackjack-v1", "dqn", {"sab": False}),
    ("codegen-v0", "codegen", {"target": "x*x"}),
    ("hunters-v0", "iql", {"toxins": 5}),
    ("car-v0", "dqn", {"lag": [0, 7]}),
    ("ALE/Pong-v5", "pqn", {"difficulty": 3}),
]
THEIR_GAMES = [
    ("snake-v0", "dqn", {"size": 8, "view": "ego", "max_episode_steps": 9, "render_mode": "ansi"}),
    ("snake-v0", "snake", {"size": 10}),
    ("FrozenLake-v1", "dqn", {"map_name": "4x4", "is_slippery": True}),
    ("trading-v0", "trading", {"data": "sine", "split": "all", "mode": "long"}),
    ("sailing-v0", "sailing", {"heading": 15, "spread": (0, 1)}),
    ("traffic-v0", "dqn", {"bias": 0.8}),
    ("gomoku15-v0", "gomoku", {"opponent": "random", "color": "white", "size": 11}),
]


class Dial(gymnasium.Env):
    """One step, which pays `pay`. It declares nothing about its arguments."""

    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, pay=1.0, rule="plain", goal=(0, 0)):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.pay, True, False, {}


gymnasium.register("test/Dial-v0", Dial)


def saved(path, env, **env_args):
    """A model that says it was trained under those arguments."""
    made = gymnasium.make(env, **env_args)
    agent = agentzoo.DQNAgent(made.observation_space, made.action_space, seed=0, hidden=4)
    agent.origin = msgspec.structs.replace(agent.origin, agent="dqn", env=env, env_args=env_args, updates=1)
    agent.save(path)
    return path


@pytest.mark.parametrize("env, agent, env_args", OTHER_GAMES)
def test_shipped_weights_are_none_in_another_game(env, agent, env_args):
    with pytest.raises(agentzoo.UsageError, match=f"no weights for {env} with '?{next(iter(env_args))}=.*train"):
        agentzoo.load_agent(agent, env, env_args=env_args)


@pytest.mark.parametrize("env, agent, env_args", THEIR_GAMES)
def test_shipped_weights_play_the_games_that_they_are_good_for(env, agent, env_args):
    assert not agentzoo.load_agent(agent, env, env_args=env_args).learning


def test_act_then_starts_untrained_and_says_why(zoo):
    played = zoo("act --env snake-v0 --agent dqn --env-arg size=12 --max-steps 3")
    assert "shipped (" not in played.stdout and "starts untrained" in played.stderr
    assert "agentzoo train --env snake-v0 --agent dqn --env-arg size=12" in played.stderr


def test_a_preset_that_declares_nothing_is_good_for_its_own_arguments_alone(monkeypatch):
    preset = agentzoo.Preset("dqn", "test/Dial-v0", {}, {"pay": 2}, saved("dial.h5", "test/Dial-v0", pay=2))
    monkeypatch.setitem(presets.all_presets(), ("dqn", "test/Dial-v0"), (preset, "stranger"))
    for env_args in ({}, {"pay": 2.0, "goal": [0, 0]}, {"goal": np.zeros(2)}):
        assert agentzoo.act("test/Dial-v0", "dqn", env_args=env_args, learn=False).returns == [2]
    with pytest.raises(agentzoo.UsageError, match="no weights"):
        agentzoo.act("test/Dial-v0", "dqn", env_args={"pay": 1}, learn=False)


def test_own_weights_bring_their_numbers():
    assert agentzoo.act("test/Dial-v0", "dqn", weights=saved("own.h5", "test/Dial-v0", pay=3)).returns == [3]


@pytest.mark.parametrize("name, value", [("rule", "strict"), ("goal", (1, 2))])
def test_own_weights_ask_for_what_a_file_may_not_set(name, value):
    weights = saved("own.h5", "test/Dial-v0", **{name: value})
    with pytest.raises(agentzoo.UsageError, match=f"add --env-arg '?{name}="):
        agentzoo.act("test/Dial-v0", "dqn", weights=weights)
    assert agentzoo.act("test/Dial-v0", "dqn", weights=weights, env_args={name: value}).env_args == {name: value}


def test_an_argument_at_its_default_is_not_asked_for():
    assert agentzoo.act("test/Dial-v0", "dqn", weights=saved("own.h5", "test/Dial-v0", rule="plain")).returns == [1]


def test_own_weights_play_another_game_when_told_to_and_say_so(zoo):
    play = f"act --env test/Dial-v0 --agent dqn --weights {saved('own.h5', 'test/Dial-v0')} --env-arg pay="
    assert "pay=5 in place of pay=1.0" in zoo(f"{play}5").stderr and not zoo(f"{play}1").stderr


def test_weights_are_not_scored_on_the_split_that_they_learned(zoo):
    play = f"act --env trading-v0 --agent dqn --weights {saved('own.h5', 'trading-v0', split='all')} --max-steps 2"
    assert "split=test in place of split=all" in zoo(play).stderr and zoo(f"{play} --json")["env_args"] == {}


def test_compared_players_play_the_game_that_a_file_brings():
    weights = saved("small.h5", "snake-v0", size=5)
    result = agentzoo.compare("snake-v0", [weights, "hamilton", "snake"], episodes=2, max_steps=500, plot=False)
    assert result.env_args == {"size": 5} and all(player.env_args["size"] == 5 for player in result.players)
    assert result.players[0].metrics["length"] <= 25


def test_players_made_for_different_games_are_not_ranked(zoo):
    files = f"{saved('usual.h5', 'test/Dial-v0')} {saved('rich.h5', 'test/Dial-v0', pay=9)}"
    compare = f"compare --env test/Dial-v0 {files} --episodes 2"
    assert "usual.h5 for pay=1.0; rich.h5 for pay=9" in zoo(compare, status=2).stderr
    assert [one["mean_return"] for one in zoo(f"{compare} --env-arg pay=4 --json")["players"]] == [4, 4]
    assert "no weights" in zoo(f"compare --env snake-v0 dqn {saved('small.h5', 'snake-v0', size=5)}", status=2).stderr


@pytest.mark.parametrize(
    "env, players, env_args, views",
    [
        ("snake-v0", ["dqn", "snake", "hamilton"], {}, 3),
        ("traffic-v0", ["dqn", "admit-now", "fixed-cycle"], {"bias": 0.8}, 2),
    ],
)
def test_each_player_keeps_its_own_view(env, players, env_args, views):
    result = agentzoo.compare(env, players, episodes=2, max_steps=5, plot=False, env_args=env_args)
    assert len({str(sorted(player.env_args.items())) for player in result.players}) == views
