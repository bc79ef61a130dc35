"""PPO and SAC: their formulas against independent references, and what every agent is promised."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats
from support.runs import rows_of, train_with_a_break, weights_of
from support.small_envs import register_cue

import agentzoo
from agentzoo.agents.ppo import clipped_objective
from agentzoo.agents.sac import soft_target
from agentzoo.learning import Rollout
from agentzoo.learning.backend.startup import keras
from agentzoo.models import load_network
from agentzoo.policies import Categorical, Gaussian, Squashed

PPO = {"hidden": (16,), "num_envs": 8, "train_every": 128, "batch_size": 64, "eval_episodes": 2}
SAC = {"hidden": (16,), "num_envs": 8, "train_every": 64, "batch_size": 32, "updates": 4, "learning_starts": 100}
SAC |= {"eval_episodes": 2}
KINDS = {
    "discrete": ("CartPole-v1", "ppo", PPO),
    "recurrent": ("CartPole-v1", "ppo", PPO | {"recurrent": True, "state_size": 4, "sequence_length": 4}),
    "continuous": ("Pendulum-v1", "ppo", PPO),
    "sac": ("Pendulum-v1", "sac", SAC),
}


@given(seed=st.integers(0, 10**6), length=st.integers(1, 12), decay=st.floats(0, 1))
def test_advantages_equal_the_papers_sum_and_bootstrap_through_truncation(seed, length, decay):
    rng, gamma, rollout = np.random.default_rng(seed), 0.9, Rollout(2 * length, (1,), np.float32, 2)
    values, next_values, rewards = rng.normal(size=(3, length, 2)).astype(np.float32)
    terminated, truncated = rng.random((2, length, 2)) < 0.2
    ended = terminated | truncated
    values[1:] = np.where(ended[:-1], values[1:], next_values[:-1])
    for t in range(length):  # a frame is its own value
        rollout.add(values[t, :, None], [0, 0], rewards[t], next_values[t, :, None], terminated[t], ended[t - 1])
    batch = rollout.batch(gamma)
    ours = rollout.lambda_returns(batch, batch.next_inputs[:, 0], decay) - batch.inputs[:, 0]

    errors, expected = rewards + gamma * ~terminated * next_values - values, np.zeros((length, 2))
    for t, env in np.ndindex(length, 2):
        for later in range(t, length):
            expected[t, env] += (gamma * decay) ** (later - t) * errors[later, env]
            if ended[later, env]:
                break
    np.testing.assert_allclose(ours, expected.ravel(), atol=1e-4)


def test_the_clipped_objective_equals_its_form_by_cases():
    rng = np.random.default_rng(0)
    ratios, advantages = rng.uniform(0.3, 2, 200).astype(np.float32), rng.normal(size=200).astype(np.float32)
    expected = [a * (min(r, 1.2) if a > 0 else max(r, 0.8)) for r, a in zip(ratios, advantages, strict=True)]
    np.testing.assert_allclose(clipped_objective(ratios, advantages, 0.2), expected, rtol=1e-5)


def test_the_squashed_density_is_the_slope_of_its_distribution_function():
    outputs = {"mean": np.array([[0.4]]), "log_std": np.array([[-0.3]])}

    def density(action):
        return np.exp(Squashed.sample(outputs, np.array([[(np.arctanh(action) - 0.4) / np.exp(-0.3)]]))[1][0])

    for action in (-0.9, 0.0, 0.5, 0.99):
        below = stats.norm(0.4, np.exp(-0.3)).cdf(np.arctanh(action))
        assert integrate.quad(density, -1, action)[0] == pytest.approx(below, abs=1e-6)
    far = Squashed.sample({"mean": np.float32([[30]]), "log_std": np.float32([[0]])}, np.float32([[0]]))[1]
    assert far == pytest.approx(stats.norm.logpdf(0) + 60 - np.log(4))


def test_the_soft_target_by_hand():
    outputs = {"mean": np.float32([[0.2], [0.2]]), "log_std": np.float32([[-1], [-1]])}
    nets = SimpleNamespace(actor=lambda _: outputs, log_alpha=np.float32([np.log(0.5)]))
    nets.target_critics = lambda inputs, action: inputs + action * np.float32([3, 2])
    columns = {"next_inputs": [[1], [1]], "next_noise": [[0.7], [0.7]], "returns": [4, 4], "discounts": [0.9, 0]}
    batch = SimpleNamespace(**{name: np.float32(column) for name, column in columns.items()})
    action = np.tanh(raw := 0.2 + 0.7 / np.e)
    log_prob = stats.norm(0.2, 1 / np.e).logpdf(raw) - np.log(1 - action**2)
    np.testing.assert_allclose(soft_target(nets, batch), [4 + 0.9 * (1 + 2 * action - 0.5 * log_prob), 4], rtol=1e-5)


def test_the_gaussian_agrees_with_scipy():
    mean, log_std, choices = np.random.default_rng(0).normal(size=(3, 4, 2))
    policy, outputs, normal = Gaussian(spaces.Box(-1, 1, (2,))), {"mean": mean, "log_std": log_std}, stats.norm
    np.testing.assert_allclose(
        policy.log_prob(outputs, choices, None), normal(mean, np.exp(log_std)).logpdf(choices).sum(1)
    )
    np.testing.assert_allclose(policy.entropy(outputs, None), normal(mean, np.exp(log_std)).entropy().sum(1))


def test_a_masked_action_has_probability_zero():
    policy, rng = Categorical(spaces.MultiDiscrete([3, 2])), np.random.default_rng(0)
    outputs, legal = (
        {"logits": np.tile(np.float32([1, 50, 0, 2, 3]), (4000, 1))},
        np.tile([1, 0, 1, 1, 1], (4000, 1)) > 0,
    )
    first, second = special.softmax([1, 0]), special.softmax([2, 3])
    chances = np.exp(policy.log_probabilities(outputs, legal))[0]
    assert chances[0, 1] == chances[1, 2] == 0
    np.testing.assert_allclose(chances, [[first[0], 0, first[1]], [*second, 0]], rtol=1e-5)
    assert policy.entropy(outputs, legal)[0] == pytest.approx(stats.entropy(first) + stats.entropy(second), rel=1e-5)
    drawn = policy.choose(outputs, legal, rng, explore=True)
    assert 1 not in drawn[:, 0] and np.mean(drawn == 0, axis=0) == pytest.approx([first[0], second[0]], abs=0.03)


def test_ppo_never_takes_a_masked_action():
    run = agentzoo.train("test/Masked-v0", "ppo", steps=1000, **PPO)  # the environment asserts it
    assert agentzoo.act("test/Masked-v0", "ppo", weights=run.weights, episodes=20, sample=True).steps >= 20


def test_recurrent_state_starts_afresh_with_each_episode():
    """The loss unrolls the network over sequences; before any step of learning it must find what play found."""
    runs, (env, agent, settings) = [], KINDS["recurrent"]
    still = {"learning_rate": 1e-20, "normalize": False, "eval_every": 0}
    agentzoo.train(env, agent, steps=384, on_progress=runs.append, out="run", **settings | still)
    trained = runs[0].agent
    state, starts = trained.memory.whole("state"), trained.memory.whole("state_resets")
    assert starts.any() and not state[starts].any() and state[~starts].any(axis=1).all()
    values = trained.network(trained.memory.batch(1).inputs, state=state)["value"][:, 0]
    returns = trained.memory.lambda_returns(
        batch := trained.memory.batch(trained.gamma),
        trained.network(batch.next_inputs, state=trained.network(batch.inputs, state=state)["next_state"])["value"][
            :, 0
        ],
        trained.gae_lambda,
    )
    once = trained.learner.update(
        {"inputs": batch.inputs[order := np.arange(128).reshape(16, 8).T.ravel()], "actions": batch.actions[order]}
        | {"returns": values[order] / trained.unit, "advantages": returns, "log_probs": np.zeros(128), "mask": None}
        | {"episode_start": starts[order], "state": state[:8]},
        1,
        0.0,
    )
    assert once.metrics["value_loss"] < 1e-10

    player = agentzoo.load_agent(agent, env, "run/last.h5")
    seen = []
    for _ in range(2):
        player.reset()
        seen.append([player.act(np.ones(4)) * 0 + player._playing.state.copy() for _ in range(2)])
    np.testing.assert_array_equal(seen[0], seen[1])
    assert (seen[0][0] != seen[0][1]).any()


def test_a_memory_recalls_what_is_no_longer_shown():
    env = register_cue("Remember", spaces.Discrete(3), cues=[0, 1, 2], delay=2)
    run = agentzoo.train(env, "ppo", steps=6000, learning_rate=1e-2, **KINDS["recurrent"][2] | {"state_size": 8})
    assert agentzoo.act(env, "ppo", weights=run.weights, episodes=20).mean_return == 1


ACTIONS = {
    "Start": (spaces.Discrete(3, start=5), (5, 7)),
    "MultiDiscrete": (spaces.MultiDiscrete([2, 3], start=[-1, 1]), ([-1, 3], [0, 2])),
    "MultiBinary": (spaces.MultiBinary(3), ([1, 0, 1], [0, 1, 1])),
}


@pytest.mark.parametrize("name", ACTIONS)
def test_ppo_learns_any_discrete_actions_with_no_settings(name):
    env = register_cue(f"PPO{name}", spaces.MultiBinary(8), ACTIONS[name][0], answers=ACTIONS[name][1])
    run = agentzoo.train(env, "ppo", steps=1700)
    assert agentzoo.act(env, "ppo", weights=run.weights, episodes=20).mean_return == 1


class Aim(gymnasium.Env):
    """One step, which pays for coming near a point within bounds of every kind."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(np.float32([100, 0, -np.inf, -np.inf, 3]), np.float32([300, np.inf, 2, np.inf, 3]))
    point, units = np.array([250, 1.5, 1, -1, 3]), np.array([100, 1, 1, 1, 1])

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return np.zeros(1, np.float32), -np.minimum(abs(action - self.point) / self.units, 3).sum(), True, False, {}


