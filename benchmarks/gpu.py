"""Training on JAX, on the GPU and on the same machine's CPU: steps a second once all is compiled.

gpu.py [SECONDS]   for each case on each device; it needs jax[cuda] and the mujoco extra
"""

import json
import os
import sys
import tempfile

from measuring import timed

CASES = [
    ("Hopper-v5", "ppo", {}),
    ("Hopper-v5", "sac", {}),
    ("Hopper-v5", "sac", {"hidden": "256,256", "batch_size": 256}),
    ("Hopper-v5", "sac", {"hidden": "1024,1024", "batch_size": 1024}),
    ("ALE/Pong-v5", "dqn", {"learning_starts": 1000}),
    ("ALE/Pong-v5", "pqn", {}),
    ("ALE/Pong-v5", "ppo", {}),
]
UNBOUNDED = 10**7


def run(case, device, seconds):
    import agentzoo

    (env, agent, settings), marks = CASES[int(case)], []

    def mark(run):
        marks.extend([(run.steps, run.seconds)] * bool(run.agent.updates))
        if len(marks) > 2 and marks[-1][1] > marks[1][1] + float(seconds):
            (first, start), (last, end) = marks[1], marks[-1]
            print(json.dumps({"rate": (last - first) / (end - start), "first_update": marks[0][1]}))
            sys.exit()

    with tempfile.TemporaryDirectory() as folder:
        agentzoo.train(
            env, agent, steps=UNBOUNDED, eval_every=0, device=device, out=folder, on_progress=mark, **settings
        )


def main(seconds=10):
    os.environ["KERAS_BACKEND"] = "jax"
    for number, case in enumerate(CASES):
        for device in ("cpu", "gpu"):
            found = timed([sys.executable, __file__, "run", number, device, seconds])
            print(*case, f"{device}: {found['rate']:,.0f} steps/s, from {found['first_update']:.1f} s", flush=True)


if __name__ == "__main__":
    run(*sys.argv[2:]) if sys.argv[1:2] == ["run"] else main(*sys.argv[1:])
