import inspect
import sys
from typing import Any

import click

from agentzoo import settings
from agentzoo.agent import Agent
from agentzoo.cli import completion, options
from agentzoo.registry import presets
from agentzoo.registry.agents import agent_class, agent_entries, install_command
from agentzoo.runs import RunSettings
from agentzoo.viewing.terminal import print_table, printable


@click.group()
def agents() -> None:
    """List and describe agents."""


@agents.command("list")
@options.output_options
def list_agents(as_json: bool) -> None:
    """List agents and action strategies, without importing them."""
    shipped = [preset for preset, _ in presets.shipped()]
    rows: list[dict[str, Any]] = [
        {
            "name": name,
            "source": entry.source,
            "install": install_command(name),
            "weights": [preset.env for preset in shipped if preset.agent == name],
        }
        for name, entry in agent_entries().items()
    ]
    if as_json:
        options.print_json(rows)
        return
    shown = [row | {"weights": f"needs: {row['install']}"} if row["install"] else row for row in rows]
    options.print_list(shown, ("name", "source", "weights"), as_json)
    if not sys.stdout.isatty():  # bare names have no room for it
        for command in dict.fromkeys(filter(None, (row["install"] for row in rows))):
            names = ", ".join(row["name"] for row in rows if row["install"] == command)
            click.echo(printable(f"For {names}: {command}"), err=True)


@agents.command()
@click.argument("name", shell_complete=completion.agents)
@options.output_options
def show(name: str, as_json: bool) -> None:
    """Show an agent's settings, with their defaults and help."""
    kind = agent_class(name)
    defaults, groups = kind.run_defaults | kind.defaults, _grouped(kind)
    rows = [
        {"name": field.name, "default": defaults.get(field.name, field.default), "help": field.help, "group": title}
        for title, fields in groups.items()
        for field in fields
    ]
    summary = inspect.cleandoc(kind.__doc__ or "")
    tuned = [env for agent, env in presets.all_presets() if agent == name]
    if as_json:
        described = {"name": name, "source": agent_entries()[name].source, "summary": summary}
        options.print_json(described | {"learns": kind.can_learn(), "presets": tuned, "settings": rows})
        return
    click.echo(printable(f"{name}: {summary}"))
    if tuned:
        click.echo(printable(f"Presets change these defaults for {', '.join(tuned)}."))
    for title in groups:
        click.echo()
        shown = [(row["name"], settings.as_text(row["default"]), row["help"]) for row in rows if row["group"] == title]
        print_table((title, "default", "help"), shown)


def _grouped(kind: type[Agent]) -> dict[str, list[settings.Field]]:
    """The few that matter first, then the agent's own, then those of each of its parts."""
    fields = dict(settings.fields(kind.Settings))
    groups = {"Main settings": [fields.pop(name) for name in kind.main_settings if name in fields], "Settings": []}
    for name, field in fields.items():
        groups.setdefault(settings.group_of(kind.Settings, name) or "Settings", []).append(field)
    if kind.can_learn():
        own = settings.fields(kind.Settings)
        groups["The run"] = [field for name, field in settings.fields(RunSettings).items() if name not in own]
    return {title: fields for title, fields in groups.items() if fields}
