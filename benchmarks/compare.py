"""Run agentzoo beside Stable-Baselines3 and SBX, taking turns, and write the tables in docs/performance.md."""

import argparse
import re
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import load_results, record, timed
from rl_zoo import HIDDEN, SETTINGS, TARGETS

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
NAMES = {"agentzoo": "agentzoo", "sbx": "SBX", "sb3": "SB3"}
PEERS = ("sbx", "sb3")
SAME_WORK_STEPS = {"CartPole-v1": 50_000, "Acrobot-v1": 20_000}
#: What makes our learner the plain DQN that the peers run, whatever our presets say.
PLAIN_DQN = {
    "hidden": ",".join(map(str, HIDDEN)),
    **{"num_envs": 1, "n_step": 1, "action_repeat": 1, "double": False, "dueling": False, "layer_norm": False},
    **{"normalize": False, "loss": "huber", "learning_rate_final": "none", "reward_scale": 1, "eval_every": 0},
}
PROBE_STEPS = 3000
CUT_OFF = 300
RACE_SEEDS, OUR_SEEDS = 3, 10


def run_ours(env, seed, *options, limit=None):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "agentzoo", "train", "--env", env, "--agent", "dqn", "--seed", seed]
        return timed([*command, *options, "--out", folder, "--json"], limit=limit)


class Peers:
    def __init__(self, python):
        self.python = python

    def run(self, peer, env, seed, *steps, cores=None, limit=None):
        command = [self.python, HERE / "run_peer.py", peer, env, seed, *steps]
        return timed(command, cores or load_results()[f"cores/{peer}"], limit)

    def choose_cores(self, peer):
        seconds = {n: self.run(peer, "Acrobot-v1", 0, PROBE_STEPS, cores=n)["seconds"] for n in (1, 2)}
        record(f"cores/{peer}", min(seconds, key=seconds.get))


def same_work(peers, contestants):
    for env, steps in SAME_WORK_STEPS.items():
        flags = [part for pair in (SETTINGS[env] | PLAIN_DQN).items() for part in ("--set", "{}={}".format(*pair))]
        for who in contestants:
            outcome = peers.run(who, env, 0, steps) if who in PEERS else run_ours(env, 0, "--steps", steps, *flags)
            record(f"work/{env}/{who}", {key: round(outcome[key], 2) for key in ("steps", "updates", "seconds")})


def race(peers, contestants):
    for env, target in TARGETS.items():
        for seed in range(OUR_SEEDS):
            for who in contestants:
                if who not in PEERS:
                    outcome = run_ours(env, seed, "--target", target, limit=CUT_OFF)
                elif seed >= RACE_SEEDS or race_times(env, who)[:seed].count(CUT_OFF) > RACE_SEEDS // 2:
                    continue  # its median is settled
                else:
                    outcome = peers.run(who, env, seed, limit=CUT_OFF)
                kept = {"wall": round(outcome["wall"], 1), "target_reached": outcome["target_reached"]}
                record(f"race/{env}/{who}/{seed}", kept)


def race_times(env, who):
    runs = [run for key, run in load_results().items() if key.startswith(f"race/{env}/{who}/")]
    return [run["wall"] if run["target_reached"] else CUT_OFF for run in runs]


def work_table():
    results = load_results()
    yield ["environment", "steps", "updates", *(f"{name}, steps/s" for name in NAMES.values()), "× SBX", "× SB3"]
    for env in SAME_WORK_STEPS:
        runs = {who: results[f"work/{env}/{who}"] for who in NAMES}
        rates = {who: run["steps"] / run["seconds"] for who, run in runs.items()}
        done = [f"{runs['agentzoo'][key]:,}" for key in ("steps", "updates")]
        ratios = [f"**{rates['agentzoo'] / rates[peer]:.1f}**" for peer in PEERS]
        yield [env, *done, *(f"{rate:,.0f}" for rate in rates.values()), *ratios]


def race_table():
    yield [
        "environment",
        "target",
        *(f"{name}, s" for name in NAMES.values()),
        "× better peer",
        "our seeds that got there",
    ]
    ratios = []
    for env, target in TARGETS.items():
        medians = {who: statistics.median(race_times(env, who)[:RACE_SEEDS]) for who in NAMES}
        ratios.append(min(medians[peer] for peer in PEERS) / medians["agentzoo"])
        reached = [seconds for seconds in race_times(env, "agentzoo") if seconds < CUT_OFF]
        times = [f"{seconds:.1f}" if seconds < CUT_OFF else f"over {CUT_OFF}" for seconds in medians.values()]
        ours = f"{len(reached)} of {OUR_SEEDS}, in {min(reached):.1f} to {max(reached):.1f} s"
        yield [env, str(target), *times, f"**{ratios[-1]:.1f}**", ours]
    yield ["geometric mean", "", "", "", "", f"**{statistics.geometric_mean(ratios):.1f}**", ""]


def write_tables():
    page = PAGE.read_text(encoding="utf-8")
    for name, table in (("work", work_table), ("race", race_table)):
        head, *rows = table()
        text = "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])
        page = re.sub(f"(<!-- {name} -->\n).*?(<!-- /{name} -->)", rf"\g<1>{text}\n\g<2>", page, flags=re.DOTALL)
        print(text)
    PAGE.write_text(page, encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has sbx-rl and box2d")
    parser.add_argument("--parts", nargs="*", choices=("work", "race"), default=("work", "race"))
    parser.add_argument("--only", nargs="+", choices=NAMES, default=list(NAMES), help="keep the others' results")
    given = parser.parse_args()
    peers = Peers(given.peer_python)
    for peer in PEERS:
        if given.parts and peer in given.only:
            peers.choose_cores(peer)
    for part in given.parts:
        {"work": same_work, "race": race}[part](peers, given.only)
    write_tables()


if __name__ == "__main__":
    main()
