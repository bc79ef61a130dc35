"""Seconds to a good score with no preset and no agent named, beside the peers. Each run has one core, two at a time.

suite.py --peer-python PYTHON [--seeds N] [--sides ...] [ENV ...]

It skips the runs that are in suite.json, so it can be stopped and taken up again; delete a task's to measure it anew.
"""

import argparse
import csv
import json
import os
import queue
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import write_table
from suite_tasks import TASKS, peers_for

HERE = Path(__file__).parent
RESULTS, PICTURE = HERE / "suite.json", HERE.parent / "docs/pictures/suite.png"
OURS, RLTOOLS, WARM = "agentzoo", "rltools/SAC", " warm"
RACE_SEEDS, CUT_OFF_TIMES, OUR_LIMIT, CURVE_POINTS = 3, 10, 400, 12
NAMES = {"sbx": "SBX", "stable_baselines3": "SB3", "sb3_contrib": "SB3", "rltools": "RLtools"}

results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
writing = threading.Lock()


class Runner:
    def __init__(self, peer_python):
        self._peer_python, self._cores = peer_python, queue.SimpleQueue()
        self._kept = tempfile.TemporaryDirectory()
        for core in sorted(os.sched_getaffinity(0))[:2]:
            self._cores.put(core)

    def seconds(self, env, side, seed, limit):
        """Infinity for a run that has not met the target by `limit`."""
        key = f"{env} | {side} | {seed}"
        if key not in results or not results[key]["reached"] and results[key]["limit"] < limit - 0.1:
            outcome = self._run(env, side, seed, limit)
            with writing:
                results[key] = outcome
                print(key, outcome["wall"], outcome["reached"], flush=True)
                lines = (f" {json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(results.items()))
                RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        return results[key]["wall"] if results[key]["reached"] else float("inf")

    def median(self, env, side, limit):
        """The third seed runs only as long as it could change the median."""
        first, second = sorted(self.seconds(env, side, seed, limit) for seed in range(2))
        return first if first > limit else sorted([first, second, self.seconds(env, side, 2, min(second, limit))])[1]

    def _run(self, env, side, seed, limit):
        core, task, name = self._cores.get(), TASKS[env], side.removesuffix(WARM)
        with tempfile.TemporaryDirectory() as scratch:
            caches = (
                Path(self._kept.name, f"{env}-{name}".replace("/", "-")) if name != side else Path(scratch, "caches")
            )
            command = [self._peer_python, HERE / "suite_peer.py", name, env, seed]
            if name == OURS:
                command = [
                    sys.executable,
                    "-m",
                    "agentzoo",
                    "train",
                    "--no-preset",
                    "--json",
                    "--out",
                    Path(scratch, "run"),
                ]
                command += ["--env", f"{task.module}:{env}".lstrip(":"), "--target", task.target, "--seed", seed]
            try:
                for _ in range(1 + (name != side and not caches.exists())):  # a first run fills the caches
                    caches.mkdir(exist_ok=True)
                    printed, wall = _timed([*command, *["--force"] * (name == OURS)], core, caches, limit)
            finally:
                self._cores.put(core)
            if name == OURS:
                with Path(scratch, "run/evaluations.csv").open() as file:
                    rows = list(csv.DictReader(file))
                summary = json.loads(printed or "{}")
                reached, imports = summary.get("target_reached", False), wall - summary.get("seconds", wall)
            else:
                rows, imports = [json.loads(line) for line in printed.splitlines() if line.startswith("{")], 0
                reached = any(row["reached"] for row in rows)
        curve = [[round(float(row["seconds"]) + imports, 1), float(f"{float(row['score']):.3g}")] for row in rows]
        outcome = {"wall": round(wall, 1), "reached": reached, "limit": round(limit, 1)}
        return outcome | {"curve": curve[:: -(len(curve) // CURVE_POINTS + 1)][::-1] if seed == 0 else []}


def _timed(command, core, caches, limit):
    variables = os.environ | dict.fromkeys(("XDG_CACHE_HOME", "TMPDIR"), str(caches)) | {"PYTHONPATH": str(HERE)}
    started = time.perf_counter()
    try:
        line = ["taskset", "-c", str(core), *map(str, command)]
        done = subprocess.run(line, capture_output=True, env=variables, timeout=limit)
    except subprocess.TimeoutExpired as cut:
        return (cut.stdout or b"").decode(), limit
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr.decode()}")
    return done.stdout.decode(), time.perf_counter() - started


def measure(runner, env, seeds, sides):
    times = [runner.seconds(env, OURS, seed, OUR_LIMIT) for seed in range(seeds)]
    best = cut_off = CUT_OFF_TIMES * min(statistics.median(times[:RACE_SEEDS]), OUR_LIMIT)
    for peer in peers_for(env) if "baselines" in sides else ():
        best = min(best, runner.median(env, peer, best))
    for side in (RLTOOLS, RLTOOLS + WARM, OURS + WARM) if "rltools" in sides and TASKS[env].continuous else ():
        runner.median(env, side, cut_off)


def runs_of(env, side):
    return [run for key, run in results.items() if key.startswith(f"{env} | {side} | ")]


def median_of(env, side):
    """The median, or the cut-off that it lies beyond; and whether it is the first. None if it is not measured yet."""
    runs = [results.get(f"{env} | {side} | {seed}") for seed in range(RACE_SEEDS)]
    reached = sorted(run["wall"] for run in runs if run and run["reached"])
    missed = sorted(run["limit"] for run in runs if run and not run["reached"])
    return (missed[-2], False) if len(missed) > 1 else (reached[1], True) if all(runs) else None


def best_peer(env):
    medians = {peer: median_of(env, peer) for peer in peers_for(env)}
    return min(medians, key=lambda peer: (not medians[peer][1], medians[peer][0])) if all(medians.values()) else None


def table():
    yield [
        "task",
        "target",
        "tuned on",
        "agentzoo, s",
        "seeds there",
        "best of SB3 and SBX, s",
        "×",
        "RLtools, s",
        "×",
        "× warm",
    ]
    columns = {}
    for env, task in TASKS.items():
        ours, runs, peer = median_of(env, OURS), runs_of(env, OURS), best_peer(env)
        pairs = [(peer and median_of(env, peer), ours), (median_of(env, RLTOOLS), ours)]
        pairs.append((median_of(env, RLTOOLS + WARM), median_of(env, OURS + WARM)))
        ratios = [theirs[0] / own[0] if theirs and own and own[1] else None for theirs, own in pairs]
        columns[env] = ratios
        shown = [
            f"{'' if theirs[1] else 'over '}{ratio:.1f}" if ratio else ""
            for ratio, (theirs, _) in zip(ratios, pairs, strict=True)
        ]
        label = f" ({NAMES[peer.split('/')[0]]} {peer.split('/')[1]})" if peer and pairs[0][0][1] else ""
        there = f"{sum(run['reached'] for run in runs)} of {len(runs)}"
        cells = [_seconds(ours), there, _seconds(pairs[0][0]) + label, shown[0], _seconds(pairs[1][0]), *shown[1:]]
        yield [env, str(task.target), "yes" if task.tuned else "no", *cells]
    for title, tuned in (("geometric mean of those measured", (True, False)), ("of the untouched ones", (False,))):
        chosen = [
            [ratio for env, ratios in columns.items() if TASKS[env].tuned in tuned and (ratio := ratios[i])]
            for i in range(3)
        ]
        means = [f"**{statistics.geometric_mean(ratios):.1f}**" if ratios else "" for ratios in chosen]
        yield [title, *[""] * 5, means[0], "", *means[1:]]


def _seconds(median):
    return "" if not median else f"{median[0]:.1f}" if median[1] else f"over {median[0]:.0f}"


def draw():
    from agentzoo.viewing import new_figure

    figure, named = new_figure([list(row) for row in ("abcd", "efgh", "ijkl", "mnop")], (14, 10))
    every, lines = list(named.values()), {}
    for axes, (env, task) in zip(every, TASKS.items(), strict=False):
        for label, side, colour in (
            ("agentzoo", OURS, "C0"),
            ("best of SB3 and SBX", best_peer(env), "C1"),
            ("RLtools", RLTOOLS, "C7"),
        ):
            if curve := results.get(f"{env} | {side} | 0", {}).get("curve"):
                (lines[label],) = axes.plot(*zip(*curve, strict=True), ".-", color=colour)
        lines["target"] = axes.axhline(task.target, color="black", linestyle=":")
        axes.set(title=env, xlabel="seconds", ylabel="score", xlim=(0, None))
    for axes in every[len(TASKS) :]:
        axes.set_axis_off()
    every[-1].legend(lines.values(), lines, loc="center", title="seed 0")
    figure.savefig(PICTURE)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("envs", nargs="*", default=list(TASKS), metavar="ENV")
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--seeds", type=int, default=10, help="ours; the race takes the first three")
    parser.add_argument("--sides", nargs="*", choices=("baselines", "rltools"), default=("baselines", "rltools"))
    given = parser.parse_args()
    runner = Runner(given.peer_python)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda env: measure(runner, env, given.seeds, given.sides), given.envs))
    write_table("suite", table())
    draw()


if __name__ == "__main__":
    main()
