"""Learned values against known answers."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from support.small_envs import Counter, chain_values, register_cue

import agentzoo
from agentzoo.learning import Batch, losses
from agentzoo.learning.backend.startup import keras
from agentzoo.models import Network, load_network

QUICK = {"hidden": (32,), "learning_rate": 5e-3, "learning_rate_final": 0.0, "eval_every": 0}


def trained(env, agent="dqn", env_args=None, steps=5000, **settings):
    warm_up = {} if agent == "pqn" else {"learning_starts": 200}
    result = agentzoo.train(env, agent, steps=steps, env_args=env_args, **QUICK | warm_up | settings)
    return agentzoo.load_agent(agent, env, result.weights, env_args=env_args)


def trained_in_memory(env, **settings):
    runs = []
    agentzoo.train(env, "dqn", steps=600, learning_starts=10**6, eval_every=0, on_progress=runs.append, **settings)
    return runs[0].agent


@pytest.mark.parametrize(
    "agent, settings",
    [
        ("dqn", {"double": False}),
        ("dqn", {"double": True, "dueling": True}),
        ("dqn", {"prioritized": True, "loss": "huber"}),
        ("dqn", {"quantiles": 8}),
        ("dqn", {"noisy": True}),
        ("dqn", {"tau": 0.1, "target_every": 8, "layer_norm": True, "gradient_clip": 0.1}),
        ("pqn", {"q_lambda": 0.0, "train_every": 128, "batch_size": 32}),
    ],
    ids=str,
)
def test_q_values_match_value_iteration(agent, settings):
    learned = trained("test/Chain-v0", agent, gamma=0.8, epsilon=1.0, steps=8000, **settings)
    np.testing.assert_allclose([learned.q_values(state) for state in range(4)], chain_values(0.8), atol=0.02)


@pytest.mark.parametrize(
    "agent, settings",
    [("dqn", {"n_step": 3, "buffer_size": 2000}), ("rainbow", {"buffer_size": 2000}), ("pqn", {"train_every": 128})],
    ids=str,
)
def test_multi_step_values_match_along_the_best_policy(agent, settings):
    """These returns follow the behaviour, so they are the optimal ones once it is greedy."""
    learned = trained(
        "test/Chain-v0", agent, gamma=0.8, steps=12_000, epsilon_final=0.0, epsilon_fraction=0.5, **settings
    )
    values = [learned.q_values(state).max() for state in range(4)]
    np.testing.assert_allclose(values, chain_values(0.8).max(axis=1), atol=0.02)


@pytest.mark.parametrize("agent, settings", [("dqn", {"n_step": 3}), ("pqn", {"train_every": 64})])
@pytest.mark.parametrize("ending, value", [("terminated", 1.0), ("truncated", 2.0)])
def test_truncation_bootstraps_and_termination_does_not(agent, settings, ending, value):
    learned = trained("test/Steady-v0", agent, {"ending": ending}, steps=3000, gamma=0.5, epsilon=1.0, **settings)
    np.testing.assert_allclose(learned.q_values([1.0]), value, atol=0.02)


@pytest.mark.parametrize(
    "settings, value",
    [({"reward_scale": 3, "reward_clip": 2, "gamma": 0}, 2.0), ({"action_repeat": 3, "gamma": 0}, 3.0)],
    ids=str,
)
def test_shaping_changes_values_but_not_scores(settings, value):
    arguments = {"max_episode_steps": 6}
    learned = trained("test/Steady-v0", env_args=arguments, steps=3000, epsilon=1.0, **settings)
    np.testing.assert_allclose(learned.q_values([1.0]), value, atol=0.02)
    learned.save("shaped.h5")
    assert agentzoo.act("test/Steady-v0", "dqn", weights="shaped.h5", env_args=arguments, episodes=2).returns == [6, 6]


@pytest.mark.parametrize("mode", [*AutoresetMode, "wrapper"], ids=str)
def test_no_stored_transition_crosses_the_end_of_an_episode(mode):
    name = f"test/Counter{getattr(mode, 'value', mode)}-v0"
    if mode == "wrapper":
        gymnasium.register(name, lambda: gymnasium.wrappers.Autoreset(Counter()))
    else:
        vector = lambda num_envs: SyncVectorEnv([Counter] * num_envs, autoreset_mode=mode)  # noqa: E731
        gymnasium.register(name, Counter, vector_entry_point=vector)
    memory = trained_in_memory(name).memory
    batch = memory.gather(memory.in_order(), gamma=1.0, n_step=3)
    going_on = batch.discounts > 0
    assert len(memory) == 600 and 0 < going_on.sum() < 600
    moved = (batch.next_inputs - batch.inputs)[going_on]
    np.testing.assert_array_equal(moved, np.c_[np.zeros(len(moved)), batch.returns[going_on]])


@pytest.mark.parametrize("agent, settings", [("dqn", {"policy": "boltzmann"}), ("rainbow", {}), ("pqn", {})])
def test_a_masked_action_is_never_taken(agent, settings):
    learned = trained("test/Masked-v0", agent, gamma=0.0, steps=4000, **settings)  # the environment asserts it
    assert learned.act([1, 1, 0, 0], mask=[1, 1, 0, 0]) == 0
    assert learned.act([1, 0, 1, 0], mask=[1, 0, 0, 0]) == -1


def table_network(values):
    network = Network((len(values),))
    network.add("Dense", None, [np.array(values)], units=len(values[0]), use_bias=False)
    return network


@pytest.mark.parametrize(
    "double, legal, next_value", [(False, None, 9), (False, [1, 1, 0], 5), (True, None, 5), (True, [1, 0, 1], 1)]
)
def test_the_target_takes_the_best_legal_action(double, legal, next_value):
    agent = agentzoo.DQNAgent(2, 3, double=double)
    agent.adopt({"q": table_network([[0, 0, 0], [1, 5, 9]])})
    learner = agent.learner
    learner.set_state(learner.get_state() | {"online": np.array([0, 0, 0, 2, 3, 1], np.float32)})
    state, following = np.eye(2, dtype=np.float32)[:, None]
    one = np.ones(1)
    batch = Batch(state, np.zeros(1), one, one / 2, following, legal and np.array([legal], bool), one)
    assert agent.update(batch, 1).rows["error"] == [1 + next_value / 2]


def test_fused_updates_equal_keras_own_adam():
    rng = np.random.default_rng(0)
    start, inputs, goals = (rng.normal(size=shape).astype(np.float32) for shape in [(3, 1), (40, 3), 40])
    network = table_network(start)
    batch = Batch(inputs, np.zeros(40), goals, np.zeros(40), None, None, np.ones(40))
    agent = agentzoo.DQNAgent(3, 1, loss="huber", gradient_clip=0.3, learning_rate=0.05)
    agent.adopt({"q": network})
    agent.update(batch, 5)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, use_bias=False)])
    model.set_weights([start])
    model.compile(keras.optimizers.Adam(0.05, epsilon=1e-8, global_clipnorm=0.3), "huber")
    model.fit(inputs, goals, batch_size=8, shuffle=False, verbose=0)
    np.testing.assert_allclose(network.layers[0].weights[0], model.get_weights()[0], atol=1e-5)


def test_the_quantile_loss_by_hand():
    loss = losses.td_loss(np.array([[0.0, 2.0]], np.float32), np.array([[0.5, 4.0]], np.float32), losses.huber)
    assert float(loss[0]) == pytest.approx((0.25 * 0.125 + 0.25 * 3.5 + 0.25 * 1.0 + 0.75 * 1.5) / 4)


OBSERVATIONS = {
    "Huge": spaces.Box(5e6, 5.1e6, (3,)),
    "Tiny": spaces.Box(0, 1e-6, (2, 2), np.float64),
    "Scalar": spaces.Box(-1, 1, ()),
    "Image": spaces.Box(0, 255, (20, 18, 3), np.uint8),
    "ChannelsFirst": spaces.Box(0, 1, (1, 16, 16)),
    "Offset": spaces.Discrete(50, start=-7),
    "Nested": spaces.Dict(
        a=spaces.Tuple([spaces.MultiDiscrete([3, 4], start=[1, -2]), spaces.MultiBinary([2, 2])]),
        b=spaces.Dict(c=spaces.Box(-900, 900, (2,))),
    ),
}
ACTIONS = {
    "Start": (spaces.Discrete(3, start=5), (5, 7)),
    "MultiDiscrete": (spaces.MultiDiscrete([2, 3], start=[-1, 1]), ([-1, 3], [0, 2])),
    "MultiBinary": (spaces.MultiBinary(3), ([1, 0, 1], [0, 1, 1])),
}


@pytest.mark.parametrize("name", [*OBSERVATIONS, *ACTIONS])
def test_any_space_trains_with_no_settings(name):
    action_space, answers = ACTIONS.get(name, (None, (0, 1)))
    env = register_cue(name, OBSERVATIONS.get(name, spaces.MultiBinary(8)), action_space, answers=answers)
    result = agentzoo.train(env, "dqn", steps=1700)
    assert agentzoo.act(env, "dqn", weights=result.weights, episodes=20).mean_return == 1


def test_history_recalls_what_is_no_longer_shown():
    env = register_cue("Recall", spaces.Discrete(3), cues=[0, 1, 2], delay=2)
    learned = trained(env, history=3, steps=3000)
    learned.save("recall.h5")
    assert agentzoo.act(env, "dqn", weights="recall.h5", episodes=20).mean_return == 1  # in a batch
    assert agentzoo.act(env, "dqn", weights="recall.h5", episodes=20, epsilon=1e-9).mean_return == 1  # one by one


@pytest.mark.parametrize("settings", [{}, {"dueling": True, "quantiles": 4}])
def test_a_users_own_keras_network_learns(settings):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(24, "tanh", name="mine"), keras.layers.Dropout(0.5), keras.layers.Dense(2)]
    model = keras.Sequential([keras.Input((4,)), *layers[: 2 if settings else 3]])
    learned = trained("test/Chain-v0", network=model, gamma=0.8, epsilon=1.0, steps=8000, **settings)
    assert learned.network.find("mine").config["activation"] == "tanh"
    np.testing.assert_allclose([learned.q_values(state) for state in range(4)], chain_values(0.8), atol=0.03)


def test_continuous_actions_are_refused_naming_the_agents_that_fit(zoo):
    message = zoo("train --env Pendulum-v1 --agent dqn", status=2).stderr
    assert "continuous" in message and "random" in message and not Path("data").exists()


def test_training_goes_on_from_given_weights():
    first = agentzoo.train("test/Chain-v0", "rainbow", steps=1500, **QUICK)
    second = agentzoo.train("test/Chain-v0", "dqn", steps=1200, weights=first.weights, learning_rate=1e-6)
    before, after = (load_network(result.weights)(np.eye(4)) for result in (first, second))
    assert 0 < np.abs(before - after).max() < 0.05
