"""Train one peer to a task's target, as `agentzoo train --target` judges that. Each evaluation prints a line.

suite_peer.py LIBRARY/ALGORITHM ENV SEED
"""

import importlib
import json
import sys
import time

STARTED = time.perf_counter()
import gymnasium  # noqa: E402
import numpy as np  # noqa: E402
from suite_tasks import TASKS, settings_for  # noqa: E402

UNBOUNDED, DEFAULT_HORIZON, RLTOOLS_STEPS = 100_000_000, 100_000, 1_000_000
FIRST_EVALUATION, GROWTH, EVALUATION_SHARE = 1000, 1.15, 0.2


def make(env_id):
    env = gymnasium.make(env_id, disable_env_checker=True)
    if TASKS[env_id].module == "minigrid":
        return importlib.import_module("minigrid.wrappers").FlatObsWrapper(env)
    return env if env.observation_space.shape and len(env.observation_space.shape) == 1 else flattened(env)


def flattened(env):
    return gymnasium.wrappers.DtypeObservation(gymnasium.wrappers.FlattenObservation(env), np.float32)


class Judge:
    """Ten fresh episodes, then twenty, then eighty: the last hundred must meet the target."""

    def __init__(self, make_env, target, seed):
        self._make, self._target, self._seed = make_env, target, 1_000_000 * (seed + 1)
        self._envs, self._due, self._spent = {}, FIRST_EVALUATION, 0.0

    def is_reached(self, steps, predict):
        started = time.perf_counter()
        if steps < self._due or self._spent > EVALUATION_SHARE * (started - STARTED):
            return False
        self._due, returns = steps * GROWTH, self._returns(10, predict)
        if returns.mean() >= self._target:
            returns = self._returns(20, predict)
            if returns.mean() >= self._target:
                returns = np.append(returns, self._returns(80, predict))
        now, reached = time.perf_counter(), bool(returns.mean() >= self._target)
        self._spent += now - started
        print(
            json.dumps({"steps": steps, "seconds": now - STARTED, "score": returns.mean(), "reached": reached}),
            flush=True,
        )
        return reached

    def _returns(self, count, predict):
        envs = self._envs[count] = self._envs.get(count) or [self._make() for _ in range(count)]
        seen = np.array([env.reset(seed=self._seed + i)[0] for i, env in enumerate(envs)])
        self._seed += count
        returns, playing, state = np.zeros(count), set(range(count)), None
        while playing:
            actions, state = predict(seen, state)
            for i in sorted(playing):
                seen[i], reward, terminated, truncated, _ = envs[i].step(actions[i])
                returns[i] += reward
                playing -= {i} if terminated or truncated else set()
        return returns


def falling(start, horizon, total):
    return lambda remaining: start * max(1 - (1 - remaining) * total / horizon, 0.1)


def build(library, algorithm, env_id, seed, total=UNBOUNDED, hidden=None):
    """A model that is to learn for `total` steps, and its VecNormalize if it has one."""
    import torch
    from stable_baselines3.common import env_util, vec_env

    settings = settings_for(algorithm, env_id)
    envs = env_util.make_vec_env(lambda: make(env_id), settings.pop("n_envs", 1), seed)
    scaling = vec_env.VecNormalize(envs, gamma=settings.get("gamma", 0.99)) if settings.pop("normalize", 0) else None
    horizon = min(settings.pop("horizon", DEFAULT_HORIZON), total)
    if hidden:
        settings["policy_kwargs"] = settings.get("policy_kwargs", {}) | {"net_arch": list(hidden)}
    settings |= {name: falling(settings[name], horizon, total) for name in settings.pop("falling", ())}
    if algorithm == "DQN":
        settings["exploration_fraction"] = settings.get("exploration_fraction", 0.1) * horizon / total
    if "activation_fn" in (network := settings.get("policy_kwargs", {})):
        network["activation_fn"] = importlib.import_module("jax.nn").relu if library == "sbx" else torch.nn.ReLU
    if library == "sbx" and settings.pop("use_sde", False):  # it has no such noise, whose scale this sets
        network.pop("log_std_init", None)
    policy = "MlpLstmPolicy" if "Recurrent" in algorithm else "MlpPolicy"
    model = getattr(importlib.import_module(library), algorithm)(policy, scaling or envs, seed=seed, **settings)
    return model, scaling


def run_baselines(library, algorithm, env_id, seed):
    import torch
    from stable_baselines3.common import callbacks

    torch.set_num_threads(1)
    model, scaling = build(library, algorithm, env_id, seed)
    judge = Judge(lambda: make(env_id), TASKS[env_id].target, seed)

    def predict(seen, state):
        return model.policy.predict(scaling.normalize_obs(seen) if scaling else seen, state, deterministic=True)

    model.learn(UNBOUNDED, callbacks.ConvertCallback(lambda *_: not judge.is_reached(model.num_timesteps, predict)))


def run_rltools(env_id, seed):
    from rltools import SAC

    def make_env():
        env = gymnasium.wrappers.RescaleAction(make(env_id), -1, 1)
        env.reset(seed=seed)
        return env

    state = SAC(make_env, enable_evaluation=False, STEP_LIMIT=RLTOOLS_STEPS).State(seed)
    judge = Judge(make_env, TASKS[env_id].target, seed)
    for steps in range(RLTOOLS_STEPS):
        state.step()
        if judge.is_reached(steps, lambda seen, _: ([state.action(row) for row in seen], None)):
            break


def main(peer, env_id, seed):
    if TASKS[env_id].module:
        importlib.import_module(TASKS[env_id].module)
    library, algorithm = peer.split("/")
    run_rltools(env_id, int(seed)) if library == "rltools" else run_baselines(library, algorithm, env_id, int(seed))


if __name__ == "__main__":
    main(*sys.argv[1:])
