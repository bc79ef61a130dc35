"""Feed seeded mutations of small model files to the reader, and count how each ends.

mutations.py [COUNT] [SEED]
"""

import collections
import logging
import re
import sys
import tempfile
import time
from pathlib import Path

import measuring  # noqa: F401 (it puts the tests' `support` on the path)
import numpy as np
from support.mutations import mutants

import agentzoo


def main(count=2000, seed=0):
    logging.disable()
    outcomes, slowest = collections.Counter(), collections.defaultdict(float)
    with tempfile.TemporaryDirectory() as folder:
        for path in mutants(Path(folder), count, seed):
            started, agent = time.perf_counter(), agentzoo.DQNAgent(4, 2)
            try:
                agent.load(path)
                agent.act(np.zeros(4))
                outcome = "loaded"
            except agentzoo.WeightsError as error:
                gave_way = re.search("HDF5 library (crashed|was still reading)", str(error))
                outcome = f"refused: the {gave_way[0]}" if gave_way else "refused"
            outcomes[outcome] += 1
            slowest[outcome] = max(slowest[outcome], time.perf_counter() - started)
    for outcome, times in outcomes.most_common():
        print(f"{times:5} {outcome} (slowest {slowest[outcome]:.1f} s)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
