"""Each part of a Dict or Tuple observation gets an encoder of its own."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import agentzoo
from agentzoo.learning.backend.startup import keras
from agentzoo.models import load_network


class Both(gymnasium.Env):
    """The answer is which half of the picture is lit, turned round by the number's sign."""

    observation_space = spaces.Dict(
        picture=spaces.Box(0, 255, (16, 16, 3), np.uint8), number=spaces.Box(-1, 1, (1,)), hint=spaces.Text(5)
    )

    def __init__(self, continuous=False):
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (side, sign), picture = self.np_random.integers(2, size=2), np.zeros((16, 16, 3), np.uint8)
        picture[:, 8 * side :][:, :8] = 255
        self.answer, self.shown = side ^ sign, {"picture": picture, "number": np.float32([sign - 0.5]), "hint": "none"}
        return self.shown, {}

    def step(self, action):
        return self.shown, float((np.ravel(action)[0] > 0) == self.answer), True, False, {}


gymnasium.register("test/Both-v0", Both, disable_env_checker=True)


@pytest.mark.parametrize(
    "agent", ["dqn", "ppo", pytest.param("pqn", marks=pytest.mark.slow), pytest.param("sac", marks=pytest.mark.slow)]
)
def test_a_task_that_needs_the_picture_and_the_number_is_solved(agent, caplog):
    arguments = {"continuous": agent == "sac"}
    run = agentzoo.train(
        "test/Both-v0", agent, steps=5000 if agent == "ppo" else 2000, hidden=(32,), env_args=arguments
    )
    assert "does not see the observation's hint" in caplog.text
    assert agentzoo.act("test/Both-v0", agent, weights=run.weights, episodes=30, env_args=arguments).mean_return == 1
    network = load_network(run.weights)
    assert network.has_convolutions and network.inputs == {"observation_picture": (16, 16, 3), "observation": (1,)}
    inputs = {name: np.random.default_rng(0).random((2, *shape), np.float32) for name, shape in network.inputs.items()}
    theirs = keras.saving.load_model(run.weights, compile=False)(inputs)
    keras.tree.map_structure(lambda *both: np.testing.assert_allclose(*both, atol=1e-4), network(inputs), theirs)


def test_minigrid_trains_with_its_codes_embedded():
    pytest.importorskip("minigrid")
    run = agentzoo.train("MiniGrid-Empty-5x5-v0", "ppo", steps=200, hidden=(8,), eval_every=0)
    assert load_network(run.weights).find("observation_image_embedding")
