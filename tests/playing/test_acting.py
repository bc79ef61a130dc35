import csv
import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import agentzoo
from agentzoo.agents.strategies import ConditionalAgent, RandomAgent
from agentzoo.games.spaces import ActionIndex
from agentzoo_weights import FOLDER


def actions_in(path):
    with Path(path).open() as file:
        return [row["action"] for row in csv.DictReader(file)]


def test_the_main_job_is_quiet_and_imports_nothing_heavy():
    script = (
        "import sys; from agentzoo.cli import main;"
        "main('act --env snake-v0 --agent dqn --json'.split(), standalone_mode=False);"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["weights"].endswith("snake-dqn.h5")


def test_returns_are_those_of_a_plain_loop_with_seed_s_plus_i():
    given = {"weights": FOLDER / "snake-dqn.h5", "env_args": {"size": 5}}
    agent = agentzoo.load_agent("dqn", env="snake-v0", **given)
    env, expected = agent.make_env(), []
    for seed in range(40, 50):
        observation, total, done = env.reset(seed=seed)[0], 0, False
        while not done:
            observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
            total, done = total + reward, terminated or truncated
        expected.append(total)
    assert agentzoo.act(env="snake-v0", agent="dqn", episodes=10, seed=40, **given).returns == expected


@pytest.mark.parametrize("env, agent", [("snake-v0", "random"), ("Acrobot-v1", "dqn"), ("Taxi", "conditional")])
def test_an_episode_is_the_same_alone_as_among_others(env, agent):
    together = agentzoo.act(env, agent, episodes=6, seed=10)
    alone = [agentzoo.act(env, agent, seed=seed) for seed in range(10, 16)]
    assert together.returns == [one.mean_return for one in alone]
    assert together.steps == sum(one.steps for one in alone)


@pytest.mark.parametrize(
    "line",
    [
        "--env snake-v0 --agent dqn --max-steps 70",
        "--env Pendulum-v1 --agent random --max-steps 20",
        "--env Blackjack-v1 --agent dqn",
    ],
)
def test_statistics_repeat_byte_for_byte_and_replay(line, zoo):
    played = zoo(f"act {line} --episodes 12 --seed 5 --stats one.csv --json")
    zoo(f"act {line} --episodes 12 --seed 5 --stats two.csv")
    replayed = zoo(f"act --env {played['env']} --agent numerical --set file=one.csv --stats three.csv --json")
    assert Path("one.csv").read_bytes() == Path("two.csv").read_bytes() == Path("three.csv").read_bytes()
    assert replayed["returns"] == played["returns"] and len(actions_in("one.csv")) == played["steps"]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeffMy run\r\n\r\n" + text.upper().replace(",", ";").replace("\n", "\r\n;;;\r\n"),
        lambda text: "\n".join([text.splitlines()[0], *text.splitlines()[:0:-1]]).replace(",", "\t"),
    ],
)
def test_a_statistics_file_replays_as_a_spreadsheet_saves_it(resave, zoo):
    played = zoo("act --env CartPole-v1 --agent random --episodes 3 --stats s.csv --json")
    Path("s.csv").write_text(resave(Path("s.csv").read_text()), newline="")
    assert zoo("act --env CartPole-v1 --agent numerical --set file=s.csv --json")["returns"] == played["returns"]


def test_a_replay_asks_for_arguments_that_a_file_may_not_set(zoo):
    zoo("act --env FrozenLake-v1 --agent random --env-arg is_slippery=false --env-arg map_name=8x8 --stats s.csv")
    replay = "act --env FrozenLake-v1 --agent numerical --set file=s.csv"
    assert "add --env-arg map_name=..." in zoo(replay, status=2).stderr
    assert zoo(f"{replay} --env-arg map_name=8x8 --json")["env_args"] == {"is_slippery": False, "map_name": "8x8"}


def test_statistics_go_under_data_and_never_overwrite_unasked(zoo):
    paths = {zoo("act --env CartPole-v1 --agent random --stats --json")["stats"] for _ in range(2)}
    assert len(paths) == 2 and all(Path(path).parent == Path("data/stats") for path in paths)
    Path("mine.csv").write_text("mine")
    assert "--force" in zoo("act --env CartPole-v1 --agent random --stats mine.csv", status=2).stderr
    assert Path("mine.csv").read_text() == "mine"
    zoo("act --env CartPole-v1 --agent random --stats mine.csv --force")
    assert Path("mine.csv").read_text().startswith("episode,step,action,reward,terminated,truncated\n0,0,")


@pytest.mark.parametrize(
    "agent, expected",
    [
        ("specific --set action=2", "22222"),
        ("alternate", "01201"),
        ("alternate --set actions=2,0", "20202"),
        ("numerical --set actions=1,1,0", "11011"),
    ],
)
def test_scripted_strategies_start_again_in_each_episode(agent, expected, zoo):
    zoo(f"act --env MountainCar-v0 --agent {agent} --episodes 2 --max-steps 5 --stats s.csv")
    assert "".join(actions_in("s.csv")) == expected * 2


