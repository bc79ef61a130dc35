"""Legacy gym, NES and Unity. Tests whose packages are missing are skipped; .ci/run installs them all."""

import importlib.util
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest
import support

import agentzoo
from agentzoo.testing import check_environment

#: A Python 3.10 with mlagents-envs, which brings legacy gym and NumPy 1.
OLD_PYTHON = os.environ.get("AGENTZOO_TEST_OLD_PYTHON")
needs_old_python = pytest.mark.skipif(not OLD_PYTHON, reason="AGENTZOO_TEST_OLD_PYTHON is not set")


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"{module} is not installed")


def failures(findings):
    return [str(finding) for finding in findings if finding.status == "failed"]


def survivors():
    """Processes that run in this test's folder, once the dying have had time to go."""

    def found():
        here = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(Path.cwd())]
        return [p for p in here if p.pid != os.getpid()]

    psutil.wait_procs(found(), timeout=3)
    return found()


FAKE_GYM = """
import os, subprocess, time, types
class Discrete:
    n = 5
class Game:
    observation_space = action_space = Discrete()
    def reset(self):
        print("chatter")
        subprocess.Popen(["sleep", "600"])
        return 0
    def step(self, action):
        if action == 1:
            print("out of cheese", flush=True)
            os._exit(3)
        if action == 2:
            open("hanging", "w").close()
            time.sleep(600)
        return 4 // (action - 3) % 5, 1, True, {"TimeLimit.truncated": action == 4}
    def close(self):
        pass
def spec(name):
    return types.SimpleNamespace(entry_point=Game, _kwargs={}, max_episode_steps=None)
"""
BRIDGED = "--env gym/Legacy-v0 --env-arg name=Game-v0"


@pytest.fixture
def fake_gym(monkeypatch, tmp_path):
    """A gym of the oldest kind, which only the child process sees. Its actions end, die, hang, raise and truncate."""
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "gym.py").write_text(FAKE_GYM)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "old"))


@pytest.mark.parametrize("action, truncated", [(0, 0), (4, 2)])
def test_the_old_api_is_translated(action, truncated, fake_gym, zoo):
    played = zoo(f"act {BRIDGED} --agent specific --set action={action} --episodes 2 --json")
    assert (played["returns"], played["truncated"]) == ([1, 1], truncated) and not survivors()


RESETS = """
import types
class Discrete:
    n = 100
class Old:
    observation_space = action_space = Discrete()
    def seed(self, seed):
        self.start = seed
    def reset(self):
        return self.start
    def close(self):
        pass
class Wrapped(Old):
    def reset(self, **kwargs):
        return super().reset(**kwargs)
class New(Old):
    def seed(self, seed):
        pass
    def reset(self, **kwargs):
        return kwargs.get("seed", 0), {"level": 1}
class Unseeded(Old):
    def reset(self):
        return self.start, {"level": 1}
def spec(name):
    return types.SimpleNamespace(entry_point=globals()[name], kwargs={}, max_episode_steps=None)
"""


@pytest.mark.parametrize("name, info", [("Wrapped", {}), ("New", {"level": 1}), ("Unseeded", {"level": 1})])
def test_every_form_of_reset_is_seeded_and_unpacked(name, info, fake_gym):
    Path("old/gym.py").write_text(RESETS)
    with gymnasium.make("gym/Legacy-v0", name=name) as env:
        assert [env.reset(seed=seed) for seed in (7, 8)] == [(7, info), (8, info)]


@pytest.mark.parametrize(
    "action, words", [(1, "(exit status 3). Its last output: out of cheese"), (2, "hung"), (3, "ZeroDivisionError")]
)
def test_a_child_that_dies_hangs_or_raises_is_explained_and_leaves_nothing(action, words, fake_gym, zoo):
    assert words in zoo(f"act {BRIDGED} --env-arg timeout=3 --agent specific --set action={action}", status=1).stderr
    assert not survivors()


def test_a_hung_child_ends_when_its_parent_is_killed(fake_gym):
    line = f"act {BRIDGED} --agent specific --set action=2"
    with subprocess.Popen([sys.executable, "-m", "agentzoo", *line.split()]) as parent:
        while not Path("hanging").exists() and parent.poll() is None:
            time.sleep(0.05)
        parent.kill()
    assert parent.returncode == -signal.SIGKILL and not survivors()


def test_only_the_user_can_name_code_to_run(fake_gym, zoo):
    zoo(f"train {BRIDGED} --agent dqn --set actions=0,4 --steps 3 --out run")
    assert "add --env-arg name=Game-v0" in zoo("train --resume run --steps 6", status=2).stderr
    assert zoo("train --resume run --steps 6 --env-arg name=Game-v0 --json")["steps"] == 6
    from_file = "train --env gym/Legacy-v0 --agent dqn --config run/settings.toml"
    assert "only you" in zoo(from_file, status=2).stderr


def test_missing_arguments_and_interpreters_are_named(zoo):
    assert "--env-arg rom=" in zoo("act --env nes-v0 --agent random", status=2).stderr
    assert zoo("envs show unity-v0 --json")["missing_arguments"] == ["build", "python"]
    assert "No such file" in zoo(f"act {BRIDGED} --env-arg python=nowhere --agent random", status=2).stderr
    ours = f"act --env unity-v0 --agent random --env-arg build=game --env-arg python={sys.executable}"
    assert "-m pip install mlagents-envs" in zoo(ours, status=1).stderr


