"""Writing and checking plugins."""

import json
import os
import random
import subprocess
import sys
import tomllib
from pathlib import Path

import gymnasium
import pytest
from support.small_envs import Chain, Masked

import agentzoo
from agentzoo.testing import check_agent, check_environment, check_plugin


def failed(findings):
    assert all(finding.remedy for finding in findings if finding.status == "failed")
    return [finding.check for finding in findings if finding.status == "failed"]


def test_every_built_in_conforms():
    findings = check_plugin("agentzoo")
    assert not failed(findings), "\n".join(map(str, findings))
    passed = {finding.subject for finding in findings if finding.status == "ok"}
    assert {"agent dqn", "agent numerical", "environment snake-v0", "preset dqn on Taxi-v4"} <= passed


class Sound(agentzoo.Agent):
    @classmethod
    def misfit(cls, observation_space, action_space):
        return None if isinstance(action_space, gymnasium.spaces.Discrete) else "needs Discrete actions"

    def act(self, observation, mask=None):
        return self.action_space.start + self.choose([i for i in range(3) if mask is None or mask[i]])

    def choose(self, legal):
        return self.rng.choice(legal)


class Overconfident(Sound):
    misfit = agentzoo.Agent.misfit


class Unmasked(Sound):
    def act(self, observation, mask=None):
        return super().act(observation)


class Unseeded(Sound):
    choose = staticmethod(random.choice)


class Forgetful(Sound):
    learned = 0

    def choose(self, legal):
        return legal[-self.learned]

    def replay(self, batch_size=None):
        self.learned = 1

    def save(self, path):
        path.touch()

    def load(self, path):
        pass


@pytest.mark.parametrize(
    "kind, faults",
    [
        (Sound, []),
        (Overconfident, ["spaces"]),
        (Unmasked, ["masks"]),
        (Unseeded, ["seeding"]),
        (Forgetful, ["save and load"]),
    ],
)
def test_each_fault_of_an_agent_fails_its_own_check(kind, faults):
    assert failed(check_agent(kind)) == faults


class OutOfBounds(Chain):
    observation_space = gymnasium.spaces.Discrete(1, start=9)


class Drifting(Chain):
    def step(self, action):
        return self.state, random.random(), False, False, {}


class Cornered(Masked):
    def deal(self):
        observation, info = super().deal()
        return observation, {"action_mask": 0 * info["action_mask"]}


@pytest.mark.parametrize("kind, fault", [(OutOfBounds, "check_env"), (Drifting, "seeding"), (Cornered, "masks")])
def test_each_fault_of_an_environment_is_found(kind, fault):
    gymnasium.register(name := f"test/{kind.__name__}-v0", kind)
    assert fault in failed(check_environment(name))


@pytest.fixture
def generated(zoo, tmp_path):
    """Runs Python with a new plugin as an editable install leaves it. .ci/run does the same with pip."""
    zoo("plugins new my-first")
    project = tomllib.loads(Path("my-first/pyproject.toml").read_text())["project"]
    (info := tmp_path / "my-first/src/my_first-0.1.0.dist-info").mkdir()
    needy = 'Requires-Dist: absent-package>=2; extra == "more"'
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: my-first\nVersion: 0.1.0\n{needy}\n")
    project["entry-points"]["agentzoo.agents"]["needy"] = "absent_package:Agent [more]"
    groups = (
        f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items())
        for group, points in project["entry-points"].items()
    )
    (info / "entry_points.txt").write_text("".join(groups))

    def run(line, status=0, **variables):
        variables = os.environ | {"PYTHONPATH": str(info.parent), **variables}
        done = subprocess.run([sys.executable, "-m", *line.split()], capture_output=True, text=True, env=variables)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done

    return run


def test_a_new_plugin_passes_its_own_tests_which_check_train_and_play(generated):
    assert "2 passed" in generated("pytest my-first -p no:cacheprovider").stdout


def test_a_plugins_weights_play_without_a_warning(generated):
    generated("agentzoo train --env my-first-v0 --agent my-first --steps 500 --out run")
    assert not generated("agentzoo act --env my-first-v0 --agent my-first --weights run/best.npz").stderr


def test_a_plugins_failure_is_reported_as_its_own(generated):
    source = Path("my-first/src/my_first/agent.py")
    source.write_text(source.read_text().replace("values = self.values(observation)", "values = np.zeros(-1)"))
    assert "Plugin my-first failed" in generated("agentzoo act --env CartPole-v1 --agent my-first", status=1).stderr
    assert "To mend it" in generated("agentzoo plugins check my-first", status=1).stdout


def test_a_variable_disables_a_plugin(generated):
    for value, expected in (("", True), ("other,My_First", False)):
        for kind, name in (("envs", "my-first-v0"), ("agents", "my-first")):
            assert (
                name in generated(f"agentzoo {kind} list", AGENTZOO_DISABLE_PLUGINS=value).stdout.split()
            ) == expected


def test_an_agent_whose_extra_is_missing_is_listed_with_its_install_command(generated):
    rows = {row["name"]: row["install"] for row in json.loads(generated("agentzoo agents list --json").stdout)}
    assert (rows["needy"], rows["dqn"]) == ("pip install 'absent-package>=2'", None)
    assert rows["needy"] in generated("agentzoo act --env CartPole-v1 --agent needy", status=1).stderr


@pytest.mark.parametrize("name", ["dqn", "json", "snake", "class"])
def test_a_name_that_is_taken_is_refused(name, zoo):
    assert "another name" in zoo(f"plugins new {name}", status=2).stderr


def test_a_plugin_is_never_overwritten_unasked(zoo):
    zoo("plugins new kept")
    Path("kept/src/kept/agent.py").write_text("kept")
    assert "--force" in zoo("plugins new kept", status=2).stderr
    assert Path("kept/src/kept/agent.py").read_text() == "kept"
