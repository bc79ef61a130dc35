"""A snake agent that has learned nothing."""

import agentzoo
from agentzoo_snake.agent import SnakeAgent


def untrained_weights(path):
    shipped = agentzoo.load_agent("snake", "snake-v0")
    design = {name: getattr(shipped.settings, name) for name in ("hidden", "layer_norm", "normalize")}
    agent = SnakeAgent(shipped.observation_space, shipped.action_space, seed=0, **design)
    agent.origin.env, agent.origin.env_args = shipped.origin.env, shipped.origin.env_args
    agent.save(path)
    return path
