"""Nothing is lost: every command that writes, on a full disk and under SIGTERM."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import support
from support.cluster import needs_ray

import agentzoo
from agentzoo.models import load_network

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
slow = pytest.mark.slow

STORED = support.STORED / "0.1.0"
NOISE = '''
import os, signal
import gymnasium
import numpy as np


class Noise(gymnasium.Env):
    """Frames that do not compress. At step NOISE_SIGNAL_AT it signals its own process."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, render_mode=None):
        self.render_mode, self.steps = render_mode, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.steps += 1
        if self.steps == int(os.environ.get("NOISE_SIGNAL_AT", 0)):
            os.kill(os.getpid(), getattr(signal, os.environ.get("NOISE_SIGNAL", "SIGTERM")))
        return 0, float(action), self.steps % 4 == 0, False, {}

    def render(self):
        return self.np_random.integers(256, size=(16, 16, 3), dtype=np.uint8)


gymnasium.register("Noise-v0", Noise)
'''
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"
# The signal comes when a file has been written and is about to take the old one's place.
SIGTERM_AS_IT_SAVES = "import os, signal; os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGTERM)"
ACT = "act --env noise.py --agent random"
EAGER = "--set hidden=8 --set learning_starts=8 --set train_every=8 --set updates=1 --set batch_size=4"
TRAIN = f"train --env CartPole-v1 --agent dqn --steps 400 {EAGER}"


@pytest.fixture(autouse=True)
def old_files(in_scratch_folder):
    Path("noise.py").write_text(NOISE)
    shutil.copytree(STORED / "cartpole", "run")
    Path("run/.lock").touch()
    for name in ("steps.csv", "steps.meta.json"):
        shutil.copy(STORED / name, name)
    endings = ("mp4", "gif", "png", "csv", "meta.json", "svg", "html", "h5", "keras", "tflite")
    for name in (*(f"old.{ending}" for ending in endings), "envs/old.py", "old/README.md", "old/pyproject.toml"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("the old file")
    Path("tmp").mkdir()


def contents():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def run(line, first="pass", **variables):
    script = f"{first}; from agentzoo.cli import main; main()"
    # Ray's sockets need a shorter path than a test's folder has.
    variables |= {"PYTHONDONTWRITEBYTECODE": "1"} | ({} if "sweep" in line else {"TMPDIR": str(Path("tmp").resolve())})
    command = [sys.executable, "-c", script, *line.split()]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize("trouble", ["full disk", "SIGTERM"])
@pytest.mark.parametrize(
    "line, room, named",
    [
        (f"{ACT} --video old.mp4 --force", 2000, "old.mp4"),
        (f"{ACT} --video old.gif --force", 2000, "old.gif"),
        (f"{ACT} --picture old.png --force", 200, "old.png"),
        (f"{ACT} --episodes 50 --stats old.csv --force", 500, "old.csv"),
        (f"{ACT} --stats old.csv --picture old.png --video old.mp4 --force", 2000, "old.mp4"),
        ("envs gen old --force", 200, "old.py"),
        ("plugins new old --force", 1000, "old/"),
        ("plugins new fresh", 1000, "fresh/"),
        ("compare --env CartPole-v1 random --episodes 2", 2000, "data/plots"),
        ("weights export run/last.h5 old.h5 --force", 2000, "old.h5"),
        ("sweep --env CartPole-v1 --agent dqn --grid gamma=0.9,0.99", 50, "sweep.json"),
        *(
            pytest.param(*case, marks=slow)
            for case in [
                (f"{ACT} --episodes 50 --video new/film.mp4", 2000, "film.mp4"),
                ("compare --env CartPole-v1 random --episodes 2 --plot old.svg --force", 2000, "old.svg"),
                ("report steps.csv --no-video --out old.html --force", 2000, "old.html"),
                ("report steps.csv --no-video", 2000, "data/reports"),
                ("report steps.csv --out old.html --force", 2000, "replay.mp4"),
                ("weights export run/last.h5 old.keras --force", 2000, "old.keras"),
                ("weights export run/last.h5 old.tflite --force", 500, "old.tflite"),
                (f"{TRAIN} --out run --force", 2000, "run/"),
                (f"{TRAIN} --out run --force --set tensorboard=true", 50, "run/"),
                (TRAIN, 2000, "data/runs"),
            ]
        ),
    ],
)
def test_a_command_that_cannot_finish_fails_keeps_the_old_file_and_leaves_no_litter(line, room, named, trouble):
    before = contents()
    done = run(line, FULL_DISK.format(room) if trouble == "full disk" else SIGTERM_AS_IT_SAVES)
    assert done.returncode == (1 if trouble == "full disk" else 143), done.stderr
    assert contents() == before
    assert "Traceback" not in done.stderr and ".partial" not in done.stderr
    if trouble == "full disk":
        assert named in done.stderr and "File too large" in done.stderr


@pytest.mark.parametrize("name, status", [("SIGTERM", 143), ("SIGINT", 130)])
def test_play_that_is_broken_off_replaces_nothing(name, status):
    before = contents()
    line = f"{ACT} --episodes 9 --stats old.csv --picture old.png --video old.gif --force"
    ctrl_c_works = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    assert run(line, ctrl_c_works, NOISE_SIGNAL_AT="10", NOISE_SIGNAL=name).returncode == status
    assert contents() == before


def test_new_statistics_keep_their_whole_rows_after_a_signal_and_go_on_a_full_disk():
    before = contents()
    assert run(f"{ACT} --episodes 900 --stats", FULL_DISK.format(500)).returncode == 1 and contents() == before
    assert run(f"{ACT} --episodes 9 --stats new.csv --video new.mp4", NOISE_SIGNAL_AT="10").returncode == 143
    assert contents().keys() - before.keys() == {"new.csv", "new.meta.json"}
    assert np.loadtxt("new.csv", delimiter=",", skiprows=1).shape == (9, 6)


@slow
def test_what_was_learned_is_saved_after_sigterm_and_its_loss_is_an_error():
    before, line = contents(), f"act --env noise.py --agent dqn --learn {EAGER} --episodes 20"
    done = run(line, FULL_DISK.format(2000))
    assert done.returncode == 1 and "data/learned" in done.stderr and contents() == before
    assert run(f"{line} --video old.mp4 --force", NOISE_SIGNAL_AT="60").returncode == 143
    (saved,) = Path("data/learned").iterdir()
    assert load_network(saved).layers and contents().keys() - before.keys() == {"data", "data/learned", str(saved)}
    assert Path("old.mp4").read_text() == "the old file"


@slow
def test_a_run_that_fills_the_disk_keeps_its_checkpoint_and_resumes(zoo):
    checkpoint = Path("run/checkpoint.npz").read_bytes()
    done = run("train --resume run --steps 512", FULL_DISK.format(len(checkpoint) // 2))
    assert done.returncode == 1 and "File too large" in done.stderr
    assert Path("run/checkpoint.npz").read_bytes() == checkpoint and not list(Path("run").glob(".partial*"))
    assert zoo("train --resume run --steps 512 --json")["steps"] == 512


class Counter(agentzoo.Agent):
    """Learns a number, from its fifth step on, and ends its run in the way that a test asks."""

    weights_suffix, ending = ".txt", None

    @property
    def is_untrained(self):
        return not self.updates

    def act(self, observation, mask=None):
        return 0

    def learn(self, run):
        while run.keep_going():
            run.count(1)
            self.updates += run.steps >= 5
            if self.ending:
                self.ending(run)

    def save(self, path):
        Path(path).write_text(str(self.updates))


def fill_the_disk(run):
    if run.steps == 8:
        raise OSError(28, "No space left on device")


@pytest.mark.parametrize(
    "ending, raised, old_is_kept",
    [
        (fill_the_disk, OSError, True),
        (lambda run: setattr(run.agent, "updates", 0), agentzoo.ZooError, True),
        (lambda run: run.steps == 2 and signal.raise_signal(signal.SIGTERM), SystemExit, True),
        (lambda run: run.steps == 8 and signal.raise_signal(signal.SIGTERM), SystemExit, False),
    ],
)
def test_force_keeps_the_old_run_until_the_new_one_has_saved_what_it_learned(ending, raised, old_is_kept, monkeypatch):
    shutil.copy("run/last.h5", "run/best.h5")
    Path("run/notes.txt").write_text("mine")
    before = contents()
    monkeypatch.setattr("agentzoo.playing.setup.agent_class", lambda name: Counter)
    monkeypatch.setattr(Counter, "ending", staticmethod(ending))
    with pytest.raises(raised):
        agentzoo.train("CartPole-v1", "random", steps=20, eval_every=0, out="run", force=True)
    if old_is_kept:
        assert contents() == before
    else:
        assert Path("run/last.txt").read_text() == "4" and Path("run/notes.txt").exists()
        assert not list(Path("run").rglob("*.h5")) and [path.name for path in Path("run").glob(".*")] == [".lock"]


def test_a_replaced_file_keeps_its_permissions_and_may_have_the_longest_name():
    path = Path("x" * 250 + ".txt")
    path.touch(0o600)
    with agentzoo.atomic(path) as scratch:
        scratch.write_text("new")
    assert path.read_text() == "new" and path.stat().st_mode & 0o777 == 0o600


def test_force_does_not_replace_a_pipe(zoo):
    os.mkfifo("pipe.png")
    assert "name a file" in zoo("act --env CartPole-v1 --agent random --picture pipe.png --force", status=2).stderr


@slow
@needs_ray
def test_a_sweep_whose_runs_fill_the_disk_names_no_winner_and_resumes():
    fills = 'if os.path.exists("full") and self.steps > 20:\n            raise OSError(28, os.strerror(28))\n        '
    Path("noise.py").write_text(NOISE.replace("self.steps += 1", fills + "self.steps += 1"))
    Path("full").touch()
    done = run(f"sweep --env noise.py --agent dqn --steps 2000 --seeds 1 {EAGER} --out sweep")
    assert done.returncode == 1 and "No space left" in done.stderr and "--resume sweep" in done.stderr
    Path("full").unlink()
    done = run("sweep --resume sweep --env noise.py")
    assert done.returncode == 0 and "1 finished" in done.stdout, done.stderr


@slow
@needs_ray
def test_a_sweep_under_sigterm_leaves_only_what_a_resume_needs():
    line = f"sweep --env CartPole-v1 --agent dqn --steps 90000000 --seeds 1 {EAGER} --out sweep"
    watcher = (
        "import os, signal, threading, time\n"
        "def watch():\n"
        "    while not os.path.exists('sweep/000-seed0/settings.toml'): time.sleep(0.1)\n"
        "    os.kill(os.getpid(), signal.SIGTERM)\n"
        "threading.Thread(target=watch, daemon=True).start()"
    )
    done = run(line, watcher)
    assert done.returncode == 143 and "--resume sweep" in done.stderr, done.stderr
    assert {path.name for path in Path("sweep").rglob(".*")} == {".lock"}
