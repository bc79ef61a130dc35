"""Start-up time as a share of importing Keras, the main job's memory, and snake's raw speed."""

import statistics
import sys

from measuring import ZOO, batched_steps_per_second, seconds_and_megabytes

MAIN_JOB = [ZOO, "act", "--env", "snake-v0", "--agent", "dqn"]
COMMANDS = {
    "import keras": [sys.executable, "-c", "import keras"],
    "--help": [ZOO, "--help"],
    "envs list": [ZOO, "envs", "list"],
    "one snake game": MAIN_JOB,
    "1,000 snake games": [*MAIN_JOB, "--episodes", "1000"],
}
ROUNDS = 5


if __name__ == "__main__":
    rounds = [{name: seconds_and_megabytes(command) for name, command in COMMANDS.items()} for _ in range(ROUNDS)]
    medians = {name: statistics.median(one[name][0] for one in rounds) for name in COMMANDS}
    for name, seconds in medians.items():
        print(f"{name:18} {seconds:5.2f} s  {seconds / medians['import keras']:.2f}×  {rounds[-1][name][1]:.0f} MB")
    for view in ("grid", "ego"):
        rate = batched_steps_per_second("snake-v0", view=view)
        print(f"snake, {view} view: {rate / 1e6:.1f} million steps/s on one core")
