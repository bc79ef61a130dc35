"""The gomoku rules beside OpenSpiel's, the shipped agent's matches, and `pbrain-agentzoo` against the clock."""

import argparse
import collections
import subprocess
import time

import measuring  # noqa: F401 (it puts the tests' `support` on the path)
import numpy as np
import pyspiel
from support.gomoku import PBRAIN, compare_rules

import agentzoo
from agentzoo_gomoku.agent import GomokuAgent
from agentzoo_gomoku.two_player import TwoPlayerGomoku

GAMES, FRESH = 40, 10**6


def against_script(size, opponent, games=GAMES, **settings):
    def half(color):
        arguments = {"size": size, "opponent": opponent, "color": color}
        seed = FRESH + games * (color == "white")
        return agentzoo.act("gomoku-v0", "gomoku", episodes=games // 2, seed=seed, env_args=arguments, **settings)

    return half("black").returns + half("white").returns


def against_player(size, make_rival, opening=0):
    """`make_rival(seed)` gives a function of the board and OpenSpiel's state. Both sides play each opening."""
    agent = agentzoo.load_agent("gomoku", "gomoku-v0", env_args={"size": size})
    for number in range(GAMES):
        env, state = TwoPlayerGomoku(size), pyspiel.load_game("gomoku", {"size": size}).new_initial_state()
        env.reset()
        middle = np.arange(size * size).reshape(size, size)[size // 2 - 2 :, size // 2 - 2 :][:5, :5]
        given, rival = np.random.default_rng(number // 2).permutation(middle.ravel())[:opening], make_rival(number)
        while not state.is_terminal():
            board, played = env.observe(env.agent_selection)["observation"], state.move_number()
            move = (
                given[played]
                if played < opening
                else agent.act(board)
                if played % 2 == number % 2
                else rival(board, state)
            )
            env.step(int(move))
            state.apply_action(int(move))
        yield state.returns()[number % 2]


def open_spiel_bot(seed):
    evaluator, game = pyspiel.RandomRolloutEvaluator(1, seed), pyspiel.load_game("gomoku", {"size": 9})
    bot = pyspiel.MCTSBot(game, evaluator, 2.0, 10_000, 1000, True, seed, False)
    return lambda board, state, alive=(evaluator, game): bot.step(state)


def untrained_search(seed):
    env = TwoPlayerGomoku(15).games
    agent = GomokuAgent(env.observation_space, env.action_space, seed=seed)
    return lambda board, state: agent.act(board)


def time_the_brain(limit_ms, size=20, moves=30):
    """It plays both sides. Returns the seconds to OK, and the longest turn."""
    started, stones, longest = time.perf_counter(), [], 0.0
    with subprocess.Popen(PBRAIN, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as brain:
        print(f"START {size}", file=brain.stdin)
        assert brain.stdout.readline() == "OK\n"
        ready = time.perf_counter() - started
        print(f"INFO timeout_turn {limit_ms}", file=brain.stdin)
        for _ in range(moves):
            listed = [f"{cell},{2 - age % 2}" for age, cell in enumerate(reversed(stones))]
            asked = time.perf_counter()
            print("BOARD", *listed, "DONE", sep="\n", file=brain.stdin)
            stones.append(brain.stdout.readline().strip())
            longest = max(longest, time.perf_counter() - asked)
        print("END", file=brain.stdin)
    return ready, longest


MATCHES = {
    **{f"beginner-{size}": lambda size=size: against_script(size, "beginner") for size in (9, 15, 19)},
    **{f"bare-{size}": lambda size=size: against_script(size, "beginner", 400, simulations=0) for size in (9, 15, 19)},
    "expert-15": lambda: against_script(15, "expert"),
    "openspiel-9": lambda: against_player(9, open_spiel_bot),
    "untrained-15": lambda: against_player(15, untrained_search, opening=2),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=(everything := ["rules", *MATCHES, "brain"]), default=everything)
    for part in parser.parse_args().parts:
        if part == "rules":
            print("rules agree; outcomes for black:", dict(compare_rules(10_000)))
        elif part == "brain":
            for limit in (50, 200, 1000):
                print("limit {} ms: OK after {:.2f} s, longest turn {:.3f} s".format(limit, *time_the_brain(limit)))
        else:
            counts = collections.Counter(MATCHES[part]())
            print(f"{part}: {counts[1]} won, {counts[0]} drawn, {counts[-1]} lost", flush=True)
