import click

from agentzoo.cli import options
from agentzoo.registry import plugins as discovery
from agentzoo.registry.agents import loadable_agents
from agentzoo.registry.presets import all_presets
from agentzoo.viewing.terminal import printable


@click.group()
def plugins() -> None:
    """List, write and check plugins."""


@plugins.command("list")
@options.output_options
def list_plugins(as_json: bool) -> None:
    """List installed plugins, what each brings, and what is wrong with any. This imports them all."""
    loadable_agents()
    presets = all_presets()
    rows = []
    for source in dict.fromkeys([*(entry.source for entry in discovery.installed()), *discovery.problems]):
        entries = [entry for entry in discovery.installed() if entry.source == source]
        own = [entry.point for entry in entries]
        rows.append(
            {
                "name": source,
                "source": source,
                "version": own[0].dist.version if own and own[0].dist else None,
                "agents": [point.name for point in own if point.group == discovery.AGENTS],
                "environments": sum(entry.source == source for entry in discovery.env_entries.values()),
                "presets": sum(owner == source for _, owner in presets.values()),
                "disabled": sorted({entry.point.name for entry in entries if discovery.is_disabled(entry)}),
                "problems": discovery.problems.get(source, []),
            }
        )
    disabled = ["disabled"] if any(row["disabled"] for row in rows) else []
    columns = ("name", "version", "environments", "presets", *disabled, "agents")
    options.print_list(rows, columns, as_json, bare_when_piped=False)
    for source, problems in {} if as_json else discovery.problems.items():
        for problem in problems[1:]:  # the first was printed when it was found
            click.echo(f"Plugin {source}: {problem}", err=True)


@plugins.command()
@click.argument("name")
@options.force_option
@options.output_options
def new(name: str, force: bool, as_json: bool) -> None:
    """Write an installable plugin to the folder NAME: a learning agent, an environment, a preset and tests."""
    from agentzoo.registry.generate import generate_plugin

    path, env_id = generate_plugin(name, force)
    if as_json:
        options.print_json({"path": str(path), "agent": name, "env": env_id})
        return
    click.echo(f"Wrote {path}/. Next:\n\n  pip install -e ./{path}\n  agentzoo plugins check {name}")
    click.echo(f"  agentzoo train --env {env_id} --agent {name}")


@plugins.command()
@click.argument("name")
@options.output_options
def check(name: str, as_json: bool) -> None:
    """Run the conformance checks on an installed plugin, or on one of its agents or entry points."""
    from agentzoo.testing import check_plugin

    with options.keeping_stdout_clear():
        findings = check_plugin(name)
    failed = sum(finding.status == "failed" for finding in findings)
    if as_json:
        options.print_json([finding._asdict() for finding in findings])
    else:
        for finding in findings:
            click.echo(printable(finding))
        click.echo(f"\n{failed} of {len(findings)} checks failed." if failed else "\nNo check failed.")
    click.get_current_context().exit(int(failed > 0))
