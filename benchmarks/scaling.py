"""Time each command and Python call on a small input and on one ten times larger.

    scaling.py [PATTERN...]

Commands are whole processes. A call is timed in a fresh process, after `import agentzoo`.
"""

import os
import shlex
import sys
import tempfile

import numpy as np
from measuring import ZOO, seconds_and_megabytes, timed

#: With no input to grow.
FIXED = ["envs list", "envs show snake-v0", "envs gen maze --force", "agents list", "agents show dqn", "plugins list"]
FIXED += ["plugins new mine --force", "plugins check dqn", "weights list", "weights check snake"]
#: The small size, the command, and the call; `{n}` is the size.
GROWING = [
    (100, "act --env snake-v0 --agent dqn --episodes {n}", "act(env='snake-v0', agent='dqn', episodes={n})"),
    (100, "act --env snake-v0 --agent dqn --episodes {n} --stats stats{n}.csv --force", None),
    (1, "act --env snake-v0 --agent dqn --episodes {n} --video film.gif --force", None),
    (1, "act --env snake-v0 --agent dqn --episodes {n} --video film.mp4 --force", None),
    (20, "act --env snake-v0 --agent snake --episodes {n}", None),
    (20, "act --env snake-v0 --agent hamilton --episodes {n}", None),
    (100, "act --env CartPole-v1 --agent dqn --episodes {n}", None),
    (1000, "act --env CartPole-v1 --agent random --episodes {n}", None),
    (1000, "act --env Taxi-v4 --agent dqn --episodes {n}", None),
    (100, "act --env sailing-v0 --agent sailing --episodes {n}", None),
    (100, "act --env sailing-v0 --agent helmsman --episodes {n}", None),
    (10_000, "act --env trading-v0 --agent trading --env-arg data=prices{n}.csv", None),
    (2, "act --env gomoku-v0 --agent gomoku --episodes {n}", None),
    (10, "act --env codegen-v0 --agent codegen --episodes {n}", None),
    (10, "act --env hunters-v0 --agent dial --episodes {n}", None),
    (10, "act --env hunters-v0 --agent pack --episodes {n}", None),
    (20, "act --env traffic-v0 --agent dqn --episodes {n}", None),
    (20, "act --env traffic-v0 --agent admit-now --episodes {n}", None),
    (100, "act --env car-v0 --agent dqn --episodes {n}", None),
    (300, "act --env ALE/Pong-v5 --agent pqn --max-steps {n}", None),
    (
        10_000,
        "train --env CartPole-v1 --agent dqn --steps {n} --out run{n} --force",
        "train(env='CartPole-v1', agent='dqn', steps={n})",
    ),
    (
        100,
        "compare --env traffic-v0 dqn longest-queue --episodes {n}",
        "compare('traffic-v0', ['dqn', 'longest-queue'], episodes={n})",
    ),
    (100, "report stats{n}.csv", "report(['stats{n}.csv'])"),
    (10_000, "report run{n}", None),
    (10_000, "weights inspect model{n}.h5", "load_agent('dqn', env='CartPole-v1', weights='model{n}.h5')"),
    (10_000, "weights export model{n}.h5 copy.h5 --force", None),
    (10_000, "weights export model{n}.h5 copy.keras --force", None),
    (1000, None, "[agent.act(state) for _ in range({n})]"),
    (1000, None, "[agent.remember(state, 0, 1.0, state, False) for _ in range({n})]"),
    (1000, None, "[(agent.remember(state, 0, 1.0, state, False), agent.replay(32)) for _ in range({n})]"),
    (1000, None, "[agent.step(state, 1.0) for _ in range({n})]"),
]
CALLER = """import json, time, numpy, agentzoo
agent, state = agentzoo.DQNAgent(4, 2), numpy.zeros(4)
agent.epsilon = 0
started = time.perf_counter()
{}
print(json.dumps({{"seconds": time.perf_counter() - started}}))"""


def write_inputs():
    import pandas as pd

    import agentzoo

    for size in (10_000, 100_000):
        prices = 100 * np.exp(np.random.default_rng(size).normal(0, 0.001, size).cumsum())
        times = pd.date_range("2020-01-01", periods=size, freq="h")
        pd.DataFrame({"Date": times, "Close": prices}).to_csv(f"prices{size}.csv", index=False)
        agentzoo.DQNAgent(4, 2, hidden=(round(size**0.5),) * 2).save(f"model{size}.h5")


def by_command(line):
    return "{:.2f} s, {:.0f} MB".format(*seconds_and_megabytes([ZOO, *shlex.split(line)]))


def by_call(call):
    program = CALLER.format(call if call.startswith("[") else f"agentzoo.{call}")
    return f"{timed([sys.executable, '-c', program])['seconds']:.2f} s"


if __name__ == "__main__":
    jobs = [(line, by_command, [None]) for line in FIXED]
    for size, *texts in GROWING:
        jobs += [(text, way, [size, 10 * size]) for text, way in zip(texts, (by_command, by_call), strict=True) if text]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        timed(
            [sys.executable, "-c", f"import sys; sys.path[0] = {sys.path[0]!r}; import scaling; scaling.write_inputs()"]
        )
        for text, way, sizes in jobs:
            if any(pattern in text for pattern in sys.argv[1:] or [""]):
                cells = [f"`{text.format(n='N')}`", str(sizes[0] or ""), *(way(text.format(n=n)) for n in sizes)]
                print(f"| {' | '.join(cells)} |", flush=True)
