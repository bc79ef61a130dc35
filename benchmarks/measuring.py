"""Run a command on chosen cores, time it, and keep the outcome in results.json."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # benchmarks share the references in `support`

RESULTS = Path(__file__).with_name("results.json")
PAGE = Path(__file__).parents[1] / "docs/performance.md"
ZOO = str(Path(sys.executable).with_name("agentzoo"))


def timed(command, cores=None, limit=None):
    """Return the JSON that the command prints, plus `wall`: its whole-process seconds."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    started = time.perf_counter()
    try:
        done = subprocess.run(
            [str(part) for part in command],
            capture_output=True,
            text=True,
            timeout=limit,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
    except subprocess.TimeoutExpired:
        return {"wall": limit, "target_reached": False}
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    return {**json.loads(done.stdout or "{}"), "wall": time.perf_counter() - started}


def seconds_and_megabytes(command):
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def batched_steps_per_second(env, games=1024, steps=2000, **arguments):
    import gymnasium
    import numpy as np

    envs = gymnasium.make_vec(f"agentzoo:{env}", games, **arguments)
    actions = np.random.default_rng(0).integers(envs.single_action_space.n, size=(steps, games))
    envs.reset(seed=0)
    envs.step(actions[0])
    started = time.perf_counter()
    for row in actions:
        envs.step(row)
    return games * steps / (time.perf_counter() - started)


def load_results():
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def record(key, value):
    """Save after every run, so that a long benchmark can be stopped and taken up in parts."""
    print(key, value, flush=True)
    lines = (f" {json.dumps(k)}: {json.dumps(v)}" for k, v in sorted({**load_results(), key: value}.items()))
    RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_table(name, rows):
    """Between the marks of that name in docs/performance.md. The first row is the head."""
    head, *rows = rows
    print(text := "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows]))
    marks = f"(<!-- {name} -->\n).*?(<!-- /{name} -->)"
    PAGE.write_text(re.sub(marks, rf"\g<1>{text}\n\g<2>", PAGE.read_text("utf-8"), flags=re.DOTALL), "utf-8")
