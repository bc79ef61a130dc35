"""Files made for sharing hold no password, address or user's folder."""

import contextlib
import json
import os
import shutil
import zipfile
from pathlib import Path

import gymnasium
import h5py
import numpy as np
import pytest

import agentzoo
from agentzoo.registry.environments import Environment, resolve

SECRET = "hunter2swordfish"
URL = f"https://me:{SECRET}@game.invalid/feed"
QUICK = {"hidden": 4, "num_envs": 1, "learning_starts": 4, "batch_size": 4, "train_every": 4, "eval_episodes": 1}


class Feed(gymnasium.Env):
    """Takes any arguments and connects to nothing. With `refuse`, it fails as a client would."""

    metadata = {"render_modes": ["ansi"]}
    observation_space = action_space = gymnasium.spaces.Discrete(2)
    refuse = False

    def __init__(self, render_mode=None, **arguments):
        self.render_mode = render_mode
        if self.refuse:
            raise OSError(f"{arguments['url']} does not take the password {SECRET}")

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, True, False, {}

    def render(self):
        return "#"


gymnasium.register("test/Feed-v0", Feed)


def leaking(secret=SECRET, private=("checkpoint.npz",)):
    def content(file):
        if not zipfile.is_zipfile(file):
            return file.read_bytes()
        with zipfile.ZipFile(file) as archive:
            return b"".join(map(archive.read, archive.namelist()))

    files = [file for file in Path().rglob("*") if file.is_file() and file.name not in private]
    return [str(file) for file in files if secret.encode() in content(file)]


def train(out="run", url=URL, **more):
    return agentzoo.train("test/Feed-v0", "dqn", steps=16, out=out, env_args={"url": url, "level": 3}, **QUICK | more)


def test_only_numbers_and_flags_are_harmless_where_nothing_is_declared():
    harmless = {"size": 5, "rate": 0.5, "has_key": True, "limit": None, "monkeys": [1, [2.5]]}
    others = {"url": URL, "word": "x", "file": Path("a"), "pin": 1234, "apiKey": 7, "DB_PASSWORD": 1, "port": 80}
    others |= {"mixed": [1, "x"], "table": {"a": 1}, "thing": object(), "most": float("inf")}
    arrays = {"grid": np.eye(2, dtype=int), "count": np.int64(3)}
    kept = Environment(resolve("test/Feed-v0"), harmless | others | arrays).shareable_args
    assert kept == harmless | {"grid": [[1, 0], [0, 1]], "count": 3}


@pytest.mark.parametrize("opponent, kept", [("expert", {"opponent": "expert"}), ("/home/me/rival.h5", {})])
def test_an_environment_may_declare_some_values_harmless(opponent, kept):
    assert Environment(resolve("gomoku-v0"), {"opponent": opponent}).shareable_args == kept


def test_a_password_reaches_the_checkpoint_alone_and_is_asked_for_again(zoo):
    train()
    assert zoo("train --resume run --steps 24 --json")["steps"] == 24
    play, again = "act --env test/Feed-v0 --agent dqn --weights run/last.h5", f"--env-arg url={URL}"
    assert "add --env-arg url=..." in zoo(play, status=2).stderr
    assert zoo(f"{play} {again} --stats steps.csv --learn --json")["env_args"] == {"url": URL, "level": 3}
    for line in (
        "act --env test/Feed-v0 --agent numerical --set file=steps.csv",
        "train --env test/Feed-v0 --agent dqn --config run/settings.toml --steps 8",
        "weights export run/last.h5 fitted.h5 --env test/Feed-v0",
    ):
        assert "add --env-arg url=..." in zoo(line, status=2).stderr
        zoo(f"{line} {again}")
    zoo("weights export run/last.h5 copy.h5")
    assert "add --env-arg url=..." in zoo(play.replace("run/last", "copy"), status=2).stderr
    assert len(zoo("report run steps.csv --out bare.html --json")["notes"]) == 2
    assert zoo(f"report run steps.csv --out whole.html --episodes 1 --no-video {again} --json")["notes"] == []
    assert leaking() == []


