"""Agents by name: listed from metadata, imported on demand."""

import contextlib
import functools
import shlex
import sys
from importlib import metadata
from typing import Any

from gymnasium import Space

from agentzoo.agent import Agent
from agentzoo.errors import ZooError, describe, unknown
from agentzoo.registry import plugins


@functools.cache
def agent_entries() -> dict[str, plugins.Entry]:
    found: dict[str, plugins.Entry] = {}
    for entry in plugins.entries(plugins.AGENTS):
        first = found.setdefault(entry.point.name, entry)
        if first is not entry:
            plugins.report(entry.source, f"its agent {entry.point.name} is ignored: {first.source} has that name.")
    return dict(sorted(found.items()))


def agent_class(name: str) -> type[Agent]:
    if name not in agent_entries():
        raise unknown("agent", name, agent_entries(), "`agentzoo agents list` shows them all.")
    source, point = agent_entries()[name]
    if command := install_command(name):
        raise ZooError(f"Agent {name} needs {source}'s {point.extras[0]} extra. Install it with: {command}")
    try:
        with contextlib.redirect_stdout(sys.stderr):
            loaded = point.load()
    except (Exception, SystemExit) as error:
        remedy = install_hint(error)
        raise ZooError(f"Agent {name} of plugin {source} failed to load ({describe(error)}).{remedy}") from error
    if not (isinstance(loaded, type) and issubclass(loaded, Agent)):
        raise ZooError(f"Agent {name} of plugin {source} is not a subclass of agentzoo.Agent.")
    return loaded


@functools.cache
def install_command(name: str) -> str | None:
    """What installs the extras that the agent's entry point names in brackets, if any of that is missing."""
    point = agent_entries()[name].point
    if not (point.extras and point.dist):
        return None
    from packaging.requirements import Requirement

    missing = []
    for requirement in map(Requirement, point.dist.requires or ()):
        marker, requirement.marker = requirement.marker, None
        if marker and any(marker.evaluate({"extra": extra}) for extra in point.extras):
            try:
                metadata.distribution(requirement.name)
            except metadata.PackageNotFoundError:
                missing.append(str(requirement))
    return shlex.join(["pip", "install", *missing]) if missing else None


def install_hint(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f" Install the package that provides it, probably: pip install {error.name.partition('.')[0]}"
    return ""


def loadable_agents() -> dict[str, type[Agent]]:
    """Import every agent whose extras are installed, reporting those that fail."""
    loaded = {}
    for name, entry in agent_entries().items():
        if install_command(name):
            continue
        try:
            loaded[name] = agent_class(name)
        except ZooError as error:
            cause = describe(error.__cause__) if error.__cause__ else "not a subclass of agentzoo.Agent"
            plugins.report(entry.source, f"its agent {name} failed to load ({cause}).")
    return loaded


def fitting_agents(observation_space: Space[Any], action_space: Space[Any]) -> list[str]:
    fitting = []
    for name, kind in loadable_agents().items():
        with plugins.guarded(agent_entries()[name].source, f"asking whether {name} fits"):
            if kind.misfit(observation_space, action_space) is None:
                fitting.append(name)
    return fitting
