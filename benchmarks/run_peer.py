"""Train one peer's DQN with the Zoo's settings and print the outcome as JSON.

    run_peer.py sb3|sbx ENV SEED [STEPS]

With STEPS it does that much work; without, it trains until it meets the environment's target.
"""

import importlib
import json
import os
import sys
import time

import gymnasium
import numpy as np
import torch
from rl_zoo import HIDDEN, SETTINGS, STEPS, TARGETS
from stable_baselines3.common.callbacks import BaseCallback

CHECK_EVERY = 2000
UNBOUNDED = 10_000_000


class StopAtTarget(BaseCallback):
    """Stops once 100 fresh episodes meet the target, checked when ten do, each set as one batch."""

    def __init__(self, env_id, seed):
        super().__init__()
        self.target = TARGETS[env_id]
        self.next_seed = 1_000_000 * (seed + 1)
        self.screening, self.confirming = (gymnasium.make_vec(env_id, size) for size in (10, 100))
        self.reached = False

    def meets_target(self, envs):
        observations, _ = envs.reset(seed=self.next_seed)
        self.next_seed += envs.num_envs
        returns, playing = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
        while playing.any():
            actions, _ = self.model.policy.predict(observations, deterministic=True)
            observations, rewards, terminated, truncated, _ = envs.step(actions)
            returns += rewards * playing
            playing &= ~(terminated | truncated)
        return bool(returns.mean() >= self.target)

    def _on_step(self):
        if self.num_timesteps % CHECK_EVERY == 0:
            self.reached = self.meets_target(self.screening) and self.meets_target(self.confirming)
        return not self.reached


def main(peer, env_id, seed, steps=None):
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    library = importlib.import_module({"sb3": "stable_baselines3", "sbx": "sbx"}[peer])
    zoo = SETTINGS[env_id]
    # A race may outlast the Zoo's step count; ε still anneals over the Zoo's number of steps.
    total, horizon = (steps, steps) if steps else (UNBOUNDED, STEPS[env_id])
    started = time.perf_counter()
    model = library.DQN(
        "MlpPolicy",
        env_id,
        seed=seed,
        policy_kwargs={"net_arch": HIDDEN},
        learning_rate=zoo["learning_rate"],
        batch_size=zoo["batch_size"],
        buffer_size=zoo["buffer_size"],
        learning_starts=zoo["learning_starts"],
        gamma=zoo["gamma"],
        target_update_interval=zoo["target_every"],
        train_freq=zoo["train_every"],
        gradient_steps=zoo["updates"],
        exploration_fraction=zoo["epsilon_fraction"] * horizon / total,
        exploration_final_eps=zoo["epsilon_final"],
    )
    stopper = None if steps else StopAtTarget(env_id, seed)
    model.learn(total, callback=stopper)
    outcome = {
        "steps": model.num_timesteps,
        "updates": model._n_updates,
        "seconds": time.perf_counter() - started,
        "target_reached": bool(stopper and stopper.reached),
    }
    print(json.dumps(outcome))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
