"""Sweeps. Those that start Ray do so on loopback, and need the ray extra."""

import json
import select
import signal
import socket
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest
from support.cluster import needs_ray, node, start
from support.runs import rows_of

from agentzoo.training.sweeps.candidates import candidates
from agentzoo.training.sweeps.cluster import stopping_rule


def test_a_grid_is_crossed_with_draws_from_the_ranges():
    found = candidates(
        {"hidden": "8,8/16"}, {"rate": "log:1e-4:1e-2", "n": "1:3", "loss": "a,b", "x": "-1:1.0"}, 500, 1
    )
    assert len(found) == 1000 and [one["hidden"] for one in found[::500]] == ["8,8", "16"]
    assert {one["n"] for one in found} == {1, 2, 3} and {one["loss"] for one in found} == {"a", "b"}
    assert sum(one["rate"] < 1e-3 for one in found) == pytest.approx(500, abs=70)
    assert all(1e-4 <= one["rate"] <= 1e-2 and -1 <= one["x"] <= 1 for one in found)


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--grid gama=1,2", "Did you mean gamma"),
        ("--grid gamma=0.9,2", "gamma=2 is not valid"),
        ("--search gamma=1:0", "is not a range"),
        ("--search gamma=0:1.0 --samples 1000000000", "the limit is 10,000"),
        ("--set eval_every=0", "ranks by evaluation"),
        ("--out .", "is not empty"),
    ],
)
def test_mistakes_show_before_ray_starts(options, cause, zoo):
    Path("mine.txt").touch()
    assert cause in zoo(f"sweep --env CartPole-v1 --agent dqn {options}", status=2).stderr


@needs_ray
@pytest.mark.slow
def test_a_private_sweep_stops_poor_runs_resumes_and_writes_its_winner(zoo):
    zoo("envs gen pole --from CartPole-v1")
    line = "sweep --env envs/pole.py --agent dqn --steps 16000 --seeds 1 --set hidden=32 --set n_step=5 --out sweep"
    with start(f"{line} --grid learning_rate=3e-3,2e-3,1e-3,1e30,2.5e-3,1.5e-3,1e-9") as sweeping:
        while not (first := Path("sweep/000-seed0/outcome.json")).exists() or "finished" not in first.read_text():
            assert sweeping.poll() is None
            time.sleep(0.2)
        family = [psutil.Process(sweeping.pid), *psutil.Process(sweeping.pid).children(recursive=True)]
        ends = {end.ip for one in family for link in one.net_connections() for end in (link.laddr, link.raddr) if end}
        assert ends and ends <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
        sweeping.send_signal(signal.SIGINT)
        assert sweeping.wait(60) == 130
    finished_at = Path("sweep/000-seed0/last.h5").stat().st_mtime_ns
    assert "add --env envs/pole.py" in zoo("sweep --resume sweep", status=2).stderr
    with start("sweep --resume sweep --env envs/pole.py --json") as sweeping:
        result = json.loads(sweeping.stdout.read())
    assert Path("sweep/000-seed0/last.h5").stat().st_mtime_ns == finished_at
    rows = {row["settings"]["learning_rate"]: row for row in result["candidates"]}
    assert rows["1e30"]["statuses"] == ["failed"] and "not finite" in rows["1e30"]["error"]
    assert rows["1e-9"]["statuses"] == ["stopped"]
    assert int(rows_of("sweep/006-seed0/evaluations.csv")[-1]["steps"]) < 16000
    zoo(f"train --env envs/pole.py --agent dqn --config {result['config']} --steps 8 --out again")
    assert f"learning_rate = {float(next(iter(rows)))}\n" in Path("again/settings.toml").read_text()


@needs_ray
@pytest.mark.slow
def test_a_sweep_finishes_after_a_node_is_killed():
    killed_at, reached, statuses = node(Path.cwd())
    assert killed_at < 400_000 <= reached and statuses == ["finished"] * 2


@needs_ray
def test_early_stopping_never_pauses_a_run_for_those_that_wait():
    from ray import tune

    rule, (running, waiting) = stopping_rule(tune), (mock.Mock(status=status) for status in ("RUNNING", "PENDING"))
    controller = mock.Mock(get_live_trials=lambda: [running, waiting], get_trials=lambda: [running, waiting])
    decisions = {rule.on_trial_result(controller, running, {"share": share / 10, "score": 1.0}) for share in range(11)}
    assert decisions == {rule.CONTINUE}


@needs_ray
@pytest.mark.slow
def test_a_run_that_fails_before_any_score_does_not_end_the_sweep():
    line = "sweep --env CartPole-v1 --agent dqn --steps 3000 --seeds 1 --set hidden=8 --set eval_every=2500 --json"
    with start(f"{line} --grid learning_rate=1e30,1e-3,2e-3,3e-3") as sweeping:
        result = json.loads(sweeping.stdout.read())
    assert [row["statuses"] for row in result["candidates"]] == [["finished"]] * 3 + [["failed"]]


@needs_ray
@pytest.mark.slow
def test_a_sweep_makes_no_request_beyond_this_machine(monkeypatch):
    """Any request would come to a proxy on loopback, which passes nothing on."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        with start("sweep --env CartPole-v1 --agent dqn --steps 200 --seeds 1 --set hidden=8 --json") as sweeping:
            assert json.loads(sweeping.stdout.read())["candidates"][0]["statuses"] == ["finished"]
        assert not select.select([proxy], [], [], 0)[0]
