"""Stable-Baselines3 through agentzoo, and agentzoo's environments in plain SB3. Skipped without the extra."""

import base64
import importlib.util
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from small_envs import register_cue

import agentzoo

if not importlib.util.find_spec("stable_baselines3"):
    pytest.skip("the sb3 extra is not installed", allow_module_level=True)

from agentzoo_sb3.library import sb3, torch  # noqa: E402

IMAGE = register_cue("SB3Image", spaces.Box(0, 255, (40, 44, 3), np.uint8))
DICT = register_cue("SB3Dict", spaces.Dict(a=spaces.Box(-1, 1, (3,)), b=spaces.Discrete(4)))
LEAKY = {"net_arch": [9, 7], "activation_fn": torch.nn.LeakyReLU}


def saved_by_sb3(algorithm, env, policy="MlpPolicy", **arguments):
    small = {"buffer_size": 10} if algorithm in ("DQN", "SAC", "TD3") else {}
    model = getattr(sb3, algorithm)(policy, gymnasium.make(env), seed=0, **small, **arguments)
    for name, weight in model.policy.named_parameters():
        weight.data.normal_(0, 0.1 * name.endswith("weight"))
    model.save("theirs.zip")
    space = gymnasium.make(env).observation_space
    space.seed(0)
    observations = [space.sample() for _ in range(30)]
    return observations, [model.predict(observation, deterministic=True)[0] for observation in observations]


@pytest.mark.parametrize(
    "algorithm, env, policy, arguments",
    [
        ("DQN", "Acrobot-v1", "MlpPolicy", {"policy_kwargs": LEAKY}),
        ("DQN", IMAGE, "CnnPolicy", {}),
        ("PPO", "Pendulum-v1", "MlpPolicy", {"use_sde": True, "policy_kwargs": {"net_arch": {"pi": [5], "vf": [6]}}}),
        ("PPO", DICT, "MultiInputPolicy", {}),
        ("A2C", "FrozenLake-v1", "MlpPolicy", {}),
        ("SAC", "Pendulum-v1", "MlpPolicy", {"use_sde": True}),
        ("TD3", "MountainCarContinuous-v0", "MlpPolicy", {}),
    ],
)
def test_a_zip_of_plain_sb3_gives_the_same_actions(algorithm, env, policy, arguments):
    observations, expected = saved_by_sb3(algorithm, env, policy, **arguments)
    agent = agentzoo.load_agent(f"sb3-{algorithm.lower()}", env, "theirs.zip")
    np.testing.assert_array_equal([agent.act(observation) for observation in observations], expected)


@pytest.mark.parametrize(
    "env, policy, shape", [("Acrobot-v1", "MlpPolicy", LEAKY), ("Taxi-v4", "MlpPolicy", {}), (IMAGE, "CnnPolicy", {})]
)
def test_an_exported_dqn_gives_the_same_q_values(env, policy, shape, zoo):
    observations, _ = saved_by_sb3("DQN", env, policy, policy_kwargs=shape)
    zoo("weights export theirs.zip ours.h5")
    agent, original = agentzoo.load_agent("dqn", env, "ours.h5"), sb3.DQN.load("theirs.zip").policy
    expected = [original.q_net(original.obs_to_tensor(one)[0]).detach().numpy()[0] for one in observations]
    np.testing.assert_allclose([agent.q_values(one) for one in observations], expected, rtol=1e-3, atol=1e-4)


class Tripwire:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def rewritten(**members):
    with zipfile.ZipFile("theirs.zip") as old, zipfile.ZipFile("changed.zip", "w") as new:
        for name in old.namelist():
            new.writestr(name, members.get(name.partition(".")[0], lambda same: same)(old.read(name)))
    return "act --env CartPole-v1 --agent sb3-dqn --weights changed.zip"


