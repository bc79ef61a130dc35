"""Terminals without Unicode, folders that cannot be written, and frames that are not bytes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import agentzoo
from agentzoo.cli import main


@pytest.mark.parametrize("charset", ["cp1252", "ascii", "cp437"])
@pytest.mark.parametrize(
    "line, expected",
    [
        ("agents show pqn", "lambda"),
        ("envs show snake-v0", "pays -1"),
        ("act --env snake-v0 --agent random --episodes 2 --max-steps 2 --render", "return"),
    ],
)
def test_output_suits_any_terminal(line, expected, charset):
    result = CliRunner(charset).invoke(main, line)
    assert result.exit_code == 0, result.stderr
    assert expected.encode() in result.stdout_bytes or "−1".encode() in result.stdout_bytes


def test_json_reads_the_same_in_any_encoding(zoo):
    printed = CliRunner("cp1252").invoke(main, "act --env CartPole-v1 --agent random --stats größe.csv --json")
    assert json.loads(printed.stdout_bytes.decode("cp1252"))["stats"] == "größe.csv"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")
@pytest.mark.parametrize("trouble", ["read-only", "full"])
def test_kernels_compile_where_numba_cannot_keep_its_cache(trouble):
    Path("rules.py").write_text("def double(x):\n    return 2 * x\n")
    script = "from rules import double; from agentzoo.kernels import Kernels; kernels = Kernels([double]);"
    script += "kernels.compile(); print(kernels.run(double, 21))"
    variables = {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CACHE_DIR": ""}
    if trouble == "read-only":  # no folder can be made under a file, even by root
        Path("__pycache__").touch()
        variables |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(Path("__pycache__").resolve()))
    else:
        script = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)); {script}"
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True)
    assert done.stdout == "42\n", done.stderr


class Still(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}
    observation_space = action_space = gymnasium.spaces.Discrete(2)
    frame = None

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {}

    def render(self):
        return self.frame


gymnasium.register("test/Still-v0", Still)
ORANGE = np.full((6, 8, 3), (255, 102, 0))


@pytest.mark.parametrize(
    "frame, colour",
    [
        (ORANGE / 255, (255, 102, 0)),
        (np.where(ORANGE == 255, 1.001, np.where(ORANGE, 0.4, np.nan)).astype(np.float32), (255, 102, 0)),
        (ORANGE.astype(float), (255, 102, 0)),
        ((ORANGE * 257).astype(np.uint16), (255, 102, 0)),
        (np.moveaxis(ORANGE, 2, 0), (255, 102, 0)),
        (ORANGE > 200, (255, 0, 0)),
        (np.full((6, 8, 1), 0.4), (102, 102, 102)),
    ],
)
def test_a_frame_of_any_type_records_in_its_colours(frame, colour, monkeypatch):
    monkeypatch.setattr(Still, "frame", frame)
    agentzoo.act("test/Still-v0", "random", picture="last.png", video="film.gif")
    assert Image.open("last.png").size == (8, 6)
    for name in ("last.png", "film.gif"):
        assert Image.open(name).convert("RGB").getpixel((1, 1)) == colour
