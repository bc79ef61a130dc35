"""Keras on TensorFlow, Keras on JAX and JAX by itself make the same updates."""

import os
import subprocess
import sys

import numpy as np
import pytest

ROUNDS = """
import sys, numpy as np, agentzoo
from gymnasium.spaces import Box
small = {"hidden": (8,), "batch_size": 4, "train_every": 12, "num_envs": 1, "precision": "float32", "seed": 0}
small["backend"] = sys.argv[2]
replay = small | {"learning_starts": 0, "updates": 3}
agents = [
    agentzoo.RainbowAgent(5, 2, quantiles=3, **replay),
    agentzoo.DQNAgent(Box(0, 1, (16, 16)), 2, layer_norm=True, overlap=False, **replay),
    agentzoo.PPOAgent(5, 3, recurrent=True, state_size=4, sequence_length=2, epochs=2, **small),
    agentzoo.PPOAgent(5, Box(-1, 1, (2,)), epochs=2, **small),
    agentzoo.SACAgent(5, Box(-1, 1, (2,)), **replay),
]
weights = []
for agent in agents:
    frames = np.random.default_rng(0).random((25, *agent.observation_space.shape), np.float32)
    for now, then in zip(frames, frames[1:]):
        agent.observe(now, agent.act(now), now.mean(), then, False, False)
    assert agent.updates
    outputs = agent.network(frames)
    weights += outputs.values() if isinstance(outputs, dict) else [outputs]
np.save("-".join(sys.argv[1:]), np.concatenate(weights, None))
assert sys.argv[1] == sys.modules["keras"].backend.backend()
"""


@pytest.mark.slow
def test_jax_makes_the_same_updates():
    ways = [("tensorflow", "keras"), ("jax", "keras"), ("tensorflow", "auto")]
    for way in ways:
        subprocess.run([sys.executable, "-c", ROUNDS, *way], env=os.environ | {"KERAS_BACKEND": way[0]}, check=True)
    first, *others = (np.load("-".join(way) + ".npy") for way in ways)
    for other in others:
        np.testing.assert_allclose(other, first, atol=5e-4)
