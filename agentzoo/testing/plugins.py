"""Checks of everything that a plugin registers."""

import contextlib
import functools
import subprocess
import sys

import gymnasium

from agentzoo import settings
from agentzoo.errors import ZooError, unknown
from agentzoo.playing.setup import build_agent, prepare
from agentzoo.registry import plugins
from agentzoo.registry.agents import agent_class, agent_entries, install_command
from agentzoo.registry.environments import Environment, resolve
from agentzoo.registry.presets import Preset, all_presets
from agentzoo.runs import RunSettings
from agentzoo.testing.agents import check_agent
from agentzoo.testing.environments import check_environment, require_makeable
from agentzoo.testing.findings import Finding, Skip, attempt, require

IMPORT_SECONDS = 120
_IMPORTING = """
import importlib, sys
modules, ids = sys.argv[1].split(), sys.argv[2].split()
for name in modules:
    importlib.import_module(name)
import gymnasium
missing = [name for name in ids if name not in gymnasium.registry]
sys.exit(f"{missing[0]} was not registered" if missing else 0)
"""
_STARTING = """
import sys, agentzoo.registry.presets as presets
presets.all_presets()
print(*sorted({"jax", "keras", "numba", "tensorflow", "torch"} & set(sys.modules)))
"""


def check_plugin(name: str) -> list[Finding]:
    """`name` is an installed distribution's, or one of its entry points'."""
    entries = [entry for entry in plugins.installed() if entry.is_called(name) and not plugins.is_disabled(entry)]
    if not entries:
        known = [part for source, point in plugins.installed() for part in (source, point.name)]
        raise unknown("enabled plugin", name, known, "Install it first, as in: pip install -e ./FOLDER")
    ids = [env_id for env_id, entry in plugins.env_entries.items() if entry in entries]
    findings = _check_imports(entries, ids)
    # Ids that share a class, like the Atari games, differ only in its arguments.
    for env_id in {str(gymnasium.spec(env_id).entry_point): env_id for env_id in reversed(ids)}.values():
        findings += check_environment(env_id)
    for entry in entries:
        if entry.point.group == plugins.AGENTS:
            findings += _check_agent_entry(entry)
        elif entry.point.group == plugins.PRESETS:
            findings += _check_presets(entry)
    remedy = "mend the error, or choose a name that is free; then install the plugin again."
    for source in dict.fromkeys(entry.source for entry in entries):
        findings += [
            Finding(f"plugin {source}", "loading", "failed", text, remedy) for text in plugins.problems.get(source, [])
        ]
    return findings


def assert_conforms(name: str) -> None:
    """Raise an AssertionError that lists each failed check with its remedy."""
    if failures := [str(finding) for finding in check_plugin(name) if finding.status == "failed"]:
        raise AssertionError("\n".join(failures))


def _python(script: str, *arguments: str, disabled: str = "") -> str:
    """Runs with every other third-party plugin disabled, so that what happens is this one's doing."""
    done = subprocess.run(
        [
            sys.executable,
            "-P",
            "-c",
            f"import os; os.environ[{plugins.DISABLE!r}] = {disabled!r}\n{script}",
            *arguments,
        ],
        capture_output=True,
        text=True,
        timeout=IMPORT_SECONDS,
    )
    require(done.returncode == 0, done.stderr.strip().rpartition("\n")[2])
    return done.stdout.strip()


def _check_imports(entries: list[plugins.Entry], ids: list[str]) -> list[Finding]:
    own = {"agentzoo", *(entry.source for entry in entries)}
    run = functools.partial(_python, disabled=" ".join({source for source, _ in plugins.installed()} - own))
    modules = list(dict.fromkeys(point.module for _, point in entries if not point.extras))

    def both_orders() -> None:
        # Each module gets its turn at being the one that pulls agentzoo in, half-imported as it then is.
        for order in [["agentzoo", *modules], *([module, "agentzoo"] for module in modules)]:
            run(_IMPORTING, " ".join(order), " ".join(ids))

    def light_start() -> None:
        heavy = run(_STARTING)
        require(not heavy, f"Starting agentzoo now imports or prints: {heavy}")

    subject = f"plugin {entries[0].source}"
    light = "the package's __init__.py and the registering module should import nothing but Gymnasium."
    return [
        attempt(subject, "both import orders", light, both_orders),
        attempt(subject, "light start", light, light_start),
    ]


def _check_agent_entry(entry: plugins.Entry) -> list[Finding]:
    name = entry.point.name

    def load() -> None:
        require(agent_entries()[name] == entry, "Another plugin has that name.")
        _require_installed(name)
        agent_class(name)

    loaded = attempt(f"agent {name}", "loading", "point the entry at an importable subclass of agentzoo.Agent.", load)
    if loaded.status != "ok":
        return [loaded]
    for preset, _ in all_presets().values():
        if preset.agent == name:
            with contextlib.suppress(ZooError):  # the preset's own check reports it
                env = Environment(resolve(preset.env), preset.env_args).make()
                env.close()
                return check_agent(agent_class(name), name, (env.observation_space, env.action_space))
    return check_agent(agent_class(name), name)


def _require_installed(agent: str) -> None:
    if agent in agent_entries() and (command := install_command(agent)):
        raise Skip(f"It needs: {command}")


def _check_presets(entry: plugins.Entry) -> list[Finding]:
    def set_up(preset: Preset) -> None:
        _require_installed(preset.agent)
        setup = prepare(preset.agent, preset.example_env)
        settings.build(setup.kind.Settings, setup.settings)
        settings.build(RunSettings, setup.run_settings)
        require_makeable(setup.environment)
        parameters = setup.environment.parameters
        if not any(one.kind is one.VAR_KEYWORD for one in parameters.values()):
            strange = sorted(preset.good_for.keys() - parameters.keys())
            require(not strange, f"good_for names what is no argument of the environment: {', '.join(strange)}")
        build_agent(setup, 0)

    presets = []
    with plugins.guarded(entry.source, f"loading presets from {entry.point.value}"):
        presets = entry.point.load().PRESETS
    remedy = "name a registered agent and environment, settings that the agent has, and weights that fit."
    return [
        attempt(f"preset {one.agent} on {one.env}", "set-up", remedy, functools.partial(set_up, one)) for one in presets
    ]
