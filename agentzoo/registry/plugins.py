"""Entry-point discovery. A plugin that fails is named once and takes nothing else down."""

import contextlib
import functools
import logging
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple

import gymnasium

from agentzoo.errors import describe

AGENTS, ENVS, PRESETS = "agentzoo.agents", "agentzoo.envs", "agentzoo.presets"
DISABLE = "AGENTZOO_DISABLE_PLUGINS"

log = logging.getLogger("agentzoo")


class Entry(NamedTuple):
    source: str
    point: metadata.EntryPoint

    def is_called(self, name: str) -> bool:
        """A plugin goes by its distribution's name, and each part of it by its entry point's."""
        return canonical(name) in (canonical(self.source), canonical(self.point.name))


#: The entry that registered each environment id.
env_entries: dict[str, Entry] = {}
#: What is wrong with each distribution, as far as it has been loaded.
problems: dict[str, list[str]] = {}


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip()).lower()


@functools.cache
def installed() -> list[Entry]:
    """Every entry point of ours, agentzoo's own first, so that a stranger cannot displace a built-in."""
    found: dict[str, list[Entry]] = {}
    for distribution in metadata.distributions():
        text = distribution.read_text("entry_points.txt")
        if not text or "[agentzoo." not in text:
            continue
        source = distribution.metadata["Name"] or "unnamed"
        with guarded(source, "reading its entry points"):
            points = [point for point in distribution.entry_points if point.group in (AGENTS, ENVS, PRESETS)]
            found.setdefault(source, [Entry(source, point) for point in points])
    return [entry for source in sorted(found, key=lambda name: (name != "agentzoo", name)) for entry in found[source]]


def is_disabled(entry: Entry) -> bool:
    return any(map(entry.is_called, os.environ.get(DISABLE, "").replace(",", " ").split()))


def entries(group: str) -> list[Entry]:
    return [entry for entry in installed() if entry.point.group == group and not is_disabled(entry)]


def blamed_for(error: BaseException) -> str | None:
    """The third-party plugin whose code was running, innermost first, when this error was raised."""
    owners = {point.module.partition(".")[0]: source for source, point in installed() if source != "agentzoo"}
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return next(filter(None, (owners.get(module.partition(".")[0]) for module in reversed(modules))), None)


def report(source: str, problem: str) -> None:
    """Record a problem. Only a plugin's first is printed: `agentzoo plugins list` has them all."""
    if source not in problems:
        log.warning("Plugin %s: %s", source, problem)
    if problem not in problems.setdefault(source, []):
        problems[source].append(problem)


@contextlib.contextmanager
def guarded(source: str, doing: str) -> Iterator[None]:
    """Run a plugin's code, keeping its prints off standard output and surviving even its `sys.exit`."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        report(source, f"{doing} failed ({describe(error)}).")


@functools.cache
def register_environments() -> None:
    registry = gymnasium.registry
    for source, point in entries(ENVS):
        before, succeeded = dict(registry), False
        with guarded(source, f"registering environments from {point.value}"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Overriding environment")
            point.load()()
            succeeded = True
        for env_id, spec in list(registry.items()):
            earlier = before.get(env_id)
            if earlier is None and not succeeded:
                del registry[env_id]
            elif earlier is None:
                env_entries[env_id] = Entry(source, point)
            elif earlier is not spec:
                registry[env_id] = earlier
                if earlier.entry_point != spec.entry_point:
                    report(source, f"its environment {env_id} is ignored, because that id is taken.")