@needs("gym")
@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1", "Blackjack-v1"])
def test_legacy_ids_play_as_their_successors_do(name):
    old, new = (agentzoo.act(env, "random", episodes=3, max_steps=50) for env in (f"gym/{name}", name))
    assert old.returns == new.returns and not failures(check_environment(f"gym/{name}"))


@needs_old_python
def test_legacy_gym_runs_under_another_python():
    bridged = agentzoo.act(
        "gym/Legacy-v0", "random", episodes=3, env_args={"name": "CartPole-v1", "python": OLD_PYTHON}
    )
    assert bridged.returns == agentzoo.act("CartPole-v1", "random", episodes=3).returns


@needs("gym_snake")
def test_gym_snake_is_seeded_apart_from_the_global_generator_and_from_its_copies():
    np.random.seed(5)
    together = agentzoo.act("gym/Snake-v0", "dqn", episodes=4)
    assert np.random.random() == np.random.RandomState(5).random()
    assert together.returns == [agentzoo.act("gym/Snake-v0", "dqn", seed=seed).mean_return for seed in range(4)]


@needs("gym_snake")
def test_gym_snake_is_played_well_and_draws_itself(zoo, monkeypatch):
    played = zoo("act --env gym/Snake-v0 --agent dqn --episodes 100 --json")
    assert played["metrics"]["apples"] >= 10 and played["truncated"] > 50
    deaths = 100 - played["truncated"]
    apples = round(played["metrics"]["apples"] * 100)
    assert sum(played["returns"]) == 100 * (apples - deaths) - (played["steps"] - apples - deaths)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    for env in ("gym/Snake-v0", "gym/CartPole-v1", "CartPole-v1"):
        zoo(f"act --env {env} --agent random --render --max-steps 2")


@needs("gym_snake")
def test_listing_neither_imports_gym_nor_prints():
    script = "import sys, agentzoo.cli; agentzoo.cli.main(['envs', 'list', 'gym/'], standalone_mode=False)"
    done = subprocess.run([sys.executable, "-c", f"{script}; assert 'gym' not in sys.modules"], capture_output=True)
    assert {b"gym/Snake-v0", b"gym/CartPole-v1"} <= set(done.stdout.split()) and not done.stderr


def tiny_rom():
    """Each frame it adds 1 to the byte at $10 while A is held, and takes 1 from $11 while B is."""
    program = bytes.fromhex(
        "78 a9 03 85 11"  # SEI; 3 lives
        "2c 02 20 10 fb"  # frame: wait for the vertical blank
        "a9 01 8d 16 40 a9 00 8d 16 40"  # latch the pad
        "ad 16 40 29 01 f0 02 e6 10"  # A?
        "ad 16 40 29 01 f0 02 c6 11"  # B?
        "4c 05 80"  # JMP frame
    )
    bank = program.ljust(0x4000 - 6, b"\xea") + bytes.fromhex("00 80") * 3
    Path("tiny.nes").write_bytes(b"NES\x1a\x01\x01".ljust(16, b"\0") + bank + bytes(0x2000))
    return {"rom": "tiny.nes", "score": 0x10, "lives": 0x11, "actions": "none,a,b"}


@needs("nes_py")
def test_a_rom_is_scored_from_its_ram(zoo):
    arguments = tiny_rom()
    scoring = agentzoo.act("nes-v0", "specific", action=1, episodes=2, max_steps=10, env_args=arguments)
    assert scoring.returns == [40, 40] and scoring.metrics == {"score": 40}
    dying = agentzoo.act("nes-v0", "specific", action=2, max_steps=10, env_args=arguments | {"frame_skip": 1})
    assert (dying.steps, dying.truncated) == (1, 0)
    with gymnasium.make("nes-v0", **arguments) as env:
        assert env.reset(seed=0)[0].shape == (84, 84)
    Path("tiny.nes").write_bytes(b"not a ROM, though long enough")
    assert "magic number" in zoo("act --env nes-v0 --agent random --env-arg rom=tiny.nes", status=1).stderr
    assert not survivors()


@needs("nes_py")
def test_a_rom_conforms():
    assert not failures(check_environment("nes-v0", **tiny_rom() | {"noop_max": 2, "frame_skip": 1}))


@pytest.fixture
def unity():
    player = Path("walker.x86_64")
    player.write_text(f"#!{OLD_PYTHON}\n" + (support.ROOT / "tests/support/unity_player.py").read_text())
    player.chmod(0o755)
    return f"--env unity-v0 --env-arg build={player} --env-arg python={OLD_PYTHON}"


@needs_old_python
def test_unity_decisions_terminals_masks_and_wins(unity, zoo):
    won = zoo(f"act {unity} --agent specific --set action=1 --episodes 2 --json")
    assert (won["returns"], won["steps"], won["truncated"], won["metrics"]) == ([0.5, 0.5], 6, 0, {"won": 1})
    idle = zoo(f"act {unity} --agent alternate --set actions=2,0 --env-arg behavior=Walker --json")
    assert (idle["returns"], idle["steps"], idle["truncated"], idle["metrics"]) == ([-1.25], 6, 1, {"won": 0})
    assert not survivors()


@needs_old_python
def test_a_unity_player_that_hangs_is_stopped(unity, zoo, monkeypatch):
    monkeypatch.setenv("PLAYER_DELAY", "600")
    assert "hung" in zoo(f"act {unity} --agent random --env-arg timeout=5", status=1).stderr
    assert not survivors()
