import collections
import contextlib
import inspect
from typing import Any

import click

from agentzoo.cli import completion, options
from agentzoo.errors import unknown
from agentzoo.registry import environments, presets
from agentzoo.registry.agents import fitting_agents
from agentzoo.viewing.terminal import print_table, printable


@click.group()
def envs() -> None:
    """List, describe and generate environments."""


def _agents_with_weights() -> dict[str, list[str]]:
    agents = collections.defaultdict(list)
    for preset, _ in presets.shipped():
        agents[preset.env].append(preset.agent)
    return agents


@envs.command("list")
@click.argument("pattern", required=False)
@options.output_options
def list_envs(pattern: str | None, as_json: bool) -> None:
    """List environments, or those whose id contains PATTERN (wildcards work too)."""
    shipped = _agents_with_weights()
    specs = environments.list_specs(pattern)
    rows = [{"id": spec.id, "source": environments.source_of(spec), "weights": shipped[spec.id]} for spec in specs]
    if pattern and not rows:
        click.echo(unknown("environment like", pattern, [spec.id for spec in environments.list_specs()]), err=True)
    options.print_list(rows, ("id", "source", "weights"), as_json)


@envs.command()
@click.argument("env", metavar="ID", shell_complete=completion.environments)
@options.env_args_option
@options.output_options
def show(env: str, env_args: dict[str, Any], as_json: bool) -> None:
    """Show an environment's spaces, arguments and rules, and the agents that fit it."""
    environment = environments.Environment(environments.resolve(env), env_args)
    spaces, rules = None, environment.creator.__doc__
    if not environment.missing_arguments:
        with contextlib.closing(environment.make()) as made:
            spaces, rules = (made.observation_space, made.action_space), type(made.unwrapped).__doc__
    defaults = {
        name: value.default for name, value in environment.parameters.items() if value.default is not value.empty
    }
    described: dict[str, Any] = {
        "id": environment.id,
        "source": environments.source_of(environment.spec),
        "observation_space": spaces and str(spaces[0]),
        "action_space": spaces and str(spaces[1]),
        "missing_arguments": environment.missing_arguments,
        "arguments": defaults | environment.spec.kwargs | environment.all_args,
        "time_limit": environment.time_limit,
        "step_cap": environment.step_cap,
        "metrics": environment.metrics,
        "agents": fitting_agents(*spaces) if spaces else [],
        "weights": _agents_with_weights()[environment.id],
        "rules": inspect.cleandoc(rules or ""),
    }
    if as_json:
        options.print_json(described)
        return
    cap = environment.step_cap and f"none, so episodes are cut at {environment.step_cap:,} steps"
    rows = {
        "id": environment.id,
        "source": described["source"],
        "observations": " ".join((described["observation_space"] or "").split()),
        "actions": described["action_space"],
        "needs": " ".join(f"--env-arg {name}=..." for name in environment.missing_arguments),
        "arguments": "  ".join(f"{name}={value}" for name, value in described["arguments"].items()),
        "time limit": f"{environment.time_limit:,} steps" if environment.time_limit else cap,
        "metrics": ", ".join(described["metrics"]),
        "agents that fit": ", ".join(described["agents"]),
        "shipped weights": ", ".join(described["weights"]),
    }
    print_table((), [row for row in rows.items() if row[1]])
    click.echo(f"\n{printable(described['rules'])}")


@envs.command()
@click.argument("name")
@click.option(
    "--from",
    "base",
    metavar="ID",
    shell_complete=completion.environments,
    help="Wrap this environment instead of starting afresh.",
)
@options.force_option
@options.output_options
def gen(name: str, base: str | None, force: bool, as_json: bool) -> None:
    """Write a small, working environment to envs/NAME.py."""
    from agentzoo.registry.generate import generate

    path = generate(name, base, force)
    if as_json:
        options.print_json({"path": str(path)})
    else:
        click.echo(f"Wrote {path}. Try it: agentzoo act --env {path} --agent random")