gymnasium.register("test/Aim-v0", Aim, disable_env_checker=True)


@pytest.mark.parametrize("agent, steps", [("ppo", 8000), ("sac", 3000)])
def test_continuous_actions_take_any_bounds(agent, steps):
    run = agentzoo.train("test/Aim-v0", agent, steps=steps, hidden=(32, 32), learning_rate=3e-3)
    action = agentzoo.load_agent(agent, "test/Aim-v0", run.weights).act([0.0])
    np.testing.assert_allclose(action / Aim.units, Aim.point / Aim.units, atol=0.25)
    np.testing.assert_allclose(keras.saving.load_model(run.weights)(np.zeros((1, 1)))["action"][0], action, rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_resumes_exactly_and_its_model_travels(kind, zoo):
    env, agent, settings = KINDS[kind]
    agentzoo.train(env, agent, steps=640, out="straight", **settings)
    train_with_a_break(env, agent, at=330, steps=640, **settings)
    for straight, resumed in zip(weights_of("straight/last.h5"), weights_of("broken/last.h5"), strict=True):
        np.testing.assert_array_equal(straight, resumed)
    diagnostics = rows_of("straight/diagnostics.csv")
    assert diagnostics == rows_of("broken/diagnostics.csv")
    logged = {"alpha", "entropy"} if agent == "sac" else {"kl", "clip_fraction", "entropy", "explained_variance"}
    assert all(diagnostics[-1][name] for name in logged)

    network = load_network("straight/last.h5")
    inputs = {
        name: np.float32(np.random.default_rng(0).normal(size=(1, *shape))) for name, shape in network.inputs.items()
    }
    for name in ("out.h5", "out.keras", "out.tflite"):
        zoo(f"weights export straight/last.h5 {name}")
    from ai_edge_litert.interpreter import Interpreter

    given = inputs if len(inputs) > 1 else inputs["observation"]
    results = [keras.saving.load_model(name)(given) for name in ("straight/last.h5", "out.h5", "out.keras")]
    for theirs in [*results, Interpreter("out.tflite").get_signature_runner()(**inputs)]:
        for name, ours in network(inputs).items():
            np.testing.assert_allclose(theirs[name], ours, atol=1e-4)
    assert zoo("weights inspect out.h5 --json")["environments"] == [env]
    assert agentzoo.train(env, agent, weights="out.h5", steps=256).updates

    script = (
        f"import agentzoo, sys; agentzoo.act({env!r}, {agent!r}, weights='out.h5'); assert 'keras' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_report_draws_diagnostics_that_it_does_not_know():
    agentzoo.train(*KINDS["discrete"][:2], steps=400, out="run", **PPO)
    agentzoo.report("run", out="page.html", episodes=0)
    assert "explained variance" in Path("page.html").read_text(encoding="utf-8")


def test_act_takes_the_likeliest_action_or_samples(zoo):
    agentzoo.PPOAgent(4, 2, seed=0).save("even.h5")

    def returns(flags):
        return zoo(f"act --env CartPole-v1 --agent ppo --weights even.h5 --episodes 5 --json {flags}")["returns"]

    assert returns("--sample") == returns("--sample") != returns("")


@pytest.mark.parametrize("maker, taker, advice", [("ppo", "dqn", "--agent ppo"), ("dqn", "ppo", "--agent dqn")])
def test_another_kind_of_model_is_refused_naming_its_agent(maker, taker, advice, zoo):
    {"ppo": agentzoo.PPOAgent, "dqn": agentzoo.DQNAgent}[maker](4, 2).save("model.h5")
    assert advice in zoo(f"act --env CartPole-v1 --agent {taker} --weights model.h5", status=1).stderr


def test_the_settings_that_matter_come_first(zoo):
    rows = zoo("agents show ppo --json")["settings"]
    assert tuple(row["name"] for row in rows[:7]) == agentzoo.PPOAgent.main_settings
    assert {row["name"]: row["default"] for row in rows}["steps"] == 1_000_000
