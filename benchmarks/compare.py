"""Race our presets against the DQN of Stable-Baselines3 and SBX, taking turns, and write the table."""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import load_results, record, timed, write_table
from rl_zoo import TARGETS

HERE = Path(__file__).parent
NAMES = {"agentzoo": "agentzoo", "sbx": "SBX", "sb3": "SB3"}
PEERS = ("sbx", "sb3")
PROBE_STEPS = 3000
CUT_OFF = 300
RACE_SEEDS, OUR_SEEDS = 3, 10


def run_ours(env, seed, *options, limit=None):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder  # so that it compiles, as the peers do
        command = [sys.executable, "-m", "agentzoo", "train", "--env", env, "--agent", "dqn", "--seed", seed]
        return timed([*command, *options, "--out", f"{folder}/run", "--json"], limit=limit)


class Peers:
    def __init__(self, python):
        self.python = python

    def run(self, peer, env, seed, *steps, cores=None, limit=None):
        command = [self.python, HERE / "run_peer.py", peer, env, seed, *steps]
        return timed(command, cores or load_results()[f"cores/{peer}"], limit)

    def choose_cores(self, peer):
        seconds = {n: self.run(peer, "Acrobot-v1", 0, PROBE_STEPS, cores=n)["seconds"] for n in (1, 2)}
        record(f"cores/{peer}", min(seconds, key=seconds.get))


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has sbx-rl and box2d")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=list(NAMES), help="keep the others' results")
    given = parser.parse_args()
    peers = Peers(given.peer_python)
    for peer in PEERS:
        if peer in given.only:
            peers.choose_cores(peer)
    race(peers, given.only)
    write_table("race", race_table())


if __name__ == "__main__":
    main()
