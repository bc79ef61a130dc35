import click

from agentzoo.cli import options
from agentzoo.registry import plugins as discovery
from agentzoo.registry.agents import loadable_agents
from agentzoo.registry.presets import all_presets


@click.group()
def plugins() -> None:
    """List plugins."""


@plugins.command("list")
@options.output_options
def list_plugins(as_json: bool) -> None:
    """List installed plugins, what each brings, and what is wrong with any. This imports them all."""
    loadable_agents()
    presets = all_presets()
    rows = []
    for source in dict.fromkeys([*(entry.source for entry in discovery.installed()), *discovery.problems]):
        own = [entry.point for entry in discovery.installed() if entry.source == source]
        rows.append(
            {
                "name": source,
                "source": source,
                "version": own[0].dist.version if own and own[0].dist else None,
                "agents": [point.name for point in own if point.group == discovery.AGENTS],
                "environments": sum(owner == source for owner in discovery.env_sources.values()),
                "presets": sum(owner == source for _, owner in presets.values()),
                "problems": discovery.problems.get(source, []),
            }
        )
    options.print_list(rows, ("name", "version", "environments", "presets", "agents"), as_json, bare_when_piped=False)
    for source, problems in {} if as_json else discovery.problems.items():
        for problem in problems[1:]:  # the first was printed when it was found
            click.echo(f"Plugin {source}: {problem}", err=True)
