"""The codegen agent on its default task and on random targets, beside plain enumeration."""

import argparse
import math
import tempfile
import time

import numpy as np

import agentzoo
from agentzoo_codegen.enumeration import enumerate_programs
from agentzoo_codegen.tasks import make_task

SECONDS, PER_LENGTH = 60, 10
OPERATORS = ("+", "-", "*", "//", "%")
UNSEEN = [x for x in np.random.default_rng(1).integers(-5000, 5000, 300).tolist() if x not in make_task().inputs]


def outputs(expression):
    """By Python itself. The expressions are this script's and the agent's."""
    code, values = compile(expression, "expression", "eval"), []
    for x in UNSEEN:
        try:
            values.append(eval(code, {"x": x}))
        except ZeroDivisionError:
            values.append(None)
    return values


def random_expression(tokens, rng):
    if tokens == 1:
        return "x" if rng.random() < 0.5 else str(rng.integers(1, 10))
    left = 2 * int(rng.integers(tokens // 2)) + 1
    sides = (
        f"({random_expression(size - 2, rng)})" if size >= 5 and rng.random() < 0.5 else random_expression(size, rng)
        for size in (left, tokens - 1 - left)
    )
    return str(rng.choice(OPERATORS)).join(sides)


def draw_target(tokens, rng, taken):
    """One that enumeration shows to have no shorter form; and the seconds that enumeration needs, or None."""
    while True:
        target = random_expression(tokens, rng)
        values = outputs(target)
        if None in values or len(set(values)) == 1 or values in taken:
            continue
        shorter, spent = timed_enumeration(target, tokens - 1, math.inf)
        if not shorter:
            taken.append(values)
            found, spent = timed_enumeration(target, tokens, SECONDS) if spent < SECONDS else (False, spent)
            return target, round(spent, 2) if found else None


def timed_enumeration(target, tokens, seconds):
    started, outcome = time.perf_counter(), enumerate_programs(make_task(target, max_tokens=tokens), seconds)
    return outcome.expression is not None, time.perf_counter() - started


def train(seed, **given):
    with tempfile.TemporaryDirectory() as folder:
        run = agentzoo.train("codegen-v0", "codegen", seed=seed, out=folder, baseline=False, **given)
        return run, agentzoo.act("codegen-v0", "codegen", weights=run.weights).mean_return == 1


def learn_target(target, **settings):
    """The seconds that the learner needs for a program that is right on unseen inputs, or None."""
    run, _ = train(0, env_args={"target": target}, time=SECONDS, **settings)
    found = run.report["winning_programs"] and run.report["shortest_program"].removeprefix("print")
    return round(run.seconds, 1) if found and outputs(found) == outputs(target) else None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unguided", action="store_true", help="also sample programs with no help from the network")
    unguided = parser.parse_args().unguided
    for run, is_solved in map(train, range(10)):
        print(f"default task: {'solved' if is_solved else 'NOT solved'} greedily, {run.report['learner']}", flush=True)
    generator, drawn = np.random.default_rng(0), []
    for length in np.repeat((5, 7, 9), PER_LENGTH).tolist():
        wanted, enumerated = draw_target(length, generator, drawn)
        times = {"learner": learn_target(wanted), "enumeration": enumerated}
        times |= {"unguided": learn_target(wanted, temperature=1e9)} if unguided else {}
        print(length, wanted, times, flush=True)
