"""Score the shipped weights and their baselines, and write weights/scores.json and docs/zoo.md.

    zoo.py [PATTERN...]

Only the pairs whose agent or environment contains a PATTERN are played again. Training times are not measured here:
they are what each command printed, and stand in results.json as `trained/FILE`.
"""

import json
import sys
from pathlib import Path

from measuring import load_results, record

from agentzoo.playing.intervals import interval
from agentzoo.playing.shipped_scores import SCORES_FILE, play_preset
from agentzoo.registry.agents import agent_class
from agentzoo.registry.presets import shipped
from agentzoo.viewing.terminal import figure
from agentzoo_weights import FOLDER

FRESH = 10**6
PAGE = Path(__file__).parents[1] / "docs/zoo.md"
#: Episodes, and the baseline; by default 400 and `random`.
TRIALS = {
    "ALE/Pong-v5": (30, "random"),
    "Blackjack-v1": (20_000, "random"),
    "FrozenLake-v1": (4000, "random"),
    "car-live-v0": (8, "random"),
    "codegen-v0": (20, "enumerate"),
    "gym/Snake-v0": (200, "random"),
    "hunters-v0": (100, "pack"),
    "sailing-v0": (400, "helmsman"),
    "snake-v0": (200, "hamilton"),
    "trading-v0": (2, "buy-and-hold"),
    "traffic-v0": (100, "admit-now"),
    **dict.fromkeys(("gomoku-v0", "gomoku15-v0", "gomoku19-v0"), (12, "random")),
}
INTRODUCTION = """# The zoo

`agentzoo act --env ENVIRONMENT --agent AGENT` plays each row. A score is the mean return from seed 1,000,000 on, with
its 95% margin; the baseline played the same episodes. Training is the time that the command took on one core or less of
the machine in [Performance](performance.md), or on two for Pong.
`agentzoo weights check` plays every row on other seeds and compares.

On that machine a command gives the very weights that ship, except for the classic tasks other than Taxi, where it gives
others that score the same within sampling error, and gym/Snake-v0, where its model scores 1,051. The three long
trainings (Pong, gomoku and snake's `dqn`) have each been run once, so their repeatability is unmeasured.

`snake` has a hand-written safety rule and `gomoku` a tree search; every other agent plays by its network alone.
`trading-v0` has one test period, and `car-live-v0` was played against the simulated car.

## Other arguments

Shipped weights play under these arguments too, and under `max_episode_steps`. Any other change makes another game, for
which the agent has no weights. To try a file there anyway, give it as `--weights`;
`agentzoo weights list --json` has its path.

| agent | arguments |
| --- | --- |
| `snake` | `size` |
| `gomoku` | `size`, `color`, `opponent` |
| `sailing` | `heading`; `spread` and `gust` up to 3 |
| `trading` | `data`, `split`, `cash`, `dayfirst`, `decimal` |
| `dqn` on traffic | `bias` from 0.5 to 0.8 |
| `dqn` on the car | `steps`, `lag` up to 2, and all of `car-live-v0`'s |
| `pqn` on Pong | `max_num_frames_per_episode` |

## Scores

<!-- Written by benchmarks/zoo.py. -->

| environment | agent | score | episodes | baseline | training | command |
| --- | --- | --- | --- | --- | --- | --- |
"""


def measure(preset, baselines_played):
    episodes, baseline = TRIALS.get(preset.env, (400, "random"))
    played = play_preset(preset, episodes, FRESH)
    if preset.env not in baselines_played:
        baselines_played.add(preset.env)
        record(f"baseline/{preset.env}", [baseline, play_preset(preset, episodes, FRESH, baseline).mean_return])
    record(f"margin/{preset.agent} {preset.env}", interval(played.returns)[1] - played.mean_return)
    return {"mean": played.mean_return, "std": played.std_return, "episodes": episodes, "seed": FRESH}


def row(preset, score, results):
    baseline, rival = results[f"baseline/{preset.env}"]
    seconds, margin = results[f"trained/{preset.weights.name}"], results[f"margin/{preset.agent} {preset.env}"]
    cells = [preset.env, f"`{preset.agent}`", f"{figure(score['mean'])} ± {float(f'{margin:.2g}'):g}"]
    cells += [f"{score['episodes']:,}", f"`{baseline}` {figure(rival)}"]
    cells += [f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"]
    cells += [f"`{agent_class(preset.agent).read_origin(preset.weights, {}).command}`"]
    return f"| {' | '.join(cells)} |\n"


if __name__ == "__main__":
    file = FOLDER / SCORES_FILE
    presets = {f"{one.agent} {one.env}": one for one, source in shipped() if source == "agentzoo"}
    scores = json.loads(file.read_text()) if file.exists() else {}
    baselines_played = set()
    for name in filter(lambda name: any(pattern in name for pattern in sys.argv[1:] or [""]), presets):
        scores[name] = measure(presets[name], baselines_played)
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(scores.items()))
        file.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    order = sorted(presets, key=lambda name: (presets[name].env.lower(), name))
    PAGE.write_text(INTRODUCTION + "".join(row(presets[name], scores[name], load_results()) for name in order))
