import itertools
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agentzoo
from agentzoo_codegen import language
from agentzoo_codegen.tasks import make_task


@given(st.integers(0, 10**6), st.integers(1, 14), st.integers(-50, 50), st.integers(-50, 50))
def test_a_program_written_within_the_mask_means_what_python_says(seed, tokens, x, y):
    env, rng = gymnasium.make("codegen-v0", target="x*y+123456", max_tokens=tokens), np.random.default_rng(seed)
    info, ended = env.reset()[1], False
    while not ended:
        weights = info["action_mask"] * np.r_[5, 5, [1] * 10, [4] * 7]
        _, _, ended, _, info = env.step(int(rng.choice(len(weights), p=weights / weights.sum())))
    try:
        expected = eval(info["program"].removeprefix("print "), {"x": x, "y": y})
    except ZeroDivisionError:
        expected = language.FAILED
    stack = np.zeros((tokens + 1, 4), np.int64)
    assert language.evaluate(env.unwrapped.games.programs[0], info["tokens"], np.array([x, y]), stack) == expected


def test_the_default_task_has_exactly_two_winning_programs():
    envs = gymnasium.make_vec("codegen-v0", 5**5, autoreset_mode="Disabled")
    programs = np.array(list(itertools.product(range(5), repeat=5)))
    envs.reset(seed=0)
    won = sum(envs.step(tokens)[1] for tokens in programs.T) > 0
    assert [envs.games.details(game)["program"] for game in np.flatnonzero(won)] == ["print x+1", "print 1+x"]


def test_the_shipped_agent_prints_its_program(zoo):
    result = zoo("act --env codegen-v0 --agent codegen --json")
    assert result["returns"] == [1] and result["report"]["shortest_program"] in ("print(x+1)", "print(1+x)")


def test_it_finds_a_program_from_examples_and_saves_it_as_python():
    Path("examples.csv").write_text(
        "a,b,out\n" + "".join(f"{a},{b},{a * b + 1}\n" for a in (-3, 2, 9) for b in (4, 7, -5))
    )
    run = agentzoo.train("codegen-v0", "codegen", env_args={"examples": "examples.csv"}, steps=3_000_000, out="run")
    assert run.best_score == 1 and run.report["enumeration"].startswith("print(a*b+1)")
    assert subprocess.check_output([sys.executable, "run/programs.py", "100", "-7"], text=True) == "-699\n"


def test_an_impossible_task_ends_saying_so(zoo):
    said = zoo(
        "train --env codegen-v0 --agent codegen --env-arg target=x*x+7 --env-arg max_tokens=3 --steps 3000"
    ).stdout
    assert "none was found" in said and "impossible in 3 tokens" in " ".join(said.split())


@pytest.mark.parametrize("target", ["__import__('os')", "x**9**9", "x+", "(x", "1 2", "x/2", "x//0", "x+" * 50 + "1"])
def test_a_target_outside_the_language_is_refused(target):
    with pytest.raises(agentzoo.UsageError, match="target"):
        make_task(target)


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,2\n-3,4\n",
        "Output,x\n2,1\n4,-3\n",
        "\ufeffMy task\r\n\r\nx;y\r\n1,0;2\r\n;\r\n−3;4\r\n",
        '"1"\t2\n-3\t4',
        ",x,y\n0,1,2\n1,-3,4\n",
        ",Unnamed: 0,x,y\n7,0,1,2\n3,1,-3,4\n",
        ",0,1\n0,1,2\n1,-3,4\n",
        ",x,y\nfirst,1,2\nsecond,-3,4\n",
        "index,x,y\n0,1,2\n1,-3,4\n",
        '"x" "y"\n"1" 1 2\n"2" -3 4\n',
        "# x y\n1.000000e+00 2.000000e+00\n-3.000000e+00 4.000000e+00\n",
        "x,output,note\nkg,kg,\n1,2,checked\n-3,4,\n",
        "y,x\r2,1\r4,-3\r",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_examples_read_the_same_however_they_are_saved(text, encoding):
    Path("examples.csv").write_text(text.removeprefix("\ufeff" * (encoding != "utf-8")), encoding=encoding)
    task = make_task(examples="examples.csv")
    assert (task.variables, task.inputs.tolist(), task.outputs.tolist()) == (("x",), [[1], [-3]], [2, 4])


@pytest.mark.parametrize(
    "text, cause",
    [
        ("1,2\n1,3\n", "impossible"),
        ("1,2\n2,2.5\n", "line 2"),
        ("1,2\n", "2 to"),
        ("a,b,c\n1,2,\n", "3 column names"),
        ("1,,2\n,3,4\n", "line 1"),
        ("x,y\n1,\n2,3\n3,4\n", "line 2"),
        ("a,b,output\n1,,3\n2,,5\n", "line 2"),
        ("x,,y\n1,2,3\n2,3,4\n", "column 2"),
        ("x;y\n1;1.000\n2;4\n", "thousands"),
        ("1,2x\n2,3\n3,4\n", "line 1"),
    ],
)
def test_bad_examples_are_refused_with_the_cause(text, cause):
    Path("examples.csv").write_text(text)
    with pytest.raises(agentzoo.UsageError, match=cause):
        make_task(examples="examples.csv")


def test_a_column_name_never_becomes_code():
    Path("examples.csv").write_text("__import__('os'),y\n1,2\n2,3\n")
    assert make_task(examples="examples.csv").variables == ("x",)
