import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from agentzoo.registry.environments import Environment, resolve


def test_one_list_holds_gymnasium_atari_and_the_plugins(zoo):
    rows = {row["id"]: row for row in zoo("envs list --json")}
    assert [rows[name]["source"] for name in ("CartPole-v1", "ALE/Pong-v5", "snake-v0")] == [
        "gymnasium",
        "ale-py",
        "agentzoo",
    ]
    assert rows["snake-v0"]["weights"] == ["dqn", "snake"] and sum(name.startswith("ALE/") for name in rows) > 100
    assert zoo("envs list").stdout.split() == list(rows)
    assert zoo("envs list 'cartpole*'").stdout.split() == ["CartPole-v0", "CartPole-v1"]


def test_show_commands_describe_what_there_is(zoo):
    snake = zoo("envs show snake-v0 --json")
    assert snake["arguments"]["size"] == 8 and "dqn" in snake["agents"] and "looped" in snake["rules"]
    assert "dqn" not in zoo("envs show Pendulum-v1 --json")["agents"]
    settings = {row["name"]: row for row in zoo("agents show rainbow --json")["settings"]}
    assert settings["noisy"]["default"] is True and all(row["help"] for row in settings.values())
    for line in ("envs show Taxi", "agents show dqn", "agents list", "plugins list", "weights list"):
        assert "dqn" in zoo(line).stdout


@pytest.mark.parametrize(
    "line, advice",
    [
        ("act --env snek-v0 --agent random", "snake-v0"),
        ("act --env cartpole-v1 --agent random", "CartPole-v1"),
        ("act --env snake-v0 --agent dnq", "dqn"),
        ("act --env snake-v0 --agent dqn --set gama=1", "gamma"),
        ("act --env snake-v0 --agent dqn --set gamma=2", "<= 1"),
        ("act --env snake-v0 --agent dqn --set gamma", "KEY=VALUE"),
        ("act --env snake-v0 --agent random --env-arg sise=5", "size"),
        ("act --env snake-v0 --agent specific --set action=1.5", "not an action"),
        ("train --env snake-v0 --agent dqn --time soon", "90s"),
        ("train --env snake-v0 --agent random", "does not learn"),
        ("envs gen ../escape", "not a usable name"),
    ],
)
def test_a_mistake_gets_advice(line, advice, zoo):
    assert advice in zoo(line, status=2).stderr


def test_a_missing_dependency_names_the_install_command(zoo):
    gymnasium.register("test/Needy-v0", "absent_package.envs:Env")
    assert "pip install absent_package" in zoo("act --env test/Needy-v0 --agent random", status=1).stderr
    assert "Traceback" in zoo("act --env test/Needy-v0 --agent random --debug", status=1).stderr


@pytest.mark.parametrize("name, base", [("random", None), ("my-pole", "CartPole-v1"), ("snake", "snake-v0")])
def test_a_generated_file_runs_alone_passes_the_checker_and_plays(name, base, zoo):
    zoo(f"envs gen {name}" + (f" --from {base}" if base else ""))
    path = f"envs/{name}.py"
    done = subprocess.run([sys.executable, path], capture_output=True, text=True)
    assert "earned" in done.stdout and not done.stderr
    check_env(Environment(resolve(path)).make().unwrapped, skip_render_check=bool(base))
    played = zoo(f"act --env {path} --agent random --episodes 3 --json")
    if base:
        original = zoo(f"act --env {base} --agent random --episodes 3 --json")
        assert (played["returns"], played["metrics"]) == (original["returns"], original["metrics"])
    assert "--force" in zoo(f"envs gen {name}", status=2).stderr


def test_module_colon_id(zoo):
    Path("my_module.py").write_text("import gymnasium\ngymnasium.register('Mine-v0', 'support.small_envs:Chain')")
    assert zoo("act --env my_module:Mine-v0 --agent specific --json")["env"] == "Mine-v0"


GOOD = """
import agentzoo, gymnasium, json, pathlib
class Left(agentzoo.Agent):
    def act(self, observation, mask=None):
        return 0
class Tally(Left):
    seen = 0
    def remember(self, state, action, reward, next_state, terminated, truncated=False):
        self.seen += 1
    def replay(self, batch_size=None):
        return 0.0
    def save(self, path):
        pathlib.Path(path).write_text(str(self.seen))
    def load(self, path):
        self.seen = int(pathlib.Path(path).read_text())
"""
REGISTERS = "import gymnasium\ndef register():\n    gymnasium.register({!r}, 'gymnasium.envs.toy_text:TaxiEnv')\n"


@pytest.fixture
def with_plugins(tmp_path):
    """Runs Python with a good, a broken, an exiting and a duplicate plugin installed."""
    plugins = {
        "good": (
            GOOD,
            "[agentzoo.agents]\nleft = good:Left\ntally = good:Tally\n[agentzoo.envs]\ngood = good_envs:register",
        ),
        "broken": (
            REGISTERS.format("half-v0") + "    1 / 0",
            "[agentzoo.envs]\nx = broken:register\n[agentzoo.presets]\nx = absent",
        ),
        "quitter": ("print('bye'); raise SystemExit(3)", "[agentzoo.envs]\nx = quitter:register"),
        "copycat": (
            REGISTERS.format("snake-v0"),
            "[agentzoo.envs]\nx = copycat:register\n[agentzoo.agents]\ndqn = copycat:Nothing",
        ),
    }
    site = tmp_path / "site"
    for name, (code, entry_points) in plugins.items():
        (info := site / f"{name}-1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(entry_points)
        (site / f"{name}.py").write_text(code)
    (site / "good_envs.py").write_text(REGISTERS.format("good-v0"))

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(site)}
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


def test_a_bad_plugin_is_named_once_and_takes_nothing_down(with_plugins):
    done = with_plugins("-m", "agentzoo", *["act", "--env", "snake-v0", "--agent", "dqn", "--max-steps", "5", "--json"])
    assert json.loads(done.stdout)["steps"] == 5
    assert [done.stderr.count(f"Plugin {name}:") for name in ("broken", "quitter", "copycat", "good")] == [1, 1, 1, 0]
    sources = {
        row["id"]: row["source"] for row in json.loads(with_plugins("-m", "agentzoo", "envs", "list", "--json").stdout)
    }
    assert (sources["good-v0"], sources["snake-v0"]) == ("good", "agentzoo") and "half-v0" not in sources
    listed = json.loads(with_plugins("-m", "agentzoo", "plugins", "list", "--json").stdout)
    assert {row["name"]: len(row["problems"]) for row in listed} == {
        "agentzoo": 0,
        "broken": 2,
        "copycat": 2,
        "good": 0,
        "quitter": 1,
    }


def test_listing_imports_no_agent_and_nothing_heavy(with_plugins):
    script = (
        "import sys; from agentzoo.cli import main; main(['agents', 'list'], standalone_mode=False);"
        "assert not {'good', 'numba', 'tensorflow', 'h5py'} & set(sys.modules)"
    )
    assert "left" in with_plugins("-c", script).stdout.split()


def test_a_strangers_agents_play_train_and_resume_when_imported_first(with_plugins):
    script = (
        "import good, agentzoo; assert agentzoo.act('good-v0', 'left', max_steps=4).steps == 4;"
        "agentzoo.train('CartPole-v1', 'tally', steps=100, out='run'); agentzoo.train(resume='run', steps=250)"
    )
    with_plugins("-c", script)
    assert Path("run/last.h5").read_text() == "250"
