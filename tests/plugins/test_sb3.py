"""Stable-Baselines3 through agentzoo, and agentzoo's environments in plain SB3. Skipped without the extra."""

import base64
import importlib.util
import io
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
from support.small_envs import register_cue

import agentzoo

if not importlib.util.find_spec("stable_baselines3"):
    pytest.skip("the sb3 extra is not installed", allow_module_level=True)

from agentzoo_sb3.library import sb3, torch  # noqa: E402

IMAGE = register_cue("SB3Image", spaces.Box(0, 255, (40, 44, 3), np.uint8))
DICT = register_cue("SB3Dict", spaces.Dict(a=spaces.Box(-1, 1, (3,)), b=spaces.Discrete(4)))
GRID = register_cue("SB3Grid", spaces.Box(0, 255, (7, 7, 3), np.uint8))
PLANES = register_cue("SB3Planes", spaces.Box(0, 255, (3, 7, 6), np.uint8))
GREY = register_cue("SB3Grey", spaces.Box(0, 255, (16, 18), np.uint8))
FLOATS = register_cue("SB3Floats", spaces.Box(0, 1, (4, 5, 3)))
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
        ("PPO", GRID, "MlpPolicy", {}),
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
    "env, policy, shape",
    [
        *((env, "MlpPolicy", {}) for env in ("Taxi-v4", IMAGE, GRID, PLANES, GREY, FLOATS)),
        ("Acrobot-v1", "MlpPolicy", LEAKY),
        (IMAGE, "MlpPolicy", {"normalize_images": False}),
        (IMAGE, "CnnPolicy", {}),
    ],
)
def test_an_exported_dqn_gives_the_same_q_values(env, policy, shape, zoo):
    observations, _ = saved_by_sb3("DQN", env, policy, policy_kwargs=shape)
    zoo("weights export theirs.zip ours.h5")
    agent, original = agentzoo.load_agent("dqn", env, "ours.h5"), sb3.DQN.load("theirs.zip").policy
    expected = [original.q_net(original.obs_to_tensor(one)[0]).detach().numpy()[0] for one in observations]
    np.testing.assert_allclose([agent.q_values(one) for one in observations], expected, rtol=1e-3, atol=1e-3)


def trained_under_vec_normalize(algorithm, env, **arguments):
    envs = sb3.common.vec_env.VecNormalize(sb3.common.env_util.make_vec_env(env, 2), clip_obs=1.5, **arguments)
    small = {"n_steps": 16, "batch_size": 32} if algorithm == "PPO" else {"buffer_size": 99}
    model = getattr(sb3, algorithm)("MultiInputPolicy" if env == DICT else "MlpPolicy", envs, seed=0, **small).learn(32)
    for weight in model.policy.parameters():
        weight.data.normal_(0, 0.1 * (weight.ndim > 1))
    model.save("theirs.zip")
    envs.save("statistics.pkl")
    envs.training, space = False, gymnasium.vector.utils.batch_space(gymnasium.make(env).observation_space, 2)
    space.seed(0)
    observations = [space.sample() for _ in range(20)]
    expected = [model.predict(envs.normalize_obs(rows), deterministic=True)[0] for rows in observations]
    return observations, expected


@pytest.mark.parametrize(
    "algorithm, env, arguments",
    [
        ("PPO", "Pendulum-v1", {}),
        ("SAC", "Pendulum-v1", {}),
        ("DQN", "MountainCar-v0", {}),
        ("PPO", DICT, {"norm_obs_keys": ["a"]}),
    ],
)
def test_a_zip_plays_with_its_vec_normalize_statistics_or_is_refused(algorithm, env, arguments, zoo):
    observations, expected = trained_under_vec_normalize(algorithm, env, **arguments)
    name = f"sb3-{algorithm.lower()}"

    def check(agent):
        np.testing.assert_allclose([agent.act_batch(rows) for rows in observations], expected, atol=1e-5)
        return agent

    check(agentzoo.load_agent(name, env, "theirs.zip")).save("ours.zip")
    if algorithm == "DQN":
        zoo("weights export theirs.zip ours.h5")
        check(agentzoo.load_agent("dqn", env, "ours.h5"))
    Path("statistics.pkl").rename("elsewhere")
    Path("trap.pkl").write_bytes(pickle.dumps(Tripwire()))
    with pytest.raises(agentzoo.WeightsError, match="trained under VecNormalize"):
        agentzoo.load_agent(name, env, "theirs.zip")
    check(agentzoo.load_agent(name, env, "theirs.zip", vec_normalize="elsewhere"))
    agentzoo.train(env, name, steps=4, weights="ours.zip", out="run", eval_every=0)
    check(agentzoo.load_agent(name, env, agentzoo.train(resume="run", steps=8).weights))
    assert not Path("ran").exists()


