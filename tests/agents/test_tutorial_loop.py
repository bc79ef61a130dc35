"""The agent as people drive it by hand."""

import gymnasium
import numpy as np
import pytest
from support.small_envs import NEXT, PAY, chain_values

import agentzoo
from agentzoo.learning.backend.startup import keras


def test_the_loop_learns_cartpole_and_the_file_plays_it():
    env, agent = gymnasium.make("CartPole-v1"), agentzoo.DQNAgent(4, 2, seed=0)
    assert agent.epsilon == 1 and agent.replay(32) is None
    scores = []
    while max(scores, default=0) < 200 and agent.steps < 15_000:
        state, done, score = env.reset(seed=len(scores))[0].reshape(1, 4), False, 0
        while not done:
            action = agent.act(state)
            next_state, reward, terminated, truncated, _ = env.step(action)
            agent.remember(state, action, reward, next_state.reshape(1, 4), terminated, truncated=truncated)
            loss = agent.replay(32)
            state, done, score = next_state.reshape(1, 4), terminated or truncated, score + reward
        scores.append(score)
    assert max(scores) >= 200 and agent.epsilon < 0.9 and loss > 0 and len(agent.memory) == sum(scores)

    agent.save("cartpole.h5")
    again = agentzoo.DQNAgent(4, 2)
    again.load("cartpole.h5")
    assert again.epsilon == 0
    np.testing.assert_array_equal(again.q_values(state), agent.q_values(state))
    np.testing.assert_allclose(agent.model(state)[0], agent.q_values(state), rtol=1e-4)
    assert agentzoo.act("CartPole-v1", "dqn", weights="cartpole.h5", episodes=5).mean_return > 60


def test_a_fixed_set_of_unordered_transitions_reaches_the_optimum():
    agent = agentzoo.DQNAgent(4, 2, seed=0, gamma=0.8, hidden=(32,), learning_rate=3e-3, target_every=40)
    for state, action in np.ndindex(4, 2):
        following = NEXT[state, action]
        agent.remember(np.eye(4)[state], action, PAY[state, action], np.eye(4)[following], following < 0)
    for _ in range(1500):
        agent.replay(8)
    np.testing.assert_allclose([agent.q_values(row) for row in np.eye(4)], chain_values(0.8), atol=0.02)


@pytest.mark.parametrize("kind", [agentzoo.DQNAgent, agentzoo.PQNAgent])
def test_a_game_that_calls_us_is_learned(kind):
    agent, rng, frame = (kind(2, 2, seed=0, horizon=4000, train_every=128), np.random.default_rng(0), np.zeros(2))
    wins = []
    for _ in range(2500):
        frame[:] = np.eye(2)[cue := rng.integers(2)]  # one buffer, as a screen grabber has
        wins.append(agent.step(frame) == cue)
        frame[:] = 0
        agent.step(frame, reward=float(wins[-1]), terminal=True)
    assert np.mean(wins[:100]) < 0.7 and np.mean(wins[-200:]) > 0.95


def fixed_values(values, **settings):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(len(values), use_bias=False)])
    model.set_weights([np.array([values])])
    return agentzoo.DQNAgent(1, len(values), seed=0, network=model, **settings)


@pytest.mark.parametrize(
    "settings, shares",
    [
        ({"policy": "greedy"}, [0, 0, 1]),
        ({"policy": "epsilon-greedy", "epsilon": 0.3}, [0.1, 0.1, 0.8]),
        ({"policy": "boltzmann", "temperature": 2.0}, np.exp([0, 0.5, 1]) / np.exp([0, 0.5, 1]).sum()),
    ],
)
def test_each_policy_draws_actions_in_its_known_shares(settings, shares):
    actions = fixed_values([0.0, 1.0, 2.0], **settings).act_batch(np.ones((20_000, 1)))
    np.testing.assert_allclose(np.bincount(actions, minlength=3) / 20_000, shares, atol=0.01)


def test_an_action_is_held_for_action_repeat_steps():
    agent = agentzoo.DQNAgent(1, 50, seed=0, action_repeat=3)
    actions = np.array([agent.act([0.0]) for _ in range(12)]).reshape(4, 3)
    assert (actions == actions[:, :1]).all() and len(set(actions[:, 0])) > 1


def test_setting_epsilon_and_the_models_weights_takes_effect():
    agent = fixed_values([0.0, 1.0])
    agent.epsilon = 0.0
    assert agent.act([1.0]) == 1
    agent.model.set_weights([np.array([[1.0, 0.0]])])
    assert agent.act([1.0]) == 0


def test_mistakes_are_named():
    agent = agentzoo.DQNAgent(4, 2)
    with pytest.raises(ValueError, match=r"shape is \(5,\)"):
        agent.act(np.zeros(5))
    with pytest.raises(ValueError, match="2 is not one of"):
        agent.remember(np.zeros(4), 2, 0.0, np.zeros(4), False)
    with pytest.raises(agentzoo.ZooError, match="reward is not finite"):
        agent.remember(np.zeros(4), 1, np.nan, np.zeros(4), False)
    with pytest.raises(ValueError, match="Did you mean learning_rate"):
        agentzoo.DQNAgent(4, 2, learnig_rate=0.1)
    assert len(agent.memory) == 0
