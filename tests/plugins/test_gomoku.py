import signal
import subprocess

import gymnasium
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import api_test
from support.gomoku import PBRAIN, compare_rules

import agentzoo
from agentzoo.models import load_network
from agentzoo.training.run import Run
from agentzoo_gomoku import board
from agentzoo_gomoku.pbrain import Brain
from agentzoo_gomoku.presets import WEIGHTS
from agentzoo_gomoku.two_player import TwoPlayerGomoku


def position(*rows):
    stones = np.zeros((9, 9), np.uint8)
    for number, row in enumerate(rows):
        stones[number, : len(row)] = [".xo".index(mark) for mark in row]
    return stones


def has_five(stones):
    padded = np.pad(stones, 4)
    lines = ((0, 1), (1, 0), (1, 1), (1, -1))
    return any(np.all([np.roll(padded, (i * r, i * c), (0, 1)) for i in range(5)], axis=0).any() for r, c in lines)


def fives(stones, colour):
    cells = np.arange(stones.size).reshape(stones.shape)
    return [cell for cell in np.flatnonzero(stones == 0) if has_five((stones == colour) | (cells == cell))]


def test_the_rules_agree_with_open_spiel():
    assert set(compare_rules(150)) == {1, 0, -1}


@pytest.mark.filterwarnings("ignore")
def test_the_two_player_form_passes_pettingzoos_check():
    api_test(env := TwoPlayerGomoku(6), num_cycles=50)
    assert env.max_num_agents == 2


def test_a_move_on_a_taken_cell_loses_and_says_so():
    env = gymnasium.make("gomoku-v0")
    env.reset(seed=0), env.step(40)
    _, reward, terminated, _, info = env.step(40)
    assert (reward, terminated, info["illegal_move"], info["lost"]) == (-1, True, True, True)


@given(st.integers(0, 10**6))
def test_a_forced_win_can_be_played_out(seed):
    stones = np.random.default_rng(seed).choice(3, (9, 9), p=(0.64, 0.2, 0.16)).astype(np.uint8)
    empty, cells = board.frame(9)

    def first_move():
        board.set_up(stones.ravel(), empty, cells, state := empty.copy())
        return board.forced_win(state, cells, board.OWN, 500)

    if has_five(stones == 1) or has_five(stones == 2) or not first_move():
        return
    while True:
        stones.flat[cells.tolist().index(first_move())] = 1
        if has_five(stones == 1):
            break
        assert not fives(stones, 2)
        stones.flat[fives(stones, 1)[0]] = 2


@pytest.mark.parametrize(
    "rows, moves",
    [
        ([], {40}),
        (["oxxxx", "", "xoooo"], {5}),  # winning comes before blocking
        (["x.x", "", "xoooo", "", "x"], {23}),
        (["", "", "..ooo", "", "", "", "x.......x"], {19, 23}),
        (["....o", "....x", "....x", "....x", "oxxx", "", "", "o.o.o.o"], {40}),  # two fours at once
    ],
)
@pytest.mark.parametrize("trained", [True, False])
def test_search_finds_the_only_good_moves(rows, moves, trained):
    agent = agentzoo.load_agent("gomoku", "gomoku-v0", simulations=300)
    agent = agent if trained else type(agent)(agent.observation_space, 81, seed=0, simulations=300)
    assert agent.act(position(*rows)) in moves


@pytest.mark.parametrize(
    "env, opponent, simulations, least",
    [("gomoku15-v0", "beginner", 0, 0.8), ("gomoku19-v0", "beginner", 32, 1), ("gomoku15-v0", "expert", 100, 0.5)],
)
def test_the_shipped_agent_wins(env, opponent, simulations, least):
    arguments = {"opponent": opponent, "color": "random"}
    assert agentzoo.act(env, "gomoku", episodes=10, env_args=arguments, simulations=simulations).mean_return >= least


def test_the_opponents_rank_as_named():
    def wins(opponent):
        arguments = {"opponent": opponent, "color": "white", "size": 11}
        return agentzoo.act("gomoku-v0", "gomoku", episodes=10, env_args=arguments, simulations=0).mean_return

    assert wins("random") >= wins("beginner") > max(wins("expert"), wins(str(WEIGHTS)))


