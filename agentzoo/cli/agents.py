import inspect

import click

from agentzoo import settings
from agentzoo.cli import options
from agentzoo.registry import presets
from agentzoo.registry.agents import agent_class, agent_entries
from agentzoo.viewing.terminal import print_table, printable


@click.group()
def agents() -> None:
    """List and describe agents."""


@agents.command("list")
@options.output_options
def list_agents(as_json: bool) -> None:
    """List agents and action strategies, without importing them."""
    shipped = [preset for preset, _ in presets.shipped()]
    rows = [
        {"name": name, "source": entry.source, "weights": [preset.env for preset in shipped if preset.agent == name]}
        for name, entry in agent_entries().items()
    ]
    options.print_list(rows, ("name", "source", "weights"), as_json)


@agents.command()
@click.argument("name")
@options.output_options
def show(name: str, as_json: bool) -> None:
    """Show an agent's settings, with their defaults and help."""
    from agentzoo.running.plan import RunSettings

    kind = agent_class(name)
    fields = settings.fields(kind.Settings) | (settings.fields(RunSettings) if kind.can_learn() else {})
    rows = [
        {"name": field.name, "default": kind.defaults.get(field.name, field.default), "help": field.help}
        for field in fields.values()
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
    if rows:
        click.echo()
        print_table(
            ("setting", "default", "help"), [(r["name"], settings.as_text(r["default"]), r["help"]) for r in rows]
        )