def test_nothing_in_a_zip_is_unpickled(zoo):
    saved_by_sb3("DQN", "CartPole-v1")
    trap = {":serialized:": base64.b64encode(pickle.dumps(Tripwire())).decode()}

    def trapped(text):
        return json.dumps({k: v | trap if isinstance(v, dict) else v for k, v in json.loads(text).items()})

    zoo(rewritten(data=trapped))
    torch.save({"weight": Tripwire()}, "trap.pth")
    assert "not unpickled" in zoo(rewritten(policy=lambda _: Path("trap.pth").read_bytes()), status=1).stderr
    assert not Path("ran").exists()


def test_a_zip_that_does_not_fit_is_explained(zoo):
    saved_by_sb3("DQN", "CartPole-v1")
    huge = rewritten(data=lambda text: json.dumps(json.loads(text) | {"policy_kwargs": {"net_arch": [10**6] * 2}}))
    for line, words in {
        huge: "declared larger",
        "act --env CartPole-v1 --agent sb3-ppo --weights theirs.zip": "--agent sb3-dqn",
        "act --env CartPole-v1 --agent dqn --weights theirs.zip": "sb3-dqn",
        "act --env Acrobot-v1 --agent sb3-dqn --weights theirs.zip": "do not fit",
    }.items():
        assert words in zoo(line, status=1).stderr
    assert "agentzoo train" in zoo("act --env CartPole-v1 --agent sb3-ppo", status=2).stderr
    assert "sb3-sac" in zoo("train --env Pendulum-v1 --agent dqn", status=2).stderr


@pytest.mark.parametrize(
    "name, env, settings",
    [
        ("DQN", "test/Masked0-v0", {}),
        ("PPO", DICT, {"n_steps": 32, "num_envs": 2}),
        ("A2C", IMAGE, {"n_steps": 16}),
        ("SAC", "Pendulum-v1", {"hidden": 8, "train_freq": 8}),
        ("TD3", "Pendulum-v1", {"hidden": 8, "train_freq": 8, "learning_starts": 100}),
    ],
)
def test_each_trains_resumes_and_leaves_a_zip_that_plain_sb3_opens(name, env, settings):
    agent = f"sb3-{name.lower()}"
    first = agentzoo.train(env, agent, steps=128, out="run", eval_every=128, eval_episodes=2, **settings)
    second = agentzoo.train(resume="run", steps=256)
    assert 0 < first.updates < second.updates and second.steps == 256
    assert getattr(sb3, name).load("run/last.zip").num_timesteps == 256
    assert agentzoo.act(env, agent, weights=second.weights, max_steps=1).steps == 1
    assert agentzoo.train(env, agent, steps=8, weights=second.weights, eval_every=0, **settings).steps == 8


@pytest.mark.parametrize("ending, value", [("terminated", 1), ("truncated", 2)])
def test_truncation_bootstraps_and_termination_does_not(ending, value):
    settings = {"gamma": 0.5, "target_update_interval": 20, "learning_rate": 0.01, "train_freq": 1, "hidden": 8}
    run = agentzoo.train("test/Steady-v0", "sb3-dqn", steps=500, env_args={"ending": ending}, eval_every=0, **settings)
    assert sb3.DQN.load(run.weights).q_net(torch.ones(1, 1)).max().item() == pytest.approx(value, abs=0.05)


@pytest.mark.parametrize("order", ["dqn sb3-ppo", "sb3-ppo dqn"])
def test_tensorflow_pytorch_and_numba_share_a_process(order):
    script = (
        f"import agentzoo\nfor agent in {order.split()}:\n"
        "    small = {'n_steps': 8, 'num_envs': 8} if 'sb3' in agent else {'learning_starts': 0}\n"
        "    steps = 4096 if agent == 'dqn' else 64\n"
        "    assert agentzoo.train('snake-v0', agent, steps=steps, eval_every=0, **small).updates"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_our_environments_work_in_plain_sb3():
    from stable_baselines3.common.env_checker import check_env

    check_env(gymnasium.make("snake-v0", view="ego").unwrapped)
    assert sb3.A2C("MlpPolicy", "snake-v0").learn(50).num_timesteps == 50