def test_zips_that_saw_raw_observations_need_no_statistics():
    trained_under_vec_normalize("PPO", "CartPole-v1", norm_obs=False)
    Path("statistics.pkl").unlink()
    sb3.DQN("MlpPolicy", "CartPole-v1", buffer_size=99, seed=0).learn(20).save("plain.zip")
    for name, path, told in (("PPO", "theirs.zip", "off"), ("DQN", "plain.zip", None)):
        rows = np.random.default_rng(0).normal(size=(30, 4)).astype(np.float32)
        played = agentzoo.load_agent(f"sb3-{name.lower()}", "CartPole-v1", path, vec_normalize=told).act_batch(rows)
        np.testing.assert_array_equal(played, getattr(sb3, name).load(path).predict(rows, deterministic=True)[0])


@pytest.mark.parametrize(
    "observations, actions",
    [
        (spaces.Box(-9, 9, (3,)), spaces.Box(-1, 1, (1,))),
        (spaces.Discrete(3), spaces.Box(-2, 2, (1,))),
    ],
)
def test_a_zip_is_refused_where_the_same_numbers_mean_something_else(observations, actions):
    from agentzoo_sb3.agents import SAC

    saved_by_sb3("SAC", "Pendulum-v1")
    with pytest.raises(agentzoo.WeightsError, match="was made for .* Box"):
        SAC(observations, actions).load("theirs.zip")


def test_a_zip_with_the_tensor_names_of_sb3_1_6_gives_the_same_actions():
    shape = {"net_arch": {"pi": [5, 6], "vf": [5]}, "features_extractor_kwargs": {"features_dim": 8}}
    observations, expected = saved_by_sb3("PPO", IMAGE, "CnnPolicy", policy_kwargs=shape)

    def renamed(data):
        tensors, packed = torch.load(io.BytesIO(data)), io.BytesIO()
        kept = {k: v for k, v in tensors.items() if not k.startswith(("pi_", "vf_", "mlp_extractor.value_net"))}
        torch.save(
            {k.replace("policy_net.0", "shared_net.0").replace("net.2", "net.0"): v for k, v in kept.items()}, packed
        )
        return packed.getvalue()

    old = shape | {"net_arch": [5, {"pi": [6]}]}
    rewritten(data=lambda text: json.dumps(json.loads(text) | {"policy_kwargs": old}), policy=renamed)
    agent = agentzoo.load_agent("sb3-ppo", IMAGE, "changed.zip")
    np.testing.assert_array_equal([agent.act(observation) for observation in observations], expected)


class Sampled(gymnasium.Env):
    """Any spaces, with the oddities of a home-made simulator."""

    copies = 0

    def __init__(self, observations, actions):
        if Sampled.copies:
            raise OSError("the port is taken")
        Sampled.copies, self.observation_space, self.action_space = 1, observations, actions

    def close(self):
        Sampled.copies = 0

    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        self.observation_space.seed(seed)
        self.moves = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action) and not (self.moves == 1 and self.masked and action == 0)
        self.moves += 1
        info = {"action_mask": np.array([0, 1, 1], np.int8)} if self.moves == 1 and self.masked else {}
        return self.observation_space.sample(), np.ones(1), self.moves == 3, False, info

    @property
    def masked(self):
        return isinstance(self.action_space, spaces.Discrete)


SMALL_IMAGE, CELLS = spaces.Box(0, 255, (7, 7, 3), np.uint8), spaces.MultiDiscrete([[2, 3], [4, 2]])


@pytest.mark.parametrize(
    "observations, actions",
    [
        (SMALL_IMAGE, spaces.Discrete(3)),
        (CELLS, CELLS),
        (spaces.Dict(grid=SMALL_IMAGE, cells=CELLS), spaces.MultiBinary((2, 2))),
        (spaces.Box(0, 1, ()), spaces.Box(-1, 1, (2, 2))),
    ],
)
def test_ppo_trains_and_plays_on_odd_spaces_and_simulators(observations, actions, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("test/Sampled-v0", lambda: Sampled(observations, actions))
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    small = {"n_steps": 8, "batch_size": 8, "n_epochs": 1, "num_envs": 2, "eval_every": 16, "eval_episodes": 2}
    first = agentzoo.train(spec.id, "sb3-ppo", steps=32, out="run", **small)
    second = agentzoo.train(resume="run", steps=64)
    assert 0 < first.updates < second.updates
    assert agentzoo.act(spec.id, "sb3-ppo", weights=second.weights, episodes=2).mean_return == 3


class Tripwire:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def rewritten(**members):
    with zipfile.ZipFile("theirs.zip") as old, zipfile.ZipFile("changed.zip", "w") as new:
        for name in old.namelist():
            new.writestr(name, members.get(name.removesuffix(".pth"), lambda same: same)(old.read(name)))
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