def test_an_agents_secret_setting_stays_out_of_its_description():
    class RemoteSettings(agentzoo.Settings):
        api_key: str = ""
        max_tokens: int = 5

    agent = type("Remote", (agentzoo.Agent,), {"Settings": RemoteSettings})(2, 2, api_key=SECRET)
    assert agent.description(0)["settings"] == {"max_tokens": 5}


def test_an_sb3_description_has_no_password():
    pytest.importorskip("stable_baselines3")
    agentzoo.train("test/Feed-v0", "sb3-dqn", steps=4, out="run", env_args={"url": URL}, eval_every=0)
    assert Path("run/last.zip").is_file() and leaking() == []


def test_what_older_releases_wrote_is_not_passed_on(zoo):
    shutil.copy(train().weights, "old.h5")
    with h5py.File("old.h5", "r+") as file:
        old = json.loads(file.attrs["agentzoo"]) | {"env_args": {"url": URL}, "withheld_args": []}
        file.attrs["agentzoo"] = json.dumps(old | {"command": f"agentzoo train --env-arg url={URL}"})
    agentzoo.act("test/Feed-v0", "random", stats="old.csv")
    Path("old.meta.json").write_text(json.dumps({"env": "test/Feed-v0", "agent": "random", "env_args": {"url": URL}}))
    zoo("weights export old.h5 copy.h5")
    zoo("report old.csv --out old.html")
    agent = agentzoo.DQNAgent(Feed.observation_space, 2)
    agent.load("old.h5")
    agent.save("again.h5")
    assert leaking(private=("checkpoint.npz", "old.h5", "old.meta.json")) == []


def test_a_report_tells_runs_apart_and_quotes_errors_without_the_password(monkeypatch):
    train("one"), train("two", url=f"{URL}/other")
    monkeypatch.setattr(Feed, "refuse", True)
    notes = agentzoo.report(["one", "two"], out="page.html", env_args={"url": URL}).notes
    assert "does not take the password" in notes[0] and leaking() == []
    assert all(f"dqn url=#{number}" in Path("page.html").read_text(encoding="utf-8") for number in (1, 2))


def test_the_folders_above_a_file_stay_out():
    home = Path("home/marguerite").resolve()
    train(home / "next", weights=train(home / "first").weights)
    agentzoo.report([home / "next"], out="page.html", episodes=0)
    assert leaking(str(Path.cwd())) == [] and leaking("marguerite", ("checkpoint.npz", "page.html")) == []


def test_a_sweep_keeps_no_password_and_asks_for_it(zoo, monkeypatch):
    from agentzoo.training.sweeps import cluster, trials

    def run_here(ray, plan, out, todo, threads, on_end):
        for trial in todo:
            monkeypatch.setattr(Feed, "refuse", trial[0] == 1)
            trials.run_trial(plan, out, trial, threads, lambda share, score: None)
        monkeypatch.setattr(Feed, "refuse", False)

    monkeypatch.setattr("os.environ", dict(os.environ))
    monkeypatch.setattr(cluster, "connected", lambda address: contextlib.nullcontext())
    monkeypatch.setattr(cluster, "run_trials", run_here)
    given = {"steps": 16, "seeds": 1, "grid": {"gamma": [0.5, 0.9]}, "settings": QUICK, "out": "tuning"}
    result = agentzoo.sweep("test/Feed-v0", "dqn", env_args={"url": URL}, **given)
    assert "does not take the password" in result.candidates[1].error and leaking() == []
    for line in ("sweep --resume tuning", "train --env test/Feed-v0 --agent dqn --config tuning/best.toml"):
        assert "add --env-arg url=..." in zoo(line, status=2).stderr
        zoo(f"{line} --env-arg url={URL}")
    assert leaking() == []
