"""Each page's commands and examples, run in order in one folder, with training and episodes cut short."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from agentzoo.cli import main
from agentzoo.training.run import Run
from agentzoo_weights import FOLDER

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("plugins/*/README.md")])
BLOCK = re.compile(r"(<!-- not run -->\n)?```(sh|python)\n(.*?)```", re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def commands(text):
    return list(filter(None, (shlex.split(line, comments=True) for line in text.replace("\\\n", "").splitlines())))


@each_page
def test_links_lead_somewhere_and_every_command_parses(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    for program, *words in (
        words for _, kind, block in BLOCK.findall(text) if kind == "sh" for words in commands(block)
    ):
        if program == "agentzoo":
            command = main
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            command.make_context("agentzoo", words)


def supply_the_readers_own_files(text):
    for name in ("old-tutorial.h5", "dqn_weights.h5f"):
        shutil.copy(FOLDER / "cartpole-dqn.h5", name)
    days = pd.date_range("2020-01-01", periods=400)
    pd.DataFrame({"date": days, "close": 100 + np.sin(np.arange(400))}).to_csv("prices.csv", index=False)
    Path("examples.csv").write_text("x,output\n1,3\n2,5\n3,7\n7,15\n")
    if "theirs.zip" in text:
        sb3 = pytest.importorskip("stable_baselines3")
        sb3.PPO("MlpPolicy", "CartPole-v1").save("theirs.zip")
        sb3.DQN("MlpPolicy", "CartPole-v1").save("their-dqn.zip")


def has_learned_a_little(run):
    return run.steps >= 200 and not run.agent.is_untrained


@pytest.mark.slow
@each_page
def test_the_examples_run(page, zoo, monkeypatch):
    keep_going, score, background = Run.keep_going, Run._returns, []
    monkeypatch.setattr(Run, "keep_going", lambda run, **how: keep_going(run, **how) and not has_learned_a_little(run))
    monkeypatch.setattr(Run, "_returns", lambda run, episodes, on_the_way: score(run, 1, on_the_way))
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    supply_the_readers_own_files(text := page.read_text())
    try:
        for skipped, kind, block in BLOCK.findall(text):
            if kind == "python" and not skipped:
                exec(block, {"__name__": "example"})
            for words in commands(block) if kind == "sh" and not skipped else ():
                run(words, zoo, background)
    finally:
        for process in background:
            process.kill()


def run(words, zoo, background):
    program = words[0]
    if program == "pip" or words[:2] == ["agentzoo", "play"]:  # CI installs the extras; test_play.py has a keyboard
        return
    if program == "kill":
        background.pop().kill()
    elif words[-1] == "&":
        background.append(subprocess.Popen([Path(sys.executable).with_name(program), *words[1:-1]]))
    elif program == "python" or words[1] == "sweep":
        subprocess.run([Path(sys.executable).with_name(program), *words[1:]], check=True)
    else:
        assert program == "agentzoo"
        fewer = ["--episodes", "2"] if words[1] in ("compare", "report") or "--episodes" in words else []
        shorter = ["--max-steps", "30"] if words[1] == "act" and not {"--stats", "numerical"} & set(words) else []
        zoo(shlex.join([*words[1:], *fewer, *shorter]))
