"""The same network, batch and number of updates beside SBX and Stable-Baselines3, each on its better number of cores.

same_work.py [--peer-python PYTHON] [--only SIDE ...]   it rewrites the table in docs/performance.md
"""

import argparse
import itertools
import json
import os
import sys
import tempfile
import time
import timeit

import gymnasium
import numpy as np
from measuring import load_results, record, timed, write_table
from rl_zoo import SETTINGS
from suite_tasks import settings_for

#: With RL Zoo's settings. Each has its steps and its hidden layers.
CASES = {
    "DQN CartPole-v1": (50_000, (256, 256)),
    "DQN Acrobot-v1": (20_000, (256, 256)),
    "PPO CartPole-v1": (102_400, (64, 64)),
    "PPO LunarLander-v3": (131_072, (64, 64)),
    "SAC Pendulum-v1": (4000, (256, 256)),
}
SIDES = {"agentzoo": "agentzoo", "sbx": "SBX", "stable_baselines3": "SB3"}
OUR_NAMES = {"n_envs": "num_envs", "n_epochs": "epochs", "ent_coef": "entropy_weight", "train_freq": "train_every"}
OUR_NAMES |= {"gradient_steps": "updates"}
PLAIN = {"normalize": False, "history": 1, "layer_norm": False, "eval_every": 0, "workers": 0}
PLAIN_REPLAY = {"num_envs": 1, "n_step": 1, "scouts": 0, "learning_rate_final": "none", "reward_scale": 1}


def our_settings(algorithm, env):
    if algorithm == "DQN":
        return SETTINGS[env] | PLAIN | PLAIN_REPLAY | {"double": False, "dueling": False, "loss": "huber"}
    settings = {OUR_NAMES.get(name, name): value for name, value in settings_for(algorithm, env).items()}
    if algorithm == "PPO":
        settings["train_every"] = settings.pop("n_steps") * settings["num_envs"]
    settings = {name: value for name, value in settings.items() if name not in ("falling", "horizon")}
    return settings | PLAIN | (PLAIN_REPLAY if algorithm == "SAC" else {})


def run_ours(case):
    (algorithm, env), (steps, hidden) = case.split(), CASES[case]
    settings = our_settings(algorithm, env) | {"hidden": ",".join(map(str, hidden))}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder  # so that it compiles, as the peers do
        command = [sys.executable, "-m", "agentzoo", "train", "--env", env, "--agent", algorithm.lower(), "--no-preset"]
        command += [f"--set={name}={value}" for name, value in settings.items()]
        return timed([*command, "--steps", steps, "--out", f"{folder}/run", "--json"])


def run_peer(library, case):
    import torch
    from suite_peer import build

    (algorithm, env), (steps, hidden) = case.split(), CASES[case]
    __import__(library)
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    started = time.perf_counter()
    model, _ = build(library, algorithm, env, 0, steps, hidden)
    model.learn(steps)
    print(json.dumps({"steps": model.num_timesteps, "seconds": time.perf_counter() - started}))


def floor(case, updates):
    """Seconds that the updates' matrix products take at the best rate of BLAS on both cores."""
    (algorithm, env), (_, hidden) = case.split(), CASES[case]
    made = gymnasium.make(env)
    seen, done = map(gymnasium.spaces.flatdim, (made.observation_space, made.action_space))
    weights = sum(rows * columns for rows, columns in itertools.pairwise((seen, *hidden, done)))
    passes = {"DQN": 4, "PPO": 6, "SAC": 16}[algorithm]  # forward is one, and backward two, for each network
    square = np.ones((2000, 2000), np.float32)
    rate = len(square) ** 3 / min(timeit.repeat(lambda: square @ square, number=1))
    return updates * our_settings(algorithm, env)["batch_size"] * weights * passes / rate


def measure(case, side, peer_python):
    if side == "agentzoo":
        outcome = run_ours(case)
        outcome["floor"] = floor(case, outcome["updates"])
    else:
        runs = [timed([peer_python, __file__, "run_peer", side, case], cores) for cores in (1, 2)]
        outcome = min(runs, key=lambda run: run["seconds"])
    kept = {key: round(outcome[key], 2) for key in ("steps", "updates", "seconds", "floor") if key in outcome}
    record(f"work/{case}/{side}", kept)


def table():
    yield ["", "steps", "updates", *(f"{name}, s" for name in SIDES.values()), "× SBX", "× SB3", "floor, s"]
    for case in CASES:
        ours, *theirs = runs = [load_results()[f"work/{case}/{side}"] for side in SIDES]
        ratios = [ours["steps"] / ours["seconds"] * run["seconds"] / run["steps"] for run in theirs]
        cells = [f"{ours['steps']:,}", f"{ours['updates']:,}", *(f"{run['seconds']:.1f}" for run in runs)]
        yield [case, *cells, *(f"**{ratio:.1f}**" for ratio in ratios), f"{ours['floor']:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has sbx-rl and box2d")
    parser.add_argument("--only", nargs="*", choices=SIDES, default=list(SIDES), help="keep the others' results")
    given = parser.parse_args()
    for case, side in itertools.product(CASES, given.only):
        measure(case, side, given.peer_python)
    write_table("work", table())


if __name__ == "__main__":
    run_peer(*sys.argv[2:]) if sys.argv[1:2] == ["run_peer"] else main()
