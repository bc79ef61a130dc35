"""What 52 installed plugins cost at start-up, and Stable-Baselines3 through agentzoo beside itself."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import timed

import agentzoo
from agentzoo.registry.generate import generate_plugin

ZOO = [sys.executable, "-m", "agentzoo"]
COMMANDS = {"envs list": ["envs", "list"], "one snake game": ["act", "--env", "snake-v0", "--agent", "dqn"]}
ROUNDS, PPO_ROUNDS, PPO_STEPS = 11, 3, 20_480
PLAIN_PPO = f"""
import json, time, torch, torch._dynamo, stable_baselines3 as sb3
torch.set_num_threads(1)
model = sb3.PPO("MlpPolicy", "CartPole-v1", seed=0)
started = time.perf_counter()
model.learn({PPO_STEPS})
print(json.dumps(dict(seconds=time.perf_counter() - started)))
"""


def install_plugins(folder):
    """Fifty generated plugins, then one that raises on import and one that exits."""
    for number in range(52):
        name = f"extra{number}"
        generate_plugin(name)
        package = Path(name, "src", name).rename(folder / name)
        if number >= 50:
            (package / "__init__.py").write_text(("raise RuntimeError", "raise SystemExit")[number - 50])
        (info := folder / f"{name}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        points = {"agents": f"agent:Extra{number}Agent", "envs": "envs:register", "presets": "presets"}
        groups = (f"[agentzoo.{group}]\n{name} = {name}.{point}\n" for group, point in points.items())
        (info / "entry_points.txt").write_text("".join(groups))


def seconds(arguments, path):
    started = time.perf_counter()
    subprocess.run([*ZOO, *arguments], env=os.environ | {"PYTHONPATH": str(path)}, check=True, capture_output=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        (crowded := Path(scratch, "site")).mkdir()
        install_plugins(crowded)
        for label, command in COMMANDS.items():
            pairs = [(seconds(command, ""), seconds(command, crowded)) for _ in range(ROUNDS)]
            alone, among = map(statistics.median, zip(*pairs, strict=True))
            print(f"{label}: {alone:.3f} s, and {among:.3f} s with 52 plugins: {among / alone:.2f}×", flush=True)
        ours = [*ZOO, "train", "--env", "CartPole-v1", "--agent", "sb3-ppo", "--steps", PPO_STEPS, "--json"]
        both = [*ours, "--set", "eval_every=0"], [sys.executable, "-c", PLAIN_PPO]
        pairs = [[timed(command)["seconds"] for command in both] for _ in range(PPO_ROUNDS)]
        print("PPO: {:.1f} s here, {:.1f} s in plain SB3".format(*map(statistics.median, zip(*pairs, strict=True))))
        run = agentzoo.train("Pendulum-v1", "sb3-sac", target=-200)
        score = agentzoo.act("Pendulum-v1", "sb3-sac", weights=run.weights, episodes=100).mean_return
        print(f"SAC: {score:.0f} on Pendulum-v1, after {run.steps:,} steps and {run.seconds:.0f} s")
