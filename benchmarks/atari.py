"""Atari: speed beside Stable-Baselines3, a full replay's memory, and Pong.

atari.py speed --peer-python PYTHON [ROUNDS]   the peer needs stable-baselines3, ale-py and opencv-python-headless
atari.py memory                       needs 9 GB of memory and 8 GB of disk
atari.py pong [RUN]                   scores the shipped weights; with a run's folder, also draws its curve
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from measuring import timed

GAME = "PongNoFrameskip-v4"
#: The Zoo's 100,000 steps of warm-up are cut short, and ε is at its final value, as in most of a run.
WARM_UP, SETTLED, STEPS, EPSILON = 1000, 1400, 3000, 0.01


def past_warm_up(marks):
    (first, start), (last, end) = next(mark for mark in marks if mark[0] >= SETTLED), marks[-1]
    print(json.dumps({"rate": (last - first) / (end - start)}))


def run_peer(threads):
    import ale_py  # noqa: F401
    import torch
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    torch.set_num_threads(int(threads))
    zoo = {"learning_rate": 1e-4, "batch_size": 32, "train_freq": 4, "target_update_interval": 1000}
    zoo |= {"exploration_initial_eps": EPSILON, "exploration_final_eps": EPSILON, "buffer_size": 100_000}
    model, marks = DQN("CnnPolicy", VecFrameStack(make_atari_env(GAME), 4), learning_starts=WARM_UP, **zoo), []
    model.learn(STEPS, callback=lambda *_: not marks.append((model.num_timesteps, time.perf_counter())))
    past_warm_up(marks)


def run_ours(precision):
    import agentzoo

    marks = []
    zoo = {"num_envs": 1, "n_step": 1, "double": False, "normalize": False, "target_every": 1000, "epsilon": EPSILON}
    with tempfile.TemporaryDirectory() as folder:
        result = agentzoo.train(
            *(GAME, "dqn"),
            **{"steps": STEPS, "learning_starts": WARM_UP, "eval_every": 0, "precision": precision, "out": folder},
            on_progress=lambda run: marks.append((run.steps, time.perf_counter())),
            **zoo,
        )
    assert abs(result.updates - (STEPS - WARM_UP) / 4) <= 8
    past_warm_up(marks[:-1])  # the last mark comes after the checkpoint


def speed(_, peer_python, rounds=3):
    from agentzoo.learning.traced import has_bfloat16

    sides = {f"SB3, {threads} threads": [peer_python, __file__, "run_peer", threads] for threads in (1, 2)}
    for precision in ("float32", "bfloat16")[: 1 + has_bfloat16()]:
        sides[f"agentzoo, {precision}"] = [sys.executable, __file__, "run_ours", precision]
    rates = {name: [] for name in sides}
    for turn in range(int(rounds)):
        for name, command in sides.items():
            if not turn or rates[name][0] > 0.8 * rates["SB3, 2 threads"][0]:  # one look at a clearly worse setting
                rates[name].append(timed(command, 2)["rate"])
    peer = max(statistics.median(found) for name, found in rates.items() if name.startswith("SB3"))
    for name, found in rates.items():
        print(f"{name}: {[round(rate) for rate in found]} steps/s, {statistics.median(found) / peer:.2f}× SB3")


def memory():
    import resource

    import numpy as np
    import psutil

    from agentzoo.formats.checkpoints import read_checkpoint, write_checkpoint
    from agentzoo.learning import Replay

    num_envs, rng, process = 8, np.random.default_rng(0), psutil.Process()
    start, frames = process.memory_info().rss, rng.integers(256, size=(num_envs, 84, 84), dtype=np.uint8)

    def tell(when):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(f"{when}: {(process.memory_info().rss - start) / 1e9:.3f} GB, peak {(peak - start) / 1e9:.3f} GB")

    def make():
        return Replay(10**6, (84, 84), np.uint8, num_envs, history=4, priority_exponent=0.5)

    replay = make()
    for row in range(1, 250_001):  # an episode ends about every 500 steps, one in ten by truncation
        episode_start, terminated = rng.random(num_envs) < 2e-4, rng.random(num_envs) < 2e-3
        replay.add(frames, 0, 0, frames, terminated, episode_start)
        if row % 50 == 0:
            replay.gather(drawn := replay.draw(32, rng), 0.99, 3)
            replay.prioritise(drawn, rng.random(32))
        if row % 62_500 == 0:
            tell(f"{row * num_envs:,} frames")
    with tempfile.TemporaryDirectory() as folder:
        write_checkpoint(file := Path(folder, "checkpoint.npz"), replay.get_state())
        tell("checkpointed")
        replay = make()  # its pages are not touched yet, and the full one is let go
        replay.set_state(read_checkpoint(file))
        tell("restored")


def pong(run=None):
    import agentzoo

    played = agentzoo.act("ALE/Pong-v5", "pqn", episodes=30, seed=2 * 10**6)
    print(f"{played.mean_return:.2f} ± {played.std_return:.2f} over 30 games:", played.returns)
    assert "tensorflow" not in sys.modules
    if run:
        import pandas as pd

        from agentzoo.viewing import new_figure

        figure, axes = new_figure([["curve"]], (7, 3.4))
        episodes, scores = (pd.read_csv(Path(run, name)) for name in ("episodes.csv", "evaluations.csv"))
        axes["curve"].plot(episodes.steps / 1e6, episodes["return"].rolling(50).mean(), label="training, 50 games")
        axes["curve"].plot(scores.steps / 1e6, scores.score, "o", label="greedy play")
        axes["curve"].set(xlabel="million steps", ylabel="score", ylim=(-21, 21), title="pqn on ALE/Pong-v5")
        axes["curve"].legend(loc="lower right")
        figure.savefig(Path(__file__).parents[1] / "docs/pictures/pong-curve.png")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] else sys.exit(__doc__)
