"""Statistics and a run's logs: their names, their columns, and reading them after a spreadsheet has saved them."""

import csv
import shutil
from pathlib import Path

import gymnasium
import pytest
import support

import agentzoo
from agentzoo.reporting.sources import read_recording, read_run


class Namesakes(gymnasium.Env):
    """Pays 1234.5 in one step, and has metrics named as our own figures are."""

    metadata = {"render_modes": [], "metrics": ["return", "loss", "Length", "agent", "env_loss", "fuel, litres"]}
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1234.5, True, False, {name: -i for i, name in enumerate(self.metadata["metrics"], 1)}


gymnasium.register("test/Namesakes-v0", Namesakes)


class Steady(agentzoo.Agent):
    def act(self, observation, mask=None):
        return 0

    def replay(self, batch_size=None):
        return 0.25

    def learn(self, run):
        run.log(loss=0.25)
        run.play_and_learn()

    def report(self):
        return {"return": "the agent's own"}


@pytest.fixture
def steady(monkeypatch):
    monkeypatch.setattr("agentzoo.playing.setup.agent_class", lambda name: Steady)


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def resave(path, delimiter=",", ending="\r\n", encoding="utf-8", spell=str, arrange=lambda rows: rows):
    def cell(text):
        try:
            return spell(float(text))
        except ValueError:
            return text

    with Path(path).open(newline="") as file:
        rows = arrange([list(map(cell, row)) for row in csv.reader(file)])
    with Path(path).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator=ending).writerows(rows)


def german(number):
    return f"{number:,.10g}".translate(str.maketrans(",.", ".,"))


SAVES = {
    "as Excel": {"encoding": "utf-8-sig", "spell": "{:.10g}".format},
    "shorter": {"ending": "\n", "spell": "{:.5g}".format},
    "German": {"delimiter": ";", "spell": german},
    "German with commas": {"spell": german},
    "thousands": {"spell": "{:,.10g}".format},
    "Unicode text": {"delimiter": "\t", "encoding": "utf-16", "spell": "{:,.10g}".format},
    "rearranged": {"arrange": lambda rows: [["Größe"], [], *(row[::-1] for row in rows[:1] + rows[:0:-1])]},
}


@pytest.mark.parametrize("how", SAVES)
def test_a_run_resumes_and_reports_after_a_spreadsheet_saved_its_logs(how, steady):
    options = {"eval_every": 4, "eval_episodes": 1}
    agentzoo.train("test/Namesakes-v0", "random", steps=20, out="straight", **options)
    agentzoo.train("test/Namesakes-v0", "random", steps=8, out="run", **options)
    checkpoint = Path("run/checkpoint.npz").read_bytes()
    agentzoo.train(resume="run", steps=12)
    Path("run/checkpoint.npz").write_bytes(checkpoint)  # as after a crash: the logs run on beyond it
    for name in ("episodes.csv", "evaluations.csv"):
        resave(f"run/{name}", **SAVES[how])
    curve = read_run(Path("run")).episodes
    assert list(curve["steps"]) == list(range(1, 13)) and set(curve["return"]) == {1234.5}
    agentzoo.train(resume="run", steps=20)
    for name in ("episodes.csv", "evaluations.csv"):
        resumed, straight = (
            [{key: float(cell or 0) for key, cell in row.items() if "second" not in key} for row in rows_of(path)]
            for path in (f"run/{name}", f"straight/{name}")
        )
        assert resumed == straight


def test_a_resume_keeps_a_column_of_notes_and_names_a_row_that_it_cannot_place(steady):
    agentzoo.train("test/Namesakes-v0", "random", steps=2, eval_every=0, out="run")
    resave("run/episodes.csv", arrange=lambda rows: [[note, *row] for note, row in zip("nab", rows, strict=True)])
    for steps in (3, 4):
        agentzoo.train(resume="run", steps=steps)
    assert [row["n"] for row in rows_of("run/episodes.csv")] == ["a", "b", "", ""]
    resave("run/episodes.csv", arrange=lambda rows: [*rows, ["Total", 10]])
    with pytest.raises(agentzoo.ZooError, match="line 6: episode is 'Total'"):
        agentzoo.train(resume="run", steps=5)


def test_a_metric_never_takes_the_place_of_our_column(steady):
    agentzoo.train("test/Namesakes-v0", "random", steps=1, eval_every=0, out="run")
    (row,) = rows_of("run/episodes.csv")
    expected = {"return": 1234.5, "loss": 0.25, "length": 1, "env_return": -1, "env_env_loss": -2, "env_Length": -3}
    assert {name: float(row[name]) for name in expected} == expected and row["env_loss"] == "-5"


def test_a_metric_or_a_finding_never_takes_the_place_of_our_row(steady, zoo):
    lines = zoo("act --env test/Namesakes-v0 --agent random").stdout.splitlines()
    rows = {name: value.strip() for name, _, value in (line.partition("  ") for line in lines)}
    assert (rows["return"], rows["env_return"], rows["agent's return"]) == ("1234", "-1", "the agent's own")
    assert (rows["agent"], rows["env_agent"]) == ("random", "-4")


@pytest.mark.parametrize("how", SAVES)
def test_statistics_give_the_same_after_a_spreadsheet_saved_them(how):
    played = agentzoo.act("Pendulum-v1", "random", episodes=2, max_steps=9, stats="s.csv")
    resave("s.csv", **SAVES[how])
    assert agentzoo.act("Pendulum-v1", "numerical", file="s.csv").returns == pytest.approx(played.returns, rel=1e-4)
    assert read_recording(Path("s.csv")).returns == pytest.approx(played.returns, rel=1e-4)


def test_a_number_that_reads_two_ways_is_refused():
    Path("s.csv").write_text("episode\tstep\taction\treward\tterminated\ttruncated\n0\t0\t1\t1,250\t1\t0\n")
    with pytest.raises(agentzoo.ZooError, match="line 2: 1,250 may be 1.250 or 1250"):
        read_recording(Path("s.csv"))


def test_statistics_whose_names_differ_after_a_dot_each_replay(zoo):
    names = ["lr0.1", "lr0.2", "lr0.csv"]
    played = [agentzoo.act("CartPole-v1", "random", seed=i, episodes=2, stats=name) for i, name in enumerate(names)]
    for name, original in zip(names, played, strict=True):
        assert agentzoo.act("CartPole-v1", "numerical", file=name).returns == original.returns
    for twin in ("lr0", "lr0.1.csv"):
        assert "would share" in zoo(f"act --env CartPole-v1 --agent random --stats {twin} --force", status=2).stderr


def test_statistics_that_an_earlier_release_named_with_a_dot_replay():
    stored = support.STORED / "0.1.0"
    shutil.copy(stored / "steps.csv", "lr0.1")
    shutil.copy(stored / "steps.meta.json", "lr0.meta.json")
    assert agentzoo.act("CartPole-v1", "numerical", file="lr0.1").returns == [13, 17]
