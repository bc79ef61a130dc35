"""The algorithm in docs/algorithms.md, installed as a plugin, gets all that the page promises."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from support import ROOT
from support.runs import weights_of

PLAY = """
import agentzoo, sys
assert agentzoo.act("Pendulum-v1", "td3", weights="whole/best.h5", episodes=20).mean_return > -250
assert not {"keras", "tensorflow"} & set(sys.modules)
"""


@pytest.mark.slow
def test_td3_learns_resumes_plays_without_tensorflow_and_conforms():
    page = (ROOT / "docs/algorithms.md").read_text(encoding="utf-8")
    source, project = (re.search(f"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("python", "toml"))
    assert len(source.splitlines()) <= 100 and not re.search(r"agentzoo\.\w+\.\w+ import|\._[a-z]", source)
    declared = tomllib.loads(project)["project"]
    (record := Path("site/agentzoo_td3-1.0.dist-info")).mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: {declared['name']}\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(
        f"[agentzoo.agents]\ntd3={declared['entry-points']['agentzoo.agents']['td3']}"
    )
    Path("site/td3.py").write_text(source)

    def python(*arguments):
        subprocess.run([sys.executable, *arguments], env=os.environ | {"PYTHONPATH": "site"}, check=True)

    train = "-m agentzoo train --env Pendulum-v1 --agent td3 --set eval_every=4000"
    python(*f"{train} --steps 20000 --out whole".split())
    python(*f"{train} --steps 11000 --out halves".split())
    python(*["-m", "agentzoo", "train", "--resume", "halves", "--steps", "20000"])
    for whole, resumed in zip(weights_of("whole/last.h5"), weights_of("halves/last.h5"), strict=True):
        np.testing.assert_array_equal(whole, resumed)
    python("-c", PLAY)
    python("-m", "agentzoo", "plugins", "check", declared["name"])
