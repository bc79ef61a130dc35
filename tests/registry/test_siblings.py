"""An environment file imports the modules beside it."""

import subprocess
import sys
from pathlib import Path

import pytest

import agentzoo
from agentzoo.training.sweeps import trials

GAME = """
import gymnasium
from {rules} import PAY

class Game(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {{}}

    def step(self, action):
        from {rules}_later import BONUS

        return 0, PAY + BONUS, True, False, {{}}

gymnasium.register("{name}-v0", Game)
"""


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def write(folder, rules, pay, file="game"):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, f"{rules}.py").write_text(f"PAY = {pay}")
    Path(folder, f"{rules}_later.py").write_text(f"BONUS = {pay / 10}")
    Path(folder, f"{file}.py").write_text(GAME.format(rules=rules, name=f"{rules}{pay}"))
    return f"{folder}/{file}.py"


def test_each_file_gets_its_own_siblings_at_once_and_later():
    for folder, pay in (("first", 10), ("second", 20)):
        assert agentzoo.act(write(folder, "sibling_rules", pay), "random").returns == [1.1 * pay]


def test_a_module_in_the_working_folder_does_too():
    write(".", "module_rules", 10, file="module_game")
    assert agentzoo.act("module_game:module_rules10-v0", "random").returns == [11]


def test_workers_import_them_too():
    settings = {"hidden": 2, "num_envs": 2, "workers": 1, "eval_episodes": 1, "learning_starts": 2, "train_every": 2}
    assert agentzoo.train(write("envs", "worker_rules", 10), "dqn", steps=8, **settings).best_score == 11


def test_a_sibling_displaces_no_library_that_is_imported_afterwards():
    file = write("envs", "modest_rules", 10)
    Path("envs/tabnanny.py").write_text("raise SystemExit")
    agentzoo.act(file, "random")
    import tabnanny

    assert Path(tabnanny.__file__).parent.name != "envs"


@pytest.mark.slow
def test_a_sweeps_trial_imports_them_in_a_fresh_process():
    settings = {"hidden": 2, "num_envs": 1, "eval_episodes": 1, "learning_starts": 2, "train_every": 2}
    plan = {"env": write("envs", "sweep_rules", 10), "agent": "dqn", "env_args": {}, "settings": settings}
    plan |= {"candidates": [{}], "seeds": [0], "steps": 8, "seconds": None, "early_stop": False}
    Path("sweep.json").touch()
    script = "from pathlib import Path; from agentzoo.training.sweeps import trials;"
    script += f"trials.run_trial(trials.Sweep(**{plan}), Path(), (0, 0), 1, print)"
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
    assert trials.read_outcome(trials.trial_folder(Path(), 0, 0)).score == 11
