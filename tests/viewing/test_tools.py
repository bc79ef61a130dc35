"""Videos, comparisons, reports, the check of the shipped weights, and completion."""

import base64
import html
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import gymnasium
import imageio_ffmpeg
import numpy as np
import pytest
import support
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence
from scipy import stats
from support.runs import REPLAY, SMALL

import agentzoo
from agentzoo.cli import main
from agentzoo.playing import shipped_scores as scores
from agentzoo.registry.presets import shipped
from agentzoo.reporting import sources
from agentzoo.viewing import plots


class Flag(gymnasium.Env):
    """Three steps, each of its own colour, in a frame of odd sides."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}
    observation_space = action_space = gymnasium.spaces.Discrete(4)
    COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)]

    def __init__(self, render_mode=None, file=None):
        self.render_mode = render_mode
        if file:
            Path(file).touch()

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        self.state += 1
        return self.state, float(action), self.state == 3, False, {}

    def render(self):
        return (
            np.full((321, 333, 3), self.COLOURS[self.state], np.uint8)
            if self.render_mode != "ansi"
            else "#" * self.state
        )


gymnasium.register("test/Flag-v0", Flag)
gymnasium.register("test/Banner-v0", type("Banner", (Flag,), {"metadata": {"render_modes": ["ansi"]}}))


@pytest.mark.parametrize("name", ["film.gif", "a folder/-a:film.MP4"])
def test_a_video_holds_every_frame_of_every_episode(name, zoo):
    agentzoo.act("test/Flag-v0", "random", episodes=2, video=name, picture="last.png")
    if name.endswith("gif"):
        colours = [frame.convert("RGB").getpixel((9, 9)) for frame in ImageSequence.Iterator(Image.open(name))]
    else:
        details, *frames = imageio_ffmpeg.read_frames(str(Path(name).resolve()))
        colours = [tuple(frame[3 * 50_000 :][:3]) for frame in frames]
        assert details["fps"] == 5
    np.testing.assert_allclose(colours, Flag.COLOURS * 2, atol=6)
    assert Image.open("last.png").getpixel((0, 0)) == Flag.COLOURS[-1]
    assert "already exists" in zoo(f"act --env test/Flag-v0 --agent random --video '{name}'", status=2).stderr


def test_text_is_filmed_too_and_a_refusal_leaves_no_file(zoo):
    zoo("act --env test/Banner-v0 --agent random --video text.gif")
    assert Image.open("text.gif").n_frames == 4
    assert "draws no picture" in zoo("act --env test/Chain-v0 --agent random --video none.gif", status=2).stderr
    assert ".gif or .mp4" in zoo("act --env test/Flag-v0 --agent random --video film.avi", status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["text.gif"]


def test_compare_ranks_on_the_same_seeds_with_students_intervals(zoo):
    agentzoo.train("CartPole-v1", "pqn", steps=64, out="run", **SMALL)
    result = zoo("compare --env CartPole-v1 random run dqn alternate --episodes 12 --seed 4 --json")
    rows = {row["name"]: row for row in result["players"]}
    assert list(rows)[0] == "dqn" and rows["run"]["agent"] == "pqn" and Image.open(result["plot"]).width == 800
    returns = agentzoo.act("CartPole-v1", "alternate", episodes=12, seed=4).returns
    assert rows["alternate"]["returns"] == returns
    assert rows["alternate"]["interval"] == pytest.approx(stats.ttest_1samp(returns, 0).confidence_interval())
    paired = stats.ttest_rel(returns, rows["dqn"]["returns"]).confidence_interval()
    assert rows["alternate"]["gap_interval"] == pytest.approx(paired)
    assert "Did you mean random" in zoo("compare --env CartPole-v1 dqn randon", status=2).stderr
    assert "has no weights" in zoo("compare --env CartPole-v1 dqn pqn", status=2).stderr
    assert "500" in zoo("compare --env CartPole-v1 dqn=run/best.h5 dqn --episodes 1").stdout


@given(
    lengths=st.lists(st.integers(1, 9), min_size=1, max_size=9),
    chunk=st.integers(1, 20),
    cut=st.integers(0, 8),
    spelling=st.sampled_from([(",", ".", "1", "0"), (";", ",", "TRUE", "False"), ("\t", ".", "1.0", "0")]),
)
def test_returns_are_summed_across_chunks_and_an_unfinished_end_is_left_out(lengths, chunk, cut, spelling):
    between, point, yes, no = spelling
    lines = ["My run", between.join(["Episode", "Step", "Action", "Reward", "Terminated", "Truncated"]), ""]
    for episode, length in enumerate([*lengths, 2]):
        ends = [no] * (length - 1) + [yes if episode < len(lengths) else no]
        lines += [
            between.join([str(episode), str(step), "2", f"{episode}{point}5", no, end]) for step, end in enumerate(ends)
        ]
    Path("steps.csv").write_text("\n".join(lines)[: -cut or None])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "CHUNK_ROWS", chunk)
        recording = sources.read_recording(Path("steps.csv"))
    assert recording.returns.tolist() == [(episode + 0.5) * length for episode, length in enumerate(lengths)]
    assert recording.first_actions == [[2]] * lengths[0] and set(recording.actions.ravel()) == {2}


def test_a_band_spans_the_seeds_that_have_got_that_far():
    curves = [(np.array([0.0, 10]), np.array([0.0, 10])), (np.array([0.0, 5]), np.array([2.0, 7]))]
    (axis,) = plots.draw_curves({"one": curves}, "x", "y", {"one": 0}).axes
    x, y = axis.lines[0].get_data()
    np.testing.assert_allclose(y, np.where(x <= 5, x + 1, x))
    band = axis.collections[0].get_paths()[0].vertices
    assert set(np.round(band[:, 1] - band[:, 0], 6)) == {0, 2}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], Path(path).read_text()
        self.feed(self.text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]


@pytest.mark.slow
def test_a_report_on_runs_in_progress_stands_alone_and_keeps_names_as_text():
    hostile, pages = "<script>alert(1)<b>$x^$", []

    def report_midway(run):
        if run.steps >= 1000 and not pages:
            pages.append(agentzoo.report("runs", episodes=3))

    for seed, name in enumerate(["plain", hostile]):
        options = SMALL | REPLAY | {"on_progress": report_midway if seed else None, "eval_every": 500}
        agentzoo.train("CartPole-v1", "dqn", steps=1500, seed=seed, out=f"runs/{name}", **options)
    page = Page(pages[0].path)
    assert pages[0].notes == [] and len(pages[0].sources) == 2
    assert "script" not in page.tags and html.escape(hostile) in page.text
    assert (page.tags.count("h3"), page.tags.count("img"), page.tags.count("video")) == (1, 9, 1)
    assert all(address.startswith("data:") for address in page.addresses) and "learning_rate" in page.text
    assert b"PolyCollection" in base64.b64decode(page.addresses[0].partition(",")[2])  # the band


def test_a_report_takes_no_path_and_no_code_from_a_file(zoo):
    agentzoo.act("test/Flag-v0", "specific", action=2, stats="steps.csv", env_args={"file": "touched"})
    Path("touched").unlink()
    assert "add --env-arg file=..." in zoo("report steps.csv --out one.html").stderr
    assert not Path("touched").exists() and "Mean return <b>6</b>" in Page("one.html").text
    assert zoo("report steps.csv --out two.html --env-arg file=touched --no-video --json")["notes"] == []
    last = base64.b64decode(Page("two.html").addresses[-1].partition(",")[2])
    assert last.startswith(b"\x89PNG") and "video" not in Page("two.html").tags
    Path("evil.py").write_text("open('touched-by-code', 'w')")
    for name in ("evil.py", "evil:CartPole-v1"):
        Path("steps.meta.json").write_text(json.dumps({"env": name}))
        assert "is not registered" in zoo("report steps.csv").stderr and not Path("touched-by-code").exists()
    assert "already exists" in zoo("report steps.csv --out one.html", status=2).stderr


def test_every_shipped_pair_has_a_score_in_the_zoo_table():
    table = support.ROOT.joinpath("docs/zoo.md").read_text()
    for preset in (preset for preset, source in shipped() if source == "agentzoo"):
        (written,) = re.findall(rf"^\| {preset.env} \| `{preset.agent}` \| (\S+) ±", table, re.MULTILINE)
        assert float(written.replace(",", "")) == pytest.approx(scores.recorded_score(preset).mean, rel=1e-3)


def test_the_check_passes_true_scores_and_fails_a_false_one(zoo, monkeypatch):
    (row,) = zoo("weights check acrobot --json")
    assert row["status"] == "ok" and 0 < row["margin"] < 6 and row["played"] != row["recorded"]
    monkeypatch.setattr(scores, "recorded_score", lambda preset: scores.Score(row["recorded"] + 12, 8, 400, 0))
    assert "1 of 1 did not play as recorded" in zoo("weights check acrobot", status=1).stderr


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("co", ["plain,compare"]),
        ("act --env ale/pon", ["plain,ALE/Pong-v5"]),
        ("envs show sna", ["plain,snake-v0"]),
        ("train --agent as", ["plain,async-q"]),
        ("train --agent dqn --set gam", ["plain,gamma="]),
        ("compare --env x dqn ./ru", ["file,./ru"]),
    ],
)
def test_completion(typed, offered):
    words = {"COMP_WORDS": f"agentzoo {typed}", "COMP_CWORD": str(len(typed.split()))}
    result = CliRunner().invoke(main, prog_name="agentzoo", env=words | {"_AGENTZOO_COMPLETE": "bash_complete"})
    assert result.output.split() == offered
