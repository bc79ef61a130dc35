"""TensorFlow and JAX make the same updates."""

import os
import subprocess
import sys

import numpy as np
import pytest

ROUNDS = """
import sys, numpy as np, agentzoo
from gymnasium.spaces import Box
small = {"hidden": (8,), "batch_size": 4, "train_every": 12, "num_envs": 1, "precision": "float32", "seed": 0}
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
np.save(sys.argv[1], np.concatenate(weights, None))
assert sys.argv[1] == sys.modules["keras"].backend.backend()
"""


@pytest.mark.slow
def test_jax_makes_the_same_updates():
    pytest.importorskip("jax")
    for name in ("jax", "tensorflow"):
        subprocess.run([sys.executable, "-c", ROUNDS, name], env=os.environ | {"KERAS_BACKEND": name}, check=True)
    np.testing.assert_allclose(np.load("jax.npy"), np.load("tensorflow.npy"), atol=5e-4)
