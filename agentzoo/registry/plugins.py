"""Entry-point discovery. A plugin that fails is named once and takes nothing else down."""

import contextlib
import functools
import logging
import sys
import warnings
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple

import gymnasium

from agentzoo.errors import describe

AGENTS, ENVS, PRESETS = "agentzoo.agents", "agentzoo.envs", "agentzoo.presets"

log = logging.getLogger("agentzoo")

#: The distribution that registered each environment id.
env_sources: dict[str, str] = {}
#: What is wrong with each distribution, as far as it has been loaded.
problems: dict[str, list[str]] = {}


class Entry(NamedTuple):
    source: str
    point: metadata.EntryPoint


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


def entries(group: str) -> list[Entry]:
    return [entry for entry in installed() if entry.point.group == group]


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
                env_sources[env_id] = source
            elif earlier is not spec:
                registry[env_id] = earlier
                if earlier.entry_point != spec.entry_point:
                    report(source, f"its environment {env_id} is ignored, because that id is taken.")