def test_conditional_changes_its_action_only_when_the_reward_falls():
    agent = ConditionalAgent(1, 5, seed=0)
    actions = [agent.step(0, reward) for reward in (0, 1, 1, 2, 0, 0, -1)]
    assert (np.diff(actions) != 0).tolist() == [False, False, False, True, False, True]


@pytest.mark.parametrize("agent", ["random", "specific", "alternate", "conditional", "numerical --set actions=2,1"])
def test_strategies_respect_masks(agent, zoo):
    assert zoo(f"act --env test/Masked-v0 --agent {agent} --episodes 5 --json")["steps"] == 100


@pytest.mark.parametrize(
    "space, mask",
    [
        (spaces.MultiDiscrete([2, 3], start=[1, 0]), (np.int8([0, 1]), np.int8([1, 0, 1]))),
        (spaces.MultiBinary(3), np.int8([0, 1, 2])),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)]), (np.int8([1, 1]), np.int8([0, 0, 1]))),
    ],
)
def test_composite_masks_mean_what_they_do_in_gymnasium(space, mask):
    space.seed(0)
    agent, index = RandomAgent(1, space, seed=0), ActionIndex(space)
    assert {index.index(agent.act(0, mask)) for _ in range(60)} == {index.index(space.sample(mask)) for _ in range(60)}


def test_an_endless_environment_gets_a_stated_cap(zoo):
    result = zoo("act --env CliffWalking-v1 --agent specific")
    assert "10,000" in result.stderr and "10,000 steps" in result.stdout


def test_with_no_weights_dqn_learns_says_so_and_saves(zoo):
    result = zoo("act --env test/Chain-v0 --agent dqn --episodes 500")
    (saved,) = Path("data/learned").iterdir()
    assert "learns as it plays" in result.stderr and str(saved) in result.stderr
    assert not zoo(f"act --env test/Chain-v0 --agent dqn --weights {saved}").stderr
    assert "agentzoo train" in zoo("act --env test/Chain-v0 --agent dqn --no-learn", status=2).stderr


def test_an_untrained_file_is_called_untrained(zoo):
    agentzoo.DQNAgent(4, 2).save("raw.h5")
    assert "untrained" in zoo("act --env CartPole-v1 --agent dqn --weights raw.h5").stderr


@pytest.mark.parametrize("argument", ["view=grid", "actions=absolute"])
def test_shipped_weights_name_the_argument_that_they_cannot_play_under(argument, zoo):
    message = zoo(f"act --env snake-v0 --agent dqn --env-arg {argument} --no-learn", status=2).stderr
    assert f"agentzoo train --env snake-v0 --agent dqn --env-arg {argument}" in message


def test_a_weights_file_sets_only_harmless_arguments():
    agent = agentzoo.load_agent("dqn", env="snake-v0")
    agent.origin.env_args |= {"size": 5, "render_mode": "ansi"}
    agent.save("odd.h5")
    env = agentzoo.load_agent("dqn", env="snake-v0", weights="odd.h5").make_env()
    assert env.spec.kwargs == {"view": "ego", "actions": "relative", "size": 5}


def test_boards_render_in_the_terminal_and_the_rest_in_a_window(zoo, monkeypatch):
    assert zoo("act --env snake-v0 --agent dqn --render --max-steps 3").stderr.count("length ") == 4
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    assert zoo("act --env CartPole-v1 --agent random --render --max-steps 3 --json")["steps"] == 3


def test_an_atari_game_plays_without_its_banner():
    command = [
        sys.executable,
        "-m",
        "agentzoo",
        *["act", "--env", "ALE/Pong-v5", "--agent", "random", "--max-steps", "9", "--json"],
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr == "" and json.loads(done.stdout)["steps"] == 9


def test_an_environments_prints_stay_out_of_json(zoo):
    def chatty():
        env = gymnasium.make("CartPole-v1")
        return gymnasium.wrappers.TransformReward(env, lambda reward: print("hello") or reward)

    gymnasium.register("test/Chatty-v0", chatty)
    assert zoo("act --env test/Chatty-v0 --agent random --json")["episodes"] == 1


@pytest.mark.parametrize(
    "env, agent",
    [
        ("snake-v0", "hamilton"),
        ("sailing-v0", "helmsman"),
        *(("traffic-v0", plan) for plan in ("fixed-cycle", "longest-queue", "admit-now")),
    ],
)
def test_a_script_plays_the_same_in_a_batch_as_alone(env, agent):
    together = agentzoo.act(env, agent, episodes=3)
    alone = [agentzoo.act(env, agent, seed=seed) for seed in range(3)]
    assert together.returns == [one.mean_return for one in alone]
    assert together.steps == sum(one.steps for one in alone)


def test_play_that_ends_before_any_update_is_called_untrained_and_saves_nothing(zoo):
    result = zoo("act --env test/Chain-v0 --agent dqn --episodes 2")
    assert "untrained" in result.stdout and "nothing is saved" in result.stderr and not Path("data").exists()
