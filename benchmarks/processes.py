"""async-q on CartPole, and what a second process gives on a slow simulator."""

import tempfile
import time

import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

import agentzoo


class SlowPole(CartPoleEnv):
    """Each step burns a millisecond of processor time."""

    def step(self, action):
        until = time.thread_time() + 1e-3
        while time.thread_time() < until:
            pass
        return super().step(action)


def train(env, agent, **options):
    with tempfile.TemporaryDirectory() as folder:
        return agentzoo.train(env, agent, out=folder, **options)


def rate(agent, **settings):
    result = train("SlowPole-v0", agent, time=15, eval_every=0, **settings)
    return result.steps / result.seconds


if __name__ == "__main__":
    gymnasium.register("SlowPole-v0", SlowPole, max_episode_steps=500)
    one, two = (rate("async-q", actors=count) for count in (1, 2))
    print(f"async-q: {one:.0f} steps/s with one actor, {two:.0f} with two: {two / one:.2f}×", flush=True)
    one, two = (rate("pqn", workers=count) for count in (0, 2))
    print(f"pqn: {one:.0f} steps/s without workers, {two:.0f} with two: {two / one:.2f}×", flush=True)
    for seed in range(5):
        run = train("CartPole-v1", "async-q", target=475, seed=seed)
        print(
            f"CartPole, seed {seed}: reached {run.target_reached}, {run.steps:,} steps, {run.seconds:.0f} s", flush=True
        )
