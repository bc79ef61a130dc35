"""The shipped weights, on seeds that played no part in training or choosing them."""

import gymnasium
import numpy as np
import pytest
from support.tables import blackjack_values, table_values

import agentzoo
from agentzoo.learning.backend.startup import keras
from agentzoo.models import load_network
from agentzoo.models.files import read_model
from agentzoo.registry.presets import shipped

PRESETS = {preset.weights.name: preset for preset, source in shipped() if source == "agentzoo"}


def test_snake_is_played_superbly():
    metrics = agentzoo.act("snake-v0", "dqn", episodes=300).metrics
    assert metrics["length"] >= 55 and metrics["looped"] < 0.01


@pytest.mark.parametrize(
    "env, least", [("CartPole-v1", 500), ("Acrobot-v1", -72), ("MountainCar-v0", -102), ("LunarLander-v3", 270)]
)
def test_control_tasks_are_played_well(env, least):
    if "box2d" in gymnasium.spec(env).entry_point:
        pytest.importorskip("Box2D")
    assert agentzoo.act(env, "dqn", episodes=100).mean_return >= least


@pytest.mark.parametrize("env", ["FrozenLake-v1", "Taxi-v4"])
def test_tabular_policies_are_within_two_percent_of_the_optimum(env):
    achieved, optimum = table_values(gymnasium.make(env), agentzoo.load_agent("dqn", env))
    assert achieved >= 0.98 * optimum > 0


def test_blackjack_is_near_the_optimum():
    achieved, optimum = blackjack_values(agentzoo.load_agent("dqn", "Blackjack-v1"))
    assert optimum == pytest.approx(-0.043, abs=0.001) and achieved >= optimum - 0.005


@pytest.mark.parametrize("name", PRESETS)
def test_plain_keras_gives_the_same_outputs(name):
    preset = PRESETS[name]
    network = load_network(preset.weights)
    inputs = np.random.default_rng(0).uniform(-1, 1, (20, *network.input_shape)).astype(np.float32)
    theirs = keras.models.load_model(preset.weights, compile=False)(inputs)
    np.testing.assert_allclose(network(inputs), theirs, rtol=1e-4, atol=1e-4)
    command = read_model(preset.weights).metadata["command"]
    assert command.startswith("agentzoo train ") and f" --agent {preset.agent} " in command and "--steps" in command
