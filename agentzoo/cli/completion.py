"""What the shell offers on Tab. Where no name fits, it offers files."""

from collections.abc import Iterable

import click
from click.shell_completion import CompletionItem

from agentzoo import settings as settings_module
from agentzoo.errors import ZooError
from agentzoo.registry.agents import agent_class, agent_entries
from agentzoo.registry.environments import list_specs


def _starting_with(typed: str, names: Iterable[str]) -> list[CompletionItem]:
    fitting = [CompletionItem(name) for name in names if name.lower().startswith(typed.lower())]
    return fitting or [CompletionItem(typed, type="file")]


def environments(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return _starting_with(typed, (spec.id for spec in list_specs()))


def agents(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return _starting_with(typed, agent_entries())


def settings(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """Those of the agent named earlier on the line."""
    try:
        known = settings_module.fields(agent_class(ctx.params.get("agent") or "").Settings)
    except ZooError:
        return []
    return [CompletionItem(f"{name}=", help=field.help) for name, field in known.items() if name.startswith(typed)]