def test_self_play_resumes_to_the_same_weights(monkeypatch):
    small = {"env_args": {"size": 6}, "num_envs": 8, "train_simulations": 4, "batch_size": 16, "eval_every": 0}

    count = Run.count

    def interrupt_midway(run, *counts):
        count(run, *counts)
        if run.steps >= 250:
            signal.raise_signal(signal.SIGINT)

    agentzoo.train("gomoku-v0", "gomoku", steps=400, out="straight", **small)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "count", interrupt_midway)
        agentzoo.train("gomoku-v0", "gomoku", steps=400, out="broken", **small)
    midway = load_network("broken/last.h5")
    agentzoo.train(resume="broken")
    planes = board.planes_of(np.eye(36)[:5], 6)
    straight, resumed = (load_network(f"{run}/last.h5")(planes) for run in ("straight", "broken"))
    assert (straight == resumed).all() and (straight != midway(planes)).any()


def converse(*lines):
    rest = iter(lines)
    brain = Brain(rest)
    return [reply for line in rest if (reply := brain.answer(line)) is not None]


def test_the_brain_speaks_the_gomocup_protocol():
    stones = [f"{x},7,1" for x in range(3, 7)] + ["2,7,2", "0,0,2", "0,9,2", "9,0,2"]
    said = ["ABOUT", "START 15", "INFO timeout_turn 100", "BOARD", *stones, "DONE", "RESTART", "BEGIN", "HELLO", "END"]
    done = subprocess.run(PBRAIN, input="\r\n".join(said), capture_output=True, text=True, check=True)
    about, started, win, restarted, opening, unknown = done.stdout.splitlines()
    assert about.startswith('name="agentzoo"') and unknown.startswith("UNKNOWN") and not done.stderr
    assert (started, win, restarted) == ("OK", "7,7", "OK") and all(0 <= int(n) < 15 for n in opening.split(","))


@pytest.mark.parametrize(
    "lines",
    [
        ["BEGIN"],
        ["START 40"],
        ["START 9", "TURN 9,0"],
        ["START 9", "INFO timeout_turn 0", "TURN 1,1", "TURN 1,1"],
        ["START 9", "BOARD", "1,1,7", "DONE"],
        *(["START 9", f"INFO rule {rule}", "BEGIN"] for rule in (1, 2, 4, 8, 16, "renju")),
        ["START 9", "INFO max_memory 1000000", "BEGIN"],
    ],
)
def test_the_brain_answers_a_bad_command_with_an_error(lines):
    *before, last = converse(*lines)
    assert last.startswith("ERROR") and not any(reply.startswith("ERROR") for reply in before)


@pytest.mark.parametrize("megabytes", [130, 350])
def test_the_brain_keeps_within_its_memory(megabytes):
    said = ["START 15", "INFO timeout_turn 2000", f"INFO max_memory {megabytes << 20}", "TURN 7,7", "TURN 0,0", ""]
    with subprocess.Popen(PBRAIN, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as brain:
        print("\n".join(said), file=brain.stdin, flush=True)
        started, *moves = (brain.stdout.readline().strip() for _ in range(3))
        used = psutil.Process(brain.pid).memory_info().rss
    assert started == "OK" and all(move.replace(",", "").isdecimal() for move in moves) and used < megabytes << 20


def test_a_restored_agent_saves_the_steps_that_it_learned_from():
    seen, small = [], {"num_envs": 4, "train_simulations": 2, "batch_size": 1000, "eval_every": 0}
    agentzoo.train("gomoku-v0", "gomoku", steps=8, out="run", on_progress=seen.append, **small)
    restored = agentzoo.load_agent("gomoku", "gomoku-v0", **small)
    restored.origin = agentzoo.Origin()
    restored.set_state(seen[0].agent.get_state())
    restored.save("restored.h5")
    assert restored.read_origin("restored.h5", {}).steps == restored.read_origin("run/last.h5", {}).steps
